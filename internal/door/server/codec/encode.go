package codec

import (
	"math"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/door/server/codec/transcode"
)

// Responses makes a Connect handler write responses and leave its requests empty,
// for a Decoder to fill: Connect would drop the detail of an error from its codec.
func Responses() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(encoder{"proto", AppendBinary}),
		connect.WithCodec(encoder{"json", AppendJSON}),
		// Go's clients accept gzip unasked, and it would cost more than the call.
		connect.WithCompressMinBytes(math.MaxInt),
	)
}

type encoder struct {
	name   string
	append func([]byte, proto.Message) ([]byte, error)
}

func (e encoder) Name() string { return e.name }

func (encoder) Unmarshal([]byte, any) error { return nil }

func (e encoder) Marshal(message any) ([]byte, error) { return e.MarshalAppend(nil, message) }

// MarshalAppend is how Connect offers its pooled buffers.
func (e encoder) MarshalAppend(buffer []byte, message any) ([]byte, error) {
	return e.append(buffer, message.(proto.Message))
}

// AppendBinary writes a response in protobuf's binary form.
func AppendBinary(buffer []byte, message proto.Message) ([]byte, error) {
	fast, ok := message.(interface {
		SizeVT() int
		MarshalToSizedBufferVT([]byte) (int, error)
	})
	if !ok { // gRPC's status, which carries an error's details
		return proto.MarshalOptions{}.MarshalAppend(buffer, message)
	}
	start, size := len(buffer), fast.SizeVT()
	buffer = slices.Grow(buffer, size)[:start+size]
	_, err := fast.MarshalToSizedBufferVT(buffer[start:])
	return buffer, err
}

// AppendJSON writes a response in JSON, with its default values.
func AppendJSON(buffer []byte, message proto.Message) ([]byte, error) {
	if binary, err := AppendBinary(nil, message); err == nil {
		// Names, base64 and times about triple a batch of small messages, and base64 alone adds a third.
		room := len(binary)*4/3 + min(2*len(binary), 1<<20)
		if text, ok := transcode.AppendJSON(slices.Grow(buffer, room), message.ProtoReflect().Descriptor(), binary); ok {
			return text, nil
		}
	}
	return protojson.MarshalOptions{EmitDefaultValues: true}.MarshalAppend(buffer, message)
}
