package integration

import (
	"sync"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

// patientElections is for clusters that many scenarios load at once, and that must not elect meanwhile.
const patientElections = "--election-timeout=2s"

var contract = map[string]func(*topic){
	"messages arrive whole and in due order":        messagesArriveWholeAndInOrder,
	"delay levels are the topic's":                  delayLevelsAreTheTopics,
	"keys keep or replace":                          keysKeepOrReplace,
	"a request id gets its first answer":            requestIDGetsItsFirstAnswer,
	"cancel says whether it was in time":            cancelSaysWhetherItWasInTime,
	"reschedule moves only what waits":              rescheduleMovesOnlyWhatWaits,
	"get shows each subscription's state":           getShowsEachState,
	"peek pages in due order":                       peekPagesInDueOrder,
	"a tracker topic tells what to skip":            trackerTellsWhatToSkip,
	"retries climb the ladder, die and come back":   retriesDieAndComeBack,
	"leases run out, are extended and are released": leasesRunOutExtendAndRelease,
	"a poll acks first":                             pollAcksFirst,
	"a poll gets what its acks set free":            pollGetsWhatItsAcksFree,
	"an invalid poll acks nothing":                  invalidPollAcksNothing,
	"subscriptions get a copy each":                 subscriptionsGetACopyEach,
	"exclusive refuses a second consumer":           exclusiveRefusesASecondConsumer,
	"failover makes a second consumer wait":         failoverMakesASecondConsumerWait,
	"key-shared keeps each key in order":            keySharedKeepsOrder,
	"paused, maxLeased and maxRate hold polls back": limitsHoldPollsBack,
	"topic limits change on a live topic":           topicLimitsChangeLive,
	"bucket settings change on a live topic":        bucketSettingsChangeLive,
	"ttl drops what waits, with no poll":            ttlDropsWithNoPoll,
	"purge and delete drop messages":                purgeAndDeleteDropMessages,
	"topics are listed and forecast":                topicsAreListedAndForecast,
	"quotas bind tenants and namespaces":            quotasBindScopes,

	"peek finds by key and id, and lists a retry once":   peekFindsAndListsOnce,
	"peek finds series, and their next times follow":     peekFindsSeries,
	"dead letters are counted and listed by origin":      lettersAreToldByOrigin,
	"a put that must find its subscription creates none": putMustExist,

	"a series goes on in the step that delivers":                seriesGoesOnAsItIsDelivered,
	"a series skips what it missed, or does not":                seriesSkipsWhatItMissed,
	"a series is declared, moved, swapped and ended by its key": seriesIsNamedByItsKey,
	"a series outlives dead letters and the ttl":                seriesOutlivesDeadLettersAndTTL,
	"a series resumes in another topic":                         seriesResumesElsewhere,
	"a bad rule is refused":                                     badRulesAreRefused,
	"history tells what became of each message":                 historyTellsEachOutcome,
	"history pages, and is searched by id, key and tag":         historyIsPagedAndSearched,
	"history ends with its retention, or a purge":               historyEnds,
	"replay gives one subscription the originals":               replayGivesTheOriginals,
	"tags find and cancel messages":                             tagsFindAndCancel,
	"cancel reaches dead letters if it is told to":              cancelReachesDeadLetters,
	"supersede leaves no old retry":                             supersedeLeavesNoOldRetry,
	"a snooze uses no attempt":                                  snoozeUsesNoAttempt,
	"labels are merged, and guard calls":                        labelsMergeAndGuardCalls,
	"a deduplication id outlives its message":                   deduplicationOutlivesTheMessage,
}

// setting is one way to run the contract's scenarios.
type setting struct {
	name    string
	client  func(*testcluster.Node) testcluster.Client
	buckets string
}

// Every call goes through a follower of three nodes.
func TestTheContractHolds(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{patientElections}})
	grpc, json := (*testcluster.Node).GRPC, (*testcluster.Node).JSON
	runContract(t, c, func() {}, setting{"gRPC", grpc, ""}, setting{"JSON, buckets of one", json, bucketsOfOne})
	runContract(t, c, func() { killAndRestartAll(c) },
		setting{"JSON, across a restart", json, ""}, setting{"gRPC, buckets of one, across a restart", grpc, bucketsOfOne})
}

// The node that is called has no replica of some groups.
func TestTheContractHoldsInGroups(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 4, Groups: 4, Flags: []string{patientElections, allowLoopback}})
	together(t, c.Follower().JSON(), partitioned)
	runContract(t, c, func() {
		killAndRestartAll(c)
		c.WaitSettled()
	}, setting{"gRPC, buckets of one, across a restart", (*testcluster.Node).GRPC, bucketsOfOne})
}

func killAndRestartAll(c *testcluster.Test) {
	for _, n := range c.Nodes() {
		n.Kill()
	}
	c.Start(c.Nodes()...)
	c.WaitWhole()
}

// runContract lets each scenario run up to its interruption, and on from there after between.
func runContract(t *testing.T, c *testcluster.Test, between func(), settings ...setting) {
	var running, halfway sync.WaitGroup
	follower, resume := c.Follower(), make(chan struct{})
	for _, s := range settings {
		for name, scenario := range contract {
			halfway.Add(1)
			arrive := sync.OnceFunc(halfway.Done)
			running.Go(func() {
				defer arrive()
				t.Run(s.name+": "+name, func(t *testing.T) {
					q := newTopic(t, s.client(follower))
					q.interrupt = func() {
						arrive()
						<-resume
						q.Client = s.client(follower)
					}
					scenario(q.configure(s.buckets))
				})
			})
		}
	}
	defer running.Wait()
	defer close(resume)
	halfway.Wait()
	between()
	follower = c.Follower()
}
