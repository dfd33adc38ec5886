package text

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// HashID returns an id of 20 hexadecimal digits that depends only on the parts. Such ids are stored, so the algorithm
// must not change.
func HashID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:10])
}

// ShortHash abbreviates a commit hash.
func ShortHash(hash string) string { return hash[:min(len(hash), 8)] }

// ShortDigest abbreviates an image's digest, and drops its algorithm.
func ShortDigest(digest string) string { return ShortHash(digest[strings.Index(digest, ":")+1:]) }

// WithDigest formats a version and an abbreviated digest as VERSION@DIGEST. Without a digest it returns the version.
func WithDigest(version, digest string) string {
	if digest == "" {
		return version
	}
	return version + "@" + ShortDigest(digest)
}
