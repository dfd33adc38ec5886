package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	// maxSignatures and maxSignatureBytes bound what is downloaded for one chart, in each of the two formats.
	maxSignatures     = 100
	maxSignatureBytes = 64 << 20

	indexType        = "application/vnd.oci.image.index.v1+json"
	bundleTypePrefix = "application/vnd.dev.sigstore.bundle"
)

// NewSignatureError returns an error for a chart that has no signature which Flux would accept.
func NewSignatureError(message string) error {
	return archiveError{kind: pawlv1.ArchiveError_ARCHIVE_ERROR_SIGNATURE, message: message}
}

// NewUnverifiableError returns an error for a chart of which Pawl cannot tell whether Flux would accept its signature.
func NewUnverifiableError(message string) error {
	return archiveError{kind: pawlv1.ArchiveError_ARCHIVE_ERROR_UNVERIFIABLE, message: message}
}

// SignatureLayer is one layer of a manifest that holds signatures.
type SignatureLayer struct {
	Content     []byte
	Annotations map[string]string
}

// descriptor points to a blob or to a manifest.
type descriptor struct {
	MediaType, Digest string
	Annotations       map[string]string
}

// attachment is a manifest or an index that is stored beside a chart.
type attachment struct {
	Layers, Manifests []descriptor
}

// TagSignatures returns the signatures that cosign has stored for a manifest under the tag sha256-HEX.sig.
func (f *Fetcher) TagSignatures(ctx context.Context, source *pawlv1.Source, digest string) ([]SignatureLayer, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return nil, err
	}
	manifest, err := r.readAttachment(ctx, digestAsTag(digest)+".sig")
	if err != nil {
		return nil, err
	}
	return r.readSignatureLayers(ctx, manifest.Layers)
}

// Bundles returns the Sigstore bundles that refer to a manifest.
func (f *Fetcher) Bundles(ctx context.Context, source *pawlv1.Source, digest string) ([]SignatureLayer, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return nil, err
	}
	referrers, err := r.listReferrers(ctx, digest)
	if err != nil {
		return nil, err
	}
	if len(referrers) > maxSignatures {
		return nil, NewUnverifiableError(fmt.Sprintf("more than %d artifacts refer to the chart", maxSignatures))
	}
	var layers []descriptor
	// Registries differ in the artifact type that they list for a bundle, so only its manifest can tell.
	for _, referrer := range referrers {
		manifest, err := r.readAttachment(ctx, referrer.Digest)
		if err != nil {
			return nil, err
		}
		if len(manifest.Layers) == 1 && strings.HasPrefix(manifest.Layers[0].MediaType, bundleTypePrefix) {
			layers = append(layers, manifest.Layers[0])
		}
	}
	return r.readSignatureLayers(ctx, layers)
}

func digestAsTag(digest string) string { return strings.Replace(digest, ":", "-", 1) }

// listReferrers returns the manifests that refer to a digest. A registry without the referrers API has that list under
// a tag.
func (r *registryClient) listReferrers(ctx context.Context, digest string) ([]descriptor, error) {
	// The tag is read first, because that request answers the registry's challenge. The API's status then shows
	// whether the registry has the API, which some registries deny with 401, 403 or 405 rather than with 404.
	tagged, tagErr := r.readAttachment(ctx, digestAsTag(digest))
	response, err := r.sendWithCachedAuthorization(ctx, http.MethodGet, r.base.Path+"/referrers/"+digest, indexType)
	if err != nil {
		return nil, err
	}
	defer drainAndClose(response)
	if isTransient(response, nil) {
		return nil, responseError(response, r.base, r.hasLogin)
	}
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), indexType) {
		return tagged.Manifests, tagErr
	}
	content, err := readLimited(response, sizelimit.Manifest)
	if err != nil {
		return nil, err
	}
	index, err := r.parseAttachment(content)
	return index.Manifests, err
}

// readAttachment returns an empty attachment if the registry has nothing under a tag or a digest.
func (r *registryClient) readAttachment(ctx context.Context, reference string) (attachment, error) {
	content, err := r.download(ctx, "manifests", reference, sizelimit.Manifest)
	if isMissing(err) {
		return attachment{}, nil
	}
	if err != nil {
		return attachment{}, err
	}
	return r.parseAttachment(content)
}

func (r *registryClient) parseAttachment(content []byte) (attachment, error) {
	var parsed attachment
	if err := json.Unmarshal(content, &parsed); err != nil {
		return attachment{}, fmt.Errorf("%s sent something that is not a manifest: %w", r.repository, err)
	}
	return parsed, nil
}

// readSignatureLayers downloads layers. It leaves out a layer that the registry lacks, as Flux cannot use it either.
func (r *registryClient) readSignatureLayers(ctx context.Context, layers []descriptor) ([]SignatureLayer, error) {
	if len(layers) > maxSignatures {
		return nil, NewUnverifiableError(fmt.Sprintf("the chart has more than %d signatures", maxSignatures))
	}
	budget := sizelimit.Budget{What: "the size of the chart's signatures", Bytes: maxSignatureBytes}
	var signatures []SignatureLayer
	for _, layer := range layers {
		if !validDigest.MatchString(layer.Digest) {
			continue
		}
		content, err := r.download(ctx, "blobs", layer.Digest, sizelimit.Manifest)
		if isMissing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := budget.Spend(int64(len(content))); err != nil {
			return nil, NewUnverifiableError(err.Error())
		}
		signatures = append(signatures, SignatureLayer{Content: content, Annotations: layer.Annotations})
	}
	return signatures, nil
}

func isMissing(err error) bool { return ErrorKind(err) == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING }

// File downloads a file of at most limit bytes, with the mirrors, credentials and allowed hosts of the sources.
func (f *Fetcher) File(ctx context.Context, address string, limit int64) ([]byte, error) {
	target, err := weburl.Parse(f.config.Mirrored(address))
	if err != nil {
		return nil, errors.New("the mirrored URL is invalid")
	}
	credential := f.config.CredentialFor(target)
	response, err := send(ctx, f.newHTTPClient(target, credential), http.MethodGet, target, http.Header{})
	if err != nil {
		return nil, err
	}
	defer drainAndClose(response)
	if response.StatusCode != http.StatusOK {
		return nil, responseError(response, target, credential.HasLogin())
	}
	return readLimited(response, limit)
}
