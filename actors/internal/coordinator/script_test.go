package coordinator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/base/scripttest"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// replyBytes is the most payload that fits in a script's reply.
const replyBytes = 1 << 20

// TestScripts runs testdata/*.txt. A command's output is the effects that follow
// from it, each with the time since "new". In an answer, a#2 is a's second attempt.
//
//	new [SETTINGS]             a topic with these settings, and a new coordinator
//	sub SUB [SETTINGS]         make or change a subscription; a type needs only its last words
//	unsub SUB, purge, delete
//	schedule MESSAGE...        NAME[*COUNT][+BYTES][/ORDERING-KEY][@DUE]; due at 0s unless it says
//	series NAME@DUE EVERY [all] [COUNT]   its later occurrences are NAME'2 and so on; "all" skips no time
//	seal, cancel NAME...
//	floor SUB DUE              nothing in its buckets so far is due earlier
//	poll POLL SUB [max=1] [wait=0s] [consumer=] [acking]
//	acked POLL                 the Ack that it came with has been applied
//	leave POLL                 its caller leaves
//	ack|release SUB NAME...    with no names, all of its leases
//	nack|extend SUB DURATION NAME...
//	wait DURATION              time passes
//	jump DURATION              the wall clock steps
//	restart                    a new coordinator, as after an election
//	hold|fail|allow KIND       keep effects of a kind waiting, fail them, or carry them out again
//	mute KIND                  leave them out of the output
//	host NODE, move BUCKET NODE   all buckets are placed on a node, or one moves
//	node NODE up|down|silent   a silent node counts as up, and answers no read
//	lose BUCKET                no copy of its ledger can be read
//	memory BYTES               how much may be loaded
//	replies BYTES              a budget for the replies of later polls, which one reply may pass
//	sent POLL                  its reply has been read
//	timer, loaded, room        show when the next step is, what is loaded, and what replies hold
func TestScripts(t *testing.T) {
	scripttest.Run(t, func(t *testing.T, print scripttest.Printer) func(string, []string) {
		return (&script{world: newWorld(t, print, settings.DefaultTopic())}).run
	})
}

type script struct{ *world }

// quiet is a script for a test to drive, whose output goes nowhere.
func quiet(t *testing.T) *script {
	return &script{newWorld(t, func(string, ...any) {}, settings.DefaultTopic())}
}

func (s *script) do(format string, args ...any) {
	words := strings.Fields(fmt.Sprintf(format, args...))
	s.run(words[0], words[1:])
}

func (s *script) run(verb string, args []string) {
	if !s.command(verb, args) && !s.circumstance(verb, args) {
		s.t.Fatalf("unknown command %q", verb)
	}
	s.settle()
}

// command is for what callers do.
func (s *script) command(verb string, args []string) bool {
	switch verb {
	case "sub":
		s.subscribe(args[0], args[1:])
	case "unsub":
		s.apply(&logv1.Command{Op: &logv1.Command_DeleteSubscription{DeleteSubscription: &logv1.DeleteSubscription{Name: args[0]}}})
	case "purge":
		s.apply(&logv1.Command{Op: &logv1.Command_Purge{Purge: &logv1.Purge{}}})
	case "delete":
		s.apply(&logv1.Command{Op: &logv1.Command_DeleteTopic{DeleteTopic: &logv1.DeleteTopic{}}})
	case "schedule":
		s.schedule(args, nil)
	case "series":
		s.series(args[0], args[1], args[2:])
	case "floor":
		s.upgrade()
		s.apply(&logv1.Command{Op: &logv1.Command_RaiseFloor{RaiseFloor: &logv1.RaiseFloor{
			Subscription: s.topic().Subscription(args[0]).Incarnation, Due: epoch.Add(s.duration(args[1])).UnixMilli(), Below: s.topic().Mutable.FirstSlot,
		}}})
	case "seal":
		s.apply(&logv1.Command{Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}})
	case "cancel":
		drop := &logv1.Drop{Incarnation: s.topic().Incarnation}
		for _, slot := range s.slots(args) {
			drop.Found = append(drop.Found, &logv1.Found{Slot: slot})
		}
		s.apply(&logv1.Command{Op: &logv1.Command_Drop{Drop: drop}})
	case "poll":
		s.poll(args[0], args[1], args[2:])
	case "leave", "acked":
		for p, name := range s.polls {
			if name == args[0] {
				s.events = append(s.events, map[string]Event{"leave": Cancelled{p}, "acked": Acked{p}}[verb])
			}
		}
	case "ack", "release":
		s.settleLeases(verb, args[0], 0, args[1:])
	case "nack", "extend":
		s.settleLeases(verb, args[0], s.duration(args[1]).Milliseconds(), args[2:])
	default:
		return false
	}
	return true
}

// circumstance is for what happens around the coordinator.
func (s *script) circumstance(verb string, args []string) bool {
	switch verb {
	case "new":
		s.world = newWorld(s.t, s.print, patched(s, settings.DefaultTopic(), args))
	case "wait":
		s.wait(s.duration(args[0]))
	case "jump":
		s.skew, s.events = s.skew+s.duration(args[0]), append(s.events, Wake{})
	case "restart":
		s.c, s.events = New(orders, s.c.lastRequest), append(s.events, Wake{})
	case "hold":
		s.held[args[0]] = nil
	case "mute":
		s.muted = args[0]
	case "fail":
		s.failing[args[0]] = true
	case "allow":
		held := s.held[args[0]]
		delete(s.held, args[0])
		delete(s.failing, args[0])
		for _, e := range held {
			s.carryOut(args[0], e)
		}
	case "host":
		s.join(args[0])
		s.applyToCluster(&logv1.Command{Op: &logv1.Command_Place{Place: &logv1.Place{Hosts: args}}})
	case "move":
		s.join(args[1])
		s.apply(&logv1.Command{Op: &logv1.Command_MoveBucket{MoveBucket: &logv1.MoveBucket{Bucket: uint64(s.number(args[0])), Node: args[1]}}})
	case "node":
		s.down[args[0]], s.silent[args[0]] = args[1] == "down", args[1] != "up"
	case "lose":
		s.lost[uint64(s.number(args[0]))] = true
	case "replies":
		s.replies = budget.New(budget.Limits{LargeBytes: s.number(args[0])})
	case "sent":
		s.unread[args[0]].Close()
	case "room":
		s.print("%d bytes are held", s.replies.Held())
	case "memory":
		s.loadBytes = int64(s.number(args[0]))
	case "timer":
		if s.wakeAt == Never {
			s.print("none")
		} else {
			s.print("at %v", s.wakeAt)
		}
	case "loaded":
		if loaded := s.c.Loaded(); loaded == (Loaded{}) {
			s.print("nothing")
		} else if loaded.Records == 0 {
			s.print("%d bytes", loaded.Bytes)
		} else {
			s.print("%d records", loaded.Records)
		}
	default:
		return false
	}
	return true
}

func (s *script) number(word string) int {
	n, err := strconv.Atoi(word)
	s.must(err)
	return n
}

func (s *script) duration(word string) time.Duration {
	d, err := time.ParseDuration(word)
	s.must(err)
	return d
}

// patched returns a copy of settings with the fields that are given, zero or not.
func patched[M proto.Message](s *script, settings M, fields []string) M {
	settings = proto.CloneOf(settings)
	for _, field := range fields {
		given, m := settings.ProtoReflect().New(), settings.ProtoReflect()
		s.must(prototext.Unmarshal([]byte(strings.Replace(field, "type:", "type:SUBSCRIPTION_TYPE_", 1)), given.Interface()))
		name, _, _ := strings.Cut(field, ":")
		descriptor := m.Descriptor().Fields().ByTextName(name)
		m.Set(descriptor, given.Get(descriptor))
	}
	return settings
}

func (s *script) join(node string) {
	s.applyToCluster(&logv1.Command{Op: &logv1.Command_PutMember{PutMember: &logv1.Member{Id: node}}})
}

func (s *script) subscribe(name string, fields []string) {
	put := &logv1.PutSubscription{Name: name, Settings: settings.DefaultSubscription(orders, name)}
	if sub := s.topic().Subscription(name); sub != nil {
		put.Settings, put.Revision = sub.Settings, sub.Revision
	}
	put.Settings = patched(s, put.Settings, fields)
	s.apply(&logv1.Command{Op: &logv1.Command_PutSubscription{PutSubscription: put}})
}

// schedule numbers the copies of a message, and of its ordering key if that ends in a star.
func (s *script) schedule(messages []string, extras *logv1.Extras) {
	c := &logv1.Schedule{Create: settings.DefaultTopic()}
	for _, m := range messages {
		m, due, _ := strings.Cut(m, "@")
		m, key, _ := strings.Cut(m, "/")
		m, size, _ := strings.Cut(m, "+")
		m, count, numbered := strings.Cut(m, "*")
		for i := range s.number(cmp.Or(count, "1")) {
			name, before := m, len(c.Bodies)
			if numbered {
				name += strconv.Itoa(i + 1)
			}
			name += strings.Repeat(".", max(0, s.number(cmp.Or(size, "0"))-len(name)))
			c.Bodies = (&record.Content{Payload: []byte(name), OrderingKey: strings.Replace(key, "*", strconv.Itoa(i+1), 1), Extras: extras}).Append(c.Bodies)
			c.BodySizes = append(c.BodySizes, uint32(len(c.Bodies)-before))
			c.WhenKinds = append(c.WhenKinds, logv1.WhenKind_WHEN_KIND_AT)
			c.Whens = append(c.Whens, epoch.Add(s.duration(cmp.Or(due, "0s"))).UnixMilli())
		}
	}
	s.apply(&logv1.Command{Op: &logv1.Command_Schedule{Schedule: c}})
}

func (s *script) series(message, every string, options []string) {
	rule := &logv1.Series{Every: s.duration(every).Milliseconds(), Occurrence: 1}
	for _, option := range options {
		if option == "all" {
			rule.Missed = int32(morrowv1.Missed_MISSED_ALL)
		} else {
			rule.Count = int32(s.number(option))
		}
	}
	s.upgrade()
	s.schedule([]string{message}, &logv1.Extras{Series: rule})
}

func (s *script) upgrade() {
	s.applyToCluster(&logv1.Command{Op: &logv1.Command_UpgradeFormat{UpgradeFormat: &logv1.UpgradeFormat{Format: uint32(format.V2)}}})
}

func (s *script) poll(name, sub string, options []string) {
	p := &Poll{Began: s.mono(), Request: Request{Topic: orders, Subscription: sub, Max: 1, Fits: func(size int, r *record.Record) (int, bool) {
		size += len(r.Body.Payload())
		return size, size <= replyBytes
	}}}
	for _, option := range options {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "max":
			p.Max = s.number(value)
		case "wait":
			p.Wait = s.duration(value)
		case "acking":
			p.Acking = true
		case "consumer":
			p.Consumer = value
		default:
			s.t.Fatalf("unknown option %q", option)
		}
	}
	if s.replies != nil {
		s.rooms[p] = s.replies.Reserve(name)
	}
	s.polls[p], s.events = name, append(s.events, Polled{p})
}

// slots returns those of the held records that have one of the names, or of all if none is given.
func (s *script) slots(names []string) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.names)), func(slot uint64) bool {
		return !s.topic().Holds(slot) || len(names) > 0 && !slices.Contains(names, s.names[slot])
	})
}

func (s *script) settleLeases(verb, name string, millis int64, names []string) {
	sub := s.topic().Subscription(name)
	var receipts []state.Receipt
	moved := LeasesMoved{Subscription: sub.Incarnation}
	for _, slot := range s.slots(names) {
		if l, ok := sub.Lease(slot); ok {
			receipts, moved.Slots = append(receipts, state.Receipt{Slot: slot, Number: l.Number}), append(moved.Slots, slot)
		}
	}
	if len(receipts) < max(len(names), 1) {
		s.t.Fatalf("%s has leases on only %d of %v", name, len(receipts), names)
	}
	switch deliveries := state.PackReceipts(sub.Incarnation, receipts); verb {
	case "ack":
		s.apply(&logv1.Command{Op: &logv1.Command_Ack{Ack: &logv1.Ack{Deliveries: deliveries}}})
	case "nack":
		s.nack(sub, receipts, &logv1.Nack{Delay: &millis})
	case "release":
		s.apply(&logv1.Command{Op: &logv1.Command_Release{Release: &logv1.Release{Deliveries: deliveries}}})
		s.events = append(s.events, moved)
	case "extend":
		s.apply(&logv1.Command{Op: &logv1.Command_Extend{Extend: &logv1.Extend{Deliveries: deliveries, Length: millis}}})
		s.events = append(s.events, moved)
	}
}
