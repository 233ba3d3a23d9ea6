package settings

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	topic = "shop/eu/orders"
	// Every field is given, and none has its default.
	fullTopic = `{"minIndexCountPerBucket":1,"maxEntriesPerLedger":2,"maxTimeStepPerSegment":"3s","maxIndexesPerSegment":-1,"maxNumBuckets":2,
		"maxDelay":"4s","ttl":"0.005s","delayLevels":["0s","6s"],"maxPayloadBytes":5242880,"maxPending":7,"callerIds":true,
		"partitions":8,"partitionBy":"PARTITION_BY_ORDERING_KEY"}`
	fullSubscription = `{"type":"SUBSCRIPTION_TYPE_KEY_SHARED","lease":"0.100s","maxAttempts":3,"retryDelays":["2s"],
		"deadLetterTopic":"a/b/c","maxLeased":1,"maxRate":0.5,"paused":true}`
	ladder = `"10s","30s","60s","120s","180s","240s","300s","360s","420s","480s","540s","600s","1200s","1800s","3600s","7200s"`
)

func parse[M proto.Message](t *testing.T, m M, text string) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(text), m); err != nil {
		t.Fatal(err)
	}
	return m
}

func same(t *testing.T, got, want proto.Message, err error) {
	t.Helper()
	if err != nil || !proto.Equal(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func fieldsOf(config proto.Message) (names []string) {
	fields := config.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		names = append(names, fields.Get(i).JSONName())
	}
	return names
}

func TestTheDefaultsAreTheDocumentedOnes(t *testing.T) {
	same(t, TopicConfig(DefaultTopic()), parse(t, &morrowv1.TopicConfig{}, `{"minIndexCountPerBucket":50000,"maxEntriesPerLedger":50000,
		"maxTimeStepPerSegment":"300s","maxIndexesPerSegment":5000,"maxNumBuckets":64,"delayLevels":["1s","5s",`+ladder+`],
		"maxPayloadBytes":1048576,"callerIds":false,"partitions":1,"partitionBy":"PARTITION_BY_KEY"}`), nil)
	same(t, SubscriptionConfig(DefaultSubscription(topic, "billing"), DefaultTopic().MaxAttempts), parse(t, &morrowv1.SubscriptionConfig{},
		`{"type":"SUBSCRIPTION_TYPE_SHARED","lease":"30s","maxAttempts":17,"retryDelays":[`+ladder+`],
		"deadLetterTopic":"shop/eu/orders-billing-DLQ","maxLeased":100000,"paused":false}`), nil)
}

func TestEveryTopicFieldIsSetKeptAndReset(t *testing.T) {
	config, current := parse(t, &morrowv1.TopicConfig{}, fullTopic), DefaultTopic()
	set, err := PatchTopic(current, config, nil)
	same(t, TopicConfig(set), config, err)
	same(t, current, DefaultTopic(), nil)
	if set.MaxAttempts != -1 {
		t.Errorf("a tracker topic makes %d attempts", set.MaxAttempts)
	}
	kept, err := PatchTopic(set, nil, nil)
	same(t, kept, set, err)
	reset, err := PatchTopic(set, nil, fieldsOf(config))
	same(t, reset, DefaultTopic(), err)

	one, err := PatchTopic(set, nil, []string{"max_pending"})
	config.MaxPending = nil
	same(t, TopicConfig(one), config, err)
}

func TestEverySubscriptionFieldIsSetKeptAndReset(t *testing.T) {
	config, current := parse(t, &morrowv1.SubscriptionConfig{}, fullSubscription), DefaultSubscription(topic, "billing")
	set, err := PatchSubscription(topic, "billing", current, config, nil)
	same(t, SubscriptionConfig(set, set.MaxAttempts), config, err)
	kept, err := PatchSubscription(topic, "billing", set, nil, nil)
	same(t, kept, set, err)
	reset, err := PatchSubscription(topic, "billing", set, nil, fieldsOf(config))
	same(t, reset, current, err)
}

func TestTheLogAndTheAPINumberSubscriptionTypesAlike(t *testing.T) {
	for name, number := range morrowv1.SubscriptionType_value {
		if got := logv1.SubscriptionType(number).String(); got != name {
			t.Errorf("%s is stored as %s", name, got)
		}
	}
}

func refuses(t *testing.T, err error, want string) {
	t.Helper()
	if refusal.Reason(err) == morrowv1.Reason_REASON_UNSPECIFIED || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func TestABadTopicConfigIsRefusedByFieldValueAndLimit(t *testing.T) {
	tooMany := strings.Join(slices.Repeat([]string{`"1s"`}, 101), ",")
	for config, want := range map[string]string{
		`{"minIndexCountPerBucket":0}`:      "config.minIndexCountPerBucket: is 0, and must be from 1",
		`{"maxEntriesPerLedger":-1}`:        "config.maxEntriesPerLedger: is -1",
		`{"maxTimeStepPerSegment":"0s"}`:    "config.maxTimeStepPerSegment: is 0s, and must be from 1ms",
		`{"maxIndexesPerSegment":0}`:        "config.maxIndexesPerSegment: is 0",
		`{"maxNumBuckets":1}`:               "config.maxNumBuckets: is 1, and must be at least 2, or -1",
		`{"maxNumBuckets":-2}`:              "config.maxNumBuckets: is -2",
		`{"maxDelay":"315576000000s"}`:      "config.maxDelay",
		`{"ttl":"-1s"}`:                     "config.ttl: is -1s",
		`{"delayLevels":["1s","-1s"]}`:      "config.delayLevels[1]: is -1s",
		`{"delayLevels":[` + tooMany + `]}`: "config.delayLevels: has 101 delays, and the limit is 100",
		`{"maxPayloadBytes":5242881}`:       "config.maxPayloadBytes: is 5242881, and must be from 1 to 5242880",
		`{"maxPending":0}`:                  "config.maxPending: is 0",
	} {
		_, err := PatchTopic(DefaultTopic(), parse(t, &morrowv1.TopicConfig{}, config), nil)
		refuses(t, err, want)
	}
}

func TestABadSubscriptionConfigIsRefusedByFieldValueAndLimit(t *testing.T) {
	for config, want := range map[string]string{
		`{"type":0}`:                "config.type",
		`{"type":9}`:                "config.type: is 9",
		`{"lease":"0.099s"}`:        "config.lease: is 99ms, and must be from 100ms to 12h",
		`{"lease":"43201s"}`:        "config.lease: is 12h0m1s",
		`{"maxAttempts":0}`:         "config.maxAttempts: is 0",
		`{"retryDelays":["-1s"]}`:   "config.retryDelays[0]",
		`{"deadLetterTopic":"a b"}`: `config.deadLetterTopic: "a b"`,
		`{"deadLetterTopic":"persistent://shop/eu/orders"}`: "is the topic itself",
		`{"maxLeased":0}`:        "config.maxLeased: is 0",
		`{"maxRate":0}`:          "config.maxRate: is 0",
		`{"maxRate":"NaN"}`:      "config.maxRate: is NaN",
		`{"maxRate":"Infinity"}`: "config.maxRate: is +Inf",
	} {
		_, err := PatchSubscription(topic, "billing", DefaultSubscription(topic, "billing"), parse(t, &morrowv1.SubscriptionConfig{}, config), nil)
		refuses(t, err, want)
	}
}

func TestResetTakesOnlyFieldsOfTheConfigThatAreNotGiven(t *testing.T) {
	_, err := PatchTopic(DefaultTopic(), nil, []string{"ttl", "maxAttempts"})
	refuses(t, err, `reset[1]: "maxAttempts" is not a field of TopicConfig`)
	_, err = PatchTopic(DefaultTopic(), &morrowv1.TopicConfig{Ttl: Duration(1)}, []string{"ttl"})
	refuses(t, err, `reset[0]: "ttl" is also given`)
}

func TestSpansRoundUpToMilliseconds(t *testing.T) {
	for span, want := range map[time.Duration]int64{0: 0, 1: 1, time.Millisecond: 1, time.Millisecond + 1: 2, MaxAhead: MaxAhead.Milliseconds()} {
		if got, err := Millis("delay", durationpb.New(span), 0, MaxAhead); err != nil || got != want {
			t.Errorf("%v gives %d, %v", span, got, err)
		}
	}
	for _, bad := range []*durationpb.Duration{{Nanos: -1}, {Seconds: 1, Nanos: -1}, {Nanos: 1e9}, {Seconds: math.MaxInt64}, durationpb.New(MaxAhead + 1)} {
		_, err := Millis("delay", bad, 0, MaxAhead)
		refuses(t, err, "delay: ")
	}
}
