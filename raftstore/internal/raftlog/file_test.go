package raftlog

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestALargeEntryIsWrittenOnce(t *testing.T) {
	const count, size = 40, 60 << 10
	l := filled(t, 1, size)
	for index := uint64(2); index <= count; index++ {
		must(t, l.StoreLog(&raft.Log{Index: index, Term: 1, Data: make([]byte, size)}))
	}
	stats := l.bolt.Stats()
	if written := stats.TxStats.GetPageAlloc(); written > count*size*3/2 {
		t.Errorf("%d entries of %d bytes took %d bytes of pages", count, size, written)
	}
}
