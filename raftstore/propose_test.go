package raftstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// proposeHeldBack queues the commands while no flight can leave. Release lets them go, and returns their errors.
func proposeHeldBack(ctx context.Context, t *testing.T, term *Term, commands ...*logv1.Command) (release func() []error) {
	term.reserve(maxFlights)
	errs := make([]error, len(commands))
	var callers sync.WaitGroup
	for i, command := range commands {
		before := term.queue.size()
		callers.Go(func() { _, errs[i] = term.Propose(ctx, command) })
		eventually(t, "the command to be queued", func() bool { return term.queue.size() > before })
	}
	return func() []error {
		for range maxFlights {
			<-term.window
		}
		callers.Wait()
		return errs
	}
}

func TestConcurrentCommandsShareEntriesUpToTheCap(t *testing.T) {
	t.Parallel()
	term := newGroup(t, nil, "a").term()
	large := strings.Repeat("x", 200<<10)
	for _, test := range []struct {
		commands []*logv1.Command
		entries  uint64
	}{
		{slices.Repeat([]*logv1.Command{schedule("small")}, 64), 1},
		{slices.Repeat([]*logv1.Command{schedule(large)}, 5), 3},
		{[]*logv1.Command{schedule("small"), schedule(large, large, large), schedule("small")}, 3},
	} {
		before := term.store.Applied()
		must(t, errors.Join(proposeHeldBack(t.Context(), t, term, test.commands...)()...))
		if got := term.store.Applied() - before; got != test.entries {
			t.Errorf("%d commands took %d entries, want %d", len(test.commands), got, test.entries)
		}
	}
}

func TestAnEnqueuedCommandGoesFirstInTheEntryOfTheNext(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	g.propose(schedule("purged"))
	term := g.term()
	before := term.store.Applied()
	first, err := term.Enqueue(t.Context(), purge())
	must(t, err)
	second, err := term.Propose(t.Context(), purge())
	must(t, err)
	result, err := first.Wait()
	must(t, err)
	if entries := term.store.Applied() - before; entries != 1 || result.Removed != 1 || second.Removed != 0 {
		t.Errorf("they took %d entries, and removed %d and %d", entries, result.Removed, second.Removed)
	}
}

func TestAFullQueueRefusesSchedulesAndTakesWhatFreesSpace(t *testing.T) {
	t.Parallel()
	g := newGroup(t, func(c *Config) { c.QueueBytes = 4 << 10 }, "a")
	g.propose(schedule("first"))
	release := proposeHeldBack(t.Context(), t, g.term(), schedule(strings.Repeat("x", 8<<10)), purge(), &logv1.Command{})
	if _, err := g.term().Propose(t.Context(), schedule("one more")); reasonOf(err) != morrowv1.Reason_REASON_OVERLOADED {
		t.Errorf("got %v, want OVERLOADED", err)
	}
	must(t, errors.Join(release()...))
}

func TestACommandThatIsGivenUpInTheQueueIsNotProposed(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	ctx, cancel := context.WithCancel(t.Context())
	release := proposeHeldBack(ctx, t, g.term(), schedule("unwanted"))
	cancel()
	if err := release()[0]; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	g.fill("wanted")
	g.converge("wanted")
}

func TestATermNeverProposesIntoALaterOne(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	current := g.term()
	// This is a term that has not yet noticed its end, on a node that leads again.
	stale := newTerm(current.store, current.number-1)
	go stale.dispatch()
	defer stale.end()
	if _, err := stale.Propose(t.Context(), schedule("stale")); reasonOf(err) != morrowv1.Reason_REASON_NO_LEADER {
		t.Errorf("got %v, want NO_LEADER", err)
	}
	g.stop("a")
	g.start("a")
	g.fill("fresh")
	g.converge("fresh")
}

func TestEntriesCarryTheInjectedClockAndADoubtedClockStopsTopicCommands(t *testing.T) {
	t.Parallel()
	now := time.Date(2031, 5, 6, 7, 8, 9, 0, time.UTC)
	term := newGroup(t, func(c *Config) { c.Now = func() time.Time { return now } }, "a").term()
	result, err := term.Propose(t.Context(), schedule("x"))
	must(t, err)
	if result.Answer.UnixNanos != now.UnixNano() {
		t.Errorf("stamped %d, want %d", result.Answer.UnixNanos, now.UnixNano())
	}
	term.store.SetClockCheck(func(at time.Time) bool { return !at.Equal(now) })
	if _, err := term.Propose(t.Context(), purge()); reasonOf(err) != morrowv1.Reason_REASON_NO_LEADER || held(term.store) != 1 {
		t.Errorf("got %v and %d held, want NO_LEADER and no change", err, held(term.store))
	}
	must(t, term.Barrier(t.Context()))
}

func TestAClockThatIsNotTrustedMakesNoRequestIdExpire(t *testing.T) {
	t.Parallel()
	eachFormat(t, testUntrustedClock)
}

func testUntrustedClock(t *testing.T, version format.Version) {
	var step atomic.Int64
	g := newGroupAt(t, version, func(c *Config) { c.Now = func() time.Time { return time.Now().Add(time.Duration(step.Load())) } }, "a")
	command := schedule("once")
	g.propose(command)
	remembered := func() (ok bool) {
		g.term().store.View(func(st *state.State) { ok = st.Remembers(st.Topic(topic), command.Request.Id) })
		return ok
	}

	g.term().store.SetClockCheck(func(time.Time) bool { return false })
	step.Store(int64(24 * time.Hour))
	g.propose(&logv1.Command{})
	g.propose(&logv1.Command{Op: &logv1.Command_NameCluster{NameCluster: &logv1.NameCluster{Id: "c"}}})
	if !remembered() {
		t.Fatal("a clock that failed the check made the id expire")
	}
	g.term().store.View(func(st *state.State) {
		if window := st.RequestWindow(); window != g.term().store.cfg.Limits.Memory {
			t.Errorf("ids are said to last %d ms", window)
		}
	})

	g.stop("a")
	g.start("a")
	if !remembered() {
		t.Fatal("the first entry of a term, which came before any check, made the id expire")
	}

	g.term().store.SetClockCheck(func(time.Time) bool { return true })
	if g.propose(&logv1.Command{}); remembered() {
		t.Error("the id outlived a day of trusted time")
	}
}

func TestWatchersHearOfAChangeBeforeItsProposer(t *testing.T) {
	t.Parallel()
	term := newGroup(t, nil, "a").term()
	var seen atomic.Int64
	term.Watch(func(topics []string) {
		if slices.Contains(topics, topic) {
			term.store.View(func(st *state.State) { seen.Store(st.Topic(topic).Held) })
		}
	})
	_, err := term.Propose(t.Context(), schedule("x", "y"))
	must(t, err)
	if seen.Load() != 2 {
		t.Errorf("the watcher saw %d messages, want 2", seen.Load())
	}
}

func noBacklog(c *host.Config) { c.BacklogBytes = 1 }

// stalledStorage creates no file until resumed is closed.
type stalledStorage struct {
	ledgerstore.Storage
	resumed <-chan struct{}
}

func (s stalledStorage) Create(name string) (ledgerstore.Writer, error) {
	<-s.resumed
	return s.Storage.Create(name)
}

// newBackloggedGroup has a sealed bucket that does not reach the disk until resume.
func newBackloggedGroup(t *testing.T) (g *group, resume func()) {
	resumed := make(chan struct{})
	g = newGroupOn(t, noBacklog, func(c *Config) {
		c.LedgerStorage = func(s ledgerstore.Storage) ledgerstore.Storage { return stalledStorage{s, resumed} }
	}, "a")
	resume = sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(resume)
	g.fill("sealed")
	return g, resume
}

func TestALeaderWithABackloggedDiskHoldsSchedulesAndAppliesTheRest(t *testing.T) {
	t.Parallel()
	g, resume := newBackloggedGroup(t)
	term := g.term()
	done := make(chan error, 1)
	go func() {
		_, err := term.Propose(t.Context(), schedule("held back"))
		done <- err
	}()
	eventually(t, "the Schedule to be queued", func() bool { return term.queue.size() > 0 })
	g.propose(seal())
	if held(term.store) != 1 {
		t.Error("a Schedule passed while sealed buckets waited for the disk")
	}
	resume()
	must(t, <-done)
}

func TestALeaderWithABackloggedDiskHoldsReplaysAndRedrives(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]*logv1.Command{
		"Replay":  {Topic: topic, Op: &logv1.Command_Replay{Replay: &logv1.Replay{}}},
		"Redrive": {Topic: topic, Op: &logv1.Command_Redrive{Redrive: &logv1.Redrive{}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, resume := newBackloggedGroup(t)
			proposal, err := g.term().Enqueue(t.Context(), command)
			must(t, err)
			g.propose(seal())
			if g.term().queue.size() == 0 {
				t.Error("it passed while sealed buckets waited for the disk")
			}
			resume()
			if _, err := proposal.Wait(); !errors.Is(err, state.ErrStale) {
				t.Errorf("got %v, want the log's answer for a missing subscription", err)
			}
		})
	}
}

func BenchmarkSchedule(b *testing.B) {
	for _, test := range []struct {
		name           string
		nodes          []string
		callers, batch int
	}{
		{"1node/4x500", []string{"a"}, 4, 500},
		{"1node/64x1", []string{"a"}, 64, 1},
		{"3nodes/4x500", []string{"a", "b", "c"}, 4, 500},
		{"3nodes/64x1", []string{"a", "b", "c"}, 64, 1},
	} {
		b.Run(test.name, func(b *testing.B) {
			term := newGroup(b, nil, test.nodes...).term()
			command := schedule(slices.Repeat([]string{strings.Repeat("x", 100)}, test.batch)...)
			var calls atomic.Int64
			var callers sync.WaitGroup
			b.ResetTimer()
			for range test.callers {
				callers.Go(func() {
					for calls.Add(1) <= int64(b.N) {
						if _, err := term.Propose(b.Context(), command); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N*test.batch)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}
