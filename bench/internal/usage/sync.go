package usage

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

// SyncMillis times syncs of a folder's disk, a pause apart, until ctx ends. Each is of the cheapest
// kind, as in a log that has its room already: one page, written over an earlier one.
func SyncMillis(ctx context.Context, dir string, pause time.Duration) (millis []float64, err error) {
	const pageBytes, pages = 4 << 10, 64
	file, err := os.CreateTemp(dir, "sync-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	content := make([]byte, pageBytes)
	for range pages {
		// A page at a time, or the kernel may cache the file in larger pieces, and write those.
		_, written := file.Write(content)
		err = errors.Join(err, written)
	}
	err = errors.Join(err, file.Sync())
	for i := 0; err == nil && (i == 0 || ctx.Err() == nil); i++ {
		time.Sleep(pause)
		began := time.Now()
		if _, err = file.WriteAt(content, int64(i%pages*pageBytes)); err == nil {
			err = syscall.Fdatasync(int(file.Fd()))
		}
		millis = append(millis, time.Since(began).Seconds()*1000)
	}
	return millis, err
}
