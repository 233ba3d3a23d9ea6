package sqs

import (
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The labels that hold the queue attributes of those names. Sends and receives depend on them.
const (
	delayLabel        = ownPrefix + "DelaySeconds"
	sizeLabel         = ownPrefix + "MaximumMessageSize"
	contentBasedLabel = ownPrefix + "ContentBasedDeduplication"
	scopeLabel        = ownPrefix + "DeduplicationScope"
	waitLabel         = ownPrefix + "ReceiveMessageWaitTimeSeconds"
	retentionLabel    = ownPrefix + "MessageRetentionPeriod"
)

// labels is some of a topic's. One that it lacks is empty.
type labels map[string]string

func (l labels) number(name string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(l[name], 10, 64); err == nil && n >= 0 && n <= maxDelaySeconds {
		return n
	}
	return otherwise
}

// labelCache spares sends and receives a read of their topic. It is only a guess,
// which each call has checked through ifLabels, and it forgets at random when it is full.
type labelCache struct {
	mu     sync.RWMutex
	values map[labelOf]string
	bytes  int
}

type labelOf struct {
	queue queue
	name  string
}

const maxCacheBytes = 4 << 20

func (l labelOf) size(value string) int { return len(l.queue) + len(value) + 96 }

func (c *labelCache) get(q queue, names []string) labels {
	c.mu.RLock()
	defer c.mu.RUnlock()
	guess := make(labels, len(names))
	for _, name := range names {
		guess[name] = c.values[labelOf{q, name}]
	}
	return guess
}

func (c *labelCache) put(q queue, read labels) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = map[labelOf]string{}
	}
	for name, value := range read {
		key := labelOf{queue(strings.Clone(string(q))), name} // or it would keep the caller's whole URL
		if c.forget(key); value != "" {
			c.values[key], c.bytes = value, c.bytes+key.size(value)
		}
	}
	for key := range c.values {
		if c.bytes <= maxCacheBytes {
			break
		}
		c.forget(key)
	}
}

func (c *labelCache) forget(key labelOf) {
	if value, ok := c.values[key]; ok {
		delete(c.values, key)
		c.bytes -= key.size(value)
	}
}

// errUnread is for a try that would refuse something by labels that are only a guess.
var errUnread = errors.New("the queue's labels have not been read")

// withLabels tries a call that gives the labels as its ifLabels, and reads them only if the guess was wrong.
func (x *exchange) withLabels(q queue, names []string, try func(l labels, read bool) error) error {
	const tries = 5
	l := x.labels.get(q, names)
	for i := range tries {
		if err := try(l, i > 0); !errors.Is(err, errUnread) && refusal.Reason(err) != morrowv1.Reason_REASON_LABELS_DIFFER {
			return err
		}
		topic, err := x.getConfig(q)
		if err != nil {
			return err
		}
		for _, name := range names {
			l[name] = topic.Config.Labels[name]
		}
		x.labels.put(q, l)
	}
	return serviceUnavailable.with("the queue's attributes keep changing; repeat the request")
}
