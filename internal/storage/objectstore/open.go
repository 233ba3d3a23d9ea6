package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"
)

var errForm = errors.New("must be s3://BUCKET/PREFIX or file:///FOLDER")

// Open sends no request, so a node starts while its store is down. It makes a folder that is missing.
func Open(ctx context.Context, address string) (*Store, error) { return openURL(ctx, address, true) }

// OpenExisting is Open for a reader, to whom a missing folder is a mistyped one.
func OpenExisting(ctx context.Context, address string) (*Store, error) {
	return openURL(ctx, address, false)
}

func openURL(ctx context.Context, address string, create bool) (*Store, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errForm // the parser's error would repeat any password
	}
	s := &Store{patience: defaultPatience, writing: map[string]int{}}
	switch {
	case u.User != nil:
		err = errors.New("must hold no credentials: they come from the AWS SDK's variables and files")
	case u.Scheme == s3blob.Scheme && u.Host != "":
		err = s.openS3(ctx, u)
	case u.Scheme == fileblob.Scheme && u.Host == "" && u.RawQuery == "" && filepath.IsAbs(u.Path):
		s.folder = filepath.Clean(u.Path)
		s.bucket, err = fileblob.OpenBucket(s.folder, &fileblob.Options{
			CreateDir: create, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite,
		})
		if err != nil {
			err = fmt.Errorf("names a folder that cannot be opened: %w", err)
		}
	default:
		err = errForm
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) openS3(ctx context.Context, u *url.URL) error {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return fmt.Errorf("has a malformed query: %w", err)
	}
	// Many stores lack AWS's newer checksums, and all that Morrow writes has its own.
	defaults := map[string]string{"request_checksum_calculation": "when_required", "response_checksum_validation": "when_required"}
	if query.Has("endpoint") {
		if e, err := url.Parse(query.Get("endpoint")); err != nil || e.Host == "" || e.User != nil || e.Scheme != "http" && e.Scheme != "https" {
			return errors.New("has an endpoint that is not http://HOST or https://HOST")
		}
		// The SDK signs nothing without a region, which other stores seldom have.
		defaults["region"] = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1")
	}
	for name, value := range defaults {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	var opened *blob.Bucket
	opened, err = new(s3blob.URLOpener).OpenBucketURL(ctx, &url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: query.Encode()})
	if err != nil {
		return err
	}
	if s.bucket, s.name, s.prefix = opened, u.Host, strings.Trim(u.Path, "/"); s.prefix != "" {
		s.prefix += "/"
	}
	return nil
}
