package settings

import (
	"fmt"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/base/secret"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	mostSecrets                       = 8
	leastSecretBytes, mostSecretBytes = 16, 256
	leastPushTimeout, mostPushTimeout = 100 * time.Millisecond, 30 * time.Minute
	mostConcurrency                   = 1024
)

func defaultPush() *logv1.PushSettings {
	return &logv1.PushSettings{Timeout: 30_000, MaxConcurrency: 64}
}

// push leaves the URL's form unchecked: that is for the door that calls it.
func (p *patch) push(s *logv1.SubscriptionSettings, c *morrowv1.PushConfig) {
	if c != nil {
		if s.Push == nil {
			s.Push = defaultPush()
		}
		if c.Url != "" {
			s.Push.Url = c.Url
		}
		p.secrets(&s.Push.Secrets, c.Secrets, c.KeepSecrets)
		p.span("push.timeout", &s.Push.Timeout, c.Timeout, leastPushTimeout, mostPushTimeout)
		p.count("push.maxConcurrency", &s.Push.MaxConcurrency, c.MaxConcurrency, 1, mostConcurrency)
	}
	if s.Push != nil && s.Push.Url == "" {
		p.fail(refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "config.push.url", "is required with push; to stop pushing, name push in reset"))
	}
}

// secrets never repeats one in a refusal, even one that is malformed.
func (p *patch) secrets(into *[]string, given []string, keep bool) {
	if len(given) > 0 && !keep {
		*into = nil
	}
	for i, text := range given {
		field := fmt.Sprintf("push.secrets[%d]", i)
		switch key, ok := secret.Key(text); {
		case !ok:
			p.refuse(field, "must be %s and then a key in base64, such as `openssl rand -base64 32` prints", secret.Prefix)
		case len(key) < leastSecretBytes || len(key) > mostSecretBytes:
			p.refuse(field, "has a key of %d bytes, and needs %d to %d", len(key), leastSecretBytes, mostSecretBytes)
		case slices.Contains(*into, text):
		case len(*into) == mostSecrets:
			p.refuse(field, "is one too many: a subscription may have %d secrets", mostSecrets)
		default:
			*into = append(*into, text)
		}
		if p.err != nil {
			return
		}
	}
}
