package history

// Loss is the time whose writes a promotion may have undone.
type Loss struct {
	// ShippedAt is what Promote answered, and Promoted is when it did.
	ShippedAt, Promoted int64
}

// covers tells whether a call may have been undone. One with an unknown outcome may have taken effect at any later time.
func (l Loss) covers(call *Call) bool {
	return call.Began < l.Promoted && (call.Ended >= l.ShippedAt || call.Outcome == Unknown)
}

// checkAfterLoss requires that nothing comes early, and that what was acked or cancelled outside the loss stays so.
// With checkLosses, that is what a promotion promises.
func (c *checker) checkAfterLoss() {
	for _, deliveries := range c.deliveries {
		for _, d := range deliveries {
			if !c.checkStored(d) {
				continue
			}
			if d.granted() < d.Due {
				c.blame(NeverEarly, d, "leased at %s, and due at %s", clock(d.granted()), clock(d.Due))
			}
			c.checkNotCancelled(d)
			for _, before := range deliveries {
				ack, acked := c.settlement(before, Ack)
				if acked && ack.tookEffect() && !c.Loss.covers(ack.Call) && ack.Ended < d.Began && len(c.replays(d)) == 0 {
					c.blame(DoneIsDone, d, "delivered in spite of %v", ack)
				}
			}
		}
	}
}
