package fingerprint

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// encoder appends an unambiguous encoding of a value of one type to the Hasher's buffer.
type encoder func(value reflect.Value)

func (h *Hasher) encoderFor(t reflect.Type) encoder {
	if known := h.encoders[t]; known != nil {
		return known
	}
	// A type that refers to itself finds this forwarding encoder.
	var built encoder
	h.encoders[t] = func(value reflect.Value) { built(value) }
	built = h.newEncoder(t)
	h.encoders[t] = built
	return built
}

func (h *Hasher) newEncoder(t reflect.Type) encoder {
	switch t.Kind() {
	case reflect.Bool:
		return func(value reflect.Value) { h.writeBool(value.Bool()) }
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return func(value reflect.Value) { h.buffer = binary.AppendVarint(h.buffer, value.Int()) }
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return func(value reflect.Value) { h.buffer = binary.AppendUvarint(h.buffer, value.Uint()) }
	case reflect.String:
		return func(value reflect.Value) { h.writeString(value.String()) }
	case reflect.Slice, reflect.Array:
		return h.listEncoder(t)
	case reflect.Struct:
		return h.structEncoder(t)
	case reflect.Pointer:
		return h.pointerEncoder(t)
	case reflect.Interface:
		return h.encodeInterface
	case reflect.Map:
		return h.mapEncoder(t)
	default:
		panic(fmt.Sprintf("fingerprint: cannot hash a %s", t))
	}
}

func (h *Hasher) writeBool(isTrue bool) {
	if isTrue {
		h.buffer = append(h.buffer, 1)
	} else {
		h.buffer = append(h.buffer, 0)
	}
}

func (h *Hasher) writeLength(length int) { h.buffer = binary.AppendUvarint(h.buffer, uint64(length)) }

func (h *Hasher) writeString(text string) {
	h.writeLength(len(text))
	h.buffer = append(h.buffer, text...)
}

func (h *Hasher) listEncoder(t reflect.Type) encoder {
	encodeItem := h.encoderFor(t.Elem())
	return func(list reflect.Value) {
		h.writeLength(list.Len())
		for i := range list.Len() {
			encodeItem(list.Index(i))
		}
	}
}

func (h *Hasher) structEncoder(t reflect.Type) encoder {
	type field struct {
		index  int
		encode encoder
	}
	var fields []field
	for i := range t.NumField() {
		if t.Field(i).Tag.Get("fingerprint") != "derived" {
			fields = append(fields, field{index: i, encode: h.encoderFor(t.Field(i).Type)})
		}
	}
	return func(value reflect.Value) {
		for _, f := range fields {
			f.encode(value.Field(f.index))
		}
	}
}

func (h *Hasher) mapEncoder(t reflect.Type) encoder {
	if t.Key().Kind() != reflect.String {
		panic(fmt.Sprintf("fingerprint: cannot hash a %s, because only string keys can be sorted", t))
	}
	encodeItem := h.encoderFor(t.Elem())
	return func(value reflect.Value) {
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		h.writeLength(len(keys))
		for _, key := range keys {
			h.writeString(key.String())
			encodeItem(value.MapIndex(key))
		}
	}
}

func (h *Hasher) pointerEncoder(t reflect.Type) encoder {
	if isMessage(t) {
		return h.encodeMessage
	}
	encodeTarget := h.encoderFor(t.Elem())
	return func(pointer reflect.Value) {
		if pointer.IsNil() {
			h.buffer = append(h.buffer, markNil)
			return
		}
		h.writePointer(pointerIn(pointer), pointer.Elem(), encodeTarget)
	}
}

// isMessage reports whether a pointer type is a generated protobuf message. A struct that embeds a message has the
// message's methods too, but its other fields must be hashed as well.
func isMessage(t reflect.Type) bool {
	if !t.Implements(reflect.TypeFor[proto.Message]()) {
		return false
	}
	for field := range t.Elem().Fields() {
		if field.Anonymous {
			return false
		}
	}
	return true
}

func (h *Hasher) encodeMessage(pointer reflect.Value) {
	if pointer.IsNil() {
		h.buffer = append(h.buffer, markNil)
		return
	}
	message, _ := pointerIn(pointer).(proto.Message) // isMessage has checked the type
	h.writeMessage(message)
}

func (h *Hasher) encodeStringer(pointer reflect.Value) {
	if pointer.IsNil() {
		h.buffer = append(h.buffer, markNil)
		return
	}
	stringer, _ := pointerIn(pointer).(fmt.Stringer) // New takes only Stringers
	h.writePointer(stringer, pointer, func(reflect.Value) { h.writeString(stringer.String()) })
}

func (h *Hasher) encodeInterface(value reflect.Value) {
	if value.IsNil() {
		h.buffer = append(h.buffer, markNil)
		return
	}
	content := value.Elem()
	h.buffer = append(h.buffer, markValue)
	h.writeString(content.Type().String())
	h.encoderFor(content.Type())(content)
}

// pointerIn is Value.Interface for a pointer, but also works for a pointer in an unexported field.
func pointerIn(pointer reflect.Value) any {
	if pointer.CanInterface() {
		return pointer.Interface()
	}
	return reflect.NewAt(pointer.Type().Elem(), pointer.UnsafePointer()).Interface()
}
