//go:build browser

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

func (s scene) seriesAndTags(t *testing.T) {
	do(t, s.api.Schedule, `"topic":"billing","messages":[
		{"key":"rent","tags":["customer-9"],"deliverAt":"2060-02-29T08:00:00Z","repeat":{"months":1,"timeZone":"Europe/Berlin","count":4},
			"resume":{"firstAt":"2060-01-31T08:00:00Z","occurrence":2}},
		{"key":"reminder","tags":["customer-9"],"delay":"3600s"},
		{"key":"untagged","delay":"3600s"}]`)
	b := s.visit(t, "messages?topic=billing")
	b.set("select[name=only]", "series")
	b.press("Show")
	b.see("every 1 month in Europe/Berlin", "1 message in all")
	b.search("rent\r")
	b.see("2 of 4", "2060-03-31 09:00:00 GMT+2", "2060-04-30 09:00:00 GMT+2", "and then it ends")
	b.picture("series")
	b.press("customer-9")
	b.see("2 messages in all")
	b.press("Cancel all with this tag")
	b.press("Cancel them all")
	b.see("Cancelled 2 messages.", "No held message matches")
	if left := do(t, s.api.Peek, `"topic":"billing"`).Messages; len(left) != 1 || left[0].Key != "untagged" {
		t.Errorf("what is left is %v", left)
	}
}

func (s scene) history(t *testing.T) {
	do(t, s.api.PutTopic, `"topic":"kept","config":{"retention":"86400s"}`)
	s.subscribe(t, "kept", "", "a", "b")
	id := s.schedule(t, "kept", due("sent", 0), due("recalled", time.Hour))
	do(t, s.api.Ack, `"topic":"kept","subscription":"a","receipts":[%q]`, s.poll(t, "kept", "a", 1)[0].Receipt)
	do(t, s.api.Cancel, `"topic":"kept","keys":["recalled"]`)
	b := s.visit(t, "message?topic=kept&find=sent")
	b.see("Its history", "In each subscription")
	b.until(`() => document.querySelector(".pair .good").textContent === "acked"`)
	b.press("History")
	b.see("acked", "cancelled")
	b.until(`() => document.querySelectorAll("tbody button").length === 1`)
	b.set("input[type=datetime-local]", "2020-01-01T00:00")
	b.press("Show")
	b.see("Replay this span")
	b.picture("history")
	b.press("Replay this span")
	b.set("dialog[open] select", "b")
	b.see("It would get 0 messages")
	b.press("Go back")
	b.press("Replay " + id)
	b.see("It would get 1 message")
	b.press("Replay")
	b.see("1 message went to a again.")
	if got := s.poll(t, "kept", "a", 10); len(got) != 1 || got[0].Id != id {
		t.Errorf("after the replay, Poll gave %v", got)
	}
}

func (s scene) push(t *testing.T) {
	const secret = "c2VjcmV0LW9mLXRoZS1yZWNlaXZlcg=="
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer receiver.Close()
	s.subscribe(t, "hooks", fmt.Sprintf(`"retryDelays":["3600s"],"push":{"url":%q,"secrets":["whsec_%s"]}`, receiver.URL, secret), "crm")
	id := s.schedule(t, "hooks", due("", 0))
	b := s.visit(t, "topic?topic=hooks")
	b.see("Push of crm", receiver.URL, "1 secret", "failing", "502", id)
	b.seeNo(secret)
	b.picture("push")
}

func (s scene) groups(t *testing.T) {
	s.cluster.SetGroups(2, 0)
	do(t, s.api.PutTopic, `"topic":"wide","config":{"partitions":2}`)
	s.subscribe(t, "wide", "", "default")
	s.schedule(t, "wide", due("the-dead", 0), due("a", time.Hour), due("b", time.Hour), due("c", time.Hour), due("d", time.Hour))
	s.kill(t, "wide", "", "in a partition")
	b := s.visit(t, "topic?topic=wide")
	b.see("Partitions", "by key", "of 4 held", "Dead letters\n1\n")
	b.until(`() => {
		const table = [...document.querySelectorAll("table")].find(t => t.querySelector("th").textContent === "Partition");
		const held = [...table.querySelectorAll("tbody td:last-child")].map(cell => Number(cell.textContent));
		return held.length === 2 && held[0] + held[1] === 4;
	}`)
	b.picture("partitions")
	b.search("the-dead\r")
	b.see("It was dead-lettered", "in a partition")
	b.press("Cluster")
	b.see("3 nodes, with 2 groups", "of its 2 groups", "Each is to have 3 replicas", "Format\n2")
	b.picture("groups")
}

func (s scene) format(t *testing.T) {
	old := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{"--bootstrap-format=1"}})
	s.api, s.url = old.Leader().GRPC(), old.Leader().URL()
	s.schedule(t, "early", due("", time.Hour))
	b := s.visit(t, "cluster")
	b.see("1. Every node reads a newer one", "morrow cluster upgrade")
	do(t, s.api.UpgradeFormat, "")
	b.see("Format\n2")
	b.seeNo("morrow cluster upgrade")
}

func (s scene) objectStore(t *testing.T) {
	flags := []string{"--object-store", "file://" + t.TempDir(), "--ship-every=100ms"}
	source := testcluster.New(t, testcluster.Options{Flags: flags}).Leader()
	s.api, s.url = source.GRPC(), source.URL()
	do(t, s.api.PutTopic, `"topic":"far","config":{"offloadBeyond":"60s","minIndexCountPerBucket":1,"maxEntriesPerLedger":1}`)
	s.subscribe(t, "far", "", "default")
	for _, key := range []string{"a", "b"} {
		message := due(key, time.Hour)
		message.Payload = make([]byte, 4096)
		s.schedule(t, "far", message)
	}
	b := s.visit(t, "topic?topic=far")
	b.see("A cold bucket's size", "Pause")
	b.seeMatch(`Cold\n[4-9]\.\d KiB\nin the object store`)
	b.picture("cold")
	b.press("Cluster")
	b.see("The cluster is healthy", "Shipped up to")

	second := testcluster.NewStopped(t, testcluster.Options{Flags: append(flags, "--standby")})
	standby := second.Nodes()[0]
	second.Start(standby)
	s.url = standby.URL()
	other := s.visit(t, "topic?topic=far")
	other.see("in the object store")
	other.seeNo("Pause")
	other.press("Cluster")
	other.see("This standby is", "Complete up to")
	other.seeNo("The cluster is healthy", "Drain")
	other.picture("standby")
	source.Pause()
	defer source.Resume()
	other.seeMatch(`This standby is ([3-9]|\d\d)s behind`)
	source.Resume()
	other.seeMatch(`This standby is [0-2]s behind`)

	do(t, standby.GRPC().Promote, "")
	s.url = source.URL()
	fenced := s.visit(t, "cluster")
	fenced.see("This cluster is fenced")
	fenced.seeNo("The cluster is healthy", "Drain")
}
