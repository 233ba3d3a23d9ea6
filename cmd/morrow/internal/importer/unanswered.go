package importer

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// requestIDLife is the longest that a cluster remembers a request id.
	requestIDLife = 10 * time.Minute
	// clockSlack is how far the leader's clock may be ahead of this one.
	clockSlack = time.Minute
)

// evidence sorts a batch's rows by what the topic holds now. A row whose key or
// id names some other message is in none: sending it again doubles nothing.
type evidence struct {
	// held are there.
	held int
	// absent are not, though no one can have received them, since they are not yet due.
	absent int
	// unknown are not, and may have been received and acked.
	unknown int
}

// resend deals with a batch that an earlier run sent, and got no answer to. The response is nil
// if the batch is skipped. A batch is stored whole or not at all, so one row can speak for all.
func (i *Import) resend(ctx context.Context, j *journal, batch []timerfile.Row, request *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	if i.Existing == nil {
		return i.send(ctx, request)
	}
	e, err := i.gather(ctx, j, batch)
	if connect.CodeOf(err) == connect.CodePermissionDenied {
		e = evidence{unknown: len(batch)}
	} else if err != nil {
		return nil, err
	}
	switch {
	case e.held == len(batch), e.held > 0 && (j.WasEmpty || j.LastID != ""):
		return nil, nil
	case e.held == 0 && (e.absent > 0 || e.unknown == 0):
		return i.send(ctx, request)
	}
	// The topic's messages do not tell, but the request id may.
	if age := i.Now().Sub(j.SentAt); age >= 0 && age < requestIDLife {
		request.FirstTryAge = durationpb.New(age)
		if response, err := i.send(ctx, request); refusal.Reason(err) != morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN {
			return response, err
		}
		request.FirstTryAge = nil
	}
	switch i.IfUnknown {
	case "skip":
		return nil, nil
	case "send":
		return i.send(ctx, request)
	}
	return nil, &Conflict{fmt.Sprintf("they were sent at %s with no answer, and the topic does not show whether they arrived and have been acked since: "+
		"--in-doubt send may double them, and --in-doubt skip may lose them", human.Time(j.SentAt.Truncate(time.Second)))}
}

// gather also moves LastID past the messages that it finds.
func (i *Import) gather(ctx context.Context, j *journal, batch []timerfile.Row) (e evidence, err error) {
	floor, hasFloor := record.ParseID(j.LastID)
	zones := zones{}
	stems := func(held *morrowv1.Message, row *morrowv1.NewMessage) bool {
		id, _ := record.ParseID(held.Id)
		if hasFloor && id.Compare(floor) <= 0 || !sameContent(held, row, zones) {
			return false
		}
		if last, _ := record.ParseID(j.LastID); row.Id == "" && (hasFloor || j.WasEmpty) && id.Compare(last) > 0 {
			j.LastID = held.Id
		}
		return true
	}
	var missing []*morrowv1.NewMessage
	nameless := map[int64][]*morrowv1.NewMessage{}
	for _, row := range batch {
		m := row.Message
		if m.Key == "" && m.Id == "" {
			due := m.DeliverAt.AsTime().UnixMilli()
			nameless[due] = append(nameless[due], m)
			continue
		}
		request := &morrowv1.GetRequest{Topic: i.Topic, Id: m.Id}
		if m.Id == "" {
			request.Key = m.Key
		}
		switch found, err := within(ctx, i.Timeout, i.Queue.Get, request); {
		case connect.CodeOf(err) == connect.CodeNotFound:
			missing = append(missing, m)
		case err != nil:
			return e, err
		case stems(found.Message, m):
			e.held++
		case !found.Waiting && m.Id == "":
			e.unknown++ // the key is free, and what has it may be this row with the time of a retry
		case i.Replace && movedOn(found.Message, m):
			e.unknown++ // to send it again would take the series back
		}
	}
	for due, rows := range nameless {
		err := i.peekAt(ctx, time.UnixMilli(due), func(held *morrowv1.Message) {
			if at := slices.IndexFunc(rows, func(row *morrowv1.NewMessage) bool { return stems(held, row) }); at >= 0 {
				rows = slices.Delete(rows, at, at+1)
				e.held++
			}
		})
		if err != nil {
			return e, err
		}
		missing = append(missing, rows...)
	}
	for _, m := range missing {
		if m.DeliverAt.AsTime().Sub(i.Now()) > clockSlack {
			e.absent++
		} else {
			e.unknown++
		}
	}
	return e, nil
}

func sameContent(held *morrowv1.Message, row *morrowv1.NewMessage, zones zones) bool {
	due, _ := zones.firstDue(row, row.DeliverAt.AsTime()) // the row was checked
	return bytes.Equal(held.Payload, row.Payload) && held.Key == row.Key && held.OrderingKey == row.OrderingKey &&
		held.DeliverAt.AsTime().Equal(due) && maps.Equal(held.Properties, row.Properties) &&
		slices.Equal(held.Tags, row.Tags) && proto.Equal(held.Repeat, row.Repeat)
}

func (i *Import) peekAt(ctx context.Context, due time.Time, visit func(*morrowv1.Message)) error {
	request := &morrowv1.PeekRequest{Topic: i.Topic, From: timestamppb.New(due), To: timestamppb.New(due.Add(time.Millisecond)), PageSize: batchRows}
	for {
		page, err := within(ctx, i.Timeout, i.Queue.Peek, request)
		if err != nil {
			return err
		}
		for _, held := range page.Messages {
			visit(held)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return nil
		}
	}
}
