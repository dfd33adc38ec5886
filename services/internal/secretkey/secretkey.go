// Package secretkey hides the keys that only a Secret has, such as the TOKEN of "apiKeys: {TOKEN: admin}".
//
// The scanner replaces each such key by a stand-in, which holds a salted hash of the key and the salt. Whoever
// has the chart can then hash the chart's own words, and so restore just the keys that the chart names. What
// people see is the short form of a stand-in. It lacks the salt, so a guess cannot be tested against it.
package secretkey

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// Prefix starts every stand-in for a key.
const Prefix = "pawl-key-"

const (
	hashDigits = 12
	// SaltSize is the length of a salt, in bytes.
	SaltSize = 8
)

// fullForm matches a full stand-in, and captures its short form and its salt. The suffix for the key's character class
// may follow.
var fullForm = regexp.MustCompile(`(` + Prefix + `[0-9a-f]{12})-([0-9a-f]{16})(?:-[uw])?`)

// StandIn returns the full stand-in for a key. A key that is a stand-in or one of commonKeys is returned as it is.
func StandIn(key string, salt [SaltSize]byte) string {
	if IsStandIn(key) || commonKeys[key] {
		return key
	}
	hexSalt := hex.EncodeToString(salt[:])
	return shortForm(key, hexSalt) + "-" + hexSalt + classSuffix(key)
}

func shortForm(key, salt string) string {
	hash := sha256.Sum256([]byte(salt + key))
	return Prefix + hex.EncodeToString(hash[:hashDigits/2])
}

// parseStandIn returns the short form and the salt of a full stand-in.
func parseStandIn(key string) (short, salt string, isStandIn bool) {
	if !strings.HasPrefix(key, Prefix) {
		return "", "", false
	}
	parts := fullForm.FindStringSubmatch(key)
	if parts == nil || parts[0] != key {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// IsStandIn reports whether a key is a full stand-in.
func IsStandIn(key string) bool {
	_, _, isStandIn := parseStandIn(key)
	return isStandIn
}

// Shorten replaces each full stand-in in a text by its short form.
func Shorten(text string) string {
	if !strings.Contains(text, Prefix) {
		return text
	}
	return fullForm.ReplaceAllString(text, "$1")
}

// Same reports whether stored is key, or is a full stand-in whose short form or real name is key.
func Same(stored, key string) bool {
	if stored == key {
		return true
	}
	short, salt, isStandIn := parseStandIn(stored)
	return isStandIn && (short == key || short == shortForm(key, salt))
}

// commonKeys are never masked. So many charts have these keys that they reveal nothing. The scanner needs the keys that
// make up an image's reference, and Kubernetes needs the keys that charts pass on without naming them.
var commonKeys = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`
		global image images repository repo registry defaultRegistry tag digest sha version
		imageRepository imageName imageRegistry imageTag imageDigest
		apiVersion kind metadata spec data name namespace labels annotations enabled type
		env value valueFrom secretKeyRef configMapKeyRef key resources limits requests cpu memory
		auth user username password secret token host port url database
		config service ingress hosts tls persistence replicas replicaCount logLevel debug existingSecret`) {
		words[word] = true
	}
	return words
}()
