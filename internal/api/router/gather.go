package router

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// each runs do for the parts side by side.
func each[Response any](parts []part, do func(part) (*Response, error)) ([]*Response, []error) {
	responses, errs := make([]*Response, len(parts)), make([]error, len(parts))
	var running sync.WaitGroup
	for i, p := range parts {
		if i == len(parts)-1 {
			responses[i], errs[i] = do(p)
		} else {
			running.Go(func() { responses[i], errs[i] = do(p) })
		}
	}
	running.Wait()
	return responses, errs
}

// readAll makes the same read of every partition.
func readAll[Request, Response any](ctx context.Context, t *topic, m method[Request, Response], req Request) ([]*Response, error) {
	parts := t.all()
	ctx = budget.NewContext(ctx, nil) // these replies are small, or the caller has reserved for them
	responses, errs := each(parts, func(p part) (*Response, error) { return call(ctx, p, m, req) })
	return responses, failure(parts, errs)
}

// writeAll makes the same write to every partition.
func writeAll[Request, Response any](ctx context.Context, t *topic, m method[Request, Response], req Request) ([]*Response, error) {
	return write(t.all(), func(p part) (*Response, error) { return call(ctx, p, m, req) })
}

// write runs the parts of a call that changes something.
func write[Response any](parts []part, do func(part) (*Response, error)) ([]*Response, error) {
	responses, errs := each(parts, do)
	return responses, failedWrite(parts, errs)
}

func failedWrite(parts []part, errs []error) error {
	err := failure(parts, errs)
	if len(parts) > 1 && slices.ContainsFunc(errs, mayHaveChanged) {
		return incomplete(err)
	}
	return err
}

// failure names all the parts that have no leader, if that is the only trouble.
func failure(parts []part, errs []error) error {
	var silent []string
	for i, err := range errs {
		switch {
		case err == nil:
		case refusal.Reason(err) == morrowv1.Reason_REASON_NO_LEADER && len(parts) > 1:
			silent = append(silent, parts[i].String())
		default:
			return err
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node can reach no leader of %s; is a majority of each one's nodes up?", strings.Join(silent, ", "))
}

func mayHaveChanged(err error) bool {
	reason := refusal.Reason(err)
	return reason == morrowv1.Reason_REASON_UNSPECIFIED || reason == morrowv1.Reason_REASON_LEADERSHIP_LOST || reason == morrowv1.Reason_REASON_INCOMPLETE
}

// incomplete keeps a refusal from promising that nothing changed, once another part has.
func incomplete(err error) error {
	refused, ok := errors.AsType[*connect.Error](err)
	if !ok || mayHaveChanged(err) || refusal.Reason(err) == morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN {
		return err
	}
	return refusal.New(morrowv1.Reason_REASON_INCOMPLETE, "", "the call took effect in part, and a repeat with the same requestId does the rest: %s", refused.Message())
}

// split is the items of a request, by partition.
type split struct {
	parts []part
	items map[int][]int // by index of the partition: their places in the request
}

// splitBy gives a request without items to the first partition.
func (t *topic) splitBy(count int, partitionOf func(item int) int) split {
	s := split{items: map[int][]int{}}
	for item := range count {
		index := partitionOf(item)
		if s.items[index] == nil {
			s.parts = append(s.parts, t.partition(index))
		}
		s.items[index] = append(s.items[index], item)
	}
	if count == 0 {
		s.parts = []part{t.partition(0)}
	}
	return s
}

// pick returns a part's items.
func pick[Item any](s split, p part, all []Item) (own []Item) {
	if len(s.parts) == 1 || len(all) == 0 {
		return all
	}
	for _, item := range s.items[p.index] {
		own = append(own, all[item])
	}
	return own
}

// unsplit puts the parts' results, one for each item, in the order of the request.
func unsplit[Response, Result any](s split, responses []*Response, resultsOf func(*Response) []Result) (all []Result) {
	for _, response := range responses {
		all = append(all, resultsOf(response)...)
	}
	for i, p := range s.parts {
		for j, result := range resultsOf(responses[i]) {
			all[s.items[p.index][j]] = result
		}
	}
	return all
}

func sum[Response any](responses []*Response, count func(*Response) int64) (total int64) {
	for _, response := range responses {
		total += count(response)
	}
	return total
}

// shallow copies a request, sharing what its fields refer to.
func shallow[Request proto.Message](req Request) Request {
	from := req.ProtoReflect()
	to := from.New()
	for field, value := range from.Range {
		to.Set(field, value)
	}
	return to.Interface().(Request)
}
