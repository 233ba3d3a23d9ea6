package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/base/scripttest"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	orders = "shop/eu/orders"
	leader = "n1"
	// failedAfter is the pause that Effect asks for.
	failedAfter = 100 * time.Millisecond
)

var epoch = time.UnixMilli(1_800_000_000_000)

// world is a coordinator with all that surrounds it: the real state machine, and clocks,
// ledgers and hosts that a test controls. It carries out effects in no time, in order.
type world struct {
	t     *testing.T
	print scripttest.Printer
	muted string // a kind of effect
	// afterStep, unless nil, is called with what each step asked for.
	afterStep func([]Effect)

	c       *Coordinator
	state   *state.State
	ledgers map[uint64][]record.Record // each record is a segment
	names   map[uint64]string          // payloads, by slot
	polls   map[*Poll]string           // those that are open

	elapsed   time.Duration
	skew      time.Duration // of the wall clock
	wakeAt    time.Duration
	loadBytes int64
	replies   *budget.Budget // nil for no bound
	rooms     map[*Poll]*budget.Reservation
	unread    map[string]*budget.Reservation // by poll
	events    []Event
	held      map[string][]Effect // by kind
	failing   map[string]bool     // by kind
	paused    []pausedEvent

	down, silent, fallenBack map[string]bool
	lost                     map[uint64]bool // by bucket
}

type pausedEvent struct {
	until time.Duration
	event Event
}

func newWorld(t *testing.T, print scripttest.Printer, topic *logv1.TopicSettings) *world {
	w := &world{
		t: t, print: print, c: New(orders, 0), state: state.New(), wakeAt: Never, loadBytes: 1 << 30,
		ledgers: map[uint64][]record.Record{}, names: map[uint64]string{}, polls: map[*Poll]string{},
		rooms: map[*Poll]*budget.Reservation{}, unread: map[string]*budget.Reservation{},
		held: map[string][]Effect{}, failing: map[string]bool{},
		down: map[string]bool{}, silent: map[string]bool{}, fallenBack: map[string]bool{}, lost: map[uint64]bool{},
	}
	w.apply(&logv1.Command{Op: &logv1.Command_PutTopic{PutTopic: &logv1.PutTopic{Settings: topic}}})
	return w
}

func (w *world) Self() string                { return leader }
func (w *world) Up(node string) bool         { return !w.down[node] }
func (w *world) FallenBack(node string) bool { return w.fallenBack[node] }

func (w *world) topic() *state.Topic { return w.state.Topic(orders) }
func (w *world) wall() time.Time     { return epoch.Add(w.elapsed + w.skew) }
func (w *world) mono() time.Time     { return epoch.Add(w.elapsed) }

func (w *world) must(err error) {
	if err != nil {
		w.t.Helper()
		w.t.Fatal(err)
	}
}

// apply runs a command on the topic, and wakes the coordinator as the log does.
func (w *world) apply(c *logv1.Command) state.Result {
	c.Topic = orders
	return w.applyToCluster(c)
}

func (w *world) applyToCluster(c *logv1.Command) state.Result {
	limits := &logv1.Limits{SealBytes: 1 << 30, RequestBytes: 1 << 30, Memory: 600_000}
	results, effects, err := w.state.Apply(&logv1.Entry{UnixNanos: w.wall().UnixNano(), Limits: limits, Commands: []*logv1.Command{c}})
	w.must(errors.Join(err, results[0].Err))
	for _, plan := range effects.Builds {
		records := slices.Clone(plan.Records)
		for _, input := range plan.Inputs {
			records = append(records, slices.DeleteFunc(w.ledgers[input], func(r record.Record) bool { return !plan.Keep.Contains(r.Slot) })...)
		}
		slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Position) })
		w.ledgers[plan.Bucket] = records
	}
	if t := w.topic(); t != nil && (c.GetSchedule() != nil || c.GetNack() != nil || c.GetLease().GetSuccessors() != nil || c.GetDrop().GetSuccessors() != nil) {
		for r := range t.Mutable.From(0) {
			w.names[r.Slot] = strings.TrimRight(string(r.Body.Payload()), ".")
			if number := r.Body.Extras().GetSeries().GetOccurrence(); number > 1 {
				w.names[r.Slot] += fmt.Sprint("'", number)
			}
		}
	}
	w.events = append(w.events, Wake{})
	return results[0]
}

// settle takes steps until the coordinator has nothing more to do at this instant.
func (w *world) settle() {
	for spins := 0; len(w.events) > 0 || w.wakeAt <= w.elapsed; {
		var event Event = Wake{}
		if len(w.events) > 0 {
			event, w.events = w.events[0], w.events[1:]
		}
		if spins++; spins > 100_000 {
			w.t.Fatal("the coordinator spins")
		}
		effects, sleep := w.c.Step(View{Topic: w.topic(), Wall: w.wall(), Mono: w.mono(), LoadBytes: w.loadBytes, Hosts: w}, event)
		if w.wakeAt = Never; sleep != Never {
			w.wakeAt = w.elapsed + sleep
		}
		if w.afterStep != nil {
			w.afterStep(effects)
		}
		for _, e := range effects {
			kind, text := w.describe(e)
			if text != "" && kind != w.muted {
				w.print("%v: %s %s", w.elapsed, kind, text)
			}
			if held, ok := w.held[kind]; ok {
				w.held[kind] = append(held, e)
			} else {
				w.carryOut(kind, e)
			}
		}
	}
}

// wait lets time pass, with a step whenever the coordinator has asked for one.
func (w *world) wait(d time.Duration) {
	for end := w.elapsed + d; ; {
		if w.settle(); w.elapsed == end {
			return
		}
		w.elapsed = min(end, w.wakeAt)
		if len(w.paused) > 0 && w.paused[0].until <= w.elapsed {
			w.elapsed, w.events, w.paused = w.paused[0].until, append(w.events, w.paused[0].event), w.paused[1:]
		}
	}
}

func (w *world) carryOut(kind string, effect Effect) {
	failing := w.failing[kind]
	var done Event
	switch e := effect.(type) {
	case Answer:
		if _, open := w.polls[e.Poll]; !open {
			w.t.Fatal("a poll was answered twice")
		}
		if len(e.Leased.Grants) > 0 {
			w.unread[w.polls[e.Poll]] = w.rooms[e.Poll]
		} else {
			w.rooms[e.Poll].Close()
		}
		delete(w.polls, e.Poll)
		return
	case ReleaseRoom:
		w.rooms[e.Poll].Release()
		return
	case Read:
		if !w.silent[e.Host] {
			w.events = append(w.events, ReadDone{Request: e.Envelope.Request, Piece: w.read(e.Envelope)})
		}
		return
	case Fallback:
		w.fallenBack[e.Host] = e.On
		return
	case Lease:
		if !w.rooms[e.Poll].Try(e.ReplyBytes, func() { w.events = append(w.events, RoomGranted{e.Poll}) }) {
			w.print("%v: no room for %s", w.elapsed, w.polls[e.Poll])
			w.events = slices.Insert(w.events, 0, Event(NoRoom{e}))
		} else if failing {
			w.events = append(w.events, LeaseDone{Lease: e, Err: errors.New("the log is overloaded")})
		} else {
			result := w.apply(built(e.Command()))
			w.events = append(w.events, LeaseDone{Lease: e, Result: result})
		}
		return
	case Fetch:
		if done = (FetchDone{Fetch: e}); !failing {
			done = FetchDone{Fetch: e, Records: w.fetch(e.At, e.MaxBytes)}
		}
	case DeadLetter:
		if done = (DeadLetterDone{e}); !failing {
			w.nack(w.topic().Incarnate(e.Subscription), e.Receipts, &logv1.Nack{OnlyExhausted: true})
		}
	case Drop:
		if done = (DropDone{e}); !failing {
			w.apply(built(e.Command()))
		}
	case Merge:
		if done = (MergeDone{e}); !failing {
			w.apply(e.Command)
		}
	default:
		return
	}
	if failing {
		w.paused = append(w.paused, pausedEvent{w.elapsed + failedAfter, done})
	} else {
		w.events = append(w.events, done)
	}
}

// read answers as a bucket actor does.
func (w *world) read(e *actorv1.Envelope) *actorv1.Piece {
	t, read := w.topic(), e.GetRead()
	if b := t.Bucket(e.Bucket); b == nil || b.Epoch != e.Epoch || w.lost[b.ID] {
		return nil
	}
	piece, sub, ledger := &actorv1.Piece{}, t.Incarnate(read.Subscription), w.ledgers[e.Bucket]
	from, _ := search(ledger, record.Position{Due: read.From.Due, Slot: read.From.Slot})
	for _, r := range ledger[from:] {
		if r.Due > read.Until || len(piece.Records) >= int(read.MaxBytes) {
			piece.Next = &actorv1.Position{Due: r.Due, Slot: r.Slot}
			break
		}
		if t.Counts(sub, r.Slot) {
			piece.Records = r.Append(piece.Records)
		}
	}
	return piece
}

func search(ledger []record.Record, at record.Position) (int, bool) {
	return slices.BinarySearchFunc(ledger, at, func(r record.Record, at record.Position) int { return r.Compare(at) })
}

func (w *world) fetch(positions []record.Position, maxBytes int) (records []record.Record) {
	t := w.topic()
	for _, at := range positions {
		r, ok := t.Mutable.Get(at.Slot)
		if r.Position = at; !ok && t.Holds(at.Slot) {
			ledger := w.ledgers[t.BucketOf(at.Slot).ID]
			i, _ := search(ledger, at)
			r = ledger[i]
		}
		records = append(records, r)
		if maxBytes -= len(r.Body); maxBytes <= 0 {
			break
		}
	}
	return records
}

func (w *world) nack(sub *state.Subscription, receipts []state.Receipt, c *logv1.Nack) {
	var at []record.Position
	for _, r := range receipts {
		l, _ := sub.Lease(r.Slot)
		at = append(at, record.Position{Due: l.Due, Slot: r.Slot})
	}
	c.Deliveries, c.Records, c.Create = state.PackReceipts(sub.Incarnation, receipts), record.AppendAll(nil, w.fetch(at, 1<<30)), settings.DefaultTopic()
	w.apply(&logv1.Command{Op: &logv1.Command_Nack{Nack: c}})
}

func listOf[T any](items []T, text func(T) string) string {
	const most = 12
	var texts []string
	for _, item := range items[:min(len(items), most)] {
		texts = append(texts, text(item))
	}
	if len(items) > most {
		return fmt.Sprintf("[%s ... %s] (%d)", texts[0], text(items[len(items)-1]), len(items))
	}
	return fmt.Sprint(texts)
}

func (w *world) describe(effect Effect) (kind, text string) {
	named := func(r record.Record) string { return w.names[r.Slot] }
	since := func(millis int64) time.Duration { return time.UnixMilli(millis).Sub(epoch) }
	switch e := effect.(type) {
	case Answer:
		if e.Err != nil {
			return "answer", fmt.Sprintf("%s: %v", w.polls[e.Poll], e.Err)
		}
		return "answer", w.polls[e.Poll] + " " + listOf(e.Leased.Grants, func(g state.Grant) string {
			if g.Attempt > 1 {
				return fmt.Sprintf("%s#%d", named(e.Leased.Records[g.Index]), g.Attempt)
			}
			return named(e.Leased.Records[g.Index])
		})
	case Lease:
		return "lease", listOf(e.Records, named) + " for " + w.polls[e.Poll]
	case Read:
		text = fmt.Sprintf("bucket %d from %v", e.Envelope.Bucket, since(e.Envelope.GetRead().From.Due))
		if e.Host != "" {
			text += " at " + e.Host
		}
		return "read", text
	case ReleaseRoom:
		return "release", "the room of " + w.polls[e.Poll]
	case Fallback:
		return "fallback", fmt.Sprintf("from %s: %t", e.Host, e.On)
	case Fetch:
		return "fetch", listOf(e.At, func(at record.Position) string { return w.names[at.Slot] })
	case DeadLetter:
		return "dead-letter", listOf(e.Receipts, func(r state.Receipt) string { return w.names[r.Slot] })
	case Drop:
		return "drop", listOf(e.Records, named)
	case Merge:
		return "merge", listOf(e.Command.GetMerge().Runs, func(run *logv1.Merge_Run) string { return fmt.Sprint(run.Buckets) })
	}
	return "", ""
}

func built(command *logv1.Command, err error) *logv1.Command {
	if err != nil {
		panic(err)
	}
	return command
}
