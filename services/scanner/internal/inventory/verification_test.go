package inventory_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// verifiedByOCIRepository and verifiedByHelmRelease have a %s for the content of verify.
const (
	verifiedByOCIRepository = `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: shop, namespace: sources}
spec: {url: "oci://registry.example/shop", ref: {tag: 1.0.0}, verify: %s}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec: {chartRef: {kind: OCIRepository, name: shop, namespace: sources}}
`
	verifiedByHelmRelease = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: sources}
spec: {type: oci, url: "oci://registry.example"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec:
  chart:
    spec: {chart: shop, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts, namespace: sources}, verify: %s}
`
	verificationSecrets = `apiVersion: v1
kind: Secret
metadata: {name: cosign, namespace: sources}
stringData: {a.pub: first-key, cosign.key: private, trusted_root.json: own-root}
data: {b.pub: c2Vjb25kLWtleQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: cosign, namespace: web}
stringData: {a.pub: key-of-another-namespace}
---
apiVersion: v1
kind: Secret
metadata: {name: encrypted, namespace: sources}
stringData: {a.pub: "ENC[AES256_GCM,data:AA==,type:str]"}
---
apiVersion: v1
kind: Secret
metadata: {name: misnamed, namespace: sources}
stringData: {key: first-key}
`
)

func TestVerification(t *testing.T) {
	const (
		byKey   = "{secretRef: {name: cosign}}"
		keyless = "{matchOIDCIdentity: [{issuer: a, subject: b}], trustedRootSecretRef: {name: cosign}}"
	)
	overHTTP := strings.Replace(verifiedByHelmRelease, `type: oci, url: "oci:`, `url: "https:`, 1)
	for _, test := range []struct{ name, manifests, verify, want string }{
		{"none", verifiedByOCIRepository, "null", ""},
		{"keys", verifiedByOCIRepository, byKey, "cosign first-key second-key"},
		{"a release's keys are beside its source", verifiedByHelmRelease, byKey, "cosign first-key second-key"},
		{"any signer", verifiedByOCIRepository, "{}", "cosign"},
		{"signers and a trusted root", verifiedByOCIRepository, keyless, "cosign own-root a/b"},
		{"a release cannot name signers", verifiedByHelmRelease, keyless, "cosign"},
		{"another provider", verifiedByOCIRepository, "{provider: notation}",
			"its provider is notation, and Pawl verifies only cosign's signatures"},
		{"an HTTP repository", overHTTP, byKey,
			"Flux can verify only the charts of a registry; remove verify, or use an oci:// URL"},
		{"a Secret that is not in git", verifiedByOCIRepository, "{secretRef: {name: absent}}",
			"cosign Secret sources/absent is not readable in git; supply a copy with assume in pawl.yaml"},
		{"an encrypted Secret", verifiedByOCIRepository, "{secretRef: {name: encrypted}}",
			"cosign Secret sources/encrypted is encrypted with SOPS; supply a copy with assume in pawl.yaml"},
		{"a Secret without keys", verifiedByOCIRepository, "{secretRef: {name: misnamed}}",
			"cosign Secret sources/misnamed has no key whose name ends in .pub"},
	} {
		t.Run(test.name, func(t *testing.T) {
			masker := secret.New()
			fleet := files{"shop.yaml": fmt.Sprintf(test.manifests, test.verify), "secrets.yaml": verificationSecrets}
			found := readWith(t, &inventory.Reader{Options: values.Options{Masker: masker}}, fleet)
			if got := describeVerification(t, found.GetReleases()[0].GetVerification(), masker); got != test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
			encoded, err := proto.Marshal(found)
			if err != nil || bytes.Contains(encoded, []byte("first-key")) {
				t.Errorf("the inventory holds a Secret's value, or cannot be encoded: %v", err)
			}
		})
	}
}

func describeVerification(t *testing.T, verification *pawlv1.Verification, masker secret.Masker) string {
	t.Helper()
	var words []string
	if verification.GetNeedsCosign() {
		words = append(words, "cosign")
	}
	for _, sealed := range append(verification.GetSealedKeys(), verification.GetSealedTrustedRoot()) {
		if sealed == nil {
			continue
		}
		content, err := masker.Unseal(sealed)
		if err != nil {
			t.Fatal(err)
		}
		words = append(words, string(content))
	}
	for _, signer := range verification.GetSigners() {
		words = append(words, signer.GetIssuer()+"/"+signer.GetSubject())
	}
	return strings.TrimSpace(strings.Join(append(words, verification.GetObstacle()), " "))
}

func TestPinDependsOnTheSecretWithItsKeys(t *testing.T) {
	manifests := fmt.Sprintf(verifiedByOCIRepository, "{secretRef: {name: cosign}}")
	pin := read(t, files{"shop.yaml": manifests, "secrets.yaml": verificationSecrets}).GetPins()[0]
	if !slices.Contains(pin.GetDependsOn(), "secrets.yaml") || !slices.Contains(pin.GetObjectNames(), "cosign") {
		t.Errorf("the pin depends on the files %q and the names %q", pin.GetDependsOn(), pin.GetObjectNames())
	}
}
