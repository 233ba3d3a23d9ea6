package client

import (
	"testing"
	"time"
)

func TestTheRouteFollowsOnlyAListedLeaderThatAnswers(t *testing.T) {
	r := route{addresses: []string{"a:1", "b:1", "c:1"}, silent: map[int]time.Time{}}
	leads := func(address string, want int) {
		t.Helper()
		r.follow(address)
		if r.pick("") != want {
			t.Fatalf("with %s leading, calls go to %s", address, r.addresses[r.pick("")])
		}
	}
	leads("elsewhere:1", 0)
	leads("c:1", 2)
	r.leave(2, false)
	r.leave(2, false)
	leads("c:1", 0)
}
