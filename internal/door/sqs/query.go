package sqs

import (
	"io"
	"net/http"
	"strings"
)

const queryRefusal = `<?xml version="1.0"?>
<ErrorResponse xmlns="http://queue.amazonaws.com/doc/2012-11-05/"><Error><Type>Sender</Type>` +
	`<Code>AWS.SimpleQueueService.UnsupportedOperation</Code>` +
	`<Message>The query protocol of SQS is not served by Morrow, only its JSON protocol: upgrade the AWS SDK.</Message>` +
	`</Error></ErrorResponse>
`

// RefuseQuery answers a request in SQS's older protocol, in XML, and reports whether it was one.
// It may read the start of any other's body.
func RefuseQuery(w http.ResponseWriter, r *http.Request) bool {
	fields := "&" + r.URL.RawQuery
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		start, _ := io.ReadAll(io.LimitReader(r.Body, 4<<10)) // SDKs put the action first
		fields += "&" + string(start)
	}
	if !strings.Contains(fields, "&Action=") {
		return false
	}
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(unsupportedOperation.status)
	_, _ = io.WriteString(w, queryRefusal) // fails only if the caller is gone
	return true
}
