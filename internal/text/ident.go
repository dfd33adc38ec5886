package text

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// HashID returns the same identifier whenever it is given the same parts.
func HashID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:10])
}
