package budget

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func newBudget() *Budget {
	return New(Limits{Small: 5, SmallBytes: 20, LargeBytes: 100, MaxWait: time.Second, MaxWaiting: 1})
}

// fill takes reservations for an owner until one is refused.
func fill(b *Budget, owner string, size int) (held []*Reservation) {
	for r := b.Reserve(owner); r.Try(size, nil); r = b.Reserve(owner) {
		held = append(held, r)
	}
	return held
}

func TestAnOwnerLeavesRoomForOthersAndLargeOnesForSmallOnes(t *testing.T) {
	b := newBudget()
	if a, other, small := len(fill(b, "a", 10)), len(fill(b, "b", 10)), len(fill(b, "a", 5)); a != 5 || other != 3 || small != 2 {
		t.Fatal(a, other, small)
	}
}

func TestRoomGoesToTheOwnerThatHoldsLeastAndThenInOrder(t *testing.T) {
	b, woken := newBudget(), ""
	b.Reserve("a").Force(10)
	huge := b.Reserve("huge")
	huge.Force(90)
	ask := func(r *Reservation, name string) *Reservation {
		if r.Try(10, func() { woken += name }) {
			t.Fatal(name, "got room")
		}
		return r
	}
	ask(b.Reserve("a"), "a")
	first := ask(b.Reserve("b"), "b")
	ask(b.Reserve("c"), "c")
	ask(b.Reserve("d"), "d").Release()
	ask(first, "b")
	if huge.Close(); woken != "bca" || b.Held() != 40 || !first.Try(10, nil) {
		t.Fatal(woken, b.Held())
	}
	if huge.Try(50, nil); b.Held() != 40 {
		t.Fatal("a closed reservation holds room")
	}
}

func TestOfManyThatGrowSomeReachTheirSize(t *testing.T) {
	b := newBudget()
	growing := fill(b, "a", 10)
	for size := 20; size <= 200; size += 10 {
		var left []*Reservation
		for _, r := range growing {
			if r.Try(size, nil) {
				left = append(left, r)
			}
		}
		growing = left
	}
	if len(growing) != 1 || b.Held() != 200 {
		t.Fatal(len(growing), b.Held())
	}
}

func TestAWaitIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ended := newBudget(), make(chan error, 1)
		holder := b.Reserve("a")
		holder.Force(50)
		wait := func(ctx context.Context) {
			go func() { ended <- b.Reserve("a").Wait(ctx, 10) }()
			synctest.Wait()
		}
		expect := func(want error) {
			t.Helper()
			if err := <-ended; !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		wait(t.Context())
		expect(ErrFull)

		ctx, cancel := context.WithCancel(t.Context())
		wait(ctx)
		wait(t.Context())
		if len(ended) == 0 {
			t.Fatal("more than MaxWaiting wait")
		}
		expect(ErrFull)
		cancel()
		expect(context.Canceled)

		wait(t.Context())
		if !holder.Scarce() {
			t.Error("room that is waited for is not scarce")
		}
		holder.Release()
		if expect(nil); b.Held() != 10 {
			t.Fatal(b.Held())
		}
	})
}
