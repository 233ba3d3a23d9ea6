package peer

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/core/format"
)

const (
	maxMessageBytes = 64 << 10
	writeStepBytes  = 256 << 10
)

// Message is a generated message of the peer protocol.
type Message interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// Conn is a connection to another node. Reads and writes fail once they make no
// progress for the connection's patience, so a frozen peer holds nothing for
// ever, while a long transfer on a slow link still ends.
type Conn struct {
	net.Conn
	// Peer is the node at the other end.
	Peer Node
	// Cluster is the caller's cluster, and MaxFormat the newest that it reads, on a connection that was accepted.
	Cluster   string
	MaxFormat format.Version

	raw      net.Conn // beneath TLS
	patience time.Duration
	port     *Port
	group    Group // once it is known; under the port's lock
	once     sync.Once
	closed   chan struct{}
}

// SetPatience must not be called during a read or a write.
func (c *Conn) SetPatience(d time.Duration) { c.patience = d }

func (c *Conn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if err := c.SetWriteDeadline(time.Now().Add(c.patience)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(p[written:min(written+writeStepBytes, len(p))])
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Close may be repeated. It skips TLS's farewell, which would wait on a frozen peer.
func (c *Conn) Close() error {
	c.once.Do(func() {
		_ = c.raw.Close()
		close(c.closed)
		c.port.forget(c)
	})
	return nil
}

// Closed tells when Close has been called.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

// Send writes one message.
func (c *Conn) Send(m Message) error {
	body, err := m.MarshalVT()
	if err != nil {
		return err
	}
	_, err = c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// Receive reads one message, and nothing beyond it.
func (c *Conn) Receive(m Message) error {
	var head [4]byte
	if _, err := io.ReadFull(c, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > maxMessageBytes {
		return fmt.Errorf("the other end does not speak Morrow's peer protocol, or only one end uses TLS (it opened with %q)", head)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return err
	}
	return m.UnmarshalVT(body)
}

// Call sends a request and reads its response.
func (c *Conn) Call(request, response Message) error {
	if err := c.Send(request); err != nil {
		return err
	}
	return c.Receive(response)
}
