package storagetest

import (
	"bytes"
)

type file struct {
	folder *Memory
	name   string
	*inode
}

func (f *file) Write(b []byte) (int, error) {
	half := len(b) / 2
	f.folder.mu.Lock()
	f.content = append(f.content, b[:half]...)
	f.folder.mu.Unlock()
	err := f.folder.do(Write, f.name, func() error {
		f.content = append(f.content, b[half:]...)
		return nil
	})
	if err != nil {
		return half, err
	}
	return len(b), nil
}

func (f *file) WriteAt(b []byte, offset int64) (n int, err error) {
	err = f.folder.do(Write, f.name, func() error {
		f.content = bytes.Clone(f.content)
		n = copy(f.content[offset:], b)
		return nil
	})
	return n, err
}

func (f *file) Sync() error {
	return f.folder.do(SyncFile, f.name, func() error {
		f.synced = f.content
		return nil
	})
}

func (f *file) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.folder.do(Read, f.name, func() (err error) {
		n, err = bytes.NewReader(f.content).ReadAt(b, offset)
		return err
	})
	return n, err
}

func (f *file) Map(from int64) ([]byte, error) {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	return f.content[min(int(from), len(f.content)):], nil
}

func (f *file) Close() error {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	f.folder.open--
	return nil
}
