package integration

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	operatorToken = "SECRET-of-the-operator"
	shopToken     = "SECRET-of-the-shop"
	bankToken     = "SECRET-of-the-bank"
	monitorToken  = "SECRET-of-the-monitor"
)

// securedCluster has TLS and tokens.
type securedCluster struct {
	*testcluster.Test
	authority *certstest.Authority
	dir       string
}

func newSecuredCluster(t *testing.T) securedCluster {
	c := securedCluster{authority: certstest.NewAuthority(t), dir: t.TempDir()}
	files := c.authority.Issue(t, c.dir, "127.0.0.1")
	c.Test = testcluster.New(t, testcluster.Options{
		Nodes: 3, TLS: c.authority.Client(), Token: operatorToken,
		Flags: []string{
			"--tls-cert", files.Cert, "--tls-key", files.Key, "--tls-ca", files.CA, "--log-level", "debug", allowLoopback,
			"--auth-file", c.writeTokens(t, shopToken+" admin:shop"),
		},
	})
	return c
}

func (c securedCluster) writeTokens(t *testing.T, line string) (path string) {
	path = filepath.Join(c.dir, "tokens")
	if err := os.WriteFile(path, []byte(operatorToken+" admin:*\n"+monitorToken+" monitor:*\n"+line+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func scheduleWithToken(ctx context.Context, n *testcluster.Node, token, topic string) error {
	_, err := n.GRPC().Schedule(testcluster.WithToken(ctx, token), &morrowv1.ScheduleRequest{
		Topic: topic, Messages: []*morrowv1.NewMessage{{Payload: []byte("SECRET payload")}},
	})
	return err
}

func TestASecuredCluster(t *testing.T) {
	t.Parallel()
	c := newSecuredCluster(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"holds rights on every node", c.holdsRights},
		{"shows a tenant only its own", c.filtersLists},
		{"shows a monitor the counts and no content", c.showsAMonitorNoContent},
		{"takes no stranger on its peer ports", c.refusesStrangers},
		{"follows its files", c.followsFiles},
		{"delivers from buckets on other nodes", c.deliversFromBuckets},
	} {
		t.Log(step.name)
		step.run(t)
	}
	for _, n := range c.Nodes() {
		if strings.Contains(n.Log(), "SECRET") {
			t.Errorf("%s logged a token or a payload", n.ID)
		}
	}
}

func (c securedCluster) holdsRights(t *testing.T) {
	for _, n := range c.Nodes() {
		c.Eventually(func(ctx context.Context) error { return scheduleWithToken(ctx, n, shopToken, "shop/a/orders") })
		for token, want := range map[string]connect.Code{"": connect.CodeUnauthenticated, bankToken: connect.CodeUnauthenticated, shopToken: connect.CodePermissionDenied} {
			if err := scheduleWithToken(t.Context(), n, token, "bank/a/loans"); connect.CodeOf(err) != want {
				t.Errorf("%s with %q: got %v, want %v", n.ID, token, err, want)
			}
		}
	}
	_, err := c.Follower().JSON().PutSubscription(testcluster.WithToken(t.Context(), shopToken), &morrowv1.PutSubscriptionRequest{
		Topic: "shop/a/orders", Config: &morrowv1.SubscriptionConfig{DeadLetterTopic: proto.String("bank/a/loans")},
	})
	if connect.CodeOf(err) != connect.CodePermissionDenied {
		t.Errorf("naming another tenant's topic for dead letters: %v", err)
	}
}

func (c securedCluster) filtersLists(t *testing.T) {
	c.Eventually(func(ctx context.Context) error {
		return scheduleWithToken(ctx, c.Follower(), operatorToken, "bank/a/loans")
	})
	for token, seesBank := range map[string]bool{operatorToken: true, shopToken: false} {
		ctx := testcluster.WithToken(t.Context(), token)
		list, err := c.Follower().GRPC().ListTopics(ctx, &morrowv1.ListTopicsRequest{})
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{list.String(), c.scrapeWithToken(t, token)} {
			if !strings.Contains(text, "shop/a/orders") || strings.Contains(text, "bank/a") != seesBank {
				t.Errorf("%s sees:\n%s", token, text)
			}
		}
	}
}

func (c securedCluster) scrapeWithToken(t *testing.T, token string) string {
	leader := c.Leader()
	request, _ := http.NewRequestWithContext(testcluster.WithToken(t.Context(), token), http.MethodGet, leader.URL()+"/metrics", nil)
	response, err := leader.HTTP().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	return string(metrics)
}

func (c securedCluster) showsAMonitorNoContent(t *testing.T) {
	const topic, secret = "shop/a/hooks", "whsec_SECRETSECRETSECRETSECRET"
	client, ctx := c.Follower().GRPC(), testcluster.WithToken(t.Context(), monitorToken)
	_, badPut := client.PutSubscription(t.Context(), &morrowv1.PutSubscriptionRequest{Topic: topic, Config: &morrowv1.SubscriptionConfig{
		Paused: proto.Bool(true), Push: &morrowv1.PushConfig{Url: "http://127.0.0.1/SECRET?SECRET", Secrets: []string{secret}},
	}})
	_, badSchedule := client.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: topic, Messages: []*morrowv1.NewMessage{
		{Key: "SECRET", Payload: []byte("SECRET"), Tags: []string{"SECRET"}, Properties: map[string]string{"SECRET": "SECRET"}},
	}})
	described, badTopic := client.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic})
	listed, badList := client.ListTopics(ctx, &morrowv1.ListTopicsRequest{})
	cluster, badCluster := client.GetCluster(ctx, &morrowv1.GetClusterRequest{})
	if err := errors.Join(badPut, badSchedule, badTopic, badList, badCluster); err != nil {
		t.Fatal(err)
	}
	seen := fmt.Sprint(described, listed, cluster, c.scrapeWithToken(t, monitorToken))
	if described.Held != 1 || !strings.Contains(seen, "morrow_member_healthy") || strings.Contains(seen, "SECRET") {
		t.Errorf("a monitor sees:\n%s", seen)
	}
}

// portsOfNode lists the addresses of the API, Raft and the actors.
func portsOfNode(n *testcluster.Node) (addresses []string) {
	host, port, _ := net.SplitHostPort(n.Address)
	first, _ := strconv.Atoi(port)
	for i := range 3 {
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(first+i)))
	}
	return addresses
}

func (c securedCluster) refusesStrangers(t *testing.T) {
	config := c.authority.Client()
	config.NextProtos = []string{"h2"}
	for _, address := range portsOfNode(c.Leader())[1:] {
		conn, err := tls.Dial("tcp", address, config)
		if err == nil {
			// In TLS 1.3 a client hears of its refusal with its first read.
			_, err = conn.Read(make([]byte, 1))
			conn.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "certificate required") {
			t.Errorf("%s without a certificate: %v", address, err)
		}
	}
}

func (c securedCluster) followsFiles(t *testing.T) {
	n := c.Follower()
	c.writeTokens(t, bankToken+" produce:bank")
	c.Eventually(func(ctx context.Context) error { return scheduleWithToken(ctx, n, bankToken, "bank/a/loans") })
	if err := scheduleWithToken(t.Context(), n, shopToken, "shop/a/orders"); connect.CodeOf(err) != connect.CodeUnauthenticated {
		t.Errorf("a revoked token: %v", err)
	}

	c.writeTokens(t, bankToken+" write:bank")
	c.Eventually(func(ctx context.Context) error {
		if err := scheduleWithToken(ctx, n, bankToken, "bank/a/loans"); connect.CodeOf(err) == connect.CodeUnauthenticated {
			t.Fatal("a bad edit took a token away")
		}
		if !strings.Contains(n.Log(), "line 3") {
			return errors.New("the bad edit is not logged")
		}
		return nil
	})

	files := c.authority.Issue(t, c.dir, "127.0.0.1")
	renewed, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	c.Eventually(func(context.Context) error {
		conn, err := tls.Dial("tcp", n.Address, c.authority.Client())
		if err != nil {
			return err
		}
		defer conn.Close()
		if !conn.ConnectionState().PeerCertificates[0].Equal(renewed.Leaf) {
			return errors.New("the former certificate is still served")
		}
		return nil
	})
}

func (c securedCluster) deliversFromBuckets(t *testing.T) {
	const topic, messages = "sealed", 12
	client := c.Follower().GRPC()
	config := &morrowv1.TopicConfig{MinIndexCountPerBucket: proto.Int32(2), MaxEntriesPerLedger: proto.Int32(2)}
	if _, err := client.PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: topic, Config: config}); err != nil {
		t.Fatal(err)
	}
	for range messages {
		if err := scheduleWithToken(t.Context(), c.Leader(), operatorToken, topic); err != nil {
			t.Fatal(err)
		}
	}
	delivered := 0
	c.Eventually(func(ctx context.Context) error {
		polled, err := client.Poll(ctx, &morrowv1.PollRequest{Topic: topic, Wait: durationpb.New(time.Second), Lease: durationpb.New(time.Hour)})
		if delivered += len(polled.GetMessages()); delivered != messages {
			return errors.Join(err, fmt.Errorf("%d of %d messages have come", delivered, messages))
		}
		return nil
	})
}

func TestGarbageOnAnyPortDoesNotEndANode(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{})
	n := c.Leader()
	noise := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, address := range portsOfNode(n) {
		for _, opening := range []string{"", "\xff\xff\xff\xff", "GET / HTTP/1.1\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"} {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			// The node may hang up at any point.
			_, _ = conn.Write(append([]byte(opening), noise...))
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}
	if err := scheduleWithToken(t.Context(), n, "", "orders"); err != nil {
		t.Fatal(err)
	}
}
