// Package objectstore is an S3 bucket or a folder, and the names of what a cluster keeps there.
//
// An object appears whole or not at all, and is durable once Put returns. No call waits for ever:
// each gives up on a store that has stopped answering.
package objectstore

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"gocloud.dev/blob"
)

// ErrNotFound means that the store has answered, and has no such object.
var ErrNotFound = errors.New("the object store has no such object")

// ErrUnavailable is every other failure of the store.
var ErrUnavailable = errors.New("the object store is unavailable")

// Store is safe for concurrent use. Its keys are relative to the URL's prefix.
type Store struct {
	bucket       *blob.Bucket
	name, prefix string // for S3
	folder       string // for files
	patience     time.Duration
	counts       [ops]counters

	mu      sync.Mutex
	writing map[string]int // the Puts under way, by key
}

// Location is the URL without its query, by which nodes may reach one bucket in different ways.
func (s *Store) Location() string {
	if s.folder != "" {
		return "file://" + s.folder
	}
	return "s3://" + s.name + "/" + s.prefix
}

// Close must follow all other calls.
func (s *Store) Close() { _ = s.bucket.Close() }

// Put replaces an object. If the content ends in an error, nothing is stored and that error is returned.
func (s *Store) Put(ctx context.Context, key string, content io.Reader) error {
	s.countWriter(key, 1)
	defer s.countWriter(key, -1)
	// The SDK reads whole parts ahead, and shows no progress while it sends them.
	r := s.begin(ctx, OpPut, key, 4*s.patience)
	var file *os.File
	w, err := s.bucket.NewWriter(r.ctx, s.prefix+key, &blob.WriterOptions{
		ContentType: "application/octet-stream", MaxConcurrency: 2,
		BeforeWrite: func(as func(any) bool) error { as(&file); return nil },
	})
	if err != nil {
		return r.end(err)
	}
	from := &source{content: content, request: r}
	if _, err = io.Copy(struct{ io.Writer }{w}, from); err == nil && file != nil {
		err = file.Sync() // fileblob syncs nothing
	}
	if err != nil {
		r.cancel(err) // or Close would store what was written so far
	}
	if err = errors.Join(err, w.Close()); from.err != nil {
		_ = r.end(nil)
		return from.err
	}
	if err == nil && file != nil {
		err = s.syncFolders(filepath.Dir(file.Name()))
	}
	return r.end(err)
}

// source tells the failures of a Put's content from those of the store.
type source struct {
	content io.Reader
	request *request
	err     error
}

func (s *source) Read(b []byte) (int, error) {
	s.request.timer.Stop()
	n, err := s.content.Read(b)
	if s.request.progress(n); err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

func (s *Store) syncFolders(dir string) error {
	for ; strings.HasPrefix(dir, s.folder); dir = filepath.Dir(dir) {
		f, err := os.Open(dir)
		if err == nil {
			err = errors.Join(f.Sync(), f.Close())
		}
		if err != nil || dir == s.folder {
			return err
		}
	}
	return nil
}

// Get streams a range of an object, or with a length of -1 all from the offset on.
// A range that passes the object's end is cut short. The caller closes the stream.
func (s *Store) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	r := s.begin(ctx, OpGet, key, s.patience)
	body, err := s.bucket.NewRangeReader(r.ctx, s.prefix+key, offset, length, nil)
	if pastTheEnd(err) {
		return io.NopCloser(strings.NewReader("")), r.end(nil)
	}
	if err != nil {
		return nil, r.end(err)
	}
	r.timer.Stop()
	return &download{body: body, request: r}, nil
}

type download struct {
	body    io.ReadCloser
	request *request
}

// Read counts only its own time as a stall, and not the time between two calls.
func (d *download) Read(b []byte) (int, error) {
	d.request.progress(0)
	n, err := d.body.Read(b)
	d.request.progress(n)
	if d.request.timer.Stop(); err != nil && err != io.EOF { //nolint:errorlint // only the bare value is a clean end
		err = d.request.end(err)
	}
	return n, err
}

func (d *download) Close() error {
	_ = d.body.Close() // it was only read
	return d.request.end(nil)
}

// Size is that of an object.
func (s *Store) Size(ctx context.Context, key string) (int64, error) {
	r := s.begin(ctx, OpHead, key, s.patience)
	attributes, err := s.bucket.Attributes(r.ctx, s.prefix+key)
	if err != nil {
		return 0, r.end(err)
	}
	return attributes.Size, r.end(nil)
}

// Delete succeeds if there is no such object.
func (s *Store) Delete(ctx context.Context, key string) error {
	r := s.begin(ctx, OpDelete, key, s.patience)
	if err := r.end(s.bucket.Delete(r.ctx, s.prefix+key)); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}
