// Package codec reads the API's requests strictly and writes its responses, in
// protobuf's binary form and in JSON. A request is read in two steps, so that the
// memory that it will take can be refused before it is allocated.
package codec

import (
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	maxItems      = 10_000
	maxProperties = 500_000

	// What the decoded parts take besides their content, roughly.
	itemBytes     = 32
	messageBytes  = 192
	propertyBytes = 64
)

// Decoder reads one type of request in one encoding. Its errors are refusals.
type Decoder interface {
	// Check allocates next to nothing, and estimates by how many bytes the decoded
	// request will be larger than data.
	Check(data []byte) (overhead int, err error)
	// Decode reads data that passed Check. The items of a batch may share its memory.
	Decode(data []byte, into proto.Message) error
}

// census counts what a request has many of.
type census struct {
	items, properties int // the tags of an item count as properties
	messages          int // among the items
}

// verdict asks for the name of the list only if it is too long.
func (c census) verdict(list func() string) (overhead int, err error) {
	switch {
	case c.items > maxItems:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, list(), "%d items are over the limit of %d in a call", c.items, maxItems)
	case c.properties > maxProperties:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "", "%d properties and tags are over the limit of %d in a call; split the batch", c.properties, maxProperties)
	}
	return c.items*itemBytes + c.messages*messageBytes + c.properties*propertyBytes, nil
}
