package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/internal/storage/shipment"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// Seed makes a standby's replica from a base, in place of any that the folder has. That must be closed.
func Seed(ctx context.Context, folder *datadir.Folder, from shipment.Group, base shipment.Base) error {
	return folder.CreateReplica(from.Number, 0, func(dir datadir.Replica) error {
		if err := writeSynced(dir.SnapshotPath(), func(to io.Writer) error { return from.Snapshot(ctx, base, to) }); err != nil {
			return err
		}
		file, err := snapshot.Read(dir.SnapshotPath())
		if errors.Is(err, format.ErrNewer) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: %w", shipment.ErrDamaged, err)
		}
		defer file.Close()
		if err := folder.RaiseLayout(file.Format); err != nil {
			return err
		}
		ledgers := ledgerstore.Dir(dir.LedgerPath())
		for _, f := range file.Manifest.Files {
			if err := seedLedger(ctx, ledgers, from, f.Bucket, f.Size); err != nil {
				return err
			}
		}
		log, err := raftlog.Open(dir.LogPath(), raftlog.Base{Index: file.Header.Index, Term: file.Header.Term})
		if err != nil {
			return err
		}
		return errors.Join(log.SetUint64(currentTermKey, file.Header.Term), log.Close(), ledgers.Sync(),
			writeSynced(dir.GenerationPath(), func(to io.Writer) error {
				_, err := fmt.Fprint(to, base.Generation)
				return err
			}))
	})
}

func seedLedger(ctx context.Context, dir ledgerstore.Dir, from shipment.Group, bucket uint64, size int64) error {
	content, err := from.Ledger(ctx, bucket)
	if err != nil {
		return err
	}
	defer content.Close()
	counted := &io.LimitedReader{R: content, N: size + 1}
	if err = restoreLedger(dir, bucket, counted); err == nil && counted.N != 1 {
		err = fmt.Errorf("%w: it is not of the size that the snapshot gives", ledgerstore.ErrDamaged)
	}
	if errors.Is(err, ledgerstore.ErrDamaged) && !errors.Is(err, objectstore.ErrUnavailable) {
		return fmt.Errorf("%w: %s: %w", shipment.ErrDamaged, objectstore.Ledger(from.Cluster, from.Number, bucket), err)
	}
	return err
}

func writeSynced(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Sync(), file.Close())
}
