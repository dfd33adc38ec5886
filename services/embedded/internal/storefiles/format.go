package storefiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/minio/highwayhash"
)

// This file reads the formats of nats-server's file store (server/filestore.go). The server checks a record only
// when it needs it, and then cuts the file short without a word, so the files are read before it starts.

// A record is: length (4 bytes), sequence (8), time (8), subject's length (2), subject, headers' length (4, if it
// has headers), headers, data, checksum (8).
const (
	headerSize   = 22
	checksumSize = 8

	hasHeadersBit = 1 << 31
	erasedBit     = 1 << 63
	tombstoneBit  = 1 << 62
)

// checksum is the server's hash of the parts, keyed by the name of what they belong to.
func checksum(name string, parts ...[]byte) []byte {
	key := sha256.Sum256([]byte(name))
	hash, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	for _, part := range parts {
		_, _ = hash.Write(part) // a hash takes every write
	}
	return hash.Sum(nil)
}

// record is one message in a block, or the tombstone of one.
type record struct {
	sequence    uint64
	subject     string
	size        int
	isTombstone bool
}

// ending says how a block's sound records end.
type ending int

const (
	// endsWhole means that nothing follows them.
	endsWhole ending = iota
	// endsTorn means that the start of a record follows them, as after a write that was cut short.
	endsTorn
	// endsInBadRecord means that one last record follows them, which fails its checksum.
	endsInBadRecord
	// endsCorrupt means that a record that fails its checksum follows them, and more behind it.
	endsCorrupt
)

// readBlock returns the sound records at the start of a block. name is the stream's name and the block's number.
func readBlock(name string, content []byte) ([]record, ending) {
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
		next, isSound := readRecord(name, content[:size])
		if !isSound && int(size) == len(content) {
			return records, endsInBadRecord
		}
		if !isSound {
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

func readRecord(name string, content []byte) (_ record, isSound bool) {
	if len(content) < headerSize+checksumSize {
		return record{}, false
	}
	subjectEnd := headerSize + int(binary.LittleEndian.Uint16(content[20:]))
	bodyStart := subjectEnd
	bodyEnd := len(content) - checksumSize
	hasHeaders := binary.LittleEndian.Uint32(content)&hasHeadersBit != 0
	if hasHeaders {
		bodyStart += 4
	}
	if bodyStart > bodyEnd {
		return record{}, false
	}
	subject := content[headerSize:subjectEnd]
	body := content[bodyStart:bodyEnd]
	if !bytes.Equal(checksum(name, content[4:20], subject, body), content[bodyEnd:]) {
		return record{}, false
	}
	// The checksum covers neither length, but a wrong one shows in where the subject and the headers end.
	if hasHeaders && !endsHeaders(body, binary.LittleEndian.Uint32(content[subjectEnd:])) {
		return record{}, false
	}
	sequence := binary.LittleEndian.Uint64(content[4:])
	return record{
		sequence: sequence &^ (erasedBit | tombstoneBit), subject: string(subject), size: len(content),
		isTombstone: sequence&(erasedBit|tombstoneBit) != 0,
	}, true
}

// endsHeaders reports whether a message's headers, which end in an empty line, have that length.
func endsHeaders(body []byte, length uint32) bool {
	const emptyLine = "\r\n\r\n"
	return bytes.Index(body, []byte(emptyLine))+len(emptyLine) == int(length)
}

// isIndexTorn reports whether an index.db that fails its checksum looks like a write that was cut short. The server
// overwrites that file in place, so a kill or a full disk leaves it empty, or ending with a whole sector.
func isIndexTorn(content []byte) bool {
	const sectorSize = 512
	return len(content)%sectorSize == 0 || isZeros(content)
}

// readIndex returns the last sequence that a stream's index.db names.
func readIndex(stream string, content []byte) (last uint64, isSound bool) {
	// After two bytes of magic come the messages, the bytes, the first sequence and its time, and the last sequence.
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

// isMetadataSound checks a meta.inf against its meta.sum. name is the stream's, or STREAM/CONSUMER.
func isMetadataSound(name string, content, sum []byte) bool {
	return hex.EncodeToString(checksum(name, content)) == string(sum)
}

// isConsumerStateSound checks an o.dat, which has no checksum, for its shape and against its stream's last sequence.
func isConsumerStateSound(content []byte, last uint64) bool {
	rest, hasMagic := bytes.CutPrefix(content, []byte{22, 2})
	var numbers []uint64
	for len(rest) > 0 {
		number, size := binary.Uvarint(rest)
		if size <= 0 {
			return false
		}
		numbers = append(numbers, number)
		rest = rest[size:]
	}
	// Two pairs of positions come first. Then each of two lists, pending and redelivered, has its length in front.
	const fixedNumbers = 6
	if !hasMagic || len(numbers) < fixedNumbers || numbers[4] > uint64(len(numbers)) {
		return false
	}
	acknowledged := numbers[1]
	delivered := numbers[3]
	pending := int(numbers[4])
	redeliveredAt := 5
	if pending > 0 {
		redeliveredAt += 1 + 3*pending
	}
	return acknowledged <= delivered && delivered <= last &&
		redeliveredAt < len(numbers) && uint64(len(numbers)-redeliveredAt-1) == 2*numbers[redeliveredAt]
}
