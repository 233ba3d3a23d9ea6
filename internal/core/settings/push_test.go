package settings

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func secretOf(bytes int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", bytes)))
}

func patchPush(t *testing.T, current *logv1.SubscriptionSettings, push string, reset ...string) (*logv1.SubscriptionSettings, error) {
	t.Helper()
	return PatchSubscription(topic, "hooks", current, parse(t, &morrowv1.SubscriptionConfig{}, `{"push":`+push+`}`), reset)
}

func TestSecretsLastUntilTheyAreReplacedOrResetAndAreNeverShown(t *testing.T) {
	a, b := secretOf(16), secretOf(256)
	current := DefaultSubscription(topic, "hooks")
	for _, step := range []struct {
		push, shown    string
		reset, secrets []string
	}{
		{fmt.Sprintf(`{"url":"https://a","secrets":[%q]}`, a), `{"url":"https://a","timeout":"30s","maxConcurrency":64}`, nil, []string{a}},
		{`{"url":"https://b","timeout":"1s","maxConcurrency":2}`, `{"url":"https://b","timeout":"1s","maxConcurrency":2}`, nil, []string{a}},
		{`null`, `{"url":"https://b","timeout":"30s","maxConcurrency":2}`, []string{"push.timeout"}, []string{a}},
		{fmt.Sprintf(`{"secrets":[%q,%q],"keepSecrets":true}`, b, b), `{"url":"https://b","timeout":"30s","maxConcurrency":64}`, []string{"push.max_concurrency"}, []string{a, b}},
		{fmt.Sprintf(`{"secrets":[%q]}`, b), `{"url":"https://b","timeout":"30s","maxConcurrency":64}`, nil, []string{b}},
		{`{}`, `{"url":"https://b","timeout":"30s","maxConcurrency":64}`, []string{"push.secrets"}, nil},
	} {
		before := slices.Clone(current.Push.GetSecrets())
		next, err := patchPush(t, current, step.push, step.reset...)
		same(t, SubscriptionConfig(next, 1).Push, parse(t, &morrowv1.PushConfig{}, step.shown), err)
		if !slices.Equal(next.Push.Secrets, step.secrets) || !slices.Equal(current.Push.GetSecrets(), before) {
			t.Errorf("after %s the secrets are %q, and those before it %q", step.push, next.Push.Secrets, current.Push.GetSecrets())
		}
		current = next
	}
	off, err := patchPush(t, current, `null`, "push", "push.timeout")
	same(t, off, DefaultSubscription(topic, "hooks"), err)
}

func TestABadPushConfigIsRefusedByItsFieldAndWithoutItsSecrets(t *testing.T) {
	current, err := patchPush(t, DefaultSubscription(topic, "hooks"), `{"url":"https://a"}`)
	if err != nil {
		t.Fatal(err)
	}
	var nine []string
	for i := range 9 {
		nine = append(nine, fmt.Sprintf("%q", secretOf(20+i)))
	}
	for _, c := range []struct{ push, reset, want string }{
		{`{"secrets":["a2tra2tra2tra2tra2tra2tra2tra2tr"]}`, "", "config.push.secrets[0]: must be whsec_"},
		{`{"secrets":["whsec_a2tr!"]}`, "", "config.push.secrets[0]: must be whsec_"},
		{fmt.Sprintf(`{"secrets":[%q]}`, secretOf(15)), "", "has a key of 15 bytes"},
		{fmt.Sprintf(`{"secrets":[%q]}`, secretOf(257)), "", "has a key of 257 bytes"},
		{`{"secrets":[` + strings.Join(nine, ",") + `]}`, "", "config.push.secrets[8]: is one too many"},
		{`{"timeout":"0s"}`, "", "config.push.timeout"},
		{`{"timeout":"1801s"}`, "", "config.push.timeout"},
		{`{"maxConcurrency":0}`, "", "config.push.maxConcurrency"},
		{`{"maxConcurrency":1025}`, "", "config.push.maxConcurrency"},
		{`null`, "push.url", "config.push.url: is required"},
		{`{"timeout":"1s"}`, "push.timeout", "is also given"},
		{`{}`, "push", "is also given"},
		{`null`, "push.keepSecrets", "is not a field"},
		{`null`, "lease.seconds", "is not a field"},
		{`null`, secretOf(30), "is not a field"},
	} {
		_, err := patchPush(t, current, c.push, strings.Fields(c.reset)...)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "a2tr") {
			t.Errorf("%s with the reset %q gave %v, want %q", c.push, c.reset, err, c.want)
		}
	}
}
