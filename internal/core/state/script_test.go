package state_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/base/scripttest"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// TestScripts runs testdata/*.txt. Each script runs at every format, and must
// give the same output, unless it names one with "found".
//
//	found FORMAT       this and each later new cluster start at that format
//	upgrade FORMAT, reads NODE FORMAT, leave NODE, restart
//	new [SETTINGS]     start from an empty cluster and a topic with these settings
//	seal-bytes N       the size at which a mutable bucket seals
//	schedule N [SIZE]  N messages that are due now
//	track ID...        messages with the caller's ids
//	fill N...          for each N, a bucket of N messages from a ledger of its own
//	subscribe SUB, unsubscribe SUB
//	ack SUB ID..., nack SUB ID...   lease the messages, then ack or nack them
//	cancel ID..., purge, delete
//	seal
//	merge [BUCKET...]  these buckets, or else what the topic's own plan says
//	join NODE..., place NODE..., move BUCKET NODE
//	show               the registry, oldest first
//	sizes              only how many messages each bucket holds
//	hosts              only where each bucket is, and its epoch
func TestScripts(t *testing.T) {
	eachFormat(t, func(t *testing.T, version format.Version) {
		scripttest.Run(t, func(t *testing.T, print scripttest.Printer) func(string, []string) {
			return (&script{replica: newReplicaAt(t, version), founding: version, print: print}).run
		})
	})
}

type script struct {
	*replica
	founding format.Version
	print    scripttest.Printer
}

func (s *script) numbers(words []string) (numbers []uint64) {
	for _, word := range words {
		n, err := strconv.ParseUint(word, 10, 64)
		must(s.t, err)
		numbers = append(numbers, n)
	}
	return numbers
}

func (s *script) ids(words []string) (ids []*logv1.ID) {
	for _, word := range words {
		id, ok := record.ParseID(word)
		if !ok {
			s.t.Fatalf("%q is no id", word)
		}
		ids = append(ids, state.LogID(id))
	}
	return ids
}

func (s *script) run(verb string, args []string) {
	switch verb {
	case "new":
		given, all := &logv1.TopicSettings{}, settings.DefaultTopic()
		must(s.t, prototext.Unmarshal([]byte(strings.Join(args, " ")), given))
		proto.Merge(all, given)
		s.replica = newReplicaAt(s.t, s.founding)
		s.do(&logv1.PutTopic{Settings: all})
	case "found":
		s.founding = format.Version(s.numbers(args)[0])
		s.replica = newReplicaAt(s.t, s.founding)
	case "upgrade":
		s.propose("", &logv1.UpgradeFormat{Format: uint32(s.numbers(args)[0])})
		s.print("format %d", s.Format())
	case "reads":
		s.propose("", &logv1.Member{Id: args[0], Format: uint32(s.numbers(args[1:])[0])})
	case "leave":
		s.propose("", &logv1.RemoveMember{Id: args[0]})
	case "restart":
		s.replica = s.restored()
	case "seal-bytes":
		s.limits.SealBytes = int64(s.numbers(args)[0])
	case "schedule":
		n := append(s.numbers(args), 0)
		s.propose(orders, schedule(slices.Repeat([]message{{Content: record.Content{Payload: make([]byte, n[1])}}}, int(n[0]))...))
	case "track":
		var messages []message
		for _, id := range s.ids(args) {
			messages = append(messages, message{id: id})
		}
		s.propose(orders, schedule(messages...))
	case "fill":
		s.fill(s.numbers(args))
	case "subscribe":
		s.subscribe(args[0], shared)
	case "unsubscribe":
		s.propose(orders, &logv1.DeleteSubscription{Name: args[0]})
	case "ack", "nack":
		s.deliver(verb, s.Topic(orders).Subscription(args[0]), args[1:])
	case "cancel":
		s.propose(orders, &logv1.Cancel{Ids: s.ids(args)})
	case "purge":
		s.propose(orders, &logv1.Purge{})
	case "delete":
		s.propose(orders, &logv1.DeleteTopic{})
	case "seal":
		s.propose(orders, &logv1.Seal{})
	case "merge":
		merge := &logv1.Merge{Runs: []*logv1.Merge_Run{{Buckets: s.numbers(args)}}}
		if len(args) == 0 {
			merge = cmp.Or(s.Topic(orders).PlanMerge(s.Format()), &logv1.Merge{})
		}
		s.propose(orders, merge)
	case "join":
		for _, node := range args {
			s.propose("", &logv1.Member{Id: node})
		}
	case "place":
		s.propose("", &logv1.Place{Hosts: args})
	case "move":
		s.propose(orders, &logv1.MoveBucket{Bucket: s.numbers(args[:1])[0], Node: args[1]})
	case "show", "sizes", "hosts":
		s.show(verb, s.Topic(orders))
	default:
		s.t.Fatalf("unknown command %q", verb)
	}
}

func (s *script) fill(sizes []uint64) {
	for _, n := range sizes {
		ledger := uint64(1)
		if buckets := s.Topic(orders).Buckets; len(buckets) > 0 {
			ledger += buckets[len(buckets)-1].EndLedger
		}
		for entry := range uint32(n) {
			s.do(schedule(message{id: &logv1.ID{Ledger: ledger, Entry: entry}}))
		}
		s.do(&logv1.Seal{})
	}
}

func (s *script) deliver(verb string, sub *state.Subscription, ids []string) {
	t := s.Topic(orders)
	records := slices.DeleteFunc(s.held(orders), func(r record.Record) bool { return !t.Counts(sub, r.Slot) || !slices.Contains(ids, r.ID.String()) })
	if got := s.do(leaseOf(t, sub.Incarnation, "", 1000, records...)).Grants; len(got) != len(ids) {
		s.t.Fatalf("%d of %v were leased", len(got), ids)
	}
	if verb == "ack" {
		s.propose(orders, &logv1.Ack{Deliveries: firstDeliveries(sub, records...)})
	} else {
		s.propose(orders, &logv1.Nack{Deliveries: firstDeliveries(sub, records...), Records: record.AppendAll(nil, records), Create: t.Settings})
	}
}

// propose prints what an op asks of the ledger store.
func (s *script) propose(topic string, op proto.Message) {
	results, effects := s.apply(s.lookUp(command(topic, op)))
	if err := results[0].Err; err != nil {
		s.print("refused: %v", err)
	}
	for _, plan := range effects.Builds {
		var ids []record.ID
		for _, r := range s.ledgers[plan.Bucket] {
			ids = append(ids, r.ID)
		}
		if plan.Inputs == nil {
			s.print("write bucket %d: %v", plan.Bucket, ids)
		} else {
			s.print("write bucket %d from %v: %v", plan.Bucket, plan.Inputs, ids)
		}
	}
	if len(effects.Drops) > 0 {
		s.print("delete buckets %v", effects.Drops)
	}
}

func (s *script) show(verb string, t *state.Topic) {
	var cells []string
	for _, b := range t.Buckets {
		switch verb {
		case "sizes":
			cells = append(cells, fmt.Sprint(b.Held))
		case "hosts":
			cells = append(cells, fmt.Sprintf("%d:%s/%d", b.ID, cmp.Or(b.Node, "-"), b.Epoch))
		default:
			s.print("bucket %d: ledgers %d-%d, holds %d of %d", b.ID, b.StartLedger, b.EndLedger, b.Held, b.Stored)
		}
	}
	if verb == "show" {
		s.print("mutable: holds %d", t.Mutable.Held)
	} else {
		s.print("%v", cells)
	}
}
