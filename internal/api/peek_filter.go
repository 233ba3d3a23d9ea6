package api

import (
	"cmp"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// peekedSet is as much of a Peek as the sets and the ledgers' tables can answer.
func peekedSet(topic string, req *morrowv1.PeekRequest) (backlog.Set, error) {
	if req.Tag != "" && req.Key != "" || req.Tag+req.Key != "" && len(req.Ids) > 0 {
		return backlog.Set{}, refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, "", "give at most one of tag, key and ids")
	}
	ids, badIDs := parseIDs(req.Ids)
	set := backlog.Set{Topic: topic, Filter: backlog.Filter{Tag: req.Tag, IDs: ids}}
	if req.Key != "" {
		set.Keys = []string{req.Key}
	}
	if req.OnlyWaiting || req.OnlySeries {
		set.Kind = backlog.Waiting
	}
	return set, cmp.Or(badIDs, field{}.checkLength("tag", req.Tag, settings.MaxTagBytes), field{}.checkLength("key", req.Key, settings.MaxKeyBytes))
}

// peekedTest is the rest, for which each record must be read.
func peekedTest(req *morrowv1.PeekRequest) (func(*record.Record) bool, error) {
	given := req.Origin
	want, err := parseOrigin(given)
	return func(r *record.Record) bool {
		if req.OnlySeries && state.LiveSeries(r.Body) == nil {
			return false
		}
		if given == nil {
			return true
		}
		content := r.Body.Unpack()
		letter, ok := state.ReadLetter(&content)
		return ok && (given.Topic == "" || letter.Topic == want.Topic) &&
			(given.Subscription == "" || letter.Subscription == want.Subscription) && (given.Id == "" || letter.ID == want.ID)
	}, err
}

func parseOrigin(given *morrowv1.Origin) (want state.Letter, err error) {
	var badTopic, badSubscription error
	if given.GetTopic() != "" {
		want.Topic, badTopic = names.Topic(given.Topic)
	}
	want.Subscription, badSubscription = names.Subscription(given.GetSubscription())
	if given.GetId() != "" {
		want.ID, err = field{}.parseID("origin.id", given.Id)
	}
	return want, cmp.Or(badName("origin.topic", given.GetTopic(), badTopic), badName("origin.subscription", given.GetSubscription(), badSubscription), err)
}
