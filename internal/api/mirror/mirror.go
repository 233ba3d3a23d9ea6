// Package mirror keeps a data group's topics, subscriptions and quotas as the catalogue
// defines them. The group's leader compares its own state with its node's copy of the
// catalogue, and proposes the difference.
package mirror

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

const (
	// restFor spaces out the comparisons of everything. A call that cannot wait syncs its own topic.
	restFor = 200 * time.Millisecond
	// recheckAfter makes up for a signal that is missed when the catalogue's replica is replaced.
	recheckAfter = 5 * time.Second
	// commandBytes bounds the definitions in one command.
	commandBytes = 256 << 10
)

// Catalogue is this node's copy.
type Catalogue interface {
	ViewCatalogue(func(*state.State)) bool
	AwaitCatalogue(ctx context.Context, revision uint64) error
	CatalogueChanged() <-chan struct{}
}

// Config is what a Mirror needs.
type Config struct {
	Store     *raftstore.Store
	Catalogue Catalogue
	// Adopt calls the catalogue's leader.
	Adopt  func(context.Context, *logv1.Adopt) (revision uint64, err error)
	Logger *slog.Logger
}

// Mirror does nothing in a cluster without groups. It is safe for concurrent use.
type Mirror struct {
	config    Config
	changed   func(term *raftstore.Term, topic string)
	comparing sync.Mutex // held until the difference is applied, so that none is applied twice
}

// New starts nothing.
func New(config Config) *Mirror {
	return &Mirror{config: config, changed: func(*raftstore.Term, string) {}}
}

// OnChange has changed told of each topic that the mirror changes. It comes before Start.
func (m *Mirror) OnChange(changed func(term *raftstore.Term, topic string)) { m.changed = changed }

// Start has the mirror work whenever this node leads, until stop.
func (m *Mirror) Start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (m *Mirror) run(ctx context.Context) {
	for ctx.Err() == nil {
		term, err := m.config.Store.Lead(ctx)
		if err != nil {
			return
		}
		leading, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(term.Context(), cancel)
		m.follow(leading, term)
		stop()
		cancel()
	}
}

func (m *Mirror) follow(ctx context.Context, term *raftstore.Term) {
	if m.config.Catalogue.AwaitCatalogue(ctx, 0) != nil {
		return
	}
	unlisted := make(chan struct{}, 1)
	term.Watch(func(topics []string) {
		m.config.Store.View(func(st *state.State) {
			if slices.ContainsFunc(topics, func(name string) bool { t := st.Topic(name); return t != nil && t.Source == 0 }) {
				select {
				case unlisted <- struct{}{}:
				default:
				}
			}
		})
	})
	for ctx.Err() == nil {
		changed, again, began := m.config.Catalogue.CatalogueChanged(), recheckAfter, time.Now()
		if err := m.sync(ctx, term, everything); err != nil {
			m.config.Logger.Debug("the group is not yet as the catalogue has it", "error", err)
			again = 0
		}
		pause.For(ctx, min(max(restFor, 10*time.Since(began)), recheckAfter), nil)
		select {
		case <-changed:
		case <-unlisted:
		case <-time.After(again):
		case <-ctx.Done():
		}
	}
}

// Sync returns once a topic, or with none the quotas, is as in the catalogue at a revision or later.
func (m *Mirror) Sync(ctx context.Context, term *raftstore.Term, topic string, revision uint64) error {
	m.config.Store.View(func(st *state.State) { revision = max(revision, st.Share().GetRevision()) })
	for {
		if err := m.config.Catalogue.AwaitCatalogue(ctx, revision); err != nil {
			return err
		}
		if err := m.sync(ctx, term, topic); !errors.Is(err, state.ErrStale) {
			return err
		}
		if !pause.For(ctx, time.Millisecond, nil) {
			return ctx.Err()
		}
	}
}

func (m *Mirror) sync(ctx context.Context, term *raftstore.Term, topic string) error {
	for {
		unlisted, err := m.mirror(term, topic)
		if err != nil || len(unlisted) == 0 {
			return err
		}
		revision, err := m.config.Adopt(ctx, &logv1.Adopt{Group: m.config.Store.Group(), Topics: unlisted[:firstCommand(unlisted)]})
		if err == nil {
			err = m.config.Catalogue.AwaitCatalogue(ctx, revision)
		}
		if err != nil {
			return err
		}
	}
}

// mirror returns the topics that the catalogue has yet to adopt.
func (m *Mirror) mirror(term *raftstore.Term, topic string) (unlisted []*logv1.Definition, err error) {
	m.comparing.Lock()
	defer m.comparing.Unlock()
	var wanted, actual side
	group := m.config.Store.Group()
	if !m.config.Catalogue.ViewCatalogue(func(st *state.State) { wanted = readCatalogue(st, group, topic) }) {
		return nil, state.ErrStale
	}
	m.config.Store.View(func(st *state.State) { actual = readGroup(st, topic, wanted) })
	// A new group, and one that is recovered, first has to be named and given its format.
	if wanted.revision < actual.revision || actual.cluster != wanted.cluster {
		return nil, state.ErrStale
	}
	op, unlisted := difference(wanted, actual)
	rest := op.Topics
	for len(rest)+len(op.Deleted)+len(op.Quotas) > 0 {
		n := firstCommand(rest)
		op.Group, op.Revision, op.Topics, rest = group, wanted.revision, rest[:n], rest[n:]
		if _, err := term.Propose(term.Context(), &logv1.Command{Op: &logv1.Command_Mirror{Mirror: op}}); err != nil {
			return nil, err
		}
		for _, name := range op.Deleted {
			m.changed(term, name)
		}
		for _, d := range op.Topics {
			m.changed(term, d.Name)
		}
		op = &logv1.Mirror{}
	}
	return unlisted, nil
}

// firstCommand is how many of the definitions go into one.
func firstCommand(definitions []*logv1.Definition) (n int) {
	for size := 0; n < len(definitions) && size < commandBytes; n++ {
		size += definitions[n].SizeVT()
	}
	return n
}
