package nodecmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/shipping"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/internal/storage/shipment"
	"github.com/morrow/morrow/raftstore"
)

type restoreCommand struct {
	Backup string `arg:"" help:"The backup's file, - for standard input, or the --object-store URL of a cluster that has shipped there."`
	idFlag
	dataDirFlag
	To     moment    `env:"-" placeholder:"TIME" help:"With a URL: leave out what was written after this time, such as 2031-03-04T09:30:00Z (default: the newest that is complete)."`
	Source clusterID `env:"-" placeholder:"ID" help:"With a URL: which cluster, if several ship there."`
	Paused bool      `env:"-" help:"Pause every subscription, so that none is given anything before you have looked. A topic that has none can still be polled."`
}

// moment is a flag that is a point in time.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	if m.at, err = (human.Times{}).Parse(string(text)); err != nil || m.at.Unix() <= 0 {
		return fmt.Errorf("%.60q is not a time with a zone, such as 2031-03-04T09:30:00Z", text)
	}
	return nil
}

type clusterID string

func (c *clusterID) UnmarshalText(text []byte) error {
	if *c = clusterID(text); len(text) > 0 && !shipment.IsClusterID(string(text)) {
		return fmt.Errorf("%.60q is not a cluster's id, as `morrow cluster` shows it", text)
	}
	return nil
}

func (c *restoreCommand) Run() error {
	restore := c.fromFile
	if strings.Contains(c.Backup, "://") {
		restore = c.fromStore
	}
	if err := restore(); err != nil {
		return err
	}
	if announceNewCluster(c.DataDir); c.Paused {
		fmt.Println("Every subscription is paused. Resume each with `morrow subscription put TOPIC NAME --no-paused`.")
	}
	return nil
}

func (c *restoreCommand) fromFile() (err error) {
	if !c.To.at.IsZero() || c.Source != "" {
		return errors.New("--to and --source are for an object store's URL: a backup's file is one cluster at one time")
	}
	backup, restore := os.Stdin, raftstore.Restore
	if c.Backup != "-" {
		if backup, err = os.Open(c.Backup); err != nil {
			return err
		}
		defer backup.Close()
		if info, err := backup.Stat(); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder: an object store's URL begins with file://", c.Backup)
		}
	}
	if c.Paused {
		restore = raftstore.RestorePaused
	}
	if err := restore(c.DataDir, c.ID, backup); err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.Backup, err)
	}
	return nil
}

func (c *restoreCommand) fromStore() error {
	if c.To.at.After(time.Now()) {
		return fmt.Errorf("--to is in the future, as it is now %s: check its zone, or leave it out for the newest point", human.Time(time.Now().Truncate(time.Second)))
	}
	ctx, unhandle := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer unhandle()
	objects, err := objectstore.OpenExisting(ctx, c.Backup)
	if err != nil {
		return fmt.Errorf("the object store's URL %w", err)
	}
	defer objects.Close()
	source, complete, err := shipping.Restore(ctx, shipping.RestoreConfig{
		Objects: objects, DataDir: c.DataDir, NodeID: c.ID, Source: string(c.Source), To: c.To.at, Paused: c.Paused,
	})
	if err != nil {
		return fmt.Errorf("cannot restore from the object store: %w", err)
	}
	fmt.Printf("Restored all that cluster %s wrote before %s.\n", source, human.Time(complete))
	fmt.Println("Give the new nodes the same --object-store: cold messages are still there.")
	return nil
}
