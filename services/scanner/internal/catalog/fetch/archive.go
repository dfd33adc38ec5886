package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Locate returns where a version's archive is. If a Helm index lists the version with an oci:// URL, that is a
// registry and a tag. Otherwise it is the given source and version.
func Locate(source *pawlv1.Source, version *pawlv1.Version) (*pawlv1.Source, *pawlv1.Version) {
	if !strings.HasPrefix(version.GetUrl(), "oci://") {
		return source, version
	}
	address := redact.URL(version.GetUrl())
	tag := version.GetVersion()
	if colon := strings.LastIndex(address, ":"); colon > strings.LastIndex(address, "/") {
		tag = address[colon+1:]
		address = address[:colon]
	}
	registry := &pawlv1.Source{Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: address}
	// A tag cannot contain "+", so Helm writes "_" instead.
	return registry, &pawlv1.Version{Version: strings.ReplaceAll(tag, "+", "_")}
}

// Download is a chart's archive.
type Download struct {
	Content []byte
	// Artifact has the layers of the manifest, and no tag. It is nil unless the chart came from a registry.
	Artifact *pawlv1.OCIArtifact
}

// Archive downloads a version of a chart from where Locate found it, and verifies it against the published digest.
func (f *Fetcher) Archive(ctx context.Context, source *pawlv1.Source, version *pawlv1.Version) (Download, error) {
	if source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		return f.pullChart(ctx, f.URL(source), cmp.Or(version.GetDigest(), version.GetVersion()))
	}
	response, err := f.requestArchive(ctx, http.MethodGet, source, version)
	if err != nil {
		return Download{}, err
	}
	defer drainAndClose(response)
	content, err := readVerified(response, sizelimit.Chart, version.GetDigest())
	return Download{Content: content}, err
}

// requestArchive asks an HTTP repository for an archive. Any status but 200 is an error.
func (f *Fetcher) requestArchive(
	ctx context.Context, method string, source *pawlv1.Source, version *pawlv1.Version,
) (*http.Response, error) {
	home, err := weburl.Parse(f.URL(source))
	if err != nil {
		return nil, fmt.Errorf("the mirrored URL is invalid: %w", err)
	}
	target, err := f.archiveURL(home, version.GetUrl())
	if err != nil {
		return nil, err
	}
	// An archive on another origin gets the credential for that origin, and never the repository's.
	if weburl.Origin(target) != weburl.Origin(home) {
		home = target
	}
	credential, loginErr := f.indexCredential(home)
	// Without this header, net/http would decompress a .tgz that the server labels as gzip-encoded.
	header := http.Header{"Accept-Encoding": {"identity"}}
	response, err := send(ctx, f.newHTTPClient(home, credential), method, target, header)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer drainAndClose(response)
		return nil, errors.Join(responseError(response, home, credential.HasLogin()), loginErr)
	}
	return response, nil
}

// archiveURL resolves a URL from an index. As in Helm, a relative URL is resolved against the repository as a
// directory, and gets the repository's query. An absolute URL outside the repository goes through the mirrors.
func (f *Fetcher) archiveURL(home *url.URL, written string) (*url.URL, error) {
	if written == "" {
		return nil, NewMissingError("the index gives no URL for it")
	}
	target, err := home.JoinPath("index.yaml").Parse(written)
	if err != nil {
		return nil, NewMissingError("the index gives an invalid URL for it: " + weburl.Cause(err).Error())
	}
	if !strings.Contains(written, "://") {
		target.RawQuery = cmp.Or(home.RawQuery, target.RawQuery)
		return target, nil
	}
	if weburl.Under(target, home) {
		return target, nil
	}
	return weburl.Parse(f.config.Mirrored(written))
}

// layer is a layer of an OCI manifest.
type layer struct {
	MediaType, Digest string
}

func (l layer) isChart() bool {
	return l.MediaType == "application/vnd.cncf.helm.chart.content.v1.tar+gzip" ||
		l.MediaType == "application/tar+gzip"
}

// pullChart downloads a chart from a registry. reference is a tag or a digest. If no layer has a chart's media
// type, it takes the first layer, as Flux does.
func (f *Fetcher) pullChart(ctx context.Context, address, reference string) (Download, error) {
	r, err := f.newRegistryClient(address)
	if err != nil {
		return Download{}, err
	}
	content, err := r.download(ctx, "manifests", reference, sizelimit.Manifest)
	if err != nil {
		return Download{}, err
	}
	var manifest struct{ Layers []layer }
	if json.Unmarshal(content, &manifest) != nil || len(manifest.Layers) == 0 {
		message := fmt.Sprintf("%s:%s is not a chart: its manifest has no layer", redact.URL(address), reference)
		return Download{}, NewMissingError(message)
	}
	chartLayer := max(slices.IndexFunc(manifest.Layers, layer.isChart), 0)
	digest := manifest.Layers[chartLayer].Digest
	if !validDigest.MatchString(digest) {
		message := fmt.Sprintf("%s:%s names a layer by an invalid digest", redact.URL(address), reference)
		return Download{}, NewMissingError(message)
	}
	artifact := &pawlv1.OCIArtifact{ChartLayer: int32(chartLayer)}
	for _, l := range manifest.Layers {
		artifact.LayerMediaTypes = append(artifact.LayerMediaTypes, l.MediaType)
	}
	archive, err := r.download(ctx, "blobs", digest, sizelimit.Chart)
	return Download{Content: archive, Artifact: artifact}, err
}
