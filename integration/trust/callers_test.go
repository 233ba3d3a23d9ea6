package trust

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const megabyte = 1_000_000

// newWeighedTrial is newTrial for a test that watches a node's memory.
func newWeighedTrial(t *testing.T, nodes int, flags ...string) trial {
	t.Parallel()
	binary, err := testcluster.BuildPlain()
	if err != nil {
		t.Fatal(err)
	}
	return trial{testcluster.New(t, testcluster.Options{Nodes: nodes, Binary: binary, Flags: flags}), t}
}

// store schedules messages of a size through a node, each in a call of its own.
func (c trial) store(n *testcluster.Node, topic string, messages, size int) {
	c.t.Helper()
	for range messages {
		_, err := n.GRPC().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: topic, Messages: []*morrowv1.NewMessage{{Payload: make([]byte, size)}}})
		c.must(err)
	}
}

// begin sends the start of a JSON call.
func (c trial) begin(n *testcluster.Node, path string, announced int, sent string) net.Conn {
	c.t.Helper()
	conn, err := net.Dial("tcp", n.Address)
	c.must(err)
	c.t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, announced, sent)
	c.must(err)
	return conn
}

// peekUnread makes JSON Peeks of a topic at once, and reads no reply before read is closed. It
// speaks HTTP/2 with a small window, or the system's buffers would take the replies off the node.
func (c trial) peekUnread(n *testcluster.Node, topic string, peeks int, read <-chan struct{}) *sync.WaitGroup {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols, MaxConnsPerHost: 1, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}}
	c.t.Cleanup(transport.CloseIdleConnections)
	var calls sync.WaitGroup
	for range peeks {
		r, err := http.NewRequestWithContext(c.ctx(), http.MethodPost, n.URL()+rpc.QueueServicePeekProcedure, strings.NewReader(`{"topic":"`+topic+`"}`))
		c.must(err)
		r.Header.Set("Content-Type", "application/json")
		calls.Go(func() {
			if response, err := transport.RoundTrip(r); err == nil { // some are cut off
				defer response.Body.Close()
				select {
				case <-read:
					_, _ = io.Copy(io.Discard, response.Body)
				case <-r.Context().Done():
				}
			}
		})
	}
	return &calls
}

// watchMemory returns a function that says by how much the node's own memory has risen
// at most. Mapped files do not count.
func watchMemory(t *testing.T, n *testcluster.Node) (rise func() int) {
	pattern, path := regexp.MustCompile(`RssAnon:\s+(\d+) kB`), fmt.Sprintf("/proc/%d/status", n.PID())
	read := func() (bytes int) {
		status, _ := os.ReadFile(path) // a node that is gone fails the test anyway
		if found := pattern.FindSubmatch(status); found != nil {
			bytes, _ = strconv.Atoi(string(found[1]))
		}
		return bytes << 10
	}
	before := read()
	if before == 0 {
		t.Skip("this system does not say what memory a process holds")
	}
	ctx, stop := context.WithCancel(t.Context())
	peak := make(chan int, 1)
	go func() {
		most := before
		for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
			most = max(most, read())
		}
		peak <- most
	}()
	return func() int {
		stop()
		return <-peak - before
	}
}

func TestAFloodOfPeeksTakesBoundedMemoryAndHoldsUpNoOtherTopic(t *testing.T) {
	const peeks = 250
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			c := newWeighedTrial(t, 3, "--election-timeout=3s")
			leader, asked := c.Leader(), c.Leader()
			if role == "follower" {
				asked = c.Follower()
			}
			c.store(leader, "large", 20, megabyte)
			c.store(leader, "other", 3, megabyte)
			rises := map[string]func() int{"leader": watchMemory(t, leader), "node that was asked": watchMemory(t, asked)}

			read := make(chan struct{})
			flood := c.peekUnread(asked, "large", peeks, read)
			c.Eventually(func(ctx context.Context) error {
				if metric(ctx, leader, "morrow_calls_cut_off_total") < 1 {
					return fmt.Errorf("%s has cut off no reader", leader.ID)
				}
				return nil
			})
			if page, err := asked.JSON().Peek(c.ctx(), &morrowv1.PeekRequest{Topic: "other"}); err != nil || len(page.Messages) != 3 {
				t.Error("a Peek of another topic:", err)
			}
			c.ack("other", c.take("other", 3))

			close(read)
			flood.Wait()
			for who, rise := range rises {
				// The replies alone are 1 GB, and each is copied several times.
				if bytes := rise(); bytes > 600*megabyte {
					t.Errorf("the memory of the %s rose by %d bytes", who, bytes)
				}
			}
		})
	}
}

func TestStalledUploadsKeepNoLargeCallOut(t *testing.T) {
	const announced = 16 << 20
	c := newTrial(t, 1)
	n := c.Leader()
	for range 3 {
		c.begin(n, rpc.QueueServiceScheduleProcedure, announced, "{")
		c.begin(n, rpc.QueueServiceCancelProcedure, announced, "{")
	}
	c.store(n, "orders", 5, megabyte)
	receipt := c.take("orders", 1)[0].Receipt
	_, err := n.GRPC().Ack(c.ctx(), &morrowv1.AckRequest{Topic: "orders", Receipts: slices.Repeat([]string{receipt}, 10_000)})
	c.must(err)

	// These do fill the room, and one at least must give it up before its 30 s are over.
	statuses := make(chan string, 3)
	for range cap(statuses) {
		conn := c.begin(n, rpc.QueueServiceScheduleProcedure, announced, strings.Repeat(" ", announced-1))
		go func() {
			answer, _ := io.ReadAll(conn) // an error shows as no status
			statuses <- string(answer)
		}()
	}
	if answer := <-statuses; !strings.Contains(answer, strconv.Itoa(http.StatusTooManyRequests)) || !strings.Contains(answer, "too slowly") {
		t.Errorf("a stalled upload got %s", answer)
	}
	c.store(n, "orders", 1, megabyte)
}
