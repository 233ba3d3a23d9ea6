package integration

import (
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The other key's lease ends in the same instant, so that the lanes are reviewed
// while the last attempt has run out and is not yet dead-lettered.
func TestAKeyFlowsOnAfterItsLastRetryRunsOut(t *testing.T) {
	t.Parallel()
	q := newTopic(t, testcluster.New(t, testcluster.Options{}).Leader().GRPC())
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED","maxAttempts":2`)
	ordered := func(name string) *morrowv1.NewMessage { return &morrowv1.NewMessage{Key: name, OrderingKey: name[:1]} }

	q.schedule(ordered("a1"))
	first := q.receive("a1")
	q.schedule(ordered("a2"))
	q.receiveNothing()
	q.nack(`"delay":"0s"`, first...)
	q.schedule(ordered("b1"))
	sameList(q, "deliveries", keysOf(do(q, q.Poll, `"max":2,"lease":"1s"`).Messages), []string{"a1", "b1"})
	q.schedule(ordered("b2"))

	rest := keysOf(q.take(3))
	slices.Sort(rest)
	sameList(q, "deliveries", rest, []string{"a2", "b1", "b2"})
	q.sibling("orders-default-DLQ").receive("a1")
}
