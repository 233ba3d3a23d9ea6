package cold

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/objectstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	alarmEvery = 10 * time.Second
	// Up to maxRechecks damaged objects are looked at again, each recheckEvery.
	recheckEvery, maxRechecks = 2 * time.Second, 32
)

// damage is the objects that were found wanting. The store has the only copy, so only a person can mend one.
type damage struct {
	mu      sync.Mutex
	objects map[uint64]finding
}

type finding struct {
	what string
	at   record.Pointer // zero if the object is missing, or has the wrong size
	when time.Time
}

// anywhere is for damage that was found in a pass over a whole object.
var anywhere = record.Pointer{Size: -1}

const isAbsent = "is missing"

func (d *damage) isMissing(object uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.objects[object].what == isAbsent
}

func (d *damage) all() map[uint64]finding {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.objects)
}

func (d *damage) clear(object uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.objects, object)
}

// Damaged lists the objects that are known to be damaged or missing. It takes no lock that applying holds.
func (t *Tier) Damaged() []uint64 { return slices.Sorted(maps.Keys(t.damage.all())) }

// inUse returns nil for an object that has a tombstone, or is gone.
func (t *Tier) inUse(number uint64) (o *logv1.Object) {
	t.config.Replica.View(func(s *state.State) { o = s.Object(number) })
	if o.GetTombstone() != 0 {
		return nil
	}
	return o
}

func (t *Tier) condemn(object uint64, at record.Pointer, what string) error {
	if d := &t.damage; t.inUse(object) != nil {
		d.mu.Lock()
		if d.objects == nil {
			d.objects = map[uint64]finding{}
		}
		d.objects[object] = finding{what, at, time.Now()}
		d.mu.Unlock()
	}
	return fmt.Errorf("%w: %s %s", ErrDamaged, t.key(object), what)
}

// watch runs on every replica, so one that was given another store than the leader's says so at once.
func (t *Tier) watch(ctx context.Context) {
	var listed time.Time
	alarm := rate.Sometimes{Interval: alarmEvery}
	repeat(ctx, func() time.Duration {
		if time.Since(listed) >= t.listEvery() && t.compare(ctx) {
			listed = time.Now()
		}
		t.recheck(ctx)
		if found := t.damage.all(); len(found) > 0 {
			alarm.Do(func() { t.alarm(found) })
		}
		return min(recheckEvery, t.listEvery())
	})
}

// compare lists the store, and reports whether there was any object to look for.
func (t *Tier) compare(ctx context.Context) bool {
	var objects []*logv1.Object
	t.config.Replica.View(func(s *state.State) { objects = s.Objects() })
	objects = slices.DeleteFunc(objects, func(o *logv1.Object) bool { return o.Tombstone != 0 || o.Cluster != t.config.Cluster() })
	if len(objects) == 0 {
		return false
	}
	sizes, err := t.Stored(ctx)
	if t.warn(ctx, "list the object store", err); err != nil {
		return true
	}
	for _, o := range objects {
		if size, ok := sizes[o.Number]; !ok {
			_ = t.condemn(o.Number, record.Pointer{}, isAbsent)
		} else if size != o.Size {
			_ = t.condemn(o.Number, record.Pointer{}, fmt.Sprintf("has %d bytes, not %d", size, o.Size))
		}
	}
	return true
}

// Stored returns the sizes of the group's own ledgers in the store.
func (t *Tier) Stored(ctx context.Context) (map[uint64]int64, error) {
	if !t.HasStore() {
		return nil, errNoStore
	}
	objects, err := t.config.Objects.List(ctx, objectstore.Ledgers(t.config.Cluster(), t.config.Group))
	sizes := make(map[uint64]int64, len(objects))
	for _, o := range objects {
		if number, ok := objectstore.ParseLedger(o.Key); ok && o.Key == t.ownKey(number) {
			sizes[number] = o.Size
		}
	}
	return sizes, err
}

func (t *Tier) recheck(ctx context.Context) {
	asked := 0
	for number, f := range t.damage.all() {
		o := t.inUse(number)
		if o == nil {
			t.damage.clear(number)
		} else if asked++; asked <= maxRechecks && t.isMended(ctx, o, f) {
			t.damage.clear(number)
			t.config.Logger.Info("an object that was damaged is sound again", "object", t.key(number))
		}
	}
}

func (t *Tier) isMended(ctx context.Context, o *logv1.Object, f finding) bool {
	if f.at == anywhere {
		return time.Since(f.when) >= t.listEvery() && t.check(ctx, o) == nil
	}
	if f.at.Size == 0 {
		size, err := t.config.Objects.Size(ctx, t.key(o.Number))
		return err == nil && size == o.Size
	}
	content, err := t.download(ctx, o.Number, f.at.Offset, f.at.Size)
	return err == nil && f.at.Matches(content)
}

func (t *Tier) alarm(found map[uint64]finding) {
	first := slices.Min(slices.Collect(maps.Keys(found)))
	var holds string
	t.config.Replica.View(func(s *state.State) { holds = s.DescribeObject(first) })
	t.config.Logger.Error("an object is damaged: its messages cannot be delivered until a good copy is put back",
		"object", t.key(first), "damage", found[first].what, "holds", holds, "damaged_objects", len(found))
}
