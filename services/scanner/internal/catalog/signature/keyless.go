package signature

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	logEntryAnnotation    = "dev.sigstore.cosign/bundle"
	// promiseBundleType is the format of bundle that needs only the log's promise, which is all that a tag has.
	promiseBundleType = "application/vnd.dev.sigstore.bundle+json;version=0.1"
)

var errNoCertificate = errors.New("it is signed with a key; name a Secret with that key in verify.secretRef")

// keyless verifies that a signer whom Sigstore has certified made a signature, and that a transparency log has it.
type keyless struct {
	signers []*pawlv1.SignerPattern
	// loadRoot is called only once a signature has an accepted signer, because it may need the network.
	loadRoot func(ctx context.Context) (*root.TrustedRoot, error)
}

func (v *Verifier) newKeyless(wanted *pawlv1.Verification) (*keyless, error) {
	k := &keyless{signers: wanted.GetSigners(), loadRoot: v.Roots.load}
	switch sealed := wanted.GetSealedTrustedRoot(); {
	case len(sealed) > 0:
		content, err := v.Masker.Unseal(sealed)
		if err != nil {
			return nil, fmt.Errorf("the Secret in trustedRootSecretRef cannot be used: %w", err)
		}
		k.loadRoot = func(context.Context) (*root.TrustedRoot, error) { return parseSecretRoot(content) }
	case wanted.GetObstacle() != "":
		// The source names a trusted root that Pawl cannot read, so the default root would prove nothing.
		k.loadRoot = func(context.Context) (*root.TrustedRoot, error) { return nil, errors.New(wanted.GetObstacle()) }
	}
	return k, nil
}

// parseSecretRoot drops the parser's error, because it may quote the Secret.
func parseSecretRoot(content []byte) (*root.TrustedRoot, error) {
	trusted, err := root.NewTrustedRootFromJSON(content)
	if err != nil {
		return nil, errors.New("the Secret in trustedRootSecretRef has an invalid trusted_root.json")
	}
	return trusted, nil
}

func (k *keyless) verifyTagSignature(ctx context.Context, signed tagSignature) error {
	certificates, err := cryptoutils.UnmarshalCertificatesFromPEM([]byte(signed.annotations[certificateAnnotation]))
	if err != nil || len(certificates) == 0 {
		return errNoCertificate
	}
	if err := k.checkSigner(certificates[0]); err != nil {
		return err
	}
	converted, err := convertToBundle(signed, certificates[0])
	if err != nil {
		// Flux would search the log itself for the entry.
		return fetch.NewUnverifiableError("its signature has no transparency log entry that Pawl can read")
	}
	return k.verifyWithRoot(ctx, converted, verify.WithArtifact(bytes.NewReader(signed.payload)))
}

func (k *keyless) verifyBundle(ctx context.Context, signed *bundle.Bundle, chart verify.ArtifactPolicyOption) error {
	content, err := signed.VerificationContent()
	if err != nil || content.Certificate() == nil {
		return errNoCertificate
	}
	// cosign's library refuses every bundle if it is given no identity, or several.
	if len(k.signers) != 1 {
		return errors.New("it is signed with a Sigstore bundle, which Flux verifies keyless only if an OCIRepository " +
			"or a HelmChart has exactly one entry in verify.matchOIDCIdentity")
	}
	if err := k.checkSigner(content.Certificate()); err != nil {
		return err
	}
	return k.verifyWithRoot(ctx, signed, chart)
}

// checkSigner returns an error unless matchOIDCIdentity accepts the signer whom a certificate names.
func (k *keyless) checkSigner(signer *x509.Certificate) error {
	if len(k.signers) == 0 {
		return nil
	}
	extensions, err := certificate.ParseExtensions(signer.Extensions)
	if err != nil {
		return fmt.Errorf("its certificate is invalid: %w", err)
	}
	subjects := cryptoutils.GetSubjectAlternateNames(signer)
	for _, pattern := range k.signers {
		issuer, issuerErr := regexp.Compile(pattern.GetIssuer())
		subject, subjectErr := regexp.Compile(pattern.GetSubject())
		if err := errors.Join(issuerErr, subjectErr); err != nil {
			return fmt.Errorf("verify.matchOIDCIdentity is invalid: %w", err)
		}
		if issuer.MatchString(extensions.Issuer) && slices.ContainsFunc(subjects, subject.MatchString) {
			return nil
		}
	}
	return fmt.Errorf("it is signed by %s of the issuer %s; if you trust that signer, change verify.matchOIDCIdentity",
		strings.Join(subjects, ", "), extensions.Issuer)
}

// verifyWithRoot checks the certificate, the log entry and the signature itself. The caller has checked the signer.
func (k *keyless) verifyWithRoot(ctx context.Context, signed *bundle.Bundle, what verify.ArtifactPolicyOption) error {
	trusted, err := k.loadRoot(ctx)
	if err != nil {
		return fetch.NewUnverifiableError(err.Error())
	}
	// The newer kind of log records no time, so a timestamp authority must vouch for the time of signing.
	timeSource := verify.WithSignedTimestamps(1)
	hasTime := func(entry *protorekor.TransparencyLogEntry) bool { return entry.GetIntegratedTime() != 0 }
	if slices.ContainsFunc(signed.GetVerificationMaterial().GetTlogEntries(), hasTime) {
		timeSource = verify.WithIntegratedTimestamps(1)
	}
	verifier, err := verify.NewVerifier(trusted,
		verify.WithSignedCertificateTimestamps(1), verify.WithTransparencyLog(1), timeSource)
	if err != nil {
		return fetch.NewUnverifiableError(err.Error())
	}
	if _, err := verifier.Verify(signed, verify.NewPolicy(what, verify.WithoutIdentitiesUnsafe())); err != nil {
		return fmt.Errorf("its keyless signature is not valid: %w", err)
	}
	return nil
}

// convertToBundle puts a signature from a tag in the form that Sigstore's verifier takes.
func convertToBundle(signed tagSignature, signer *x509.Certificate) (*bundle.Bundle, error) {
	entry, err := parseLogEntry(signed.annotations[logEntryAnnotation])
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(signed.payload)
	return bundle.NewBundle(&protobundle.Bundle{
		MediaType: promiseBundleType,
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content: &protobundle.VerificationMaterial_Certificate{
				Certificate: &protocommon.X509Certificate{RawBytes: signer.Raw},
			},
			TlogEntries: []*protorekor.TransparencyLogEntry{entry},
		},
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
			Signature:     signed.signature,
		}},
	})
}

// parseLogEntry reads the transparency log's promise from the annotation in which cosign stores it.
func parseLogEntry(annotation string) (*protorekor.TransparencyLogEntry, error) {
	var promise struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if err := json.Unmarshal([]byte(annotation), &promise); err != nil {
		return nil, err
	}
	var body struct{ Kind, APIVersion string }
	if err := json.Unmarshal(promise.Payload.Body, &body); err != nil {
		return nil, err
	}
	logID, err := hex.DecodeString(promise.Payload.LogID)
	if err != nil {
		return nil, err
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex:          promise.Payload.LogIndex,
		LogId:             &protocommon.LogId{KeyId: logID},
		KindVersion:       &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		IntegratedTime:    promise.Payload.IntegratedTime,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: promise.SignedEntryTimestamp},
		CanonicalizedBody: promise.Payload.Body,
	}, nil
}
