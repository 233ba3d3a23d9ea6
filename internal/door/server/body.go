package server

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// firstBufferBytes is the least that is taken for a body before its bytes come. The most is twice that.
const firstBufferBytes = 1 << 10

// readBody returns the body as it was sent. It takes room as the bytes come, so
// a size that is only announced keeps no one out.
func (c *call) readBody() (body []byte, err error) {
	from := &upload{call: c, step: minStepBytes}
	c.reply.watch.expect(receiving)
	defer c.reply.watch.stop()
	switch {
	case c.format.framed:
		body, err = from.frame()
	case c.request.ContentLength >= 0:
		body, err = from.sized(nil, c.request.ContentLength)
	default:
		body, err = readUnsized(from, from.grow)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && c.reply.watch.hasCut():
		return nil, overloaded("the request was sent too slowly, and other calls need its room")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, malformed("the request was sent too slowly")
	case err != nil:
		return nil, asRefusal(err, "the request is cut off")
	}
	return body, nil
}

// upload reads a call's body, and tells the stall watch of each step.
type upload struct {
	call        *call
	step, moved int
}

func (u *upload) Read(into []byte) (int, error) {
	u.call.asked = true
	n, err := u.call.request.Body.Read(into)
	if u.moved += n; u.moved >= u.step {
		u.moved = 0
		u.call.reply.watch.expect(receiving)
	}
	return n, err
}

func (u *upload) grow(size int) error {
	limits := &u.call.reply.server.limits
	u.step = limits.stepBytes(size, limits.readTimeout)
	return u.call.reply.permit.resize(size)
}

func (u *upload) frame() ([]byte, error) {
	var prefix [framePrefixBytes]byte
	if _, err := io.ReadFull(u, prefix[:]); err != nil {
		return nil, err
	}
	if prefix[0] > 1 {
		return nil, malformed("the body does not begin with a message frame, as its content type says")
	}
	size := int64(binary.BigEndian.Uint32(prefix[1:]))
	body, err := u.sized(prefix[:], size)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(u, make([]byte, 1)); err == nil {
		return nil, malformed("a call takes one message, and more follows it")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return body, nil
}

func (u *upload) sized(prefix []byte, size int64) ([]byte, error) {
	if size > maxRequestBytes {
		return nil, refusal.New(morrowv1.Reason_REASON_REQUEST_TOO_LARGE, "", "the request has %d bytes, over the limit of %d (16 MiB); split the batch", size, maxRequestBytes)
	}
	if permit := u.call.reply.permit; size > smallBodyBytes {
		// What has no room now is refused before it is sent.
		if err := permit.resize(int(size)); err != nil {
			return nil, err
		}
		permit.room.Release()
	}
	total := len(prefix) + int(size)
	body, err := fill(u, prefix, total, u.grow)
	switch {
	case len(body) == total:
		return body, nil
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	}
	return nil, err
}

func readUnsized(r io.Reader, grow func(size int) error) ([]byte, error) {
	data, err := fill(r, nil, maxRequestBytes+1, grow)
	switch {
	case len(data) > maxRequestBytes:
		return nil, refusal.New(morrowv1.Reason_REASON_REQUEST_TOO_LARGE, "", "the request is over the limit of %d bytes (16 MiB), counted without compression; split the batch", maxRequestBytes)
	case errors.Is(err, io.EOF):
		return data, nil
	}
	return nil, err
}

// fill appends to data until it has most bytes, or until an error, io.EOF included. It asks
// grow before each larger buffer, which is at most twice what has come.
func fill(r io.Reader, data []byte, most int, grow func(size int) error) ([]byte, error) {
	for len(data) < most {
		if len(data) == cap(data) {
			size := most
			for size/2 > max(len(data), firstBufferBytes) {
				size /= 2
			}
			if err := grow(size); err != nil {
				return data, err
			}
			data = append(make([]byte, 0, size), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err != nil {
			return data, err
		}
	}
	return data, nil
}

// message takes the frame and the compression off the body.
func (c *call) message() ([]byte, error) {
	message, compressed := c.body, c.format.gzip
	if c.format.framed {
		message, compressed = c.body[framePrefixBytes:], c.body[0] == 1
	}
	if !compressed || len(message) == 0 {
		return message, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(message))
	if err == nil {
		message, err = readUnsized(unzipped, func(size int) error { return c.reply.permit.resize(cap(c.body) + size) })
	}
	return message, asRefusal(err, "the request is not valid gzip")
}

func asRefusal(err error, meaning string) error {
	if _, refused := errors.AsType[*connect.Error](err); refused || err == nil {
		return err
	}
	return malformed("%s: %v", meaning, err)
}

// discardBody lets a refusal reach an HTTP/1 client that reads only after it has
// sent everything, and would otherwise see a broken connection.
func (c *call) discardBody() {
	if r := c.request; r.ProtoMajor == 1 && (c.asked || r.Header.Get("Expect") == "") {
		_, _ = io.CopyN(io.Discard, r.Body, 4*maxRequestBytes) // the refusal stands however this ends
	}
}
