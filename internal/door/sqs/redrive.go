package sqs

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const allowLabel = ownPrefix + "RedriveAllowPolicy"

// redrivePolicy is a subscription's deadLetterTopic and maxAttempts.
type redrivePolicy struct {
	Target string `json:"deadLetterTargetArn"`
	// Callers write it both as a number and as a string.
	Count json.Number `json:"maxReceiveCount"`
}

// allowPolicy says which queues may name a queue in their redrivePolicy.
type allowPolicy struct {
	Permission string   `json:"redrivePermission"`
	Sources    []string `json:"sourceQueueArns,omitempty"`
}

func policyText[P redrivePolicy | allowPolicy](policy P) string {
	encoded, _ := json.Marshal(policy) // strings, and a number that was formatted here
	return string(encoded)
}

func (x *exchange) redrivePolicyOf(sub *morrowv1.SubscriptionConfig) string {
	if sub.GetMaxAttempts() < 1 {
		return ""
	}
	return policyText(redrivePolicy{x.arnOf(queue(sub.GetDeadLetterTopic())), json.Number(strconv.Itoa(int(sub.GetMaxAttempts())))})
}

func (x *exchange) parseRedrivePolicy(c *change, value string) error {
	config := c.subscription.Config
	if value == "" || value == "{}" {
		config.MaxAttempts, c.subscription.Reset_, c.values["RedrivePolicy"] = new(int32(unlimited)), []string{"deadLetterTopic"}, ""
		return nil
	}
	var policy redrivePolicy
	unreadable := json.Unmarshal([]byte(value), &policy)
	count, badCount := strconv.ParseInt(cmp.Or(policy.Count.String(), "10"), 10, 32)
	target, named := queueOfARN(policy.Target)
	switch {
	case unreadable != nil || !named || badCount != nil || count < 1:
		return invalidAttributeValue.with("RedrivePolicy is %s, and must be JSON with a queue's deadLetterTargetArn and a maxReceiveCount of 1 or more", refusal.Quote(value))
	case target == c.queue:
		return invalidAttributeValue.with("RedrivePolicy names the queue itself")
	case target.fifo() != c.queue.fifo():
		return invalidAttributeValue.with("RedrivePolicy must name a FIFO queue for a FIFO queue, and a standard one for a standard one")
	}
	config.DeadLetterTopic, config.MaxAttempts = new(string(target)), new(int32(count))
	c.values["RedrivePolicy"] = x.redrivePolicyOf(config)
	return nil
}

func (c *change) parseAllowPolicy(value string) error {
	const name, maxSources, maxBytes = "RedriveAllowPolicy", 10, 16 << 10
	if value == "" {
		c.label(name, "")
		return nil
	}
	var policy allowPolicy
	valid := len(value) <= maxBytes && json.Unmarshal([]byte(value), &policy) == nil
	switch policy.Permission {
	case "allowAll", "denyAll":
		valid = valid && len(policy.Sources) == 0
	case "byQueue":
		valid = valid && len(policy.Sources) > 0 && len(policy.Sources) <= maxSources && !slices.ContainsFunc(policy.Sources, func(arn string) bool {
			_, named := queueOfARN(arn)
			return !named
		})
	default:
		valid = false
	}
	if !valid {
		return invalidAttributeValue.with("%s is %s, and must be JSON with a redrivePermission of allowAll, denyAll, or byQueue with up to %d sourceQueueArns",
			name, refusal.Quote(value), maxSources)
	}
	c.label(name, policyText(policy))
	return nil
}

// checkDeadLetterQueue holds a new RedrivePolicy to SQS's rules. A native call would create a missing topic when it is needed.
func (x *exchange) checkDeadLetterQueue(c *change) error {
	target := queue(c.subscription.Config.GetDeadLetterTopic())
	if target == "" {
		return nil
	}
	topic, err := x.getTopic(target)
	if isMissing(err) {
		return invalidAttributeValue.with("RedrivePolicy names the queue %q, which does not exist", target.name())
	} else if err != nil {
		return err
	}
	policy := allowPolicy{Permission: "allowAll"}
	_ = json.Unmarshal([]byte(topic.Config.Labels[allowLabel]), &policy) // with none, the default stands
	listed := slices.ContainsFunc(policy.Sources, func(arn string) bool {
		source, _ := queueOfARN(arn)
		return source == c.queue
	})
	if policy.Permission != "allowAll" && !listed {
		return invalidAttributeValue.with("RedrivePolicy names the queue %q, whose RedriveAllowPolicy does not allow this one", target.name())
	}
	return nil
}
