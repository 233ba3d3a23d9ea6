package integration

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func waitingFor(done bool, what string) error {
	if done {
		return nil
	}
	return errors.New("waiting for " + what)
}

func TestPushNeedsFormat2AndAListOfWhatItMayCall(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Flags: []string{"--bootstrap-format=1"}})
	n := c.Leader()
	q := newTopic(t, n.JSON())
	r := newReceiver(q, nil)
	const config = `"config":{"push":{"url":%q}}`
	refused(q, morrowv1.Reason_REASON_NEEDS_UPGRADE, q.PutSubscription, config, r.URL)
	do(q, q.UpgradeFormat, "")
	_, err := try(q, q.PutSubscription, config, r.URL)
	if text := fmt.Sprint(err); !strings.HasPrefix(text, "failed_precondition") || !strings.Contains(text, "--push-allow is empty") {
		t.Errorf("with no list it gave %v", err)
	}

	c.Stop(n)
	n.SetFlags("--push-allow=*")
	c.Start(n)
	refused(q, morrowv1.Reason_REASON_PUSH_NOT_ALLOWED, q.PutSubscription, config, r.URL)
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.PutSubscription, config, "localhost")
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.GetTopic, "")

	// No message goes to the subscription's own URL.
	q.subscribe(fmt.Sprintf(`"maxAttempts":1,"push":{"url":%q}`, strings.Replace(r.URL, "127.0.0.1", "localhost", 1)))
	q.schedule(addressed(r.URL, dueIn("a", 0))...)
	sameList(q, "dead letters", q.deadLetterReasons(), []string{`a after 1: the address of "127.0.0.1" is not public, and --push-allow lists no range with it`})
	sameList(q, "requests", r.attempts(), nil)
}

func TestOnlyAnAdminSetsAPushOrSeesItsWholeURLAndNoErrorRepeatsASecret(t *testing.T) {
	t.Parallel()
	tokens := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(tokens, []byte(operatorToken+" admin:*\n"+shopToken+" produce,consume:*\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	n := testcluster.New(t, testcluster.Options{Token: operatorToken, Flags: []string{allowLoopback, "--auth-file", tokens}}).Leader()
	q, shop := newTopic(t, n.JSON()), testcluster.WithToken(t.Context(), shopToken)
	r := newReceiver(q, nil)
	same(q, "the admin's URL", q.pushTo(r, "", "").describe().Subscriptions[0].Config.Push.Url, r.URL+"/hooks?token=1")
	seen, err := q.GetTopic(shop, &morrowv1.GetTopicRequest{Topic: q.name})
	same(q, "GetTopic's error", err, nil)
	same(q, "the URL of others", seen.Subscriptions[0].Config.Push.Url, r.URL)
	_, err = q.PutSubscription(shop, &morrowv1.PutSubscriptionRequest{Topic: q.name, Config: seen.Subscriptions[0].Config})
	same(q, "a change by others is refused", strings.HasPrefix(fmt.Sprint(err), "permission_denied"), true)

	for _, push := range []string{`{"secrets":%q}`, `{"secret":%q}`, `{"timeout":%q}`, `{"url":%q}`, `{"secrets":[%s]}`, `{%q:1}`, `%q`} {
		body := fmt.Sprintf(`{"topic":"t","config":{"push":`+push+`}}`, oldSecret)
		reply, err := n.HTTP().Post(n.URL()+"/morrow.v1.AdminService/PutSubscription", "application/json", strings.NewReader(body))
		same(q, "the call's error", err, nil)
		text, _ := io.ReadAll(reply.Body)
		if reply.Body.Close(); !strings.Contains(string(text), "invalid_argument") || strings.Contains(string(text), secretPart) {
			t.Errorf("%s gave %s", push, text)
		}
	}
}
