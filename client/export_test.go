package client

import "time"

// SetRepeatTimes shortens what tests would otherwise wait for.
func (c *Client) SetRepeatTimes(limit, trusted time.Duration) {
	c.repeatLimit, c.trustedWindow = limit, trusted
}
