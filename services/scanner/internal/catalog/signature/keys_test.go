package signature_test

import (
	"net/http"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	unsigned = "SIGNATURE: it has no signature"
	wrongKey = "SIGNATURE: no key of Secret web/cosign verifies"
)

func byKeys(sealed ...[]byte) *pawlv1.Verification {
	return &pawlv1.Verification{NeedsCosign: true, KeySecret: "Secret web/cosign", SealedKeys: sealed}
}

func TestVerifyByKey(t *testing.T) {
	trusted := newKey()
	stranger := newKey()
	for _, test := range []struct {
		name    string
		arrange func(c *chart, wanted *pawlv1.Verification)
		want    string
	}{
		{"has no signature, and the source has spec.verify", func(*chart, *pawlv1.Verification) {}, unsigned},
		{"signed under the tag", func(c *chart, _ *pawlv1.Verification) {
			c.attachToTag(trusted.signForTag(c.digest))
		}, "accepted"},
		{"signed with a bundle", func(c *chart, _ *pawlv1.Verification) {
			c.attachReferrer(bundleType, trusted.signBundle(c.digest))
		}, "accepted"},
		{"one of several signatures is enough", func(c *chart, _ *pawlv1.Verification) {
			c.attachToTag(stranger.signForTag(c.digest), trusted.signForTag(c.digest))
		}, "accepted"},
		{"signed by a stranger", func(c *chart, _ *pawlv1.Verification) {
			c.attachToTag(stranger.signForTag(c.digest))
		}, wrongKey},
		{"the signature of another chart", func(c *chart, _ *pawlv1.Verification) {
			c.attachToTag(trusted.signForTag(otherDigest))
		}, "SIGNATURE: its signature was made for another manifest"},
		{"the bundle of another chart", func(c *chart, _ *pawlv1.Verification) {
			c.attachReferrer(bundleType, trusted.signBundle(otherDigest))
		}, wrongKey},
		{"a stranger's bundle hides the tag", func(c *chart, _ *pawlv1.Verification) {
			c.attachToTag(trusted.signForTag(c.digest))
			c.attachReferrer(bundleType, stranger.signBundle(c.digest))
		}, wrongKey + " its Sigstore bundle"},
		{"other referrers do not hide the tag", func(c *chart, _ *pawlv1.Verification) {
			c.attachToTag(trusted.signForTag(c.digest))
			c.attachReferrer("application/spdx+json", []byte("{}"))
			c.attachReferrer(bundleType, []byte("damaged"))
		}, "accepted"},
		{"an older Flux reads only the tag", func(c *chart, wanted *pawlv1.Verification) {
			wanted.IgnoresBundles = true
			c.attachToTag(trusted.signForTag(c.digest))
			c.attachReferrer(bundleType, stranger.signBundle(c.digest))
		}, "accepted"},
		{"an older Flux and only a bundle", func(c *chart, wanted *pawlv1.Verification) {
			wanted.IgnoresBundles = true
			c.attachReferrer(bundleType, trusted.signBundle(c.digest))
		}, "SIGNATURE: it is signed only with a Sigstore bundle"},
		{"a key that Pawl cannot read may have signed", func(c *chart, wanted *pawlv1.Verification) {
			wanted.Obstacle = "one key is encrypted"
			c.attachToTag(stranger.signForTag(c.digest))
		}, "UNVERIFIABLE: one key is encrypted"},
		{"no key can verify an unsigned chart", func(_ *chart, wanted *pawlv1.Verification) {
			wanted.Obstacle = "one key is encrypted"
		}, unsigned},
		{"another provider", func(_ *chart, wanted *pawlv1.Verification) {
			wanted.NeedsCosign = false
			wanted.Obstacle = "its provider is notation"
		}, "UNVERIFIABLE: its provider is notation"},
		{"an invalid key", func(c *chart, wanted *pawlv1.Verification) {
			wanted.SealedKeys[0] = masker.Seal("not a key")
			c.attachToTag(trusted.signForTag(c.digest))
		}, "UNVERIFIABLE: Secret web/cosign has a .pub entry that is not"},
		{"a key that another scanner has sealed", func(_ *chart, wanted *pawlv1.Verification) {
			wanted.SealedKeys[0] = secret.New().Seal("a key")
		}, "TRANSIENT: Secret web/cosign cannot be used"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, hasReferrersAPI := range []bool{true, false} {
				c := newChart(t, hasReferrersAPI)
				wanted := byKeys(newKey().sealed(), trusted.sealed())
				test.arrange(c, wanted)
				expectPrefix(t, c.verify("", wanted), test.want)
			}
		})
	}
}

func TestRegistryFaultIsNoVerdict(t *testing.T) {
	trusted := newKey()
	for _, test := range []struct {
		name, path string
		status     int
		want       string
	}{
		{"the signature tag is unavailable", ".sig", http.StatusServiceUnavailable, "TRANSIENT"},
		{"the signature tag is forbidden", ".sig", http.StatusForbidden, "TRANSIENT"},
		{"a sign-in page for the signature tag", ".sig", http.StatusOK, "TRANSIENT"},
		{"a sign-in page for the payload", "/blobs/", http.StatusOK, "TRANSIENT"},
		{"the referrers are unavailable", "/referrers/", http.StatusServiceUnavailable, "TRANSIENT"},
		{"the referrers API is not allowed", "/referrers/", http.StatusMethodNotAllowed, "accepted"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := newChart(t, true)
			c.attachToTag(trusted.signForTag(c.digest))
			c.answer(test.path, test.status, "<html>Sign in</html>")
			expectPrefix(t, c.verify("", byKeys(trusted.sealed())), test.want)
		})
	}
}
