package bus

import (
	"fmt"

	"google.golang.org/protobuf/proto"
)

// encode marshals deterministically, because ids and digests are hashes of the result.
func encode(message proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(message)
}

func decode[T proto.Message](data []byte) (T, error) {
	message := newMessage[T]()
	if err := proto.Unmarshal(data, message); err != nil {
		return message, fmt.Errorf("decoding a stored %s: %w", proto.MessageName(message), err)
	}
	return message, nil
}

// newMessage returns an empty message of type T that is not nil.
func newMessage[T proto.Message]() T {
	var none T
	message, _ := none.ProtoReflect().New().Interface().(T)
	return message
}
