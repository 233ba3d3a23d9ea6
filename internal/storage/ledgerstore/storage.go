package ledgerstore

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edsrzf/mmap-go"

	"github.com/morrow/morrow/internal/storage/ledger"
)

// Storage is a flat folder of files that one Store has to itself.
type Storage interface {
	// List returns each file's size by its name.
	List() (map[string]int64, error)
	Create(name string) (Writer, error)
	Open(name string) (File, error)
	// Rename replaces any file that has the new name.
	Rename(from, to string) error
	// Delete succeeds if there is no such file.
	Delete(name string) error
	// Sync makes the folder's names durable.
	Sync() error
}

// Writer is a new file.
type Writer interface {
	ledger.Destination
	Sync() error
	io.Closer
}

// File is an open file.
type File interface {
	io.ReaderAt
	// Map returns the file from an offset on as memory, valid until Close. It is called at most once.
	Map(from int64) ([]byte, error)
	io.Closer
}

const ledgerSuffix, tempSuffix = ".ledger", ".tmp"

// FileName is the name of a bucket's ledger.
func FileName(bucket uint64) string { return strconv.FormatUint(bucket, 10) + ledgerSuffix }

// ParseFileName is the reverse of FileName.
func ParseFileName(name string) (bucket uint64, ok bool) {
	bucket, err := strconv.ParseUint(strings.TrimSuffix(name, ledgerSuffix), 10, 64)
	return bucket, err == nil && name == FileName(bucket)
}

// Dir is the Storage in a folder on disk.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// List implements Storage. It makes the folder if there is none.
func (d Dir) List() (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, os.ErrNotExist) {
		if err = os.MkdirAll(string(d), 0o700); err == nil {
			err = Dir(d.path("..")).Sync()
		}
	}
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		sizes[entry.Name()] = info.Size()
	}
	return sizes, nil
}

// Create implements Storage.
func (d Dir) Create(name string) (Writer, error) {
	return os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Open implements Storage.
func (d Dir) Open(name string) (File, error) {
	f, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	return &diskFile{File: f}, nil
}

// Rename implements Storage.
func (d Dir) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

// Delete implements Storage.
func (d Dir) Delete(name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Sync implements Storage.
func (d Dir) Sync() error {
	f, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type diskFile struct {
	*os.File
	mapped mmap.MMap
}

// Map leaves out what lies before the offset, which the kernel would keep resident around each page that is touched.
func (f *diskFile) Map(from int64) ([]byte, error) {
	info, err := f.Stat()
	if err != nil || info.Size() <= from {
		return nil, err
	}
	start := from - from%int64(os.Getpagesize())
	if f.mapped, err = mmap.MapRegion(f.File, int(info.Size()-start), mmap.RDONLY, 0, start); err != nil {
		return nil, err
	}
	return f.mapped[from-start:], nil
}

func (f *diskFile) Close() (err error) {
	if f.mapped != nil {
		err = f.mapped.Unmap()
	}
	return errors.Join(err, f.File.Close())
}
