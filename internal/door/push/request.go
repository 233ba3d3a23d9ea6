package push

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// A reply's body is read only so that its connection can be used again.
	maxReplyBytes = 64 << 10
	replyPatience = time.Second
)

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
	const mostHeaders = 10
	header, values := http.Header{}, make([]string, 0, mostHeaders) // one allocation for all values
	set := func(name, value string) {
		if n := len(values); value != "" {
			values = append(values, value)
			header[name] = values[n : n+1 : n+1]
		}
	}
	set("User-Agent", "Morrow")
	set("Content-Type", cmp.Or(d.contentType, "application/octet-stream"))
	set("Webhook-Id", id)
	set("Webhook-Timestamp", timestamp)
	set("Webhook-Signature", sign(s.signers, id, timestamp, d.payload))
	set("Morrow-Topic", w.escapedTopic)
	set("Morrow-Id", d.id)
	set("Morrow-Attempt", strconv.Itoa(int(d.attempt)))
	set("Morrow-Key", escape(d.key))
	set("Traceparent", d.traceparent)
	request := http.Request{Method: http.MethodPost, URL: d.url, Header: header, ContentLength: int64(len(d.payload))}
	if payload := d.payload; len(payload) > 0 {
		// With GetBody, the transport takes another connection if one closes before anything is sent.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(payload)), nil }
		request.Body, _ = request.GetBody()
	}
	return request.WithContext(ctx)
}

// signer signs with one secret. It keeps its hashes, which cost more to set up than to use.
type signer struct{ macs sync.Pool }

func newSigner(key []byte) *signer {
	return &signer{sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

// sign follows Standard Webhooks. Its library would copy the payload twice for each secret.
func sign(signers []*signer, id, timestamp string, payload []byte) string {
	signatures, start := make([]string, len(signers)), []byte(id+"."+timestamp+".")
	for i, s := range signers {
		mac := s.macs.Get().(hash.Hash)
		mac.Reset()
		mac.Write(start)
		mac.Write(payload)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
		s.macs.Put(mac)
	}
	return strings.Join(signatures, " ")
}

// escape percent-encodes all but letters, digits and -_.~, so that decoders of paths and of forms agree.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
