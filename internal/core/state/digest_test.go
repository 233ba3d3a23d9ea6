package state_test

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// checkDigests holds the digest to the encoding: it changes exactly when that does, and a
// replica that was restored has the same. It is given the image and digest of the last check.
func (h *history) checkDigests(image []byte, digest uint64) {
	now := h.replica.Snapshot()
	if sum := now.Digest(); sum != h.twin.Snapshot().Digest() {
		h.t.Fatal("the restored replica has another digest")
	} else if (sum == digest) != bytes.Equal(h.replica.encode(now), image) {
		h.t.Fatal("the digest and the encoding disagree on whether the state has changed")
	}
}

// If this fails at format 1, a cluster that mixes releases would take sound replicas for diverged.
func TestTheDigestIsTheSameInEveryRelease(t *testing.T) {
	r := newReplica(t)
	billing := r.subscribe("billing", keyShared)
	r.do(schedule(make([]message, 5000)...))
	r.do(&logv1.Seal{})
	r.do(schedule(message{Content: record.Content{Key: "k", OrderingKey: "x", Payload: []byte("hi")}}))
	held := r.held(orders)
	r.take(billing, "", 100, held[0], held[1], held[5000])
	r.do(&logv1.Ack{Deliveries: firstDeliveries(billing, held[0])})
	tracker, ids := settings.DefaultTopic(), schedule(message{id: &logv1.ID{Ledger: 3, Entry: 70_000}})
	tracker.CallerIds = true
	r.apply(command("shop/eu/tracker", &logv1.PutTopic{Settings: tracker}))
	r.apply(r.lookUp(command("shop/eu/tracker", ids)))
	if got := r.Snapshot().Digest(); got != 0x7109da5ab119737c {
		t.Errorf("the digest is %#x", got)
	}
}

func TestNoImageHasAMapWhoseOrderWouldChangeTheDigest(t *testing.T) {
	seen := map[protoreflect.FullName]bool{}
	var visit func(protoreflect.MessageDescriptor)
	visit = func(m protoreflect.MessageDescriptor) {
		if m == nil || seen[m.FullName()] {
			return
		}
		seen[m.FullName()] = true
		for i := range m.Fields().Len() {
			field := m.Fields().Get(i)
			if field.IsMap() {
				t.Errorf("%s is a map: make it a sorted list", field.FullName())
			}
			visit(field.Message())
		}
	}
	visit((&logv1.Answer{}).ProtoReflect().Descriptor())
	images := logv1.File_morrow_log_v1_snapshot_proto.Messages()
	for i := range images.Len() {
		visit(images.Get(i))
	}
}
