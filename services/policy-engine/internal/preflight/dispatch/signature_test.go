package dispatch

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

func signatureRequestFor(fluxVersion, digest string, verification *pawlv1.Verification) *pawlv1.ArchiveRequest {
	check := assess.Check{
		After:   &pawlv1.Release{Verification: verification},
		Cluster: &pawlv1.Cluster{FluxVersion: fluxVersion},
	}
	return newSignatureRequest(&task{Check: check, candidateDigest: digest})
}

func TestOnlyAnOldFluxIgnoresBundles(t *testing.T) {
	for version, want := range map[string]bool{"2.7": true, "2.8": false, "2.10": false, "": false} {
		request := signatureRequestFor(version, "sha256:1", &pawlv1.Verification{})
		if got := request.GetVerification().GetIgnoresBundles(); got != want {
			t.Errorf("Flux %q ignores bundles: got %t, want %t", version, got, want)
		}
	}
}

func TestSignatureRequestIsSharedOnlyIfItsAnswerIsTheSame(t *testing.T) {
	byKey := func(object, key string) *pawlv1.Verification {
		return &pawlv1.Verification{Object: object, SealedKeys: [][]byte{[]byte(key)}}
	}
	first := signatureRequestFor("2.8", "sha256:1", byKey("shop", "a"))
	for _, test := range []struct {
		name     string
		request  *pawlv1.ArchiveRequest
		isShared bool
	}{
		{"another object", signatureRequestFor("2.9", "sha256:1", byKey("cart", "a")), true},
		{"another key", signatureRequestFor("2.8", "sha256:1", byKey("shop", "b")), false},
		{"another manifest", signatureRequestFor("2.8", "sha256:2", byKey("shop", "a")), false},
		{"an old Flux", signatureRequestFor("2.7", "sha256:1", byKey("shop", "a")), false},
	} {
		if got := test.request.GetId() == first.GetId(); got != test.isShared {
			t.Errorf("%s shares the request: got %t, want %t", test.name, got, test.isShared)
		}
	}
}
