// Package signature tells whether Flux's source-controller would accept a chart's cosign signature. It is the only
// package that imports Sigstore's libraries.
//
// cosign stores a signature in one of two formats: as a payload under a tag that is named after the chart's digest, or,
// from cosign 3 on, as a Sigstore bundle that refers to the digest. A signature is made with a key (keys.go), or
// without one, by a signer whom a short-lived certificate names (keyless.go).
package signature

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	signatureAnnotation = "dev.cosignproject.cosign/signature"
	// oldestBundleVersion is the oldest format of bundle that cosign reads from a registry.
	oldestBundleVersion = "v0.3"
	// maxReasonLength bounds a reason, which may quote the registry's content.
	maxReasonLength = 400
)

// Verifier checks the signatures of charts in registries. It is safe for concurrent use.
type Verifier struct {
	Fetcher *fetch.Fetcher
	// Masker unseals the keys and trusted roots that come from Secrets.
	Masker secret.Masker
	Roots  *Roots
}

// method is one way to verify: by key, or keyless. Each function returns nil if Flux would accept the signature, an
// unverifiable error if Pawl cannot tell, and otherwise the reason why Flux would refuse the signature.
type method interface {
	verifyTagSignature(ctx context.Context, signed tagSignature) error
	verifyBundle(ctx context.Context, signed *bundle.Bundle, chart verify.ArtifactPolicyOption) error
}

// tagSignature is a signature in cosign's first format.
type tagSignature struct {
	payload, signature []byte
	annotations        map[string]string
}

// Verify returns nil if Flux would accept the manifest that has the request's digest. fetch.ErrorKind says whether an
// error is a refusal, a doubt or a transient error.
func (v *Verifier) Verify(ctx context.Context, request *pawlv1.ArchiveRequest) error {
	wanted := request.GetVerification()
	if !wanted.GetNeedsCosign() {
		return fetch.NewUnverifiableError(wanted.GetObstacle())
	}
	chosen, err := v.chooseMethod(wanted)
	if err != nil {
		return err
	}
	results, err := v.verifyAll(ctx, request, chosen)
	switch kind := fetch.ErrorKind(err); {
	case err == nil:
	case kind == pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE:
		return fetch.NewUnverifiableError(err.Error())
	case kind == pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST:
		return errors.New(err.Error()) // the kind would be mistaken for a fact about the chart's archive
	default:
		return err
	}
	if len(results) == 0 {
		return v.explainUnsigned(ctx, request)
	}
	return combine(results, wanted.GetObstacle())
}

func (v *Verifier) chooseMethod(wanted *pawlv1.Verification) (method, error) {
	if wanted.GetKeySecret() != "" {
		return v.newKeys(wanted)
	}
	return v.newKeyless(wanted)
}

// verifyAll returns a result for each signature that Flux would look at. Flux reads the signature tag only if the chart
// has no bundle at all.
func (v *Verifier) verifyAll(ctx context.Context, request *pawlv1.ArchiveRequest, chosen method) ([]error, error) {
	var results []error
	if !request.GetVerification().GetIgnoresBundles() {
		bundles, err := v.readBundles(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, signed := range bundles {
			results = append(results, verifyBundle(ctx, chosen, signed, request.GetDigest()))
		}
	}
	if len(results) > 0 {
		return results, nil
	}
	layers, err := v.Fetcher.TagSignatures(ctx, request.GetSource(), request.GetDigest())
	for _, layer := range layers {
		results = append(results, verifyTagSignature(ctx, chosen, layer, request.GetDigest()))
	}
	return results, err
}

// readBundles leaves out the bundles that cosign cannot parse, as cosign does.
func (v *Verifier) readBundles(ctx context.Context, request *pawlv1.ArchiveRequest) ([]*bundle.Bundle, error) {
	layers, err := v.Fetcher.Bundles(ctx, request.GetSource(), request.GetDigest())
	var bundles []*bundle.Bundle
	for _, layer := range layers {
		parsed := &bundle.Bundle{}
		if parsed.UnmarshalJSON(layer.Content) == nil && parsed.MinVersion(oldestBundleVersion) {
			bundles = append(bundles, parsed)
		}
	}
	return bundles, err
}

func verifyBundle(ctx context.Context, chosen method, signed *bundle.Bundle, digest string) error {
	if signed.GetDsseEnvelope() == nil {
		return errors.New("its Sigstore bundle holds no signed statement")
	}
	algorithm, encoded, _ := strings.Cut(digest, ":")
	sum, err := hex.DecodeString(encoded)
	if err != nil {
		return fmt.Errorf("%s is not a digest", digest)
	}
	return chosen.verifyBundle(ctx, signed, verify.WithArtifactDigest(algorithm, sum))
}

func verifyTagSignature(ctx context.Context, chosen method, layer fetch.SignatureLayer, digest string) error {
	var payload struct {
		Critical struct {
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			}
		}
	}
	if json.Unmarshal(layer.Content, &payload) != nil || payload.Critical.Image.Digest != digest {
		return errors.New("its signature was made for another manifest")
	}
	decoded, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
	if err != nil || len(decoded) == 0 {
		return errors.New("its signature is empty or damaged")
	}
	signed := tagSignature{payload: layer.Content, signature: decoded, annotations: layer.Annotations}
	return chosen.verifyTagSignature(ctx, signed)
}

// explainUnsigned returns the error for a chart in which Flux would find no signature. No key is needed to know that
// Flux refuses such a chart.
func (v *Verifier) explainUnsigned(ctx context.Context, request *pawlv1.ArchiveRequest) error {
	if request.GetVerification().GetIgnoresBundles() {
		// The bundles only improve the message, so an error in reading them does not matter.
		if bundles, _ := v.readBundles(ctx, request); len(bundles) > 0 {
			return fetch.NewSignatureError("it is signed only with a Sigstore bundle; upgrade Flux to 2.8 to read that")
		}
	}
	return fetch.NewSignatureError("it has no signature; wait until its publisher signs it")
}

// combine turns the results of a chart's signatures into one. One good signature is enough. With an obstacle, Pawl
// lacks some of what Flux verifies with, so a refusal is not certain.
func combine(results []error, obstacle string) error {
	doubt := obstacle
	for _, result := range results {
		if result == nil {
			return nil
		}
		if fetch.ErrorKind(result) == pawlv1.ArchiveError_ARCHIVE_ERROR_UNVERIFIABLE {
			doubt = cmp.Or(doubt, result.Error())
		}
	}
	if doubt != "" {
		return fetch.NewUnverifiableError(text.Cut(doubt, maxReasonLength))
	}
	return fetch.NewSignatureError(text.Cut(results[0].Error(), maxReasonLength))
}
