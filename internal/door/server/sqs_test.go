package server

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

const receiveOrders = `{"QueueUrl":"orders"}`

func (n *node) sqs(t *testing.T, action, body string) (status int, text string) {
	return n.send(t, http.MethodPost, "/", body, "X-Amz-Target", "AmazonSQS."+action, "Content-Type", "application/x-amz-json-1.0")
}

// receiveUnread makes a ReceiveMessage whose answer no one reads.
func (n *node) receiveUnread(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", n.self)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: AmazonSQS.ReceiveMessage\r\n"+
			"Content-Type: application/x-amz-json-1.0\r\nContent-Length: %d\r\n\r\n%s", len(receiveOrders), receiveOrders)
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func (n *node) expectThrottled(t *testing.T) {
	t.Helper()
	if _, text := n.sqs(t, "ReceiveMessage", receiveOrders); !strings.Contains(text, "#RequestThrottled") || n.refused.Load() != 1 {
		t.Fatalf("%d calls were counted as refused, and this one got %.200s", n.refused.Load(), text)
	}
}

func TestAnSQSRequestIsAdmittedOnceInTheClassOfItsCall(t *testing.T) {
	service, begun, _ := hangingPolls()
	n := startNode(t, service, func(_ *Config, l *limits) { l.classes[pollClass].calls = 1 })
	waiting := n.receiveUnread(t)
	<-begun
	n.expectThrottled(t)
	if status, text := n.sqs(t, "DeleteMessage", `{"QueueUrl":"orders","ReceiptHandle":"r"}`); status != http.StatusOK {
		t.Fatal(status, text)
	}
	waiting.Close()
	eventually(t, "all room is given back", n.holdsNothing)
}

func TestAnUnreadSQSAnswerCountsAgainstItsCallersRoom(t *testing.T) {
	// Each quote takes two bytes in the answer.
	service, _ := answering(bytes.Repeat([]byte(`"`), hugeBytes/2))
	little := replyRoom(2*hugeBytes, 20*time.Millisecond)
	for role, n := range map[string]*node{
		"leader": startNode(t, service, patient, little), "follower": startFollower(t, startNode(t, service, patient).self, patient, little),
	} {
		t.Run(role, func(t *testing.T) {
			unread := n.receiveUnread(t)
			if _, err := unread.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			n.expectThrottled(t)
			unread.Close()
			eventually(t, "all room is given back", n.holdsNothing)
		})
	}
}

func TestAnSQSLongPollEndsWhenTheNodeStops(t *testing.T) {
	service, begun, _ := hangingPolls()
	n := startNode(t, service, func(_ *Config, l *limits) { l.stopGrace = time.Hour })
	go func() {
		<-begun
		n.Stop()
	}()
	if status, text := n.sqs(t, "ReceiveMessage", receiveOrders); status != http.StatusServiceUnavailable {
		t.Fatal(status, text)
	}
}
