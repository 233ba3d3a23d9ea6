package ledgerstore

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
)

const (
	scrubBytesPerSecond = 8 << 20
	scrubPausePerFile   = 2 * time.Millisecond
)

// meter is a writer that is told only how much passes, and can stop it.
type meter func(size int) error

func (see meter) Write(b []byte) (int, error) {
	if err := see(len(b)); err != nil {
		return 0, err
	}
	return len(b), nil
}

// scrub verifies every file again and again, slowly, so that damage is found
// while peers still have good copies and before its messages are due.
func (s *Store) scrub(ctx context.Context) {
	for pause.For(ctx, s.config.ScrubPause, nil) {
		s.mu.Lock()
		entries := slices.Collect(maps.Values(s.entries))
		s.mu.Unlock()
		// A node that restarts often must not check the same few files each time.
		rand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
		for _, e := range entries {
			if s.scrubbable(e) && pause.For(ctx, scrubPausePerFile, nil) {
				s.scrubFile(ctx, e)
			}
		}
	}
}

func (s *Store) scrubbable(e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.built && e.damage == nil && (e.live || e.refs > 0)
}

// scrubFile takes no reference, so that it never delays a deletion.
func (s *Store) scrubFile(ctx context.Context, e *entry) {
	err := s.copyFile(meter(func(size int) error {
		if !pause.For(ctx, time.Duration(size)*time.Second/scrubBytesPerSecond, nil) || !s.scrubbable(e) {
			return context.Canceled
		}
		return nil
	}), e.bucket)
	if s.scrubbable(e) {
		s.suspect(err)
	}
}
