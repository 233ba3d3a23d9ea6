// Package order is a heap in the order of delivery. It exists beside
// container/heap because it is on the path of every message, where boxed values
// and interface calls would cost more than all the rest of choosing.
package order

import "github.com/morrow/morrow/internal/core/record"

// Item is a value at a position.
type Item[T any] struct {
	Value T
	At    record.Position
}

// Queue has its earliest item at index 0, and the others roughly in order. The zero value is empty.
type Queue[T any] []Item[T]

// First is the earliest position, or record.End.
func (q Queue[T]) First() record.Position {
	if len(q) == 0 {
		return record.End
	}
	return q[0].At
}

// Push adds an item.
func (q *Queue[T]) Push(at record.Position, value T) {
	item := Item[T]{value, at}
	*q = append(*q, item)
	h, i := *q, len(*q)-1
	for ; i > 0 && at.Less(h[(i-1)/2].At); i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = item
}

// Pop removes the earliest item.
func (q *Queue[T]) Pop() Item[T] {
	h, last := *q, len(*q)-1
	first := h[0]
	h[0], h[last] = h[last], Item[T]{}
	if *q = h[:last]; last > 0 {
		q.Postpone(h[0].At)
	}
	return first
}

// Postpone moves the earliest item to a later position.
func (q Queue[T]) Postpone(at record.Position) {
	item, i := Item[T]{q[0].Value, at}, 0
	for child := 1; child < len(q); child = 2*i + 1 {
		if child+1 < len(q) && q[child+1].At.Less(q[child].At) {
			child++
		}
		if !q[child].At.Less(at) {
			break
		}
		q[i], i = q[child], child
	}
	q[i] = item
}
