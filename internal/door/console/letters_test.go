//go:build browser

package console_test

import (
	"fmt"
	"testing"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (s scene) deadLetter(t *testing.T) {
	s.subscribe(t, "invoices", "", "audit", "mailer")
	id := s.schedule(t, "invoices", due("invoice-1", 0))
	s.kill(t, "invoices", "mailer", "the card was declined")
	b := s.visit(t, "message?topic=invoices&id="+id)
	b.see("dead-lettered", "ready", "the card was declined")
	b.until(`() => !document.querySelector(".good")`)

	s.kill(t, "invoices", "audit", "no such customer")
	b.search(id + "\r")
	b.see("It was dead-lettered", "the card was declined", "no such customer")
	b.press("Dead letters")
	b.press("mailer (1)")
	b.see("Dead letters of mailer")
	b.until(`() => location.assign(document.querySelector("tbody a").href) ?? true`)
	b.see("Original id", id, "mailer of public/default/invoices", "the card was declined")
	b.seeNo("Reschedule", "waiting", "until a worker polls", "morrow.origin")
	b.picture("letter")
	b.press("Redrive")
	b.see("Redrive this dead letter?")
	b.press("Redrive")
	b.see("1 message went back to mailer.")
	if got := s.poll(t, "invoices", "mailer", 10); len(got) != 1 || got[0].Id != id || got[0].Attempt != 1 {
		t.Errorf("after the redrive, Poll gave %v", got)
	}

	// SQS knows a dead letter by its first id alone.
	b.open(s.url + "/#/message?topic=invoices-audit-DLQ&find=" + id)
	b.press("Delete")
	b.press("Delete the letter")
	b.see("The dead letter is deleted.", "No such message is held")
}

func (s scene) sharedLetters(t *testing.T) {
	for topic, keys := range map[string][]string{"left": {"both"}, "right": {"both", "only-right"}} {
		s.subscribe(t, topic, `"deadLetterTopic":"shared"`, "default")
		for _, key := range keys {
			s.schedule(t, topic, due(key, 0))
			s.kill(t, topic, "", "died in "+topic)
		}
	}
	b := s.visit(t, "?filter=/left")
	b.until(`() => document.querySelector("tbody td:nth-child(5)")?.textContent === "1"`)
	b.press("public/default/left")
	b.see("Dead letters\n1\n")
	b.press("Dead letters")
	b.see("default (1)", "died in left")
	b.seeNo("died in right")
	b.search("both\r")
	b.see("It was dead-lettered", "died in left")
	b.seeNo("died in right")
	b.set("input[type=search]", "only-right")
	b.press("Find")
	b.see("was never scheduled here")
}

func (s scene) immovableLetters(t *testing.T) {
	const topic, letters = "stuck", "stuck-default-DLQ"
	do(t, s.api.PutTopic, `"topic":%q,"config":{"callerIds":true}`, topic)
	for i, key := range []string{"received", "again", "orphan"} {
		s.schedule(t, topic, &morrowv1.NewMessage{Key: key, Id: fmt.Sprint("7:", i)})
		s.kill(t, topic, "", "")
	}
	s.poll(t, letters, "", 1)
	s.schedule(t, topic, &morrowv1.NewMessage{Id: "7:1"})
	b := s.visit(t, "dead-letters?topic="+topic)
	b.see("default (2)", "orphan", "its id is held again")
	b.until(`() => document.querySelectorAll("tbody button").length === 1`)
	b.see("Redrive all")
	s.schedule(t, topic, &morrowv1.NewMessage{Id: "7:2"})
	b.seeNo("Redrive all")
	b.see("orphan")

	stays := func(key, why string) {
		t.Helper()
		b.open(s.url + "/#/message?topic=" + letters + "&find=" + key)
		b.see(why)
		b.seeNo("Redrive")
	}
	stays("received", "a worker of this topic has received it")
	stays("again", "its subscription has that id again")
	s.subscribe(t, topic, `"deadLetterTopic":"elsewhere"`, "default")
	stays("orphan", "its subscription now has another dead-letter topic")
	do(t, s.api.DeleteSubscription, `"topic":%q`, topic)
	stays("orphan", "its subscription no longer exists")
}
