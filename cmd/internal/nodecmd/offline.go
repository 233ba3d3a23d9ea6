package nodecmd

import (
	"errors"
	"fmt"
	"os"

	"github.com/morrow/morrow/raftstore"
)

type checkCommand struct {
	dataDirFlag
}

func (c *checkCommand) Run() error {
	report, err := raftstore.Check(c.DataDir)
	if err != nil {
		return err
	}
	fmt.Printf("node        %q\ncluster     %q\n", report.Node, report.Cluster)
	fmt.Printf("last entry  term %d, index %d\nsnapshot    index %d\n", report.LastTerm, report.LastIndex, report.SnapshotIndex)
	fmt.Printf("sound       %d entries after the snapshot, %d ledgers\n", report.Entries, report.Ledgers)
	for _, damage := range report.Damage {
		fmt.Println("DAMAGED    ", damage)
	}
	if len(report.Damage) > 0 {
		return fmt.Errorf("%s is damaged", c.DataDir)
	}
	fmt.Println("No damage was found.")
	return nil
}

type restoreCommand struct {
	Backup string `arg:"" help:"The backup's file."`
	idFlag
	dataDirFlag
}

func (c *restoreCommand) Run() error {
	backup, err := os.Open(c.Backup)
	if err != nil {
		return err
	}
	defer backup.Close()
	if err := raftstore.Restore(c.DataDir, c.ID, backup); err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.Backup, err)
	}
	announceNewCluster(c.DataDir)
	return nil
}

type recoverCommand struct {
	dataDirFlag
	Force bool `env:"-" help:"Accept that what only the lost nodes had is gone."`
}

func (c *recoverCommand) Run() error {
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

func announceNewCluster(dataDir string) {
	fmt.Printf("%s now holds a new one-node cluster. Start a node on it, then let nodes with empty folders --join it.\n", dataDir)
}
