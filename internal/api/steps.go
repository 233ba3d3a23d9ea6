package api

import (
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// steps is a call that takes several commands. Each adds to the answer of the one before.
type steps struct {
	call
	request *logv1.Request
	answer  *logv1.Answer // nil before the first
	repeat  bool          // an earlier call with the request id had finished
}

func (s *steps) step(propose func(*logv1.Command) (state.Result, error), command *logv1.Command) error {
	command.Request = s.request
	command.SoFar, _ = s.answer.MarshalVT() // generated code for plain fields cannot fail
	result, err := propose(command)
	if err == nil {
		s.answer, s.repeat = result.Answer, result.Repeat
	}
	return err
}

func (s *steps) finished() bool { return s.answer != nil && !s.answer.Unfinished }

// explain keeps an error from promising that nothing changed, once something may have.
func (s *steps) explain(err error) error {
	if s.answer != nil {
		return refusal.Midway(err)
	}
	return err
}
