// Package usage reads from Linux what processes and folders use.
package usage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const clockTick = 10 * time.Millisecond

// Spent is what processes have used since they began.
type Spent struct {
	CPU time.Duration
	// Written counts the bytes that were sent to the disk.
	Written int64
}

// Servers sums over processes and their children, ended ones too.
func Servers(pids []int) (spent Spent, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return Spent{}, err
	}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || !slices.Contains(pids, p.PID) && !slices.Contains(pids, stat.PPID) {
			continue // it has ended, or is someone else's
		}
		spent.CPU += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * clockTick
		if io, err := p.IO(); err == nil {
			spent.Written += int64(io.WriteBytes)
		}
	}
	return spent, nil
}

// OwnCPU is the processor time of this process.
func OwnCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // fails only on bad arguments
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// RssAnon is the most that any of the processes has, in bytes. One that has ended has none.
func RssAnon(pids []int) (most int64) {
	for _, pid := range pids {
		if p, err := procfs.NewProc(pid); err == nil {
			status, _ := p.NewStatus()
			most = max(most, int64(status.RssAnon))
		}
	}
	return most
}

// WatchRssAnon samples RssAnon until stop, which returns the peak.
func WatchRssAnon(pids func() []int) (stop func() int64) {
	return Watch(50*time.Millisecond, func() int64 { return RssAnon(pids()) })
}

// Watch takes samples until stop, which takes one more and returns the peak.
func Watch(every time.Duration, sample func() int64) (stop func() int64) {
	peak := make(chan int64)
	go func() {
		for most := int64(0); ; {
			most = max(most, sample())
			select {
			case peak <- most:
				return
			case <-time.After(every):
			}
		}
	}()
	return func() int64 { return max(<-peak, sample()) }
}

// Mapped is how many bytes a process has mapped and resident, of the files whose path has a given part.
func Mapped(pid int, part string) (total int64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
	if err != nil {
		return 0, err
	}
	wanted := false
	for line := range strings.Lines(string(text)) {
		var kib int64
		if strings.Contains(line, part) {
			wanted = true
		} else if _, err := fmt.Sscanf(line, "Rss: %d", &kib); err == nil && wanted {
			total, wanted = total+kib<<10, false
		}
	}
	return total, nil
}

// Disk is the space that the files under a folder take, while they come and go.
func Disk(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		total += stat.Blocks * 512
		return err
	})
	return total, err
}

// FreeDisk is the space left on a folder's disk.
func FreeDisk(dir string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	return int64(stat.Bavail) * stat.Bsize, err
}

// Machine describes the processor and the memory.
func Machine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cores, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d x %s, %d GiB", len(cores), cores[0].ModelName, *memory.MemTotalBytes>>30), nil
}
