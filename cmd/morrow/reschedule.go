package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type rescheduleCommand struct {
	topicArg
	oneMessageFlags
	whenFlags
	requestIDFlag
}

func (*rescheduleCommand) Help() string {
	return "The id stays.\n\n  morrow reschedule orders --key order-17 --in 2h"
}

func (c *rescheduleCommand) Run(s *session) (err error) {
	if c.In == nil && c.At == nil && c.Level == nil {
		return misuse("give the new time with --in, --at or --level; --in 0 means now")
	}
	request := &morrowv1.RescheduleRequest{Topic: c.Topic, Key: c.Key, Id: c.ID, Delay: c.In.proto(), DelayLevel: c.Level, RequestId: c.requestID()}
	if request.DeliverAt, err = c.instant("--at", c.At); err != nil {
		return err
	}
	response, err := call(s, s.queue.Reschedule, request)
	if err != nil {
		return c.withRequestID(err)
	}
	var refused error
	switch response.Outcome {
	case morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_RESCHEDULED:
		noteIfLongPast(request.DeliverAt)
	case morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_NOT_FOUND:
		refused = fail(exitNotFound, "no such message is held; it may have been acked or cancelled")
	case morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_ALREADY_DELIVERED:
		refused = fail(exitConflict, "%s has gone out already, so its time stays", response.Id)
	}
	err = s.show(response, func(p page) {
		if refused == nil {
			p.line("Rescheduled %s, due at %s.", response.Id, timeText(response.DeliverAt))
		}
	})
	if err != nil {
		return err
	}
	return refused
}
