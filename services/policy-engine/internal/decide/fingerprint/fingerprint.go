// Package fingerprint derives cache keys from the structure of Go values.
//
// A fingerprint covers everything that can be reached from a value: every field, exported or not, and the target of
// every pointer, cycles included. A function whose result is cached under the fingerprint of its argument therefore
// cannot read an input that the key leaves out. Adding a field to the argument adds the field to the key.
//
// There are two exceptions, and both are explicit. A field with the tag `fingerprint:"derived"` is skipped: use the
// tag only for an index or a memo that is computed from the other fields of the same struct. A pointer type that is
// passed to New counts by its String method.
//
// A type that has no meaningful fingerprint, such as a function or a channel, causes a panic even if the value is nil.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// Remembering a sum takes memory, so it is done only where hashing again would take longer than these many bytes do.
const (
	minKeptMessageBytes = 512
	minKeptValueBytes   = 4 << 10
)

// Sum is a fingerprint.
type Sum [sha256.Size]byte

// Hasher computes fingerprints. It remembers the sums of the pointers in large values, so a value must not change
// until the next call of Prune, and a protobuf message must never change. A Hasher is not safe for concurrent use.
type Hasher struct {
	encoders map[reflect.Type]encoder
	// buffer has the encodings of the values that are being hashed, the innermost last.
	buffer []byte

	// messages outlives Prune, because most messages are the same from one round to the next.
	messages map[proto.Message]*keptSum
	// usedCount is how many of those are marked as used, and sweptCount how many there were after the last sweep.
	usedCount, sweptCount int
	// nodes has the other pointers that have been followed since the last Prune.
	nodes map[any]node
	// added has the nodes that the current call of Sum has added, and hashedBytes is the size of their encodings.
	added       []any
	hashedBytes int

	// open is the stack of Tarjan's algorithm: the pointers whose cycle has not been encoded completely.
	open []any
	// current is the position in open of the pointer whose target is being encoded, and lowest is the lowest
	// position that this target has been found to lead back to.
	current, lowest int
}

type keptSum struct {
	sum    Sum
	isUsed bool
}

// node is a pointer's position in Hasher.open, or its fingerprint once that is known.
type node struct {
	position int
	isDone   bool
	sum      Sum
}

// New returns a Hasher. Pointers of the same types as the examples count only by what their String method returns,
// which suits a compiled form of some text, such as a *regexp.Regexp.
func New(examples ...fmt.Stringer) *Hasher {
	h := &Hasher{
		encoders: map[reflect.Type]encoder{},
		messages: map[proto.Message]*keptSum{},
		nodes:    map[any]node{},
	}
	for _, example := range examples {
		h.encoders[reflect.TypeOf(example)] = h.encodeStringer
	}
	return h
}

// Sum returns the fingerprint of a value. Values that differ have different fingerprints. Equal values that were
// built in the same way and are hashed in the same order have equal fingerprints.
func (h *Hasher) Sum(value any) Sum {
	h.buffer = h.buffer[:0]
	h.hashedBytes = 0
	h.encoderFor(reflect.TypeOf(value))(reflect.ValueOf(value))
	if h.hashedBytes < minKeptValueBytes {
		for _, pointer := range h.added {
			delete(h.nodes, pointer)
		}
	}
	clear(h.added)
	h.added = h.added[:0]
	return sha256.Sum256(h.buffer)
}

// Prune forgets all pointers except messages. It forgets the unused messages too, but only once half of the messages
// have been used or their number has grown by a quarter, since a round that hashes little says little about the rest.
func (h *Hasher) Prune() {
	h.nodes = map[any]node{}
	if 2*h.usedCount < len(h.messages) && 4*len(h.messages) <= 5*h.sweptCount {
		return
	}
	maps.DeleteFunc(h.messages, func(_ proto.Message, known *keptSum) bool {
		wasUsed := known.isUsed
		known.isUsed = false
		return !wasUsed
	})
	h.usedCount = 0
	h.sweptCount = len(h.messages)
}

// The first byte of the encoding of a pointer or an interface.
const (
	markNil byte = iota
	markValue
	markCycle
)

func (h *Hasher) writeSum(sum Sum) {
	h.buffer = append(h.buffer, markValue)
	h.buffer = append(h.buffer, sum[:]...)
}

func (h *Hasher) writeMessage(message proto.Message) {
	known := h.messages[message]
	if known == nil {
		start := len(h.buffer)
		extended, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(h.buffer, message)
		if err != nil {
			panic(fmt.Sprintf("fingerprint: cannot encode a %T: %v", message, err))
		}
		sum := sha256.Sum256(extended[start:])
		h.buffer = extended[:start]
		if len(extended)-start < minKeptMessageBytes {
			h.writeSum(sum)
			return
		}
		known = &keptSum{sum: sum}
		h.messages[message] = known
	}
	if !known.isUsed {
		known.isUsed = true
		h.usedCount++
	}
	h.writeSum(known.sum)
}

// writePointer writes the fingerprint of a pointer's target, or a relative position if the pointer closes a cycle.
func (h *Hasher) writePointer(pointer any, target reflect.Value, encodeTarget encoder) {
	switch known, isKnown := h.nodes[pointer]; {
	case !isKnown:
		h.writeSum(h.visit(pointer, target, encodeTarget))
	case known.isDone:
		h.writeSum(known.sum)
	default:
		h.lowest = min(h.lowest, known.position)
		h.buffer = append(h.buffer, markCycle)
		h.buffer = binary.AppendVarint(h.buffer, int64(h.current-known.position))
	}
}

// visit hashes the target of a pointer that has not been seen before.
func (h *Hasher) visit(pointer any, target reflect.Value, encodeTarget encoder) Sum {
	position := len(h.open)
	h.open = append(h.open, pointer)
	h.added = append(h.added, pointer)
	h.nodes[pointer] = node{position: position}
	outerCurrent := h.current
	outerLowest := h.lowest
	h.current = position
	h.lowest = position

	start := len(h.buffer)
	encodeTarget(target)
	sum := Sum(sha256.Sum256(h.buffer[start:]))
	h.hashedBytes += len(h.buffer) - start
	h.buffer = h.buffer[:start]

	if h.lowest == position {
		h.closeCycle(position, sum)
	}
	h.current = outerCurrent
	h.lowest = min(h.lowest, outerLowest)
	return sum
}

// closeCycle records the fingerprints of the pointers in open from a position on, which all lead to each other.
// The sum of the first pointer covers them all, so each of the others is identified by that sum and its offset.
func (h *Hasher) closeCycle(position int, sum Sum) {
	h.nodes[h.open[position]] = node{isDone: true, sum: sum}
	var scratch [sha256.Size + binary.MaxVarintLen64]byte
	copy(scratch[:], sum[:])
	for offset, pointer := range h.open[position+1:] {
		identity := binary.AppendUvarint(scratch[:sha256.Size], uint64(offset))
		h.nodes[pointer] = node{isDone: true, sum: sha256.Sum256(identity)}
	}
	clear(h.open[position:])
	h.open = h.open[:position]
}
