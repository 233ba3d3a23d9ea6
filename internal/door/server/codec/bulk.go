package codec

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The items of a Schedule, an Ack and a Poll stay in the request's bytes, since their handlers
// pack them at once. Names are copied: one that is kept must not pin the whole request.

func decodeAck(data []byte, into *morrowv1.AckRequest) error {
	into.Receipts = make([]string, 0, occurrences(data, ackReceipts))
	err := into.UnmarshalVTUnsafe(data)
	into.Topic, into.Subscription = strings.Clone(into.Topic), strings.Clone(into.Subscription)
	return err
}

func decodePoll(data []byte, into *morrowv1.PollRequest) error {
	into.Ack = make([]string, 0, occurrences(data, pollAck))
	err := into.UnmarshalVTUnsafe(data)
	into.Topic, into.Subscription, into.Consumer = strings.Clone(into.Topic), strings.Clone(into.Subscription), strings.Clone(into.Consumer)
	return err
}

// The numbers of the fields that hold the items.
const (
	ackReceipts      = 3
	pollAck          = 7
	scheduleMessages = 2
)

// decodeSchedule allocates all messages at once, where the generated code allocates each.
func decodeSchedule(data []byte, into *morrowv1.ScheduleRequest) (err error) {
	slab := make([]morrowv1.NewMessage, occurrences(data, scheduleMessages))
	into.Messages = make([]*morrowv1.NewMessage, 0, len(slab))
	for len(data) > 0 && err == nil {
		number, wire, tag := protowire.ConsumeTag(data)
		size := tag + protowire.ConsumeFieldValue(number, wire, data[tag:])
		if number == scheduleMessages {
			message := &slab[len(into.Messages)]
			value, _ := protowire.ConsumeBytes(data[tag:])
			into.Messages, err = append(into.Messages, message), message.UnmarshalVTUnsafe(value)
		} else {
			err = into.UnmarshalVT(data[:size]) // it merges
		}
		data = data[size:]
	}
	return err
}
