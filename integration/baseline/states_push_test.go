package baseline

import "time"

// fillPush leaves a push subscription with secrets. It is paused, so that no node ever calls its URL.
func (w *writer) fillPush(topic string) {
	hooks := in(topic, "hooks")
	w.do("PutSubscription", hooks, `"config":{"paused":true,"push":{"url":"https://127.0.0.1:1/hooks?größe","timeout":"5s","maxConcurrency":3,
		"secrets":["whsec_MTExMTExMTExMTExMTExMTExMTExMTEx","whsec_MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"]}}`)
	w.do("Schedule", in(topic), messages(message("pushed", -time.Minute, `"properties":{"morrow.push.url":"https://127.0.0.1:1/other"}`)))

	w.expectRefusal(atOnce, "Poll", object(hooks), "failed_precondition")
	// A secret that is set already is not added again, so the count shows that this one was kept exactly.
	w.expect(atOnce, "PutSubscription", object(hooks, `"config":{"push":{"secrets":["whsec_MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"],"keepSecrets":true}}`), `"secretCount":2`)
	w.expect(dayLater, "PutSubscription", object(hooks, `"reset":["push","paused"]`), "")
	w.expectDue(dayLater, 1, hooks)
}
