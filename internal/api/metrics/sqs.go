package metrics

import (
	"maps"
	"sync"
)

// sqsTally counts the SQS door's answers.
type sqsTally struct {
	mu      sync.Mutex
	answers map[string]int64 // by the name of the error, which is empty for none
}

// AnsweredSQS counts an answer of the SQS door, with the name of its error if it is one.
func (s *Set) AnsweredSQS(errorName string) {
	t := &s.sqs
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.answers == nil {
		t.answers = map[string]int64{}
	}
	t.answers[errorName]++
}

func (t *sqsTally) write(out samples) {
	const name, help = "morrow_sqs_requests_total", "Requests that this node's SQS door has answered: with ok, or with the error of that name."
	t.mu.Lock()
	answers := maps.Clone(t.answers)
	t.mu.Unlock()
	out.with("result", "ok").counter(name, help, float64(answers[""]))
	delete(answers, "")
	for errorName, count := range answers {
		out.with("result", errorName).counter(name, help, float64(count))
	}
}
