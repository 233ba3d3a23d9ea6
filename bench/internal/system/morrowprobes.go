package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Get fetches one of the leader's pages.
func (m *Morrow) Get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.Leader.URL()+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := m.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Metric reads one of the leader's metrics that has no labels.
func (m *Morrow) Metric(ctx context.Context, name string) (float64, error) {
	return m.number(ctx, "/metrics", name+" ")
}

// TopicMetric reads a series of Topic that has no labels but the topic's.
func (m *Morrow) TopicMetric(ctx context.Context, name string) (float64, error) {
	cluster, err := m.Admin.GetCluster(ctx, &morrowv1.GetClusterRequest{})
	if err != nil {
		return 0, err
	}
	return m.Metric(ctx, fmt.Sprintf(`%s{cluster=%q,namespace="public/default",topic="persistent://public/default/%s"}`, name, cluster.ClusterId, Topic))
}

// LiveHeap is the leader's heap in bytes after a collection, without the cache of
// ledger blocks, which fills to its limit whatever the backlog.
func (m *Morrow) LiveHeap(ctx context.Context) (float64, error) {
	const page, line = "/debug/pprof/heap?gc=1&debug=1", "# HeapAlloc = "
	_, err := m.Get(ctx, page) // pools take two collections to empty
	heap, heapErr := m.number(ctx, page, line)
	cache, cacheErr := m.Metric(ctx, "morrow_ledger_cache_bytes")
	return heap - cache, errors.Join(err, heapErr, cacheErr)
}

func (m *Morrow) number(ctx context.Context, path, prefix string) (float64, error) {
	page, err := m.Get(ctx, path)
	if err != nil {
		return 0, err
	}
	for line := range strings.SplitSeq(string(page), "\n") {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, fmt.Errorf("%s has no line that starts with %q", path, prefix)
}

// Profile records the leader until stop, which writes prefix.cpu.pprof and prefix.heap.pprof.
func (m *Morrow) Profile(ctx context.Context, prefix string) (stop func() error) {
	recording, end := context.WithCancel(ctx)
	var pieces []*profile.Profile
	var recorder errgroup.Group
	recorder.Go(func() error {
		// A profile's length is fixed when it starts, and a phase's is not known.
		for len(pieces) == 0 || recording.Err() == nil {
			data, err := m.Get(ctx, "/debug/pprof/profile?seconds=2")
			if err != nil {
				return err
			}
			piece, err := profile.ParseData(data)
			if err != nil {
				return err
			}
			pieces = append(pieces, piece)
		}
		return nil
	})
	return func() error {
		end()
		heap, err := m.Get(ctx, "/debug/pprof/heap")
		if err := errors.Join(err, recorder.Wait()); err != nil {
			return err
		}
		whole, err := profile.Merge(pieces)
		if err != nil {
			return err
		}
		var cpu bytes.Buffer
		if err := whole.Write(&cpu); err != nil {
			return err
		}
		return errors.Join(os.WriteFile(prefix+".cpu.pprof", cpu.Bytes(), 0o644), os.WriteFile(prefix+".heap.pprof", heap, 0o644))
	}
}
