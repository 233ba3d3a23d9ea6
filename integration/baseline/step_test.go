package baseline

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The files of a release, in its folder under testdata.
const (
	folderFile   = "folder.tar.gz"
	storeFile    = "store.tar.gz"
	backupFile   = "backup.bin"
	protosFile   = "protos.binpb"
	expectedFile = "expected.json"
)

// expected is what a release's data must answer.
type expected struct {
	Cluster string `json:"cluster"`
	// Stored is the node's time when the data was stored.
	Stored time.Time `json:"stored"`
	Steps  []step    `json:"steps"`
}

// step is a call with its outcome.
type step struct {
	// Clock, if set, is what the node's clock is moved to first.
	Clock   time.Time       `json:"clock,omitzero"`
	Call    string          `json:"call"`
	Request json.RawMessage `json:"request"`
	// Drain repeats a Poll, and acks what it gets, until so many have come and no more is due.
	Drain    int             `json:"drain,omitzero"`
	Response json.RawMessage `json:"response,omitzero"`
	Refusal  string          `json:"refusal,omitzero"`
	// Local marks an outcome that differs after a restore: of an old receipt, or with a new id.
	Local bool `json:"local,omitzero"`
}

// take carries a step out, and returns it with the outcome that it had.
func (c *caller) take(s step) step {
	c.t.Helper()
	if !s.Clock.IsZero() {
		c.setClock(s.Clock)
	}
	var response []byte
	if s.Drain > 0 {
		response, s.Refusal = c.drain(string(s.Request), s.Drain), ""
	} else {
		response, s.Refusal = c.post(s.Call, string(s.Request))
	}
	if s.Response = nil; s.Refusal == "" {
		s.Response = c.toJSON(c.settle(s.Call, response))
	}
	return s
}

func (c *caller) drain(poll string, count int) []byte {
	c.t.Helper()
	var request morrowv1.PollRequest
	check(c.t, protojson.Unmarshal([]byte(poll), &request))
	var all morrowv1.PollResponse
	for deadline := time.Now().Add(testcluster.Patience); ; {
		body := poll
		if len(all.Messages) < count {
			body = `{"wait":"1s",` + strings.TrimPrefix(poll, "{")
		}
		got := c.poll(body)
		if len(got) > 0 {
			c.answer("Ack", fmt.Sprintf(`"topic":%q,"subscription":%q`, request.Topic, request.Subscription), got...)
		}
		all.Messages = append(all.Messages, got...)
		if len(got) == 0 && len(all.Messages) >= count || time.Now().After(deadline) {
			return c.toJSON(&all)
		}
	}
}

func (c *caller) poll(body string) []*morrowv1.Message {
	c.t.Helper()
	var response morrowv1.PollResponse
	check(c.t, protojson.Unmarshal(c.must("Poll", body), &response))
	return response.Messages
}

// answer makes an Ack, Nack or Extend that must lose no receipt.
func (c *caller) answer(call, fields string, messages ...*morrowv1.Message) {
	c.t.Helper()
	var response struct{ Lost []string }
	check(c.t, json.Unmarshal(c.must(call, withReceipts(fields, messages...)), &response))
	if len(response.Lost) > 0 {
		c.t.Fatalf("%s {%s} lost %v", call, fields, response.Lost)
	}
}

func withReceipts(fields string, messages ...*morrowv1.Message) string {
	var receipts []string
	for _, m := range messages {
		receipts = append(receipts, fmt.Sprintf("%q", m.Receipt))
	}
	return fmt.Sprintf(`{%s,"receipts":[%s]}`, fields, strings.Join(receipts, ","))
}
