package nodecmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/raftstore"
)

type checkCommand struct {
	dataDirFlag
	ObjectStore string `placeholder:"URL" help:"Also download and verify every object that the node's snapshot needs."`
}

func (c *checkCommand) Run() (err error) {
	var objects *objectstore.Store
	if c.ObjectStore != "" {
		if objects, err = objectstore.OpenExisting(context.Background(), c.ObjectStore); err != nil {
			return fmt.Errorf("--object-store: %w", err)
		}
		defer objects.Close()
	}
	reports, err := raftstore.CheckWith(context.Background(), c.DataDir, objects)
	if err != nil {
		return err
	}
	damaged := false
	for i, report := range reports {
		if i == 0 {
			fmt.Printf("node        %q\ncluster     %q\n", report.Node, report.Cluster)
		}
		if len(reports) > 1 || report.Group != 0 {
			fmt.Printf("\ngroup       %s\n", names.GroupLabel(report.Group))
		}
		fmt.Printf("last entry  term %d, index %d\nsnapshot    index %d\n", report.LastTerm, report.LastIndex, report.SnapshotIndex)
		fmt.Printf("sound       %d entries after the snapshot, %d ledgers\n", report.Entries, report.Ledgers)
		if report.Objects > 0 && objects == nil {
			fmt.Printf("objects     %d, not read without --object-store\n", report.Objects)
		} else if report.Objects > 0 {
			fmt.Printf("objects     %d of %d sound\n", report.SoundObjects, report.Objects)
		}
		for _, damage := range report.Damage {
			damaged = true
			fmt.Println("DAMAGED    ", damage)
		}
	}
	if damaged {
		return fmt.Errorf("%s is damaged", c.DataDir)
	}
	fmt.Println("No damage was found.")
	return nil
}

type recoverCommand struct {
	dataDirFlag
	Group []string `env:"-" placeholder:"N" help:"Recover only these groups, and stay in the cluster. The catalogue is named 'catalogue'."`
	Empty bool     `env:"-" help:"With --group, start a group that this node lacks with no messages. Other nodes then delete their replicas of it."`
	Force bool     `env:"-" help:"Accept that what only the lost nodes had is gone."`
}

func (c *recoverCommand) Run() error {
	if len(c.Group) > 0 {
		return c.recoverGroups()
	}
	if c.Empty {
		return errors.New("--empty needs --group")
	}
	if !c.Force {
		return errors.New("recover leaves the former cluster for good, and loses what only the lost nodes had; " +
			"choose the survivor for which `check` shows the highest term and then index, and repeat with --force")
	}
	if err := raftstore.Recover(c.DataDir); err != nil {
		return err
	}
	announceNewCluster(c.DataDir)
	return nil
}

func (c *recoverCommand) recoverGroups() error {
	groups := make([]uint32, len(c.Group))
	for i, label := range c.Group {
		var ok bool
		if groups[i], ok = names.ParseGroup(label); !ok {
			return fmt.Errorf("--group takes a number from 0 to %d, or catalogue, not %q", names.MaxGroups-1, label)
		}
	}
	if !c.Force {
		return errors.New("recover makes this node's replica the only one, and loses what only the others had; " +
			"choose the survivor for which `check` shows the group's highest term and then index, and repeat with --force")
	}
	for _, group := range groups {
		empty, err := raftstore.RecoverGroup(c.DataDir, group, c.Empty)
		switch {
		case err != nil:
			return fmt.Errorf("cannot recover %s: %w", names.Group(group), err)
		case empty:
			fmt.Printf("%s had no replica of %s, which starts again there with no messages.\n", c.DataDir, names.Group(group))
		default:
			fmt.Printf("%s now has the only voter of %s.\n", c.DataDir, names.Group(group))
		}
	}
	fmt.Println("Start the node again, and remove the nodes that are lost with `morrow cluster remove`.")
	return nil
}

func announceNewCluster(dataDir string) {
	fmt.Printf("%s now holds a new one-node cluster. Start a node on it, then let nodes with empty folders --join it.\n", dataDir)
}
