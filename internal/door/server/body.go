package server

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"os"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// readBody returns the body as it was sent. It gets room from the ticket before it
// takes memory.
func readBody(r *http.Request, f format, t *ticket) (body []byte, err error) {
	switch {
	case f.framed:
		body, err = readFrame(r.Body, t)
	case r.ContentLength >= 0:
		body, err = readSized(r.Body, nil, r.ContentLength, t)
	default:
		body, err = readUnsized(r.Body, 0, t)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, malformed("the request was sent too slowly")
	}
	return body, asRefusal(err, "the request is cut off")
}

func readFrame(r io.Reader, t *ticket) ([]byte, error) {
	var prefix [framePrefixBytes]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	if prefix[0] > 1 {
		return nil, malformed("the body does not begin with a message frame, as its content type says")
	}
	body, err := readSized(r, prefix[:], int64(binary.BigEndian.Uint32(prefix[1:])), t)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r, prefix[:1]); err == nil {
		return nil, malformed("a call takes one message, and more follows it")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return body, nil
}

func readSized(r io.Reader, prefix []byte, size int64, t *ticket) ([]byte, error) {
	if size > maxRequestBytes {
		return nil, refusal.New(morrowv1.Reason_REASON_REQUEST_TOO_LARGE, "", "the request has %d bytes, over the limit of %d (16 MiB); split the batch", size, maxRequestBytes)
	}
	if err := t.resize(int(size)); err != nil {
		return nil, err
	}
	body := make([]byte, len(prefix)+int(size))
	_, err := io.ReadFull(r, body[copy(body, prefix):])
	return body, err
}

// readUnsized reads to the end, for a call that holds some bytes already.
func readUnsized(r io.Reader, held int, t *ticket) ([]byte, error) {
	var data []byte
	for {
		if len(data) > maxRequestBytes {
			return nil, refusal.New(morrowv1.Reason_REASON_REQUEST_TOO_LARGE, "", "the request is over the limit of %d bytes (16 MiB), counted without compression; split the batch", maxRequestBytes)
		}
		if len(data) == cap(data) {
			room := min(max(2*len(data), 1<<10), maxRequestBytes) + 1
			if err := t.resize(held + room); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, room), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) && len(data) <= maxRequestBytes {
			return data, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
}

// messageOf takes the frame and the compression off a body.
func messageOf(body []byte, f format, t *ticket) ([]byte, error) {
	message, compressed := body, f.gzip
	if f.framed {
		message, compressed = body[framePrefixBytes:], body[0] == 1
	}
	if !compressed || len(message) == 0 {
		return message, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(message))
	if err == nil {
		message, err = readUnsized(unzipped, len(body), t)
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
func discardBody(r *http.Request) {
	if r.ProtoMajor == 1 && r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, 4*maxRequestBytes) // the refusal stands however this ends
	}
}
