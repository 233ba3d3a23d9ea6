package names

import (
	"strings"
	"testing"
)

func TestTopicNamesAreCompleted(t *testing.T) {
	longest := strings.Repeat("é", 100)
	for name, want := range map[string]string{
		"orders":                      "public/default/orders",
		"persistent://orders":         "public/default/orders",
		"persistent://shop/eu/Orders": "shop/eu/Orders",
		"a-b_c.d=e:1/.../x":           "a-b_c.d=e:1/.../x",
		"商店/заказы/हिन्दी":            "商店/заказы/हिन्दी",
		longest:                       "public/default/" + longest,
	} {
		if got, err := Topic(name); err != nil || got != want {
			t.Errorf("%q gives %q, %v", name, got, err)
		}
	}
}

func TestBadTopicNamesAreRefusedWithTheirCause(t *testing.T) {
	for cause, names := range map[string][]string{
		"1 to 200 bytes":        {"", "persistent://", "a//c", "/b/c", "a/b/", strings.Repeat("é", 100) + "a"},
		"tenant/namespace/name": {"a/b", "a/b/c/d", "non-persistent://a/b/c"},
		"are not names":         {".", "..", "a/../c"},
		"letters, digits":       {"a b", "a\n", "a\x00", "a\xff", `a\b`, "a*", "<b>", "a\u202e", "\u0301a", "🙂"},
	} {
		for _, name := range names {
			if _, err := Topic(name); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q gives %v, want %q", name, err, cause)
			}
		}
	}
}

func TestSubscriptionNames(t *testing.T) {
	for name, want := range map[string]string{"": "default", "billing": "billing"} {
		if got, err := Subscription(name); err != nil || got != want {
			t.Errorf("%q gives %q, %v", name, got, err)
		}
	}
	if _, err := Subscription("a/b"); err == nil {
		t.Error("a slash is accepted")
	}
}

func TestScopes(t *testing.T) {
	if tenant, namespace := Scopes("shop/eu/orders"); tenant != "shop" || namespace != "shop/eu" {
		t.Errorf("got %q and %q", tenant, namespace)
	}
	for name, valid := range map[string]bool{"shop": true, "shop/eu": true, "": false, "shop/": false, "shop/eu/orders": false, "sh p": false} {
		if err := Scope(name); (err == nil) != valid {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

func TestTheDefaultDeadLetterTopicIsShortenedOnlyIfItMustBe(t *testing.T) {
	for _, topic := range []string{"shop/eu/orders", "shop/eu/" + strings.Repeat("a", 188)} {
		if got := DeadLetterTopic(topic, "billing"); got != topic+"-billing-DLQ" {
			t.Errorf("got %q", got)
		}
	}
	// The padding moves the cut through every byte of a character.
	for _, padding := range []string{"", "a", "aa"} {
		topic := "shop/eu/" + padding + strings.Repeat("商", 63)
		one, other := DeadLetterTopic(topic, "billing1"), DeadLetterTopic(topic, "billing2")
		if full, err := Topic(one); err != nil || full != one || one == other || !strings.HasPrefix(one, topic[:100]) || !strings.HasSuffix(one, "-DLQ") {
			t.Errorf("got %q and %q: %v", one, other, err)
		}
	}
}
