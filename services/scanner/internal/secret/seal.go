package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
)

// nonceSize is the size of an AES-GCM nonce.
const nonceSize = 12

// ErrOtherKey means that content was sealed by a masker with another key.
var ErrOtherKey = errors.New("it was read by a scanner with another key; give all scanners the same standInKey")

// Seal encrypts content from a Secret, so that it can travel over the bus to any scanner that has the same key. Like a
// stand-in, the result is equal for equal content.
func (m Masker) Seal(content string) []byte {
	const nonceLabel = "\xffnonce of "
	nonce := m.hash(nonceLabel + content)[:nonceSize:nonceSize]
	return m.newCipher().Seal(nonce, nonce, []byte(content), nil)
}

// Unseal returns the content that Seal has encrypted.
func (m Masker) Unseal(sealed []byte) ([]byte, error) {
	if len(sealed) < nonceSize {
		return nil, ErrOtherKey
	}
	content, err := m.newCipher().Open(nil, sealed[:nonceSize], sealed[nonceSize:], nil)
	if err != nil {
		return nil, ErrOtherKey
	}
	return content, nil
}

func (m Masker) newCipher() cipher.AEAD {
	// No value can have this text, so no value's stand-in gives the key away.
	const keyLabel = "\xffkey of seals"
	block, _ := aes.NewCipher(m.hash(keyLabel)) // a SHA-256 has the size of an AES key
	aead, _ := cipher.NewGCM(block)             // AES has the block size that GCM needs
	return aead
}
