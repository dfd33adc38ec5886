package signature_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	invalid     = "SIGNATURE: its keyless signature is not valid"
	otherSigner = "SIGNATURE: it is signed by " + publisher + " of the issuer " + issuer
	needsOne    = "SIGNATURE: it is signed with a Sigstore bundle, which Flux verifies keyless only if"
	noRoot      = "UNVERIFIABLE: there is no trusted root"
)

var (
	thePublisher = &pawlv1.SignerPattern{Issuer: `^https://tokens\.example$`, Subject: `^https://git\.example/shop/`}
	otherSubject = &pawlv1.SignerPattern{Issuer: `.*`, Subject: `/cart/`}
	otherIssuer  = &pawlv1.SignerPattern{Issuer: `elsewhere`, Subject: `.*`}
)

func bySigners(signers ...*pawlv1.SignerPattern) *pawlv1.Verification {
	return &pawlv1.Verification{NeedsCosign: true, Signers: signers}
}

func trustByFile(t *testing.T, s *virtualSigstore) string {
	t.Helper()
	return fmt.Sprintf("sigstore: {trustedRootFile: %q}", writeFile(t, s.trustedRoot()))
}

func TestVerifyKeyless(t *testing.T) {
	for _, test := range []struct {
		name   string
		wanted *pawlv1.Verification
		// change alters the Sigstore that signs, after its trusted root has been taken.
		change              func(s *virtualSigstore)
		wantTag, wantBundle string
	}{
		{"the publisher", bySigners(thePublisher), nil, "accepted", "accepted"},
		{"another subject", bySigners(otherSubject), nil, otherSigner, otherSigner},
		{"another issuer", bySigners(otherIssuer), nil, otherSigner, otherSigner},
		{"any signer", bySigners(), nil, "accepted", needsOne},
		{"one of several signers", bySigners(otherSubject, thePublisher), nil, "accepted", needsOne},
		{"the halves of two signers", bySigners(otherSubject, otherIssuer), nil, otherSigner, needsOne},
		{"another authority", bySigners(thePublisher), func(s *virtualSigstore) {
			other := newSigstore()
			s.authority = other.authority
			s.authorityKey = other.authorityKey
		}, invalid, invalid},
		{"another log", bySigners(thePublisher), func(s *virtualSigstore) {
			s.signatureLog = newKey()
		}, invalid, invalid},
		{"no SCT", bySigners(thePublisher), func(s *virtualSigstore) { s.omitsSCT = true }, invalid, invalid},
		{"logged after the certificate expired", bySigners(thePublisher), func(s *virtualSigstore) {
			s.logDelay = time.Hour
		}, invalid, invalid},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSigstore()
			configuration := trustByFile(t, s)
			if test.change != nil {
				test.change(s)
			}
			c := newChart(t, true)
			c.attachToTag(s.signForTag(c.digest))
			expectPrefix(t, c.verify(configuration, test.wanted), test.wantTag)
			c.attachReferrer(bundleType, s.signBundle(c.digest))
			expectPrefix(t, c.verify(configuration, test.wanted), test.wantBundle)
		})
	}
}

func TestKeylessSignatureMustBeComplete(t *testing.T) {
	s := newSigstore()
	configuration := trustByFile(t, s)
	c := newChart(t, true)
	wanted := bySigners(thePublisher)

	c.attachToTag(newKey().signForTag(c.digest))
	expectPrefix(t, c.verify(configuration, wanted), "SIGNATURE: it is signed with a key")

	forged := s.signForTag(otherDigest)
	forged.payload = s.signForTag(c.digest).payload
	c.attachToTag(forged)
	expectPrefix(t, c.verify(configuration, wanted), invalid)

	unlogged := s.signForTag(c.digest)
	delete(unlogged.annotations, "dev.sigstore.cosign/bundle")
	c.attachToTag(unlogged)
	expectPrefix(t, c.verify(configuration, wanted), "UNVERIFIABLE: its signature has no transparency log entry")

	c.attachReferrer(bundleType, s.signBundle(otherDigest))
	expectPrefix(t, c.verify(configuration, wanted), invalid)
}

func TestTrustedRootOfTheSourceComesFirst(t *testing.T) {
	s := newSigstore()
	c := newChart(t, true)
	c.attachToTag(s.signForTag(c.digest))
	wanted := bySigners(thePublisher)

	wanted.SealedTrustedRoot = masker.Seal(string(s.trustedRoot()))
	expectPrefix(t, c.verify(trustByFile(t, newSigstore()), wanted), "accepted")

	wanted.SealedTrustedRoot = nil
	wanted.Obstacle = "the root is encrypted"
	expectPrefix(t, c.verify(trustByFile(t, s), wanted), "UNVERIFIABLE: the root is encrypted")
}

func TestTrustedRootFromTUF(t *testing.T) {
	s := newSigstore()
	server, root := s.serveTUF(t)
	mirror := fmt.Sprintf("sigstore: {tufMirror: %q, tufRootFile: %q}", server.URL, writeFile(t, root))
	c := newChart(t, true)
	wanted := bySigners(thePublisher)
	expectPrefix(t, c.verify(mirror, wanted), unsigned)
	c.attachToTag(s.signForTag(c.digest))

	registryHost, _, _ := strings.Cut(strings.TrimPrefix(c.source.GetAddress(), "oci://"), "/")
	refused := c.verify(fmt.Sprintf("%s\nnetwork: {allowedHosts: [%q]}", mirror, registryHost), wanted)
	expectPrefix(t, refused, noRoot)
	if !strings.Contains(refused, "allowedHosts") {
		t.Errorf("the reason does not name allowedHosts: %s", refused)
	}

	_, otherRoot := s.serveTUF(t)
	distrusted := fmt.Sprintf("sigstore: {tufMirror: %q, tufRootFile: %q}", server.URL, writeFile(t, otherRoot))
	expectPrefix(t, c.verify(distrusted, wanted), noRoot)

	expectPrefix(t, c.verify(mirror, wanted), "accepted")
	server.Close()
	expectPrefix(t, c.verify(mirror, wanted), "accepted")
	c.dataDir = t.TempDir()
	expectPrefix(t, c.verify(mirror, wanted), noRoot)
}
