package client_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	connectrpc "connectrpc.com/connect"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func refuse(reason morrowv1.Reason) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_ = connectrpc.NewErrorWriter().Write(w, r, refusal.New(reason, "", "refused by the test"))
	}
}

func halfAReply(w http.ResponseWriter, r *http.Request, server http.Handler) {
	whole := httptest.NewRecorder()
	server.ServeHTTP(whole, r)
	w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func TestRepeatsStoreOneMessageAndLeaveTheRequestAlone(t *testing.T) {
	f := setUp(t)
	f.proxy.on("Schedule", refuse(morrowv1.Reason_REASON_OVERLOADED), loseReply, halfAReply, refuse(morrowv1.Reason_REASON_NO_LEADER))
	properties := map[string]string{} // each repeat encodes them in another order
	for i := range 20 {
		properties[fmt.Sprint(i)] = "x"
	}
	request := &morrowv1.ScheduleRequest{Topic: f.topic, Messages: []*morrowv1.NewMessage{{Properties: properties}}}
	must(f.c.Queue().Schedule(f.ctx, request))
	if held, calls := f.stats().Held, f.proxy.count("Schedule"); held != 1 || calls != 5 || request.RequestId != "" {
		t.Fatalf("%d held after %d calls, with the request id %q", held, calls, request.RequestId)
	}
	must(f.c.Queue().Schedule(f.ctx, request))
	if held := f.stats().Held; held != 2 {
		t.Fatalf("a second call with the same request left %d held", held)
	}
}

func TestARepeatedCancelGetsTheFirstAnswer(t *testing.T) {
	f := setUp(t)
	id := f.schedule(client.NewMessage{})[0].ID
	f.proxy.on("Cancel", loseReply)
	if outcome := must(f.c.Cancel(f.ctx, f.topic, client.ByID(id), nil)).Outcome; outcome != client.Cancelled {
		t.Fatal(outcome)
	}
}

func TestCallsWithNoRequestIDAreAnsweredTruthfullyAfterALostReply(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{})
	polled := f.poll(f.topic)
	f.proxy.on("Nack", loseReply)
	if _, err := f.c.Nack(f.ctx, nil, polled...); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("a Nack that met its own work: %v", err)
	}
	if lost := must(f.c.Nack(f.ctx, nil, polled...)); !slices.Equal(lost, polled) {
		t.Errorf("a Nack that was in no doubt lost %v", lost)
	}

	f.proxy.on("PurgeTopic", refuse(morrowv1.Reason_REASON_NO_LEADER), loseReply)
	_, err := f.c.Admin().PurgeTopic(f.ctx, &morrowv1.PurgeTopicRequest{Topic: f.topic})
	if calls := f.proxy.count("PurgeTopic"); !errors.Is(err, client.ErrOutcomeUnknown) || calls != 2 {
		t.Errorf("after %d purges: %v", calls, err)
	}

	deletion := &morrowv1.DeleteTopicRequest{Topic: f.topic}
	f.proxy.on("DeleteTopic", loseReply)
	must(f.c.Admin().DeleteTopic(f.ctx, deletion))
	f.proxy.on("DeleteTopic", refuse(morrowv1.Reason_REASON_NO_LEADER))
	if _, err := f.c.Admin().DeleteTopic(f.ctx, deletion); !errors.Is(err, client.ErrTopicNotFound) {
		t.Errorf("deleting a topic that was surely not there: %v", err)
	}
}

func TestARefusalIsNotRepeatedAndSaysWhy(t *testing.T) {
	f := setUp(t)
	_, err := f.c.ScheduleMany(f.ctx, f.topic, []client.NewMessage{{}, {Delay: -time.Second}}, nil)
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.Field != "messages[1].delay" || e.Reason != morrowv1.Reason_REASON_OUT_OF_RANGE || f.proxy.count("Schedule") != 1 ||
		!errors.Is(err, client.ErrInvalidArgument) || errors.Is(err, client.ErrOutcomeUnknown) || connectrpc.CodeOf(err) != connectrpc.CodeInvalidArgument {
		t.Fatalf("%#v", err)
	}
}

func TestPatienceEndsWithWhatTheNodesSaid(t *testing.T) {
	f := setUp(t)
	f.proxy.on("Schedule", refuse(morrowv1.Reason_REASON_NO_LEADER))
	c := connect(t, client.Config{Addresses: []string{f.proxy.address, hangingUp(t)}, Patience: time.Nanosecond})
	_, err := c.Schedule(f.ctx, f.topic, client.NewMessage{}, nil)
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Reason != morrowv1.Reason_REASON_NO_LEADER || errors.Is(err, client.ErrUnreachable) {
		t.Fatal(err)
	}
}

func TestNodesThatDoNotAnswerAreNamed(t *testing.T) {
	f := setUp(t)
	address := hangingUp(t)
	_, err := connect(t, client.Config{Addresses: []string{address}, Patience: time.Millisecond}).Get(f.ctx, f.topic, client.ByKey("k"))
	if !errors.Is(err, client.ErrUnreachable) || !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), address) {
		t.Error(err)
	}
	short, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
	defer cancel()
	_, err = connect(t, client.Config{Addresses: []string{address}, Patience: -1}).Get(short, f.topic, client.ByKey("k"))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestAFrozenNodeIsLeft(t *testing.T) {
	f := setUp(t)
	frozen := must(net.Listen("tcp", "127.0.0.1:0")) // the kernel accepts, and no one reads
	defer frozen.Close()
	c := connect(t, client.Config{Addresses: []string{frozen.Addr().String(), server.Address}})
	must(c.Schedule(f.ctx, f.topic, client.NewMessage{}, nil))
}

func TestABackupFailsOverUntilItsFirstChunk(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{Payload: []byte(f.topic)})
	f.proxy.on("Backup", refuse(morrowv1.Reason_REASON_NO_LEADER))
	c := connect(t, client.Config{Addresses: []string{hangingUp(t), f.proxy.address}})
	stream := must(c.Admin().Backup(f.ctx, &morrowv1.BackupRequest{}))
	defer stream.Close()
	var backup []byte
	for stream.Receive() {
		backup = append(backup, stream.Msg().Chunk...)
	}
	if stream.Err() != nil || !bytes.Contains(backup, []byte(f.topic)) {
		t.Fatal(len(backup), stream.Err())
	}
}

func TestCloseEndsOpenAndLaterCalls(t *testing.T) {
	f := setUp(t)
	arrived, resume := f.hold("Poll")
	defer resume()
	go func() {
		<-arrived
		f.c.Close()
	}()
	for range 2 {
		if _, err := f.c.Poll(f.ctx, f.topic, nil); !errors.Is(err, client.ErrClosed) {
			t.Fatal(err)
		}
	}
}

type dropsFirst struct {
	net.Listener
	dropped bool
}

func (l *dropsFirst) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil && !l.dropped {
		l.dropped = true
		conn.Close()
	}
	return conn, err
}

func TestTheTokenGoesOverTLSToATrustedNodeOnly(t *testing.T) {
	f := setUp(t)
	secured := httptest.NewUnstartedServer(f.proxy)
	secured.EnableHTTP2, secured.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secured.Listener = &dropsFirst{Listener: secured.Listener} // another failure must not hide the certificate's
	secured.StartTLS()
	t.Cleanup(secured.Close)
	tokens := make(chan string, 1)
	f.proxy.on("Poll", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		tokens <- r.Header.Get("Authorization")
		server.ServeHTTP(w, r)
	})
	config := client.Config{Addresses: []string{secured.Listener.Addr().String()}, TLS: &tls.Config{}, Token: "secret", Patience: -1}
	_, err := connect(t, config).Poll(f.ctx, f.topic, nil)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted || f.ctx.Err() != nil {
		t.Fatal(err)
	}
	config.TLS = secured.Client().Transport.(*http.Transport).TLSClientConfig
	must(connect(t, config).Poll(f.ctx, f.topic, nil))
	if token := receive(f, tokens); token != "Bearer secret" {
		t.Fatal(token)
	}
}

func TestABadConfigIsRefused(t *testing.T) {
	for want, config := range map[string]client.Config{
		"no address":       {},
		`"localhost"`:      {Addresses: []string{"localhost"}},
		`"http://a:7420"`:  {Addresses: []string{"http://a:7420"}},
		`"a:7420,b:7420"`:  {Addresses: []string{"a:7420,b:7420"}},
		`"a:port"`:         {Addresses: []string{"a:7420", "a:port"}},
		`"a:7420/morrow"`:  {Addresses: []string{"a:7420/morrow"}},
		"has a line break": {Addresses: []string{"[::1]:7420"}, Token: "secret\n"},
	} {
		if _, err := client.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAClientMovesToTheLeader(t *testing.T) {
	f := setUp(t)
	leader := newProxy(t)
	f.proxy.on("Poll", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		w.Header().Set("Morrow-Leader", leader.address)
		server.ServeHTTP(w, r)
	})
	c := connect(t, client.Config{Addresses: []string{f.proxy.address, leader.address}})
	for range 3 {
		must(c.Poll(f.ctx, f.topic, nil))
	}
	if n := leader.count("Poll"); n != 2 {
		t.Fatalf("%d of the later two calls went to the leader", n)
	}
}
