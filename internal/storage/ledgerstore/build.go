package ledgerstore

import (
	"context"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// What a sealed bucket takes beyond its bodies. The first also bounds the number
// of tiny buckets that wait for their syncs.
const sealOverhead, recordOverhead = 16 << 10, 112

// recipe is a ledger that is not yet built: a seal or a merge.
type recipe struct {
	plan   record.Plan
	sealed *ledger.Sealed
	bytes  int64
	inputs []*entry           // each holds a reference
	cancel context.CancelFunc // ends the attempt that is running
}

// Build adds a bucket to the registry and never blocks. The bucket can be read
// at once. If its file exists already, that is adopted.
func (s *Store) Build(plan record.Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.plan(plan).live = true
}

// plan needs the lock.
func (s *Store) plan(plan record.Plan) *entry {
	e := s.entry(plan.Bucket)
	e.topic = plan.Topic
	if e.built || e.recipe != nil {
		return e
	}
	r, q := &recipe{plan: plan}, &s.merges
	if len(plan.Inputs) == 0 {
		r.sealed, r.bytes, q = ledger.Seal(plan), sealOverhead, &s.seals
		for i := range plan.Records {
			r.bytes += int64(len(plan.Records[i].Body)) + recordOverhead
		}
		s.addBacklog(r.bytes)
	}
	if s.countRecall(plan, 1); plan.Recall {
		q = &s.recalls
	}
	for _, bucket := range plan.Inputs {
		in := s.expect(bucket)
		in.refs++
		r.inputs = append(r.inputs, in)
	}
	e.recipe = r
	q.add(s.buildJob(e))
	return e
}

// buildJob does not refer to the recipe, whose memory must go when it is dropped.
func (s *Store) buildJob(e *entry) job {
	return job{
		wanted: func() bool { return e.recipe != nil },
		ready: func() bool {
			return !slices.ContainsFunc(e.recipe.inputs, func(in *entry) bool { return !in.built || in.damage != nil })
		},
		run: func(ctx context.Context) error { return s.build(ctx, e) },
	}
}

// dropRecipe needs the lock.
func (s *Store) dropRecipe(e *entry) {
	r := e.recipe
	if r == nil {
		return
	}
	e.recipe = nil
	if r.cancel != nil {
		r.cancel()
	}
	s.countRecall(r.plan, -1)
	s.addBacklog(-r.bytes)
	s.unref(r.inputs...)
	s.announce()
}

func (s *Store) build(worker context.Context, e *entry) error {
	ctx, cancel := context.WithCancel(worker)
	defer cancel()
	s.mu.Lock()
	r := e.recipe
	if r == nil {
		s.mu.Unlock()
		return nil
	}
	r.cancel = cancel
	for _, in := range r.inputs {
		in.refs++
	}
	s.mu.Unlock()
	defer s.release(r.inputs...)

	op, write := OpMerge, func(to ledger.Destination) (int64, error) { return s.merge(ctx, to, r) }
	if r.sealed != nil {
		op, write = OpCreate, r.sealed.Write
	}
	start := time.Now()
	err := s.install(ctx, e, write)
	if err != nil && (ctx.Err() != nil || r.plan.Recall && s.fetchRecalled(worker, e)) {
		return nil // abandoned, or the file came from a peer
	}
	s.config.Observe(r.plan.Topic, op, time.Since(start), err)
	if err != nil && s.suspect(err) == nil {
		s.config.Logger.Error("cannot write a ledger; will try again", "bucket", e.bucket, "error", err)
	}
	return err
}

func (s *Store) merge(ctx context.Context, to ledger.Destination, r *recipe) (_ int64, err error) {
	readers := make([]*ledger.Reader, len(r.inputs))
	for i, in := range r.inputs {
		if readers[i], err = s.open(in); err != nil {
			return 0, err
		}
	}
	return ledger.Merge(to, r.plan, readers, func(records []record.Record) error { return s.config.Resolve(ctx, records) })
}
