package signing

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

func newOpenPGPSigner(armoured, passphrase string) (signer, error) {
	ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(armoured))
	if err != nil {
		return nil, fmt.Errorf("reading the OpenPGP key: %w", err)
	}
	if len(ring) != 1 {
		return nil, fmt.Errorf("there are %d OpenPGP keys; export just the one to sign with", len(ring))
	}
	entity := ring[0]
	// The library signs with the newest signing subkey, so remove subkeys whose secret part stayed on a smart card.
	entity.Subkeys = slices.DeleteFunc(entity.Subkeys, func(subkey openpgp.Subkey) bool {
		return lacksSecret(subkey.PrivateKey)
	})
	return func(payload []byte, now time.Time) ([]byte, error) {
		if err := unlockSigningKey(entity, passphrase, now); err != nil {
			return nil, err
		}
		var signature bytes.Buffer
		settings := &packet.Config{Time: func() time.Time { return now }}
		err := openpgp.ArmoredDetachSign(&signature, entity, bytes.NewReader(payload), settings)
		return signature.Bytes(), err
	}, nil
}

// unlockSigningKey decrypts the key or subkey with which entity signs at the time now.
func unlockSigningKey(entity *openpgp.Entity, passphrase string, now time.Time) error {
	key, found := entity.SigningKey(now)
	if !found || lacksSecret(key.PrivateKey) {
		return fmt.Errorf("the OpenPGP key %s %s", entity.PrimaryKey.KeyIdString(), whyCannotSign(entity, now))
	}
	if key.PrivateKey.Encrypted && passphrase == "" {
		return errNeedsPassphrase
	}
	if err := key.PrivateKey.Decrypt([]byte(passphrase)); err != nil {
		return errWrongPassphrase
	}
	return nil
}

func lacksSecret(key *packet.PrivateKey) bool { return key == nil || key.Dummy() }

// whyCannotSign returns the end of a sentence that starts with the key's name.
func whyCannotSign(entity *openpgp.Entity, now time.Time) string {
	if entity.Revoked(now) {
		return "is revoked"
	}
	selfSignature, _ := entity.PrimarySelfSignature()
	if reason := whyOutsideLifetime(entity.PrimaryKey, selfSignature, now); reason != "" {
		return reason
	}
	for _, subkey := range slices.Backward(entity.Subkeys) {
		if reason := whyOutsideLifetime(subkey.PublicKey, subkey.Sig, now); reason != "" && subkey.Sig.FlagSign {
			return "has a signing subkey that " + reason
		}
	}
	return "has no secret part that may sign"
}

// whyOutsideLifetime says that a key is not valid yet or has expired. It returns "" within the key's lifetime.
func whyOutsideLifetime(key *packet.PublicKey, binding *packet.Signature, now time.Time) string {
	if key.CreationTime.After(now) {
		return "is not valid until " + key.CreationTime.UTC().Format(time.RFC3339)
	}
	if binding != nil && key.KeyExpired(binding, now) {
		lifetime := time.Duration(*binding.KeyLifetimeSecs) * time.Second
		return "expired on " + key.CreationTime.Add(lifetime).UTC().Format(time.DateOnly)
	}
	return ""
}
