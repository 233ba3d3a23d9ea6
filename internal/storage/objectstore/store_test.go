package objectstore

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/morrow/morrow/integration/rig/teststore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func read(t *testing.T, s *Store, key string, offset, length int64) (string, error) {
	body, err := s.Get(t.Context(), key, offset, length)
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

// large is uploaded in parts.
func large() io.Reader { return bytes.NewReader(make([]byte, 17<<20)) }

func TestStores(t *testing.T) {
	server := teststore.New(t)
	server.Setenv(t)
	for name, url := range map[string]string{"S3": server.URL, "files": "file://" + t.TempDir() + "/new"} {
		t.Run(name+" keep whole objects", func(t *testing.T) { keepsWholeObjects(t, open(t, url)) })
	}
	t.Run("a failure is never a missing object or the end of one", func(t *testing.T) { failsPlainly(t, server) })
	t.Run("an upload that was cut short is removed", func(t *testing.T) { abortsUploads(t, server) })
}

func keepsWholeObjects(t *testing.T, s *Store) {
	ctx, key := t.Context(), Ledger("c", 1, 7)
	must(t, s.Put(ctx, key, strings.NewReader("0123456789")))
	must(t, s.Put(ctx, Ledger("c", 10, 8), large()))
	broken := errors.New("broken")
	if err := s.Put(ctx, key, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Fatalf("a Put of broken content gave %v", err)
	}
	for want, span := range map[string][2]int64{"0123456789": {0, -1}, "234": {2, 3}, "89": {8, 5}, "": {20, 5}} {
		if got, err := read(t, s, key, span[0], span[1]); got != want || err != nil {
			t.Errorf("the range %v is %q, %v", span, got, err)
		}
	}
	if size, err := s.Size(ctx, Ledger("c", 10, 8)); size != 17<<20 {
		t.Errorf("the large object has %d bytes, %v", size, err)
	}
	listed, err := s.List(ctx, Group("c", 1))
	if err != nil || len(listed) != 1 || listed[0].Key != key || listed[0].Size != 10 {
		t.Fatalf("listed %v, %v", listed, err)
	}
	if bucket, ok := ParseLedger(listed[0].Key); bucket != 7 || !ok {
		t.Errorf("its bucket is %d, %t", bucket, ok)
	}
	must(t, s.Delete(ctx, key))
	must(t, s.Delete(ctx, key))
	if _, err := read(t, s, key, 0, -1); !errors.Is(err, ErrNotFound) {
		t.Errorf("a deleted object gave %v", err)
	}
	if c := s.Counts()[OpGet]; c.Requests != 5 || c.Failed != 0 || c.Bytes != 15 {
		t.Errorf("counted %+v", c)
	}
}

func failsPlainly(t *testing.T, server *teststore.Server) {
	s := open(t, server.URL)
	must(t, s.Put(t.Context(), "a", bytes.NewReader(make([]byte, 1<<20))))
	defer server.SetFault(teststore.Fault{})
	for _, fault := range []teststore.Fault{{Status: http.StatusForbidden}, {Cut: true}, {Stall: true}} {
		if server.SetFault(fault); fault.Stall {
			s.patience = 50 * time.Millisecond
		}
		if _, err := read(t, s, "a", 0, -1); !errors.Is(err, ErrUnavailable) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%+v gave %v", fault, err)
		}
	}
	if c := s.Counts()[OpGet]; c.Failed != 3 {
		t.Errorf("counted %+v", c)
	}
}

func abortsUploads(t *testing.T, server *teststore.Server) {
	s := open(t, server.URL)
	// Neither the last step of the upload nor the SDK's own abort gets through.
	server.SetFault(teststore.Fault{Status: http.StatusForbidden, Only: func(r *http.Request) bool {
		return r.URL.Query().Has("uploadId") && r.Method != http.MethodPut
	}})
	if err := s.Put(t.Context(), "cut/a", large()); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("the Put gave %v", err)
	}
	server.SetFault(teststore.Fault{})
	for _, step := range []struct {
		prefix  string
		aborted int64
	}{{"other/", 0}, {"cut/", 1}, {"cut/", 1}} {
		must(t, s.AbortUploads(t.Context(), step.prefix))
		if got := s.Counts()[OpDelete].Requests; got != step.aborted {
			t.Fatalf("%d were aborted after %s, not %d", got, step.prefix, step.aborted)
		}
	}
}

func TestAbortingRemovesOnlyTheFilesThatNoOneIsWriting(t *testing.T) {
	dir := t.TempDir()
	s := open(t, "file://"+dir)
	left := filepath.Join(dir, "left.1f.tmp")
	must(t, os.WriteFile(left, nil, 0o600))
	content, feed := io.Pipe()
	done := make(chan error)
	go func() { done <- s.Put(t.Context(), "open", content) }()
	_, _ = feed.Write([]byte("x"))
	if listed, err := s.List(t.Context(), ""); len(listed) > 0 || err != nil {
		t.Errorf("listed %v, %v", listed, err)
	}
	must(t, s.AbortUploads(t.Context(), ""))
	must(t, errors.Join(feed.Close(), <-done))
	if _, err := os.Stat(left); err == nil {
		t.Error("the unfinished file is still there")
	}
}

func TestABadURLIsRefusedWithoutItsSecret(t *testing.T) {
	for _, url := range []string{
		"", "/tmp/x", "gs://bucket", "s3://", "file://relative/x", "file:///x?a=b", "s3://id:hush@bucket", "s3://id:hush@bu cket",
		"s3://bucket?endpoint=127.0.0.1:1", "s3://bucket?endpoint=http://id:hush@127.0.0.1:1", "s3://bucket?endpoint=http://127.0.0.1:1&typo=1",
	} {
		if _, err := Open(t.Context(), url); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}

func TestAFolderIsListedWhileItsFilesComeAndGo(t *testing.T) {
	s, err := Open(t.Context(), "file://"+t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	written := make(chan error, 1)
	go func() {
		var err error
		for range 200 {
			err = errors.Join(err, s.Put(t.Context(), "a/b", strings.NewReader("x")), s.Delete(t.Context(), "a/b"))
		}
		written <- err
	}()
	var unlisted error
	for len(written) == 0 && unlisted == nil {
		_, unlisted = s.List(t.Context(), "a/")
	}
	if err := errors.Join(unlisted, <-written); err != nil {
		t.Fatal(err)
	}
}
