package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	topic   = "unpaid-orders"
	pollers = 4
	// What a poll took as its node was killed comes again after this long.
	lease = 5 * time.Second
	// stall is how long past the longest delay the shop waits for any progress.
	stall = time.Minute
)

type shop struct {
	flags
	nodes *testcluster.Cluster
	tally *tally
	began time.Time

	mu  sync.Mutex
	out io.Writer
}

// play returns once the cluster holds nothing more, or has stopped handing out what it holds.
func (s *shop) play(ctx context.Context) error {
	var addresses []string
	for _, n := range s.nodes.Nodes() {
		addresses = append(addresses, n.Address)
	}
	c, err := client.New(client.Config{Addresses: addresses})
	if err != nil {
		return err
	}
	defer c.Close()

	all, ctx := errgroup.WithContext(ctx)
	open, closeShop := context.WithCancel(ctx)
	defer closeShop()
	for range pollers {
		all.Go(func() error { return s.expire(ctx, open, c) })
	}
	all.Go(func() error {
		s.showProgress(open)
		return nil
	})
	all.Go(func() error {
		defer closeShop()
		busy, busyCtx := errgroup.WithContext(ctx)
		for i, address := range addresses {
			busy.Go(func() error { return s.place(busyCtx, address, i, len(addresses)) })
		}
		busy.Go(func() error { return s.killLeader(busyCtx) })
		if err := busy.Wait(); err != nil {
			return err
		}
		return s.drain(ctx, c)
	})
	return all.Wait()
}

func (s *shop) killLeader(ctx context.Context) error {
	err := testcluster.Until(ctx, func(context.Context) error {
		if scheduled, _ := s.tally.progress(); scheduled < s.Orders/3 {
			return errors.New("too few orders were placed")
		}
		return nil
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, testcluster.Patience)
	defer cancel()
	leader, err := s.nodes.Leader(ctx)
	if err != nil {
		return err
	}
	leader.Kill()
	s.say("kill -9 %s, the leader", leader.ID)
	next, err := s.nodes.Leader(ctx)
	if err != nil {
		return err
	}
	s.say("%s leads; %s starts again", next.ID, leader.ID)
	return leader.Start()
}

// drain leaves it to the tally to say what is missing.
func (s *shop) drain(ctx context.Context, c *client.Client) error {
	var held int64
	for changed := time.Now(); time.Since(changed) < s.MaxDelay+stall; time.Sleep(100 * time.Millisecond) {
		stats, err := c.Admin().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic})
		if err != nil || stats.Held == 0 {
			return err
		}
		if stats.Held != held {
			held, changed = stats.Held, time.Now()
		}
	}
	return fmt.Errorf("the cluster holds %d messages that it does not hand out", held)
}

func (s *shop) showProgress(ctx context.Context) {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			scheduled, delivered := s.tally.progress()
			s.say("scheduled %9s   delivered %9s", comma(scheduled), comma(delivered))
		}
	}
}

func (s *shop) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, "%5.1fs  %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

func comma(n int) string { return humanize.Comma(int64(n)) }
