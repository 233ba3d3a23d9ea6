package push

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	minRetryAfter, maxRetryAfter = time.Second, time.Hour
	maxReasonBytes               = 400
)

// verdict is how a delivery is to be settled. Deliveries with equal verdicts share a call.
type verdict struct {
	ack bool
	// These are a Nack's.
	release, deadLetter bool
	delay               time.Duration
	reason              string // set if an attempt did not succeed
}

var (
	success = verdict{ack: true}
	release = verdict{release: true}
)

func snooze(delay time.Duration) verdict { return verdict{release: true, delay: delay} }

// failure takes a reason that may hold a receiver's or a producer's text.
func failure(reason string) verdict {
	if len(reason) > maxReasonBytes {
		reason = reason[:maxReasonBytes] + "..."
	}
	return verdict{reason: strings.Map(func(r rune) rune {
		if r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, reason)}
}

// judge looks at a reply's status and headers.
func judge(response *http.Response, now time.Time) verdict {
	status := response.StatusCode
	if status/100 == 2 {
		return success
	}
	v := verdict{reason: strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status)))}
	switch {
	case status == http.StatusGone:
		v.deadLetter = true
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		v.delay, v.release = retryAfter(response.Header.Get("Retry-After"), now)
	case status/100 == 3:
		v.reason += ", and redirects are not followed"
	}
	return v
}

// retryAfter reads seconds or a date, and rounds up to whole seconds.
func retryAfter(text string, now time.Time) (delay time.Duration, ok bool) {
	// Out of range, ParseUint gives its largest value.
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		delay = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(text); err == nil {
		delay = date.Sub(now)
	} else {
		return 0, false
	}
	return (min(max(delay, minRetryAfter), maxRetryAfter) + time.Second - 1).Truncate(time.Second), true
}

// describe leaves out the addresses of sockets and resolvers, which tell of the node's network, and differ from try to try.
func describe(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return "the host's name is unknown"
		}
		return "the host's name could not be resolved"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		return op.Err.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the receiver closed the connection without a reply"
	}
	return err.Error()
}
