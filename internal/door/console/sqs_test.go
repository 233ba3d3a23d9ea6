//go:build browser

package console_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func (s scene) sqsMessage(t *testing.T) {
	door := sqs.New(sqs.Options{BaseEndpoint: &s.url, Region: "eu-west-1", Credentials: aws.AnonymousCredentials{}})
	queue := must(door.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("from-sqs")}))(t).QueueUrl
	b := openTab(t, s.browser, "status of 404")
	sendAndFind := func(body string) {
		sent := must(door.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue, MessageBody: &body, DelaySeconds: 86400}))(t)
		b.open(s.url + "/#/message?topic=from-sqs&find=" + *sent.MessageId)
		b.see(body, "waiting")
	}
	sendAndFind("the first body")
	b.press("Cancel")
	b.press("Cancel the message")
	b.see("Cancelled. No one has received it.")

	sendAndFind("the second body")
	b.press("Reschedule")
	b.set("dialog[open] input", "2020-01-31T17:30:05")
	b.see("That time has passed", "The message will be due at once.")
	b.keys("\r")
	b.see("It was moved to 2020-01-31")
	received := must(door.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queue, MaxNumberOfMessages: 10}))(t).Messages
	if len(received) != 1 || *received[0].Body != "the second body" {
		t.Errorf("SQS gave %+v", received)
	}
}
