package sqs

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	maxVisibilitySeconds = 43_200
	// shortestLease is the API's, and stands for a visibility timeout of 0.
	shortestLease = 100 * time.Millisecond
)

func leaseOf(seconds int64) *durationpb.Duration {
	return durationpb.New(max(time.Duration(seconds)*time.Second, shortestLease))
}

// outlastShortestLease holds an answer back until its messages are visible, as a timeout of 0
// promises. A Nack would end their receipts, and a release would not count as a receive.
func (x *exchange) outlastShortestLease() {
	select {
	case <-time.After(shortestLease):
	case <-x.ctx.Done():
	}
}

// handled is an entry about a message that was received.
type handled struct {
	entryID
	ReceiptHandle     string
	VisibilityTimeout *int64
}

type settleRequest struct {
	onQueue
	handled
}

// settler acts on the entries that have not failed, and notes those that do.
type settler func(q queue, entries []handled, o outcomes) error

func (x *exchange) deleteMessage(r *settleRequest) (nothing, error) { return settleOne(r, x.ack) }

func (x *exchange) deleteMessageBatch(r *batchRequest[handled]) (batchResult[entryID], error) {
	return settleBatch(r, x.ack)
}

func (x *exchange) changeMessageVisibility(r *settleRequest) (nothing, error) {
	if r.VisibilityTimeout == nil {
		return nothing{}, required("VisibilityTimeout")
	}
	return settleOne(r, x.extend)
}

func (x *exchange) changeMessageVisibilityBatch(r *batchRequest[handled]) (batchResult[entryID], error) {
	return settleBatch(r, x.extend)
}

func settleOne(r *settleRequest, settle settler) (nothing, error) {
	q, err := r.queue()
	if err != nil {
		return nothing{}, err
	}
	if r.ReceiptHandle == "" {
		return nothing{}, required("ReceiptHandle")
	}
	o := outcomes{nil}
	err = settle(q, []handled{r.handled}, o)
	return nothing{}, cmp.Or(err, o[0])
}

func settleBatch(r *batchRequest[handled], settle settler) (result batchResult[entryID], err error) {
	q, err := r.check()
	if err != nil {
		return result, err
	}
	o := make(outcomes, len(r.Entries))
	err = settle(q, r.Entries, o)
	return resultOf(r.Entries, o, func(i int) entryID { return r.Entries[i].entryID }), err
}

func receiptsOf(entries []handled, chosen []int) []string {
	receipts := make([]string, len(chosen))
	for item, i := range chosen {
		receipts[item] = entries[i].ReceiptHandle
	}
	return receipts
}

// ack ignores what is lost: in SQS too, an old handle succeeds and may delete nothing.
func (x *exchange) ack(q queue, entries []handled, o outcomes) error {
	return o.together(o.sound(), "receipts", func(chosen []int) error {
		_, err := call[morrowv1.AckResponse](x, rpc.QueueServiceAckProcedure, &morrowv1.AckRequest{Topic: string(q), Receipts: receiptsOf(entries, chosen)})
		return err
	})
}

// extend makes a call for each timeout. An entry without one gets the queue's.
func (x *exchange) extend(q queue, entries []handled, o outcomes) error {
	const queues = -1
	byTimeout := map[int64][]int{}
	for i, entry := range entries {
		if o[i] = checkRange("VisibilityTimeout", entry.VisibilityTimeout, 0, maxVisibilitySeconds); o[i] == nil {
			timeout := *cmp.Or(entry.VisibilityTimeout, new(int64(queues)))
			byTimeout[timeout] = append(byTimeout[timeout], i)
		}
	}
	for timeout, alike := range byTimeout {
		request := &morrowv1.ExtendRequest{Topic: string(q)}
		if timeout != queues {
			request.Lease = leaseOf(timeout)
		}
		err := o.together(alike, "receipts", func(chosen []int) error {
			request.Receipts = receiptsOf(entries, chosen)
			response, err := call[morrowv1.ExtendResponse](x, rpc.QueueServiceExtendProcedure, request)
			for _, i := range chosen {
				if slices.Contains(response.Lost, entries[i].ReceiptHandle) {
					o[i] = messageNotInflight.with("the message was deleted, or received again, since it got this receipt handle")
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if byTimeout[0] != nil {
		x.outlastShortestLease()
	}
	return nil
}
