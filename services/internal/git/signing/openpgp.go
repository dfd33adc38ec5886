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

func openPGPSigner(armoured, passphrase string) (signer, error) {
	ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(armoured))
	if err != nil {
		return nil, fmt.Errorf("reading the OpenPGP key: %w", err)
	}
	if len(ring) != 1 {
		return nil, fmt.Errorf("there are %d OpenPGP keys; export just the one to sign with", len(ring))
	}
	entity := ring[0]
	// The newest signing subkey is used, and must not be one that stayed on a card.
	entity.Subkeys = slices.DeleteFunc(entity.Subkeys, func(subkey openpgp.Subkey) bool { return isAbsent(subkey.PrivateKey) })
	return func(payload []byte, now time.Time) ([]byte, error) {
		key, found := entity.SigningKey(now)
		switch {
		case !found || isAbsent(key.PrivateKey):
			return nil, fmt.Errorf("the OpenPGP key %s %s", entity.PrimaryKey.KeyIdString(), whyUnfit(entity, now))
		case key.PrivateKey.Encrypted && passphrase == "":
			return nil, errNeedsPassphrase
		case key.PrivateKey.Decrypt([]byte(passphrase)) != nil:
			return nil, errWrongPassphrase
		}
		var signature bytes.Buffer
		err := openpgp.ArmoredDetachSign(&signature, entity, bytes.NewReader(payload), &packet.Config{Time: func() time.Time { return now }})
		return signature.Bytes(), err
	}, nil
}

func isAbsent(key *packet.PrivateKey) bool { return key == nil || key.Dummy() }

func whyUnfit(entity *openpgp.Entity, now time.Time) string {
	if entity.Revoked(now) {
		return "is revoked"
	}
	own, _ := entity.PrimarySelfSignature()
	if why := lapse(entity.PrimaryKey, own, now); why != "" {
		return why
	}
	for _, subkey := range slices.Backward(entity.Subkeys) {
		if why := lapse(subkey.PublicKey, subkey.Sig, now); why != "" && subkey.Sig.FlagSign {
			return "has a signing subkey that " + why
		}
	}
	return "has no secret part that may sign"
}

// lapse is "" while a key is within its lifetime.
func lapse(key *packet.PublicKey, binding *packet.Signature, now time.Time) string {
	switch {
	case key.CreationTime.After(now):
		return "is not valid until " + key.CreationTime.UTC().Format(time.RFC3339)
	case binding != nil && key.KeyExpired(binding, now):
		return "expired on " + key.CreationTime.Add(time.Duration(*binding.KeyLifetimeSecs)*time.Second).UTC().Format(time.DateOnly)
	}
	return ""
}
