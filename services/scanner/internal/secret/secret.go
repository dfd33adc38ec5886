// Package secret swaps the values and keys of Secrets for stand-ins before they leave the scanner.
package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const keySize = 32

// Masker makes stand-ins. With the same key, equal values get equal stand-ins, so that caches work.
type Masker struct {
	key []byte
	// Reveal leaves values as they are. They are still flagged with origin.FromSecret.
	Reveal bool
}

// New returns a masker with a random key.
func New() Masker {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	return Masker{key: key}
}

// FromSharedSecret returns a masker whose key is derived from a secret, so that replicas can share the key.
func FromSharedSecret(shared string) Masker {
	key := sha256.Sum256([]byte(shared))
	return Masker{key: key[:]}
}

// Load returns a masker whose key is kept in a file in dir. It creates the file if there is none.
func Load(dir string) (Masker, error) {
	name := filepath.Join(dir, "stand-in.key")
	key, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = createKeyFile(name)
		if err == nil {
			key, err = os.ReadFile(name)
		}
	}
	if err == nil && len(key) != keySize {
		err = fmt.Errorf("%s is damaged; delete the file, and Pawl creates a new one", name)
	}
	return Masker{key: key}, err
}

// createKeyFile links a finished file into place, so that processes that start together agree on the key.
func createKeyFile(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	temporary := name + "." + rand.Text()
	defer func() { _ = os.Remove(temporary) }()
	if err := os.WriteFile(temporary, New().key, 0o600); err != nil {
		return err
	}
	if err := os.Link(temporary, name); err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Rename(temporary, name) // the file system has no hard links
	}
	return nil
}

// Mask swaps each string and number for a stand-in of the same type, and flags every leaf with origin.FromSecret.
// Booleans, nulls and empty values stay as they are, and so do keys: see MaskKey.
func (m Masker) Mask(n *yamltree.Node) *yamltree.Node {
	return n.MapLeaves(func(leaf yamltree.Node) yamltree.Node {
		switch {
		case m.Reveal || leaf.Value == "":
		case leaf.Kind == yamltree.String:
			leaf.Value = "pawl-secret-" + hex.EncodeToString(m.hash(leaf.Value)[:8])
		case leaf.Kind == yamltree.Number:
			leaf.Value = m.maskNumber(leaf.Value)
		}
		leaf.Marked = leaf.Value + origin.Markers(leaf.Marked) + origin.FromSecret.Marker()
		return leaf
	})
}

// maskNumber returns a stand-in below a million, because Helm prints larger numbers with an exponent.
func (m Masker) maskNumber(value string) string {
	standIn := strconv.FormatUint(100_000+binary.BigEndian.Uint64(m.hash(value))%900_000, 10)
	if strings.Contains(value, ".") {
		standIn += ".5"
	}
	return standIn
}

func (m Masker) hash(value string) []byte {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(value))
	return mac.Sum(nil)
}
