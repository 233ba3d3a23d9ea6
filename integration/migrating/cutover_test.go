//go:build clients

package migrating

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
)

const awkward = "größe, \"quoted\"\n\\ end"

var (
	overdue = time.Now().Add(-time.Hour).Truncate(time.Second).Add(250 * time.Millisecond)
	later   = overdue.AddDate(1, 0, 0)
)

func seconds(t time.Time) string { return fmt.Sprintf("%.3f", float64(t.UnixMilli())/1000) }

// cutOver takes the guide's steps from the third on. Beside the wanted rows, of which the first is overdue,
// the old store has timers with the keys "moved" and "cancelled".
func (r *reader) cutOver(heading, topic string, want ...string) {
	ctx, c, moved := r.Context(), r.node.Client, later.AddDate(1, 0, 0)
	_, err := c.Schedule(ctx, topic, client.NewMessage{Key: "moved", Payload: []byte("new"), DeliverAt: moved}, nil)
	r.check(err)
	r.run(r.code(heading), "")
	cancelled, err := c.Cancel(ctx, topic, client.ByKey("cancelled"), nil)
	if r.check(err); cancelled.Outcome != client.Cancelled {
		r.Fatal("the noted key was not imported")
	}
	want = append(want, row("moved", moved, "new"))
	r.expect("after the import", r.held(r.node, topic), want...)

	due, err := c.Poll(ctx, topic, &client.PollOptions{Max: 1, Wait: time.Minute})
	r.check(err)
	_, err = c.Ack(ctx, due...)
	r.check(err)
	r.run(r.code(heading), "")
	r.expect("after a delivery and a second run", r.held(r.node, topic), want[1:]...)
}

func TestFromPostgreSQL(t *testing.T) {
	r := newReader(t)
	r.startPostgres(fmt.Sprintf(`
		create table reminders (id text, run_at timestamptz, body text, done_at timestamptz);
		insert into reminders values ('late', to_timestamp(%[1]s), $$%[3]s$$, null), ('done', to_timestamp(%[1]s), '', now()),
			('next', to_timestamp(%[2]s), '{"a":1}', null), ('moved', to_timestamp(%[2]s), 'old', null), ('cancelled', to_timestamp(%[2]s), 'old', null);
		create schema cron;
		create table cron.job (jobname text, schedule text, command text, active bool);
		insert into cron.job values ('yearly', '30 3 1 1 *', 'vacuum', true), ('off', '* * * * *', '', false);`, seconds(overdue), seconds(later), awkward))
	r.cutOver("From PostgreSQL", "mail", row("late", overdue, awkward), row("next", later, `{"a":1}`))
	series, err := r.node.Client.Get(t.Context(), "jobs", client.ByKey("yearly"))
	if r.check(err); series.Repeat.Cron != "30 3 1 1 *" || len(r.held(r.node, "jobs")) != 1 {
		t.Errorf("the series are %v, with %+v", r.held(r.node, "jobs"), series.Repeat)
	}
}

func TestFromASortedSet(t *testing.T) {
	r := newReader(t)
	r.startRedis(fmt.Sprintf("zadd timers %d %q %[3]d next %[3]d moved %[3]d cancelled", overdue.UnixMilli(), "größe, \"late\"", later.UnixMilli()))
	r.cutOver("From Redis", "orders", row("größe, \"late\"", overdue, "größe, \"late\""), row("next", later, "next"))
}

func TestFromSidekiq(t *testing.T) {
	r := newReader(t)
	job := func(jid string) string {
		return fmt.Sprintf(`{"retry":true,"queue":"default","args":[12345678901234567890,[],%q],"class":"Remind","jid":%q,"enqueued_at":%s}`, awkward, jid, seconds(overdue))
	}
	retried := overdue.Add(time.Minute)
	r.startRedis(fmt.Sprintf("zadd schedule %[1]s %[2]q %[1]s %[3]q %[1]s %[4]q\nzadd retry %[5]s %[6]q\nzadd dead %[5]s %[7]q\nsadd queues default\nlpush queue:default %[8]q\n",
		seconds(later), job("next"), job("moved"), job("cancelled"), seconds(retried), job("retried"), job("dead"), job("queued")))
	r.cutOver("From Sidekiq", "sidekiq", row("queued", overdue, job("queued")), row("retried", retried, job("retried")), row("next", later, job("next")))
}

func TestFromBullMQ(t *testing.T) {
	r := newReader(t)
	data := fmt.Sprintf(`{"text":%q}`, awkward)
	var commands strings.Builder
	for i, id := range []string{"1", "2", "3", "next", "moved", "cancelled", "repeat:nightly:1", "failed"} {
		fmt.Fprintf(&commands, "hset bull:mail:%s name remind data %q timestamp %d\n", id, data, overdue.UnixMilli()+int64(i))
	}
	score := later.UnixMilli() * 4096
	fmt.Fprintf(&commands, "zadd bull:mail:delayed %d next %[2]d moved %[2]d cancelled %[2]d repeat:nightly:1\n", score+4095, score)
	commands.WriteString("lpush bull:mail:wait 1\nzadd bull:mail:prioritized 4294967297 2\nlpush bull:mail:active 3\nzadd bull:mail:failed 1 failed\n")
	r.startRedis(commands.String())
	r.cutOver("From BullMQ", "bullmq", row("1", overdue, "remind"+data), row("2", overdue.Add(time.Millisecond), "remind"+data),
		row("3", overdue.Add(2*time.Millisecond), "remind"+data), row("next", later, "remind"+data))
}

// startSQS runs a second node in the place of SQS.
func (r *reader) startSQS() *morrowtest.Server {
	old := morrowtest.New(r.T)
	r.env = append(r.env, "AWS_ENDPOINT_URL=http://"+old.Address, "AWS_ACCESS_KEY_ID=any", "AWS_SECRET_ACCESS_KEY=any",
		"AWS_DEFAULT_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
	return old
}

func TestFromAFIFOQueue(t *testing.T) {
	r := newReader(t)
	r.startSQS()
	const sides = `
import boto3, os
old, new = boto3.client("sqs"), boto3.client("sqs", endpoint_url="http://" + os.environ["MORROW_SERVER"])
source, target = (side.create_queue(QueueName="orders.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"] for side in (old, new))
`
	r.run("python3 -", sides+`
for i in range(25):
    old.send_message(QueueUrl=source, MessageBody=str(i // 2), MessageGroupId=str(i % 2), MessageDeduplicationId=str(i))
`)
	r.run("python3 -", strings.Replace(r.code("From SQS"), `"orders"`, `"orders.fifo"`, 1))
	r.run("python3 -", sides+`
got = {"0": [], "1": []}
while messages := new.receive_message(QueueUrl=target, MaxNumberOfMessages=10, AttributeNames=["All"]).get("Messages"):
    for m in messages:
        got[m["Attributes"]["MessageGroupId"]].append(int(m["Body"]))
        new.delete_message(QueueUrl=target, ReceiptHandle=m["ReceiptHandle"])
assert got == {"0": list(range(13)), "1": list(range(12))}, got
`)
}

func TestFromSQS(t *testing.T) {
	r := newReader(t)
	old := r.startSQS()
	r.run("python3 -", fmt.Sprintf(`
import boto3, os
boto3.client("sqs", endpoint_url="http://" + os.environ["MORROW_SERVER"]).create_queue(QueueName="orders")
old = boto3.client("sqs")
url = old.create_queue(QueueName="orders")["QueueUrl"]
old.send_message(QueueUrl=url, MessageBody="in flight")
old.receive_message(QueueUrl=url, VisibilityTimeout=2, WaitTimeSeconds=20)
old.send_message(QueueUrl=url, MessageBody="delayed", DelaySeconds=3)
old.send_message(QueueUrl=url, MessageBody="round again", MessageAttributes={"deliverAt": {"DataType": "String", "StringValue": %q}})
`, later.Format(time.RFC3339Nano)))
	r.run("python3 -", r.code("From SQS"))
	r.expect("left behind", r.held(old, "orders"))
	var got []string
	for m, err := range r.node.Client.Peek(t.Context(), "orders", nil) {
		r.check(err)
		got = append(got, fmt.Sprint(string(m.Payload), " ", m.DeliverAt.Before(later), " ", m.Properties["deliverAt"] != ""))
	}
	slices.Sort(got)
	r.expect("the body, whether it is due early, and whether it has the attribute", got, "delayed true false", "in flight true false", "round again false true")
}

func TestToAnotherClusterLeavesNothingOverdueOrLeasedBehind(t *testing.T) {
	r, other := newReader(t), morrowtest.New(t)
	_, err := r.node.Client.ScheduleMany(t.Context(), "orders", []client.NewMessage{
		{Key: "leased", DeliverAt: overdue}, {Key: "overdue", DeliverAt: overdue}, {Key: "next", DeliverAt: later},
	}, nil)
	r.check(err)
	_, err = r.node.Client.Poll(t.Context(), "orders", &client.PollOptions{Max: 1, Wait: time.Minute, Lease: time.Hour})
	r.check(err)
	r.run(strings.ReplaceAll(r.code("To another Morrow cluster"), "other:7420", other.Address), "")
	r.expect("the other cluster", r.held(other, "orders"), row("leased", overdue, ""), row("overdue", overdue, ""), row("next", later, ""))
}
