package client

import (
	"fmt"
	"slices"
)

// codec is protobuf's binary form, through the generated methods that use no reflection.
type codec struct{}

type wireMessage interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

func (codec) Name() string { return "proto" }

func (c codec) Marshal(message any) ([]byte, error) { return c.MarshalAppend(nil, message) }

// MarshalAppend lets Connect reuse its buffers.
func (codec) MarshalAppend(buffer []byte, message any) ([]byte, error) {
	m, ok := message.(wireMessage)
	if !ok {
		return nil, fmt.Errorf("%T is not a message of the API", message)
	}
	start, size := len(buffer), m.SizeVT()
	buffer = slices.Grow(buffer, size)[:start+size]
	_, err := m.MarshalToSizedBufferVT(buffer[start:])
	return buffer, err
}

func (codec) Unmarshal(data []byte, message any) error {
	m, ok := message.(wireMessage)
	if !ok {
		return fmt.Errorf("%T is not a message of the API", message)
	}
	return m.UnmarshalVT(data)
}
