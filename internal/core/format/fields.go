package format

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// CheckFields fails if an encoding of m's type has, at any depth, a field that this release does
// not know. A decoder would skip it, and this replica would then differ from those that know it.
func CheckFields(m proto.Message, encoded []byte) error {
	return checkFields(m.ProtoReflect().Descriptor(), encoded)
}

func checkFields(message protoreflect.MessageDescriptor, encoded []byte) error {
	for fields := message.Fields(); len(encoded) > 0; {
		number, wire, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return fmt.Errorf("%s: %w", message.Name(), protowire.ParseError(size))
		}
		field := fields.ByNumber(number)
		if field == nil {
			return fmt.Errorf("%s has a field %d, which is in no format up to %d: %w", message.Name(), number, Latest, ErrNewer)
		}
		if inner := field.Message(); inner != nil && wire == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(encoded)
			content, _ := protowire.ConsumeBytes(encoded[tag:])
			if err := checkFields(inner, content); err != nil {
				return err
			}
		}
		encoded = encoded[size:]
	}
	return nil
}
