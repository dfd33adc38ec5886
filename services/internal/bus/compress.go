package bus

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/s2"
)

// compressedPrefix starts a chunk that is compressed with S2. A chunk without it is from an earlier release, and holds
// the blob's bytes as they are. No protobuf message starts with a zero byte.
const compressedPrefix = "\x00pawl-s2"

func compressChunk(chunk []byte) []byte {
	stored := make([]byte, len(compressedPrefix)+s2.MaxEncodedLen(len(chunk)))
	start := copy(stored, compressedPrefix)
	compressed := s2.Encode(stored[start:], chunk)
	return stored[:start+len(compressed)]
}

// appendChunk appends to data the bytes that a stored chunk stands for. It appends a chunk that cannot be decompressed
// as it is, so that the blob's hash decides whether the blob is damaged.
func appendChunk(data, stored []byte) []byte {
	compressed, isCompressed := bytes.CutPrefix(stored, []byte(compressedPrefix))
	size, err := s2.DecodedLen(compressed)
	if !isCompressed || err != nil || size > chunkSize {
		return append(data, stored...)
	}
	data = slices.Grow(data, size)
	end := len(data) + size
	if _, err := s2.Decode(data[len(data):end], compressed); err != nil {
		return append(data, stored...)
	}
	return data[:end]
}
