package main

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type subscriptionCommands struct {
	List   subscriptionListCommand   `cmd:"" aliases:"ls" help:"List a topic's subscriptions."`
	Get    subscriptionGetCommand    `cmd:"" help:"Show a subscription's counts, settings and latest push errors."`
	Put    subscriptionPutCommand    `cmd:"" help:"Create a subscription, or change the settings that are given."`
	Delete subscriptionDeleteCommand `cmd:"" help:"Remove a subscription and what is owed to it."`
}

type subscriptionArgs struct {
	topicArg
	Name string `arg:"" name:"subscription" help:"The subscription, such as default."`
}

func (a subscriptionArgs) find(s *session) (*morrowv1.Subscription, error) {
	topic, err := a.fetch(s)
	if err != nil {
		return nil, err
	}
	for _, sub := range topic.Subscriptions {
		if sub.Name == a.Name {
			return sub, nil
		}
	}
	return nil, fail(exitNotFound, "%s has no subscription %q", topic.Topic, a.Name)
}

const typePrefix = "SUBSCRIPTION_TYPE_"

func typeName(t morrowv1.SubscriptionType) string {
	return flagSpelling(t.String())
}

func flagSpelling(typeName string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(typeName, typePrefix), "_", "-"))
}

// typeFlag also takes the API's spellings, KEY_SHARED and SUBSCRIPTION_TYPE_KEY_SHARED.
type typeFlag string

func (t *typeFlag) UnmarshalText(text []byte) error {
	*t = typeFlag(flagSpelling(string(text)))
	return nil
}

func (p page) subscriptions(all []*morrowv1.Subscription) {
	p.row("SUBSCRIPTION", "TYPE", "PAUSED", "BACKLOG", "LEASED", "DEAD LETTERS", "OLDEST DUE")
	for _, sub := range all {
		p.row(sub.Name, typeName(sub.Config.GetType()), strconv.FormatBool(sub.Config.GetPaused()), number(sub.Backlog), number(sub.Leased), deadLetters(sub.OwnDeadLetters, sub.DeadLetters), timeText(sub.OldestDueAt))
	}
}

// deadLetters falls back on all that share their topic, until the leader has told them apart.
func deadLetters(own *int64, all int64) string { return number(*cmp.Or(own, &all)) }

func (s *session) showSubscription(sub *morrowv1.Subscription) error {
	return s.show(sub, func(p page) {
		p.subscriptions([]*morrowv1.Subscription{sub})
		p.row()
		p.settings(sub.Config)
		p.push(sub)
	})
}

type subscriptionListCommand struct{ topicArg }

func (c *subscriptionListCommand) Run(s *session) error {
	topic, err := c.fetch(s)
	if err != nil {
		return err
	}
	list := struct {
		Subscriptions []json.RawMessage `json:"subscriptions"`
	}{make([]json.RawMessage, len(topic.Subscriptions))}
	for i, sub := range topic.Subscriptions {
		if list.Subscriptions[i], err = apiJSON.Marshal(sub); err != nil {
			return err
		}
	}
	return s.report(list, func(p page) { p.subscriptions(topic.Subscriptions) })
}

type subscriptionGetCommand struct{ subscriptionArgs }

func (c *subscriptionGetCommand) Run(s *session) error {
	sub, err := c.find(s)
	if err != nil {
		return err
	}
	return s.showSubscription(sub)
}

type subscriptionPutCommand struct {
	subscriptionArgs
	Type            *typeFlag `enum:"shared,exclusive,failover,key-shared" placeholder:"TYPE" help:"One of ${enum}."`
	Lease           *span     `placeholder:"SPAN" help:"How long a consumer has a message."`
	MaxAttempts     *int32    `placeholder:"N" help:"Dead-letter a message after this many; -1 to retry for ever."`
	RetryDelays     []span    `placeholder:"SPAN" help:"The waits after each failed attempt. The last repeats."`
	DeadLetterTopic *string   `placeholder:"TOPIC" help:"Where a message goes after its last attempt."`
	MaxLeased       *int32    `placeholder:"N" help:"Deliveries that may be open at once."`
	MaxRate         *float64  `placeholder:"N" help:"Messages a second."`
	Paused          *bool     `negatable:"" help:"Hand out nothing."`
	resetFlag
	pushFlags
}

func (*subscriptionPutCommand) Help() string {
	return `A new subscription starts with every message that is still waiting.

  morrow subscription put webhooks default --max-attempts 5 --retry-delays 10s,1m,10m,1h
  morrow subscription put webhooks default --paused
  morrow subscription put webhooks default --push-url https://example.com/hooks --push-secrets-file secrets`
}

func (c *subscriptionPutCommand) Run(s *session) error {
	push, err := c.pushConfig()
	if err != nil {
		return err
	}
	config := &morrowv1.SubscriptionConfig{
		Lease: c.Lease.proto(), MaxAttempts: c.MaxAttempts, RetryDelays: protoSpans(c.RetryDelays),
		DeadLetterTopic: c.DeadLetterTopic, MaxLeased: c.MaxLeased, MaxRate: c.MaxRate, Paused: c.Paused, Push: push,
	}
	if c.Type != nil {
		name := typePrefix + strings.ToUpper(strings.ReplaceAll(string(*c.Type), "-", "_"))
		config.Type = new(morrowv1.SubscriptionType(morrowv1.SubscriptionType_value[name]))
	}
	sub, err := call(s, s.admin.PutSubscription, &morrowv1.PutSubscriptionRequest{Topic: c.Topic, Subscription: c.Name, Config: config, Reset_: c.fields()})
	if err != nil {
		return err
	}
	return s.showSubscription(sub)
}

type subscriptionDeleteCommand struct {
	subscriptionArgs
	confirmFlag
}

func (c *subscriptionDeleteCommand) Run(s *session) error {
	sub, err := c.find(s)
	if err != nil {
		return err
	}
	if err := c.confirm(s, "delete the subscription %s of %s, with a backlog of %d", sub.Name, c.Topic, sub.Backlog); err != nil {
		return err
	}
	response, err := call(s, s.admin.DeleteSubscription, &morrowv1.DeleteSubscriptionRequest{Topic: c.Topic, Subscription: c.Name})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.line("Deleted the subscription %s.", c.Name) })
}
