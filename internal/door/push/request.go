package push

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/base/version"
)

const (
	// A reply's body is read only so that its connection can be used again.
	maxReplyBytes = 64 << 10
	replyPatience = time.Second
)

var userAgent = "Morrow/" + escape(version.String())

// post makes one attempt.
func (w *worker) post(s *settings, d *delivery) verdict {
	now := time.Now()
	ctx, cancel := withDeadline(w.posting, now.Add(s.timeout))
	defer cancel()
	response, err := w.transport.RoundTrip(w.newRequest(ctx, s, d, now))
	switch {
	case err != nil && w.posting.Err() != nil:
		return release
	case err != nil && time.Since(now) >= s.timeout:
		return failure("no reply within " + s.timeout.String())
	case err != nil:
		return failure(describe(err))
	}
	defer response.Body.Close()
	// After 101 the body is the connection itself, which no context ends.
	if response.ContentLength != 0 && response.StatusCode >= http.StatusOK {
		defer time.AfterFunc(replyPatience, cancel).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes) // the status stands, whatever follows it
	}
	return judge(response, time.Now())
}

func (w *worker) newRequest(ctx context.Context, s *settings, d *delivery, now time.Time) *http.Request {
	// Receivers drop repeats by this id, and message ids alone are the same in other subscriptions and clusters.
	id, timestamp := "msg_"+w.incarnation+"_"+strings.ReplaceAll(d.id, ":", "_"), strconv.FormatInt(now.Unix(), 10)
	header := http.Header{
		"User-Agent":          {userAgent},
		"Content-Type":        {cmp.Or(d.contentType, "application/octet-stream")},
		"Webhook-Id":          {id},
		"Webhook-Timestamp":   {timestamp},
		"Morrow-Topic":        {escape(w.topic)},
		"Morrow-Subscription": {escape(w.name)},
		"Morrow-Id":           {d.id},
		"Morrow-Attempt":      {strconv.Itoa(int(d.attempt))},
	}
	if d.key != "" {
		header["Morrow-Key"] = []string{escape(d.key)}
	}
	if len(s.keys) > 0 {
		header["Webhook-Signature"] = []string{sign(s.keys, id, timestamp, d.payload)}
	}
	request := http.Request{Method: http.MethodPost, URL: d.url, Header: header, ContentLength: int64(len(d.payload))}
	if payload := d.payload; len(payload) > 0 {
		// With GetBody, the transport takes another connection if one closes before anything is sent.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(payload)), nil }
		request.Body, _ = request.GetBody()
	}
	return request.WithContext(ctx)
}

// sign follows Standard Webhooks. Its library would copy the payload twice for each key.
func sign(keys [][]byte, id, timestamp string, payload []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(payload)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}

// escape percent-encodes all but letters, digits and -_.~, so that decoders of paths and of forms agree.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
