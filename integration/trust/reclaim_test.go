package trust

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

func ledgerSizes(n *testcluster.Node) (files int, bytes int64, err error) {
	for _, file := range n.Ledgers() {
		info, err := os.Stat(file)
		if err != nil {
			return 0, 0, err
		}
		files, bytes = files+1, bytes+info.Size()
	}
	return files, bytes, nil
}

func TestAtTheReserveAcksOfUnderHalfOfEachBucketFreeDisk(t *testing.T) {
	c := newTrial(t, 3)
	stock, full := c.stock(140), c.Follower()
	var before int64
	awaitLedgers := func(ok func(bytes int64) bool) {
		t.Helper()
		c.Eventually(func(context.Context) error {
			files, bytes, err := ledgerSizes(full)
			if err != nil || files != 6 || !ok(bytes) {
				return fmt.Errorf("%s has %d bytes in %d ledgers, and had %d (%w)", full.ID, bytes, files, before, err)
			}
			before = bytes
			return nil
		})
	}
	awaitLedgers(func(int64) bool { return true })
	c.ack(stock.Topic, c.take(stock.Topic, 56))
	c.SetFaults(full, testcluster.Faults{FreeDiskBytes: 1 << 20})
	awaitLedgers(func(bytes int64) bool { return bytes < before*3/4 })
	c.ack(stock.Topic, c.take(stock.Topic, 84))
}
