package cluster

import (
	"math"
	"syscall"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
)

// Calls can fill a disk quickly, so it is read often.
const diskInterval = 100 * time.Millisecond

type diskSpace struct {
	free, total int64
	full        bool
	unreadable  bool
	quarantine  bool // the data folder has one
}

// DiskSpace reads the space that is free to this process, and the size, of the disk under a folder.
func DiskSpace(dir string) (free, total int64, err error) {
	var fs syscall.Statfs_t
	err = syscall.Statfs(dir, &fs)
	return int64(fs.Bavail * uint64(fs.Bsize)), int64(fs.Blocks * uint64(fs.Bsize)), err
}

func (c *Cluster) watchDisk() {
	for pause.For(c.ctx, diskInterval, nil) {
		c.readDisk()
	}
}

func (c *Cluster) readDisk() {
	free, total, err := c.cfg.DiskSpace(c.folder.Path())
	now := &diskSpace{free: free, total: total, full: err == nil && free < c.cfg.MinFreeBytes, unreadable: err != nil}
	now.quarantine = c.folder.HasQuarantine()
	before := c.disk.Swap(now)
	if before == nil {
		before = new(diskSpace)
	}
	switch {
	case now.unreadable && !before.unreadable:
		c.log.Warn("cannot read the free space of the disk", "error", err)
	case now.full && !before.full:
		c.log.Warn("the disk is nearly full, so Schedule is refused", "free_bytes", free, "minimum", c.cfg.MinFreeBytes)
	case !now.full && before.full:
		c.log.Info("the disk has room again", "free_bytes", free)
	}
}

// Disk is the free space and the size of this node's disk, as last read.
func (c *Cluster) Disk() (free, total int64) {
	d := c.disk.Load()
	return d.free, d.total
}

// LeastFree is the least free space on any disk that can be read. The leader knows of every member that answers.
func (g *Group) LeastFree() int64 {
	least := int64(math.MaxInt64)
	if free, total := g.Disk(); total > 0 {
		least = free
	}
	if l := g.leading(); l != nil {
		for _, n := range l.nodes() {
			if n.healthy && n.report.DiskTotalBytes > 0 {
				least = min(least, n.report.DiskFreeBytes)
			}
		}
	}
	return least
}
