package sqs

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const maxWaitSeconds = 20

type receiveRequest struct {
	onQueue
	MaxNumberOfMessages, VisibilityTimeout, WaitTimeSeconds            *int64
	AttributeNames, MessageSystemAttributeNames, MessageAttributeNames []string
	ReceiveRequestAttemptID                                            *string `json:"ReceiveRequestAttemptId"`
}

type receiveResult struct {
	Messages []incoming `json:",omitempty"`
}

func (x *exchange) receiveMessage(r *receiveRequest) (result receiveResult, err error) {
	q, err := r.queue()
	if err = cmp.Or(err,
		checkRange("MaxNumberOfMessages", r.MaxNumberOfMessages, 1, maxBatch), checkRange("WaitTimeSeconds", r.WaitTimeSeconds, 0, maxWaitSeconds),
		checkRange("VisibilityTimeout", r.VisibilityTimeout, 0, maxVisibilitySeconds), checkID("ReceiveRequestAttemptId", r.ReceiveRequestAttemptID),
	); err != nil {
		return result, err
	}
	var leased []*morrowv1.Message
	needed := []string{waitLabel, retentionLabel}
	if q.fifo() {
		needed = append(needed, modifiedLabel)
	}
	err = x.withLabels(q, needed, func(l labels, read bool) (err error) {
		if q.fifo() && l[modifiedLabel] == "" {
			if err := x.requireSubscription(q, read); err != nil {
				return err
			}
		}
		leased, err = x.lease(q, r, l)
		return err
	})
	if err != nil || len(leased) == 0 {
		return result, err
	}
	if r.VisibilityTimeout != nil && *r.VisibilityTimeout == 0 || leased[0].LeaseExpiresAt.AsTime().Sub(x.now()) <= shortestLease {
		x.outlastShortestLease()
	}
	result.Messages = make([]incoming, len(leased))
	for i, m := range leased {
		result.Messages[i] = x.show(m, q, r)
	}
	return result, nil
}

// requireSubscription is for a FIFO queue whose topic the door has not set up. A poll would make one that keeps no order.
func (x *exchange) requireSubscription(q queue, read bool) error {
	if !read {
		return errUnread
	}
	topic, err := x.getConfig(q)
	if err == nil && subscriptionOf(topic) == nil {
		return queueDoesNotExist.with("The specified queue does not exist: its topic does, and CreateQueue completes it")
	}
	return err
}

// lease polls until it has messages that have not expired, or its wait is over.
func (x *exchange) lease(q queue, r *receiveRequest, l labels) ([]*morrowv1.Message, error) {
	request := &morrowv1.PollRequest{Topic: string(q), IfLabels: l, Max: int32(*cmp.Or(r.MaxNumberOfMessages, new(int64(1))))}
	if r.VisibilityTimeout != nil {
		request.Lease = leaseOf(*r.VisibilityTimeout)
	}
	wait := time.Duration(*cmp.Or(r.WaitTimeSeconds, new(l.number(waitLabel, 0)))) * time.Second
	// Even a short poll gets past many expired messages, and yet it ends.
	for began := time.Now(); ; {
		request.Wait = durationpb.New(max(0, wait-time.Since(began)))
		response, err := call[morrowv1.PollResponse](x, rpc.QueueServicePollProcedure, request)
		if err != nil || len(response.Messages) == 0 {
			return nil, err
		}
		live, err := x.dropExpired(q, response.Messages, time.Duration(l.number(retentionLabel, 0))*time.Second)
		if err != nil || len(live) > 0 || time.Since(began) > max(wait, time.Second) {
			return live, err
		}
	}
}

// dropExpired does for messages that come again what the topic's ttl does for those that still wait.
func (x *exchange) dropExpired(q queue, leased []*morrowv1.Message, retention time.Duration) ([]*morrowv1.Message, error) {
	var expired []string
	live := slices.DeleteFunc(leased, func(m *morrowv1.Message) bool {
		// The lease's end is by the leader's clock, so a wrong one here can do little harm.
		end := m.DeliverAt.AsTime().Add(retention)
		if retention == 0 || m.Attempt == 1 || x.now().Before(end) || m.LeaseExpiresAt.AsTime().Before(end) {
			return false
		}
		expired = append(expired, m.Receipt)
		return true
	})
	if len(expired) == 0 {
		return live, nil
	}
	_, err := call[morrowv1.AckResponse](x, rpc.QueueServiceAckProcedure, &morrowv1.AckRequest{Topic: string(q), Receipts: expired})
	return live, err
}
