package helmrelease

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	cosignProvider  = "cosign"
	publicKeySuffix = ".pub"
	trustedRootKey  = "trusted_root.json"
	assumeAdvice    = "; supply a copy with assume in pawl.yaml"
)

// verificationReader reads the spec.verify that applies to one release's chart.
type verificationReader struct {
	release *release.Release
	masker  secret.Masker
	// namespace is where Flux looks for the Secrets that spec.verify names.
	namespace string
	result    *pawlv1.Verification
}

// readVerification records which signature Flux demands of a release's chart, if it demands any.
func (s Resolver) readVerification(r *release.Release) {
	o := r.VersionObject
	field := o.Spec("verify")
	namespace := o.ID.Namespace
	if o.ID.Kind == gitops.HelmRelease {
		field = o.Spec("chart", "spec", "verify")
		// helm-controller puts the release's HelmChart in the namespace of the HelmRepository.
		namespace = o.ReferencedID(o.Spec("chart", "spec", "sourceRef")).Namespace
	}
	if field == nil || field.Kind == yamltree.Null || r.Message.GetSource() == nil {
		return
	}
	r.Message.Verification = &pawlv1.Verification{Object: o.ID.String(), Location: o.At(field)}
	reader := verificationReader{
		release: r, masker: s.Options.Masker, namespace: namespace, result: r.Message.GetVerification(),
	}
	reader.read(field)
}

func (v verificationReader) read(field *yamltree.Node) {
	provider := cmp.Or(field.Text("provider"), cosignProvider)
	switch {
	case gitops.IsUnknown(field):
		v.addObstacle("a part of verify comes from a Secret, or from a variable that git does not set")
		return
	case v.release.Message.GetSource().GetKind() != pawlv1.SourceKind_SOURCE_KIND_OCI:
		v.addObstacle("Flux can verify only the charts of a registry; remove verify, or use an oci:// URL")
		return
	case provider != cosignProvider:
		v.addObstacle(fmt.Sprintf("its provider is %s, and Pawl verifies only cosign's signatures", provider))
		return
	}
	v.result.NeedsCosign = true
	if reference := field.Get("secretRef"); reference.Text("name") != "" {
		v.readKeys(v.secretID(reference))
		return
	}
	// A HelmRelease has neither of the fields below, and a HelmChart has only the first.
	kind := v.release.VersionObject.ID.Kind
	if kind != gitops.HelmRelease {
		for _, entry := range field.List("matchOIDCIdentity") {
			pattern := &pawlv1.SignerPattern{Issuer: entry.Text("issuer"), Subject: entry.Text("subject")}
			v.result.Signers = append(v.result.Signers, pattern)
		}
	}
	if reference := field.Get("trustedRootSecretRef"); kind == gitops.OCIRepository && reference.Text("name") != "" {
		v.readTrustedRoot(v.secretID(reference))
	}
}

func (v verificationReader) secretID(reference *yamltree.Node) gitops.ID {
	return gitops.ID{Kind: gitops.Secret, Namespace: v.namespace, Name: reference.Text("name")}
}

func (v verificationReader) readKeys(id gitops.ID) {
	v.result.KeySecret = id.String()
	v.result.SealedKeys = v.sealEntries(id, func(key string) bool { return strings.HasSuffix(key, publicKeySuffix) })
	if len(v.result.GetSealedKeys()) == 0 {
		v.addObstacle(fmt.Sprintf("%s has no key whose name ends in %s", id, publicKeySuffix))
	}
}

func (v verificationReader) readTrustedRoot(id gitops.ID) {
	sealed := v.sealEntries(id, func(key string) bool { return key == trustedRootKey })
	if len(sealed) == 0 {
		v.addObstacle(fmt.Sprintf("%s has no key %s", id, trustedRootKey))
		return
	}
	v.result.SealedTrustedRoot = sealed[0]
}

// sealEntries returns the sealed content of a Secret's wanted keys. It adds an obstacle if the cluster's Secret may
// have other content under such a key.
func (v verificationReader) sealEntries(id gitops.ID, isWanted func(key string) bool) [][]byte {
	r := v.release
	r.VerificationSecretName = id.Name
	input := r.VersionObject.Unit.Cluster.Input(id, pawlv1.KeyUse_KEY_USE_UNSPECIFIED)
	// A cluster reports only stand-ins for a Secret's content.
	if input == nil || input.IsLive {
		v.addObstacle(id.String() + " is not readable in git" + assumeAdvice)
		return nil
	}
	r.VerificationSecret = input.Object
	var sealed [][]byte
	isIncomplete := input.MayHaveMoreKeys
	for _, key := range slices.Sorted(maps.Keys(input.Data)) {
		switch content := input.Data[key]; {
		case !isWanted(key):
		case content == nil || gitops.IsUnknown(content):
			isIncomplete = true
		default:
			sealed = append(sealed, v.masker.Seal(content.Text()))
		}
	}
	if isIncomplete {
		why := cmp.Or(input.WhyUnknown, "filled from a variable that Pawl does not know")
		v.addObstacle(fmt.Sprintf("%s is %s%s", id, why, assumeAdvice))
	}
	if uncertainty := input.Object.Uncertainty; uncertainty != nil && uncertainty != r.VersionObject.Uncertainty {
		v.addObstacle(fmt.Sprintf("%s may differ: %s", id, problem.String(uncertainty)))
	}
	return sealed
}

// addObstacle records why Pawl cannot check the signature. The first reason is kept.
func (v verificationReader) addObstacle(reason string) {
	v.result.Obstacle = cmp.Or(v.result.GetObstacle(), reason)
}
