package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

var errCut = errors.New("the connection is cut")

// line stands between an import and a node. It breaks at one Schedule. Unless it keepsIDs,
// it keeps request ids from the node, as if they had been forgotten.
type line struct {
	Queue
	calls, breakAt int
	// arrives says whether it is the answer that is lost, or the request.
	arrives  bool
	keepsIDs bool
}

func (l *line) Schedule(ctx context.Context, request *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	if !l.keepsIDs {
		if request.RequestId = ""; request.FirstTryAge != nil {
			return nil, refusal.New(morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN, "", "forgotten")
		}
	}
	if l.calls++; l.calls != l.breakAt {
		return l.Queue.Schedule(ctx, request)
	}
	if l.arrives {
		if _, err := l.Queue.Schedule(ctx, request); err != nil {
			return nil, err
		}
	}
	return nil, errCut
}

// site is one topic and one folder of journals.
type site struct {
	*testing.T
	server *morrowtest.Server
	Import
	now time.Time
}

func newSite(t *testing.T, server *morrowtest.Server) *site {
	s := &site{T: t, server: server, now: time.Now()}
	s.Import = Import{
		Admin: server.Client.Admin(), Timeout: time.Minute, Cluster: "one", Topic: "public/default/" + strings.ReplaceAll(t.Name(), "/", "."), Source: "timers.csv",
		StateDir: t.TempDir(), Now: func() time.Time { return s.now }, Progress: func(int64) {},
	}
	_, err := server.Client.Admin().PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: s.Topic})
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) topic() *morrowv1.GetTopicResponse {
	topic, err := s.server.Client.Admin().GetTopic(s.Context(), &morrowv1.GetTopicRequest{Topic: s.Topic})
	s.must(err)
	return topic
}

func (s *site) run(ctx context.Context, content string, l *line) (Result, error) {
	rows, err := timerfile.NewReader(strings.NewReader(content), timerfile.Options{})
	s.must(err)
	file, err := Check(ctx, rows, Rules{Now: s.now})
	s.must(err)
	defer file.Close()
	l.Queue, s.Queue, s.Existing = s.server.Client.Queue(), l, s.topic()
	return s.Import.Run(ctx, file)
}

// consume acks all that is due.
func (s *site) consume() int64 {
	queue := s.server.Client.Queue()
	polled, err := queue.Poll(s.Context(), &morrowv1.PollRequest{Topic: s.Topic, Max: 10_000})
	s.must(err)
	ack := &morrowv1.AckRequest{Topic: s.Topic}
	for _, m := range polled.Messages {
		ack.Receipts = append(ack.Receipts, m.Receipt)
	}
	if len(ack.Receipts) > 0 {
		_, err = queue.Ack(s.Context(), ack)
		s.must(err)
	}
	return int64(len(ack.Receipts))
}

const (
	testRows = batchRows + 20
	past     = "2020-01-01T00:00:00Z,"
	future   = ",7d"
)

// table has two batches, whose rows take their times from whens in turn.
func table(keyed bool, whens ...string) string {
	var file strings.Builder
	file.WriteString("key,deliver_at,delay,payload\n")
	for i := range testRows {
		if keyed {
			fmt.Fprint(&file, "key-", i)
		}
		fmt.Fprintf(&file, ",%s,same\n", whens[i%len(whens)])
	}
	return file.String()
}

func TestAnHourLaterARunSchedulesEachRowOnce(t *testing.T) {
	server := morrowtest.New(t)
	for name, content := range map[string]string{
		"alike": table(false, future), "partly-acked": table(false, past, future), "keyed": table(true, past, future),
	} {
		for _, l := range []line{{breakAt: 1}, {breakAt: 2}, {breakAt: 2, arrives: true}, {breakAt: 1, arrives: true}} {
			if name == "keyed" && l.breakAt == 1 {
				continue
			}
			t.Run(fmt.Sprint(name, "-", l.breakAt, "-", l.arrives), func(t *testing.T) {
				s := newSite(t, server)
				start := s.now
				if _, err := s.run(t.Context(), content, &l); !errors.Is(err, errCut) {
					t.Fatalf("the first run ends with %v", err)
				}
				acked := s.consume()
				s.now = s.now.Add(time.Hour)
				result, err := s.run(t.Context(), content, &line{})
				if held := s.topic().Held; err != nil || result.Done() != testRows || acked+held != testRows {
					t.Fatalf("%+v, %v: %d are acked and %d held", result, err, acked, held)
				}
				late, err := server.Client.Queue().Peek(t.Context(), &morrowv1.PeekRequest{Topic: s.Topic, From: timestamppb.New(start.Add(7*24*time.Hour + time.Second))})
				if err != nil || len(late.Messages) > 0 {
					t.Fatalf("delays count from the second run: %v, %v", late, err)
				}
			})
		}
	}
}

func TestABatchThatLeftNoTraceIsPutToTheCaller(t *testing.T) {
	server := morrowtest.New(t)
	for choice, want := range map[string]int64{"send": testRows - batchRows, "skip": 0} {
		t.Run(choice, func(t *testing.T) {
			s, content := newSite(t, server), table(false, past)
			_, _ = s.run(t.Context(), content, &line{breakAt: 2, arrives: true})
			s.consume()
			s.now = s.now.Add(time.Hour)
			if _, err := s.run(t.Context(), content, &line{}); err == nil || !strings.Contains(err.Error(), "lines 1002 to 1021") || s.topic().Held != 0 {
				t.Fatalf("with no choice made: %v", err)
			}
			s.IfUnknown = choice
			if _, err := s.run(t.Context(), content, &line{}); err != nil || s.topic().Held != want {
				t.Fatalf("%v, with %d held", err, s.topic().Held)
			}
		})
	}
}

func TestARunSoonAfterAnUnansweredBatchTrustsOnlyARememberedRequestID(t *testing.T) {
	server := morrowtest.New(t)
	for _, first := range []line{{arrives: true}, {arrives: true, keepsIDs: true}, {keepsIDs: true}} {
		t.Run(fmt.Sprint(first.arrives, "-", first.keepsIDs), func(t *testing.T) {
			s, content := newSite(t, server), table(false, past)
			first.breakAt = 2
			_, _ = s.run(t.Context(), content, &first)
			acked := s.consume()
			s.now = s.now.Add(5 * time.Second)
			_, err := s.run(t.Context(), content, &line{keepsIDs: first.keepsIDs})
			if _, asks := errors.AsType[*Conflict](err); asks == first.keepsIDs || acked+s.topic().Held != testRows {
				t.Fatalf("%v, with %d acked and %d held", err, acked, s.topic().Held)
			}
		})
	}
}

func TestAnInterruptionLeavesNoBatchUnansweredAndAChangedFileIsRefused(t *testing.T) {
	s, content := newSite(t, morrowtest.New(t)), table(false, past)
	ctx, interrupt := context.WithCancel(t.Context())
	s.Progress = func(int64) { interrupt() }
	if result, err := s.run(ctx, content, &line{}); !errors.Is(err, context.Canceled) || result.Scheduled != s.consume() {
		t.Fatalf("%+v, %v", result, err)
	}
	s.now = s.now.Add(time.Hour)
	if _, err := s.run(t.Context(), content+",,1h,more\n", &line{}); err == nil || !strings.Contains(err.Error(), "stopped after 1000 of 1020 rows") {
		t.Fatalf("a changed file gives %v", err)
	}
	if _, err := s.run(t.Context(), content, &line{}); err != nil || s.consume() != testRows-batchRows {
		t.Fatalf("the same file gives %v, or other rows than the rest", err)
	}
	s.Cluster = "another"
	if result, err := s.run(t.Context(), content, &line{}); err != nil || result.Scheduled != testRows {
		t.Fatalf("another cluster gets %+v, %v", result, err)
	}
}

func TestOneFolderServesClustersThatATokenCannotName(t *testing.T) {
	first, second := newSite(t, morrowtest.New(t)), newSite(t, morrowtest.New(t))
	first.Cluster, second.Cluster, second.StateDir = "", "", first.StateDir
	for round, want := range []int64{testRows, 0} {
		for _, s := range []*site{first, second} {
			if result, err := s.run(t.Context(), table(false, future), &line{}); err != nil || result.Scheduled != want {
				t.Fatalf("round %d: %+v, %v", round, result, err)
			}
		}
	}
}

func TestANewerJournalIsRefused(t *testing.T) {
	s := newSite(t, morrowtest.New(t))
	s.must(os.MkdirAll(s.folder(), 0o700))
	s.must(os.WriteFile(filepath.Join(s.folder(), "run.json"), []byte(`{"done":[],"version":2}`), 0o600))
	if _, err := s.run(t.Context(), table(false, future), &line{}); err == nil || !strings.Contains(err.Error(), "newer morrow") || s.topic().Held != 0 {
		t.Fatal(err)
	}
}

// With another digest, an import that an earlier release began would double its rows.
func TestTheDigestStaysTheSame(t *testing.T) {
	rows, err := timerfile.NewReader(strings.NewReader(`{"key":"k","ordering_key":"o","delay":"1.5s","payload":"x","properties":{"b":"2","a":"1"}}
{"deliver_at":"2020-01-01T00:00:00.25Z"}`), timerfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	file, err := Check(t.Context(), rows, Rules{Now: time.Now()})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.digest != "f3b069dd90ba889c329da13f94d5e9e4" {
		t.Error(file.digest)
	}
}
