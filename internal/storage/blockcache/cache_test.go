package blockcache

import "testing"

func TestTheLeastRecentlyUsedBlockGoesFirst(t *testing.T) {
	c := New(3 * (100 + overhead))
	for offset := range uint64(3) {
		c.Put(1, offset, make([]byte, 100))
	}
	c.Get(1, 0)
	c.Put(2, 0, make([]byte, 100))
	for offset, want := range []bool{true, false, true} {
		if _, ok := c.Get(1, uint64(offset)); ok != want {
			t.Errorf("block %d kept: %v, want %v", offset, ok, want)
		}
	}
	c.Forget(1)
	if _, ok := c.Get(2, 0); !ok || c.Bytes() != 100+overhead {
		t.Errorf("after forgetting another bucket: kept %v, with %d bytes", ok, c.Bytes())
	}
}

func TestAHugeBlockDoesNotEmptyTheCache(t *testing.T) {
	c := New(10_000)
	c.Put(1, 0, make([]byte, 100))
	c.Put(1, 1, make([]byte, 9_800))
	if _, ok := c.Get(1, 0); !ok {
		t.Error("the small block was evicted")
	}
}

func TestCachesThatShareHaveOneLimitAndBucketsOfTheirOwn(t *testing.T) {
	a := New(2 * (100 + overhead))
	b := a.Share()
	a.Put(1, 0, make([]byte, 100))
	if _, ok := b.Get(1, 0); ok {
		t.Error("one cache gave the other's block")
	}
	b.Put(1, 0, make([]byte, 100))
	b.Put(1, 1, make([]byte, 100))
	_, inA := a.Get(1, 0)
	if _, inB := b.Get(1, 0); inA || !inB {
		t.Errorf("the oldest block was kept: %v; its namesake was: %v", inA, inB)
	}
}
