package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// status is a proxy that passes a call on, and then answers for itself.
func status(code int) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "the proxy's page", code)
	}
}

func TestOnlyANodesRefusalOfEveryTryIsRefused(t *testing.T) {
	quota := refuse(morrowv1.Reason_REASON_QUOTA_EXCEEDED)
	for name, test := range map[string]struct {
		faults  []fault
		unknown bool
	}{
		"502, then 404":           {[]fault{status(502), status(404)}, true},
		"500":                     {[]fault{status(500)}, true},
		"400":                     {[]fault{status(400)}, true},
		"403":                     {[]fault{status(403)}, true},
		"a redirect":              {[]fault{status(307)}, true},
		"lost, then a refusal":    {[]fault{loseReply, quota}, true},
		"a refusal":               {[]fault{quota}, false},
		"no leader, then refusal": {[]fault{refuse(morrowv1.Reason_REASON_NO_LEADER), quota}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.proxy.on("Schedule", test.faults...)
			if _, err := f.c.Schedule(f.ctx, f.topic, client.NewMessage{}, nil); err == nil || errors.Is(err, client.ErrOutcomeUnknown) != test.unknown {
				t.Errorf("a Schedule: %v", err)
			}
			f.proxy.on("Get", test.faults...)
			if _, err := f.c.Get(f.ctx, f.topic, client.ByKey("k")); err == nil || errors.Is(err, client.ErrOutcomeUnknown) {
				t.Errorf("a read: %v", err)
			}
		})
	}
}

func TestAProxysNotFoundIsNoProofOfADeletion(t *testing.T) {
	f := setUp(t)
	f.proxy.on("DeleteTopic", status(502), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"code":"not_found","message":"no route"}`)
	})
	if _, err := f.c.Admin().DeleteTopic(f.ctx, &morrowv1.DeleteTopicRequest{Topic: f.topic}); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatal(err)
	}
}

func TestAProducerDoesNotSendAgainWhatMayHaveBeenStored(t *testing.T) {
	for _, reason := range []morrowv1.Reason{
		morrowv1.Reason_REASON_QUOTA_EXCEEDED, morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN, morrowv1.Reason_REASON_PAYLOAD_TOO_LARGE,
	} {
		t.Run(reason.String(), func(t *testing.T) {
			f := setUp(t)
			arrived, resume := f.hold("Schedule")
			f.proxy.on("Schedule", loseReply, refuse(reason))
			p := f.c.NewProducer(f.topic, nil)
			must(p.Send(f.ctx, client.NewMessage{}))
			receive(f, arrived)
			for range 4 {
				must(p.Send(f.ctx, client.NewMessage{}))
			}
			resume()
			if err := p.Close(f.ctx); !errors.Is(err, client.ErrOutcomeUnknown) || f.stats().Held != 5 {
				t.Fatalf("%d held of 5: %v", f.stats().Held, err)
			}
		})
	}
}

func TestARepeatThatTheClusterHasForgottenEndsUnknown(t *testing.T) {
	f := setUp(t)
	f.proxy.on("Schedule", loseReply, func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		must(server.Client.Admin().DeleteTopic(f.ctx, &morrowv1.DeleteTopicRequest{Topic: f.topic})) // and its ids with it
		node.ServeHTTP(w, r)
	})
	_, err := f.c.Schedule(f.ctx, f.topic, client.NewMessage{}, nil)
	if !errors.Is(err, client.ErrOutcomeUnknown) || refusal.Reason(err) != morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN {
		t.Fatal(err)
	}
}

// ageIn is nil if a Schedule states none, or did not arrive whole.
func ageIn(r *http.Request) *durationpb.Duration {
	var request morrowv1.ScheduleRequest
	if request.UnmarshalVT(bodyOf(r)) != nil {
		return nil
	}
	return request.FirstTryAge
}

func TestAClusterThatCannotCheckAnAgeIsTrustedOnlyBriefly(t *testing.T) {
	for _, reason := range []morrowv1.Reason{morrowv1.Reason_REASON_UNKNOWN_FIELD, morrowv1.Reason_REASON_NEEDS_UPGRADE} {
		t.Run(reason.String(), func(t *testing.T) {
			f := setUp(t)
			f.c.SetRepeatTimes(time.Hour, time.Hour)
			old := func(w http.ResponseWriter, r *http.Request, node http.Handler) {
				if ageIn(r) != nil {
					refuse(reason)(w, r, node)
				} else {
					node.ServeHTTP(w, r)
				}
			}
			f.proxy.on("Schedule", loseReply, old, old, old)
			if must(f.c.Schedule(f.ctx, f.topic, client.NewMessage{}, nil)); f.stats().Held != 1 {
				t.Fatal("an early repeat left", f.stats().Held)
			}
			_, err := f.c.Queue().Schedule(f.ctx, &morrowv1.ScheduleRequest{
				Topic: f.topic, Messages: []*morrowv1.NewMessage{{}}, RequestId: "late", FirstTryAge: durationpb.New(time.Hour),
			})
			if !errors.Is(err, client.ErrOutcomeUnknown) || refusal.Reason(err) != morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN || f.stats().Held != 1 {
				t.Fatalf("a late repeat left %d: %v", f.stats().Held, err)
			}
		})
	}
}

func TestARepeatIsGivenUpBeforeItIsOlderThanItSays(t *testing.T) {
	f := setUp(t)
	f.c.SetRepeatTimes(50*time.Millisecond, 0)
	ages := make(chan time.Duration, 2)
	var stall fault
	stall = func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		if age := ageIn(r); age != nil {
			ages <- age.AsDuration()
		} else {
			f.proxy.on("Schedule", stall) // it was given up before it had arrived
		}
		<-r.Context().Done()
	}
	f.proxy.on("Schedule", loseReply, stall, stall)
	must(f.c.Schedule(f.ctx, f.topic, client.NewMessage{}, nil))
	if first, second := receive(f, ages), receive(f, ages); first < 50*time.Millisecond || second < first+100*time.Millisecond || f.stats().Held != 1 {
		t.Fatalf("the repeats stated %v and %v, and left %d held", first, second, f.stats().Held)
	}
}

func TestAnAgeNeedsARequestID(t *testing.T) {
	f := setUp(t)
	_, err := f.c.Queue().Cancel(f.ctx, &morrowv1.CancelRequest{Topic: f.topic, Keys: []string{"k"}, FirstTryAge: durationpb.New(time.Second)})
	if refusal.Reason(err) != morrowv1.Reason_REASON_MISSING_FIELD {
		t.Fatal(err)
	}
}
