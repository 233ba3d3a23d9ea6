package sdk

import (
	"errors"
	"iter"
	"strings"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/client"
)

// These give the Go client's results the form that all drivers share.

func orError(result any, err error) any {
	if err == nil {
		return result
	}
	shown := object{"error": "refused", "code": connect.CodeOf(err).String(), "message": err.Error()}
	if errors.Is(err, client.ErrOutcomeUnknown) {
		shown["error"] = "unknown"
	}
	if e, ok := errors.AsType[*client.Error](err); ok {
		shown["reason"], shown["field"] = strings.TrimPrefix(e.Reason.String(), "REASON_"), e.Field
	}
	return shown
}

func showOutcome(o client.Outcome) string { return strings.ReplaceAll(string(o), " ", "_") }

func showResult(r client.Result) any {
	return object{"outcome": showOutcome(r.Outcome), "id": r.ID, "deliverAt": r.DeliverAt}
}

func showMessage(m *client.Message) any {
	shown := object{
		"id": m.ID, "payload": string(m.Payload), "key": m.Key, "orderingKey": m.OrderingKey, "tags": m.Tags,
		"properties": m.Properties, "attempt": m.Attempt, "occurrence": m.Occurrence, "deliverAt": m.DeliverAt,
	}
	if m.Repeat != nil {
		shown["everyMs"] = m.Repeat.Every.Milliseconds()
	}
	return shown
}

func keys(messages []*client.Message, err error) (any, error) {
	return each(messages, func(m *client.Message) any { return m.Key }), err
}

func each[T any](items []T, show func(T) any) []any {
	shown := []any{}
	for _, item := range items {
		shown = append(shown, show(item))
	}
	return shown
}

func list[T any](items iter.Seq2[T, error], show func(T) any) (any, error) {
	shown := []any{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		shown = append(shown, show(item))
	}
	return shown, nil
}
