package history

import (
	"bytes"
	"crypto/sha256"
)

// appendChecksum prepares content for the disk cache. Damage must be detected, because it could hide a rollback.
func appendChecksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

// verifyChecksum returns a cached file without its checksum, or nil if the file is absent or damaged.
func verifyChecksum(file []byte) []byte {
	end := len(file) - sha256.Size
	if end < 0 {
		return nil
	}
	sum := sha256.Sum256(file[:end])
	if !bytes.Equal(sum[:], file[end:]) {
		return nil
	}
	return file[:end]
}
