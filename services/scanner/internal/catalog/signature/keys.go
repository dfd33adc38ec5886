package signature

import (
	"bytes"
	"context"
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

// keys verifies with the public keys of a Secret. Like Flux, it then consults no transparency log.
type keys struct {
	secretName string
	verifiers  []sigstore.Verifier
	// hasInvalidKey is true if the Secret has a .pub entry that is not a public key.
	hasInvalidKey bool
}

func (v *Verifier) newKeys(wanted *pawlv1.Verification) (*keys, error) {
	k := &keys{secretName: wanted.GetKeySecret()}
	for _, sealed := range wanted.GetSealedKeys() {
		content, err := v.Masker.Unseal(sealed)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be used: %w", k.secretName, err)
		}
		// The parser's error is dropped, because it may quote the Secret.
		if verifier, err := parseKey(content); err == nil {
			k.verifiers = append(k.verifiers, verifier)
		} else {
			k.hasInvalidKey = true
		}
	}
	return k, nil
}

func parseKey(content []byte) (sigstore.Verifier, error) {
	key, err := cryptoutils.UnmarshalPEMToPublicKey(content)
	if err != nil {
		return nil, err
	}
	return sigstore.LoadVerifier(key, crypto.SHA256)
}

func (k *keys) verifyTagSignature(_ context.Context, signed tagSignature) error {
	return k.tryEach("its signature", func(key sigstore.Verifier) bool {
		return key.VerifySignature(bytes.NewReader(signed.signature), bytes.NewReader(signed.payload)) == nil
	})
}

func (k *keys) verifyBundle(_ context.Context, signed *bundle.Bundle, chart verify.ArtifactPolicyOption) error {
	return k.tryEach("its Sigstore bundle", func(key sigstore.Verifier) bool {
		trusted := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(key, time.Time{}, time.Time{}), nil
		})
		verifier, err := verify.NewVerifier(trusted, verify.WithNoObserverTimestamps())
		if err != nil {
			return false
		}
		_, err = verifier.Verify(signed, verify.NewPolicy(chart, verify.WithKey()))
		return err == nil
	})
}

// tryEach returns nil if any key verifies a signature. what names the signature in the error.
func (k *keys) tryEach(what string, verifies func(key sigstore.Verifier) bool) error {
	switch {
	case k.hasInvalidKey:
		// Flux gives up at an invalid key, for the running version too, unless it happens to try a good key first.
		return fetch.NewUnverifiableError(k.secretName + " has a .pub entry that is not a public key in PEM form")
	case slices.ContainsFunc(k.verifiers, verifies):
		return nil
	}
	return fmt.Errorf("no key of %s verifies %s; if the publisher has a new key, add it there", k.secretName, what)
}
