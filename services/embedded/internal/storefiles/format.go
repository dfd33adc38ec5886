package storefiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/minio/highwayhash"
)

// This file parses the formats of nats-server's file store (server/filestore.go). The server verifies a record only
// when it reads that record, and silently truncates the file if the record is corrupt. Pawl therefore verifies the
// files before the server starts.

// A record consists of: its length (4 bytes), sequence (8), time (8), the subject's length (2), the subject, the
// headers' length (4, only if there are headers), the headers, the data, and a checksum (8).
const (
	sequenceOffset      = 4
	subjectLengthOffset = 20
	headerSize          = 22
	headersLengthSize   = 4
	checksumSize        = 8

	// hasHeadersBit is a flag in the record's length.
	hasHeadersBit = 1 << 31
	// erasedBit and tombstoneBit are flags in the record's sequence.
	erasedBit    = 1 << 63
	tombstoneBit = 1 << 62
)

// checksum computes the server's keyed hash of the parts. name identifies the block, stream or consumer.
func checksum(name string, parts ...[]byte) []byte {
	key := sha256.Sum256([]byte(name))
	hash, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	for _, part := range parts {
		_, _ = hash.Write(part) // writing to a hash never fails
	}
	return hash.Sum(nil)
}

// record is one message in a block, or the tombstone of a deleted message.
type record struct {
	sequence    uint64
	subject     string
	size        int
	isTombstone bool
}

// blockEnding says what follows the valid records of a block.
type blockEnding int

const (
	// endsWhole means that nothing follows.
	endsWhole blockEnding = iota
	// endsTorn means that an incomplete record follows, as after an interrupted write.
	endsTorn
	// endsInBadRecord means that one final record follows, and fails its checksum.
	endsInBadRecord
	// endsCorrupt means that a record follows that fails its checksum, and that more bytes follow that record.
	endsCorrupt
)

// readBlock returns the valid records at the start of a block. name is the stream's name and the block's number.
func readBlock(name string, content []byte) ([]record, blockEnding) {
	var records []record
	for len(content) > 0 {
		// After a power cut, a file may end in zeros where a write was under way.
		if len(content) < headerSize || isZeros(content) {
			return records, endsTorn
		}
		size := binary.LittleEndian.Uint32(content) &^ hasHeadersBit
		if int(size) > len(content) {
			return records, endsTorn
		}
		next, isValid := readRecord(name, content[:size])
		if !isValid && int(size) == len(content) {
			return records, endsInBadRecord
		}
		if !isValid {
			return records, endsCorrupt
		}
		records = append(records, next)
		content = content[size:]
	}
	return records, endsWhole
}

func isZeros(content []byte) bool {
	return !slices.ContainsFunc(content, func(b byte) bool { return b != 0 })
}

func readRecord(name string, content []byte) (_ record, isValid bool) {
	if len(content) < headerSize+checksumSize {
		return record{}, false
	}
	subjectEnd := headerSize + int(binary.LittleEndian.Uint16(content[subjectLengthOffset:]))
	bodyStart := subjectEnd
	bodyEnd := len(content) - checksumSize
	hasHeaders := binary.LittleEndian.Uint32(content)&hasHeadersBit != 0
	if hasHeaders {
		bodyStart += headersLengthSize
	}
	if bodyStart > bodyEnd {
		return record{}, false
	}
	subject := content[headerSize:subjectEnd]
	body := content[bodyStart:bodyEnd]
	sequenceAndTime := content[sequenceOffset:subjectLengthOffset]
	if !bytes.Equal(checksum(name, sequenceAndTime, subject, body), content[bodyEnd:]) {
		return record{}, false
	}
	// The checksum does not cover the lengths of the subject and the headers. If either length is wrong, the headers
	// do not end where their length says.
	if hasHeaders && !headersHaveLength(body, binary.LittleEndian.Uint32(content[subjectEnd:])) {
		return record{}, false
	}
	sequence := binary.LittleEndian.Uint64(content[sequenceOffset:])
	return record{
		sequence:    sequence &^ (erasedBit | tombstoneBit),
		subject:     string(subject),
		size:        len(content),
		isTombstone: sequence&(erasedBit|tombstoneBit) != 0,
	}, true
}

// headersHaveLength reports whether the headers at the start of body, which end in an empty line, have the
// given length.
func headersHaveLength(body []byte, length uint32) bool {
	const emptyLine = "\r\n\r\n"
	return bytes.Index(body, []byte(emptyLine))+len(emptyLine) == int(length)
}

// isIndexTorn reports whether an index.db that fails its checksum looks like an interrupted write. The server
// overwrites that file in place, so a kill or a full disk leaves it empty, zeroed, or ending at a sector boundary.
func isIndexTorn(content []byte) bool {
	const sectorSize = 512
	return len(content)%sectorSize == 0 || isZeros(content)
}

// readIndex returns the last sequence that a stream's index.db records.
func readIndex(stream string, content []byte) (last uint64, isValid bool) {
	// Two magic bytes are followed by varints: the number of messages, the number of bytes, the first sequence, the
	// first time, and the last sequence.
	const magicSize, lastSequenceField = 2, 4
	end := len(content) - checksumSize
	if end < magicSize || !bytes.Equal(checksum(stream, content[:end]), content[end:]) {
		return 0, false
	}
	numbers := content[magicSize:end]
	for range lastSequenceField + 1 {
		var size int
		last, size = binary.Uvarint(numbers)
		if size <= 0 {
			return 0, false
		}
		numbers = numbers[size:]
	}
	return last, true
}

// isMetadataValid checks a meta.inf against its meta.sum. name is STREAM or STREAM/CONSUMER.
func isMetadataValid(name string, content, sum []byte) bool {
	return hex.EncodeToString(checksum(name, content)) == string(sum)
}

// isConsumerStateValid checks a consumer's o.dat. That file has no checksum, so this checks only its structure, and
// that the consumer is not ahead of the stream's last sequence.
func isConsumerStateValid(content []byte, lastSequence uint64) bool {
	// The magic byte and the format version are followed by varints. The first four are the acknowledged and the
	// delivered position, each as a consumer sequence and a stream sequence. Then come the list of pending messages and
	// the list of redelivered messages, each preceded by its length.
	const (
		magic, version    = 22, 2
		acknowledgedField = 1
		deliveredField    = 3
		pendingCountField = 4
		minFields         = 6
		// A list of pending messages that is not empty starts with a base timestamp.
		timestampFields      = 1
		fieldsPerPending     = 3
		fieldsPerRedelivered = 2
	)
	rest, hasMagic := bytes.CutPrefix(content, []byte{magic, version})
	fields, isComplete := readVarints(rest)
	if !hasMagic || !isComplete || len(fields) < minFields {
		return false
	}
	if fields[acknowledgedField] > fields[deliveredField] || fields[deliveredField] > lastSequence {
		return false
	}
	if fields[pendingCountField] > uint64(len(fields)) {
		return false
	}
	redeliveredCountField := pendingCountField + 1
	if pending := int(fields[pendingCountField]); pending > 0 {
		redeliveredCountField += timestampFields + fieldsPerPending*pending
	}
	if redeliveredCountField >= len(fields) {
		return false
	}
	redeliveredFields := fields[redeliveredCountField+1:]
	return uint64(len(redeliveredFields)) == fieldsPerRedelivered*fields[redeliveredCountField]
}

// readVarints parses content as a sequence of unsigned varints, and reports whether all of it could be parsed.
func readVarints(content []byte) (numbers []uint64, isComplete bool) {
	for len(content) > 0 {
		number, size := binary.Uvarint(content)
		if size <= 0 {
			return nil, false
		}
		numbers = append(numbers, number)
		content = content[size:]
	}
	return numbers, true
}
