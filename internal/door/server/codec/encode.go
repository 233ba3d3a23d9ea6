package codec

import (
	"math"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Responses makes a Connect handler write responses and leave its requests empty,
// for a Decoder to fill: Connect would drop the detail of an error from its codec.
func Responses() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(encoder{"proto", appendBinary}),
		connect.WithCodec(encoder{"json", protojson.MarshalOptions{EmitDefaultValues: true}.MarshalAppend}),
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

func appendBinary(buffer []byte, message proto.Message) ([]byte, error) {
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
