package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
)

// Ledgers lists the paths of the node's ledger files.
func (n *Node) Ledgers() (paths []string) {
	paths, _ = filepath.Glob(filepath.Join(n.Dir, "group-*", "ledgers", "*")) // the pattern is well formed
	return slices.DeleteFunc(paths, func(path string) bool {
		_, ok := ledgerstore.ParseFileName(filepath.Base(path))
		return !ok
	})
}

// DamageLedgers spoils every ledger of the node in place, and returns how many. In
// turn, a file has bits flipped all through it, is cut to half, or has one byte changed.
func (n *Node) DamageLedgers() (damaged int, err error) {
	for _, path := range n.Ledgers() {
		switch err := damage(path, damaged%3); {
		case err == nil:
			damaged++
		case !errors.Is(err, fs.ErrNotExist): // a running node deletes files all the time
			return damaged, err
		}
	}
	return damaged, nil
}

func damage(path string, way int) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	switch way {
	case 0:
		for i := 0; i < len(content); i += 16 {
			content[i]++
		}
	case 1:
		return file.Truncate(int64(len(content) / 2))
	default:
		content[len(content)/3]++
	}
	_, err = file.Write(content)
	return err
}

// VerifyLedgers reports each ledger file of the node that is damaged.
func (n *Node) VerifyLedgers() (damage error) {
	for _, path := range n.Ledgers() {
		bucket, _ := ledgerstore.ParseFileName(filepath.Base(path))
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(ledger.Verify(file, bucket), file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			damage = errors.Join(damage, fmt.Errorf("%s: %w", path, err))
		}
	}
	return damage
}

// Offline runs a command such as `check` on the folder of a stopped node. An error holds its output.
func (n *Node) Offline(ctx context.Context, args ...string) error {
	n.mu.Lock()
	cmd := exec.CommandContext(ctx, n.binary, args...)
	n.mu.Unlock()
	cmd.Env = []string{"MORROW_DATA_DIR=" + n.Dir, "MORROW_ID=" + n.ID, "GORACE=atexit_sleep_ms=0"}
	cmd.Env = append(cmd.Env, n.options.Env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v on %s: %w\n%s", args, n.ID, err, output)
	}
	return nil
}
