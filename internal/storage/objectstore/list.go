package objectstore

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// partSuffix ends the name of a file that fileblob is writing: KEY.TIME.tmp.
const partSuffix = ".tmp"

// Object is an entry of a listing.
type Object struct {
	Key  string
	Size int64
}

// List returns the objects whose keys have a prefix, in the order of their keys.
func (s *Store) List(ctx context.Context, prefix string) ([]Object, error) {
	return s.list(ctx, prefix, false)
}

func (s *Store) list(ctx context.Context, prefix string, parts bool) (objects []Object, err error) {
	const pageSize = 1000
	for token := blob.FirstPageToken; len(token) > 0; {
		r := s.begin(ctx, OpList, prefix, s.patience)
		options := &blob.ListOptions{Prefix: s.prefix + prefix}
		page, next, err := s.bucket.ListPage(r.ctx, token, pageSize, options)
		// fileblob fails if a file goes between its reading of the folder and of that file's size.
		for s.folder != "" && errors.Is(err, fs.ErrNotExist) && r.ctx.Err() == nil {
			page, next, err = s.bucket.ListPage(r.ctx, token, pageSize, options)
		}
		if token, err = next, r.end(err); err != nil {
			return nil, err
		}
		for _, o := range page {
			if (s.folder != "" && strings.HasSuffix(o.Key, partSuffix)) == parts {
				objects = append(objects, Object{strings.TrimPrefix(o.Key, s.prefix), o.Size})
			}
		}
	}
	return objects, nil
}

// AbortUploads removes what unfinished Puts have left under a prefix, which no listing
// shows and yet takes room. It spares those of this Store, and fails those of any other.
func (s *Store) AbortUploads(ctx context.Context, prefix string) error {
	var client *s3.Client
	if s.bucket.As(&client) {
		return s.abortMultipart(ctx, client, prefix)
	}
	parts, err := s.list(ctx, prefix, true)
	for _, part := range parts {
		timed := strings.TrimSuffix(part.Key, partSuffix)
		if err == nil && !s.isWriting(strings.TrimSuffix(timed, path.Ext(timed))) {
			err = s.Delete(ctx, part.Key)
		}
	}
	return err
}

// abortMultipart leaves all past the first thousand to the next call.
func (s *Store) abortMultipart(ctx context.Context, client *s3.Client, prefix string) error {
	r := s.begin(ctx, OpList, prefix, s.patience)
	found, err := client.ListMultipartUploads(r.ctx, &s3.ListMultipartUploadsInput{Bucket: &s.name, Prefix: new(s.prefix + prefix)})
	if err = r.end(err); err != nil {
		return err
	}
	for _, upload := range found.Uploads {
		key := aws.ToString(upload.Key)
		if !strings.HasPrefix(key, s.prefix+prefix) || s.isWriting(key[len(s.prefix):]) {
			continue
		}
		r := s.begin(ctx, OpDelete, key, s.patience)
		_, err := client.AbortMultipartUpload(r.ctx, &s3.AbortMultipartUploadInput{Bucket: &s.name, Key: upload.Key, UploadId: upload.UploadId})
		if err = r.end(err); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) countWriter(key string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing[key] += change; s.writing[key] == 0 {
		delete(s.writing, key)
	}
}

func (s *Store) isWriting(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing[key] > 0
}
