package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Queue is what an import needs of a cluster.
type Queue interface {
	Schedule(context.Context, *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error)
	Get(context.Context, *morrowv1.GetRequest) (*morrowv1.GetResponse, error)
	Peek(context.Context, *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error)
}

// Admin tells an import which topic its first batch has created.
type Admin interface {
	GetTopic(context.Context, *morrowv1.GetTopicRequest) (*morrowv1.GetTopicResponse, error)
}

// Import says where a file's rows go.
type Import struct {
	Queue Queue
	Admin Admin
	// Timeout bounds each call.
	Timeout time.Duration
	// Cluster is its id, if that is known.
	Cluster string
	// Topic is the full name. Existing is nil if there is no such topic yet.
	Topic    string
	Existing *morrowv1.GetTopicResponse
	Quotas   []*morrowv1.Quota
	// Source names the file, the same in each run.
	Source string
	// Content is a hash of the file's bytes, which tells the same file read with other flags from a new one.
	Content  string
	StateDir string
	Replace  bool
	// Again disregards earlier runs.
	Again bool
	// IfUnknown is "send" or "skip": what to do with a batch that may or may not have arrived.
	IfUnknown string
	// NoQuotaCheck leaves it to the cluster to refuse the batch that does not fit.
	NoQuotaCheck bool
	Now          func() time.Time
	// Progress is told how many rows are done.
	Progress func(rows int64)
}

// Result counts rows.
type Result struct {
	// Earlier were dealt with by earlier runs. Duplicates met a message with their key or id, which stands.
	Earlier, Scheduled, Replaced, Duplicates int64
}

// Done is how many rows need no further run.
func (r Result) Done() int64 { return r.Earlier + r.Scheduled + r.Replaced + r.Duplicates }

// Conflict is a reason not to go on that lies neither in the file nor in a call.
type Conflict struct{ reason string }

func (c *Conflict) Error() string { return c.reason }

// DryRun makes the checks of Run, and changes nothing.
func (i *Import) DryRun(file *Checked) (Result, error) {
	j, _, err := i.findJournal(file)
	if err != nil {
		return Result{}, err
	}
	return Result{Earlier: j.Done}, i.checkRoom(j)
}

// Run schedules the rows that no earlier run has, in order. When ctx ends it
// finishes the batch under way, so that none is left unanswered.
func (i *Import) Run(ctx context.Context, file *Checked) (result Result, err error) {
	lock, err := i.lock(file)
	if err != nil {
		return result, err
	}
	defer lock.Close()
	j, obsolete, err := i.findJournal(file)
	if err != nil {
		return result, err
	}
	if err := i.checkRoom(j); err != nil {
		return Result{Earlier: j.Done}, err
	}
	for _, old := range obsolete {
		if err := os.Remove(old.path()); err != nil {
			return result, stateError(err)
		}
	}
	for from := file.spool.reader(); result.Done() < file.Rows && ctx.Err() == nil; i.Progress(result.Done()) {
		most, earlier := int64(batchRows), j.Done-result.Done()
		if earlier > 0 {
			most = min(most, earlier)
		}
		batch, err := readBatch(from, most)
		if err != nil {
			return result, err
		}
		if earlier > 0 {
			result.Earlier += int64(len(batch))
		} else if err := i.deliver(ctx, j, batch, &result); err != nil {
			return result, err
		}
	}
	if err := j.save(); err != nil || result.Done() == file.Rows {
		return result, err
	}
	return result, ctx.Err()
}

// deliver leaves it to the next save to record that the batch is done.
func (i *Import) deliver(ctx context.Context, j *journal, batch []timerfile.Row, result *Result) error {
	request := &morrowv1.ScheduleRequest{Topic: i.Topic, RequestId: fmt.Sprintf("import-%s-%d", j.Run, j.Done)}
	if i.Replace {
		request.OnConflict = morrowv1.OnConflict_ON_CONFLICT_REPLACE
	}
	for _, row := range batch {
		row.Message.DeliverAt, row.Message.Delay = timestamppb.New(row.Due(j.Start)), nil
		request.Messages = append(request.Messages, row.Message)
	}
	var response *morrowv1.ScheduleResponse
	var err error
	if j.SentAt.IsZero() {
		response, err = i.sendFirst(ctx, j, request)
	} else {
		response, err = i.resend(ctx, j, batch, request)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", lineRange(batch), err)
	}
	if response == nil {
		j.Done, j.SentAt = j.Done+int64(len(batch)), time.Time{}
		result.Earlier += int64(len(batch))
		return nil
	}
	// No row counts as done until the journal can say in which topic.
	if j.Incarnation == "" {
		topic, err := within(context.WithoutCancel(ctx), i.Timeout, i.Admin.GetTopic, &morrowv1.GetTopicRequest{Topic: i.Topic})
		if err != nil {
			return fmt.Errorf("%s: %w", lineRange(batch), err)
		}
		j.Incarnation = topic.Incarnation
	}
	j.Done, j.SentAt = j.Done+int64(len(batch)), time.Time{}
	for _, r := range response.Results {
		switch r.Outcome {
		case morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE:
			result.Duplicates++
			continue
		case morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_REPLACED:
			result.Replaced++
		default:
			result.Scheduled++
		}
		if batch[0].Message.Id == "" {
			j.LastID = r.Id
		}
	}
	return nil
}

// sendFirst keeps SentAt in the journal for as long as the batch's outcome is unknown.
func (i *Import) sendFirst(ctx context.Context, j *journal, request *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	j.SentAt = i.Now()
	if err := j.save(); err != nil {
		return nil, err
	}
	response, err := i.send(ctx, request)
	if e, ok := errors.AsType[*client.Error](err); ok && !e.Is(client.ErrOutcomeUnknown) {
		j.SentAt = time.Time{}
		_ = j.save() // failing that, the next run takes the batch for unanswered
	}
	return response, err
}

func (i *Import) send(ctx context.Context, request *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	return within(context.WithoutCancel(ctx), i.Timeout, i.Queue.Schedule, request)
}

func lineRange(batch []timerfile.Row) string {
	return fmt.Sprintf("lines %d to %d", batch[0].Line, batch[len(batch)-1].Line)
}

func within[Q, R any](ctx context.Context, timeout time.Duration, call func(context.Context, Q) (R, error), request Q) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx, request)
}
