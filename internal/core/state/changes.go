package state

import "container/list"

// changes tells a reader which of a topic's subscriptions to look at again. It is not replicated.
type changes struct {
	count  uint64
	allAt  uint64    // the count at the last change to all of them
	latest list.List // of *Subscription, the last changed first
}

// change is a subscription's place in changes.
type change struct {
	count   uint64
	element *list.Element
}

// Changes grows whenever ChangedSubscriptions has more to say.
func (t *Topic) Changes() uint64 { return t.changes.count }

// ChangedSubscriptions returns those that, since Changes had a value, were made or
// configured, had a lease moved, or gained or lost a record of their own. A Lease
// is no such change. It reports false if any may have changed, or have been deleted.
func (t *Topic) ChangedSubscriptions(since uint64) (changed []*Subscription, known bool) {
	if since < t.changes.allAt {
		return nil, false
	}
	for e := t.changes.latest.Front(); e != nil; e = e.Next() {
		sub := e.Value.(*Subscription)
		if sub.change.count <= since {
			break
		}
		changed = append(changed, sub)
	}
	return changed, true
}

func (c *changes) note(sub *Subscription) {
	c.count++
	if sub.change.count = c.count; sub.change.element == nil {
		sub.change.element = c.latest.PushFront(sub)
	} else {
		c.latest.MoveToFront(sub.change.element)
	}
}

func (c *changes) noteAll() {
	c.count++
	c.allAt = c.count
}

func (c *changes) noteDeleted(sub *Subscription) {
	c.noteAll()
	if sub.change.element != nil {
		c.latest.Remove(sub.change.element)
	}
}
