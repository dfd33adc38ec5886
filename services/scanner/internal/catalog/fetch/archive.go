package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Locate follows an index's entry that names a registry. Any other version is where it is listed.
func Locate(source *pawlv1.Source, version *pawlv1.Version) (*pawlv1.Source, *pawlv1.Version) {
	address := version.GetUrl()
	tag := version.GetVersion()
	if !strings.HasPrefix(address, "oci://") {
		return source, version
	}
	address = redact.URL(address)
	if colon := strings.LastIndex(address, ":"); colon > strings.LastIndex(address, "/") {
		address, tag = address[:colon], address[colon+1:]
	}
	return &pawlv1.Source{Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: address}, &pawlv1.Version{Version: strings.ReplaceAll(tag, "+", "_")}
}

// Archive downloads one version of a chart from where Locate found it, and checks it against the digest that was published.
func (f *Fetcher) Archive(ctx context.Context, source *pawlv1.Source, version *pawlv1.Version) ([]byte, error) {
	if source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		return f.pull(ctx, f.URL(source), cmp.Or(version.GetDigest(), version.GetVersion()))
	}
	response, err := f.requestArchive(ctx, http.MethodGet, source, version)
	if err != nil {
		return nil, err
	}
	defer discard(response)
	return readChecked(response, sizelimit.Chart, version.GetDigest())
}

// requestArchive asks an HTTP repository for an archive. Any status but 200 is an error.
func (f *Fetcher) requestArchive(ctx context.Context, method string, source *pawlv1.Source, version *pawlv1.Version) (*http.Response, error) {
	home, err := weburl.Parse(f.URL(source))
	if err != nil {
		return nil, fmt.Errorf("the mirrored URL is invalid: %w", err)
	}
	target, err := f.archiveURL(home, version.GetUrl())
	if err != nil {
		return nil, err
	}
	if weburl.Origin(target) != weburl.Origin(home) {
		home = target
	}
	credential, loginErr := f.indexCredential(home)
	// Asking for no encoding keeps a server that labels .tgz as gzip from having it unpacked on the way.
	response, err := send(ctx, f.client(home, credential), method, target, http.Header{"Accept-Encoding": {"identity"}})
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer discard(response)
		return nil, errors.Join(refusal(response, home, credential.HasLogin()), loginErr)
	}
	return response, nil
}

// archiveURL resolves as Helm does: against the repository as a folder, and with its query.
func (f *Fetcher) archiveURL(home *url.URL, written string) (*url.URL, error) {
	if written == "" {
		return nil, Missing("the index gives no URL for it")
	}
	target, err := home.JoinPath("index.yaml").Parse(written)
	if err != nil {
		return nil, Missing("the index gives an invalid URL for it: " + weburl.Cause(err).Error())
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

// readAll refuses a reply that says it is too large before reading any of it.
func readAll(response *http.Response, most int64) ([]byte, error) {
	where := weburl.Display(response.Request.URL)
	tooLarge := faultError{pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE, sizelimit.ExceededError{What: where, Bytes: most}.Error()}
	if response.ContentLength > most {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, most+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", where, err)
	case int64(len(content)) > most:
		return nil, tooLarge
	}
	return content, nil
}

func readChecked(response *http.Response, most int64, digest string) ([]byte, error) {
	content, err := readAll(response, most)
	if err != nil {
		return nil, err
	}
	actual := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
	if strings.HasPrefix(digest, "sha512:") {
		actual = fmt.Sprintf("sha512:%x", sha512.Sum512(content))
	}
	digest = strings.ToLower(digest)
	if digest != "" && actual != digest && actual != "sha256:"+digest {
		return nil, faultError{pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST, weburl.Display(response.Request.URL) + " does not match its published digest"}
	}
	return content, nil
}

type layer struct{ MediaType, Digest string }

func (l layer) isChart() bool {
	return l.MediaType == "application/vnd.cncf.helm.chart.content.v1.tar+gzip" || l.MediaType == "application/tar+gzip"
}

// pull takes the chart's layer, or like Flux the first. reference is a tag or a digest.
func (f *Fetcher) pull(ctx context.Context, address, reference string) ([]byte, error) {
	r, err := f.registry(address)
	if err != nil {
		return nil, err
	}
	content, err := r.download(ctx, "manifests", reference, sizelimit.Manifest)
	if err != nil {
		return nil, err
	}
	var manifest struct{ Layers []layer }
	if json.Unmarshal(content, &manifest) != nil || len(manifest.Layers) == 0 {
		return nil, Missing(fmt.Sprintf("%s:%s is not a chart: its manifest has no layer", redact.URL(address), reference))
	}
	digest := manifest.Layers[max(slices.IndexFunc(manifest.Layers, layer.isChart), 0)].Digest
	if !validDigest.MatchString(digest) {
		return nil, Missing(fmt.Sprintf("%s:%s names a layer by an invalid digest", redact.URL(address), reference))
	}
	return r.download(ctx, "blobs", digest, sizelimit.Chart)
}

func (r *registry) download(ctx context.Context, kind, reference string, most int64) ([]byte, error) {
	response, err := r.request(ctx, http.MethodGet, r.base.Path+"/"+kind+"/"+url.PathEscape(reference), manifestTypes+", */*")
	if err != nil {
		return nil, err
	}
	defer discard(response)
	return readChecked(response, most, validDigest.FindString(reference))
}
