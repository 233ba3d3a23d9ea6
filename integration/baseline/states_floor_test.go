package baseline

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backup"
)

// fillFloor delivers enough of a bucket for the leader to raise a floor, and too little for a rewrite.
func (w *writer) fillFloor(topic string) {
	w.do("PutTopic", in(topic), `"config":{"minIndexCountPerBucket":1,"maxEntriesPerLedger":24,"maxIndexesPerSegment":2}`)
	var batch []string
	for i := range 25 {
		batch = append(batch, message(fmt.Sprint("m", i), time.Duration(i-60)*time.Second))
	}
	w.do("Schedule", in(topic), messages(batch...))
	w.await(topic, 1, 0)
	w.answer("Ack", in(topic), w.lease(9, in(topic))...)
	w.awaitFloor(topic)

	w.expectDue(atOnce, 16, in(topic))
}

// awaitFloor reads backups, since no other call shows a floor.
func (w *writer) awaitFloor(topic string) {
	w.t.Helper()
	w.Eventually(func(ctx context.Context) error {
		stream, err := w.node.Backup(ctx)
		if err != nil {
			return err
		}
		var held *state.State
		err = backup.Read(bytes.NewReader(stream), func(_ uint64, content io.Reader) error {
			section, err := io.ReadAll(content)
			if err == nil && held == nil {
				// The first section has the format, the manifest's size, the manifest and the state.
				held, err = state.Restore(bytes.NewReader(section[5+binary.BigEndian.Uint32(section[1:]):]))
			}
			return err
		})
		if err == nil && held.Topic(topic).Subscriptions[0].Floor == (state.Floor{}) {
			err = errors.New("no floor was raised")
		}
		return err
	})
}
