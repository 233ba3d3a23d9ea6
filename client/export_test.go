package client

import "time"

// SetRepeatTimes shortens what tests would otherwise wait for.
func (c *Client) SetRepeatTimes(limit, trusted time.Duration) {
	c.repeatLimit, c.trustedWindow = limit, trusted
}

// MaxTurns is how many requests are under way before calls gather.
const MaxTurns = maxTurns

// Gathering counts the calls that wait for a turn, and the lines that exist.
func (c *Client) Gathering() (calls, lines int) {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	for _, l := range c.lines.byForm {
		if l.next != nil {
			calls += l.next.callers
		}
	}
	return calls, len(c.lines.byForm)
}

// StallChanges stops a topic's requests just before they are sent, as a slow dial would.
func (c *Client) StallChanges(topic string) (resume func()) {
	ended := make(chan struct{})
	c.strays.add(topic, ended)
	return func() { close(ended) }
}
