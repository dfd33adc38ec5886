package fetch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Serves asks with a HEAD request whether an archive that was downloaded earlier is still there. False proves
// nothing, as some servers answer only GET: download the archive to learn what is wrong.
func (f *Fetcher) Serves(ctx context.Context, source *pawlv1.Source, version *pawlv1.Version, content []byte) bool {
	var response *http.Response
	var err error
	if source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		response, err = f.headLayer(ctx, source, content)
	} else {
		response, err = f.requestArchive(ctx, http.MethodHead, source, version)
	}
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	// Some servers answer 200 with an error page or a login page.
	isTextPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/")
	return !isTextPage && response.ContentLength == int64(len(content))
}

// headLayer sends a HEAD request for the registry's blob that has the given content.
func (f *Fetcher) headLayer(ctx context.Context, source *pawlv1.Source, content []byte) (*http.Response, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return nil, err
	}
	blob := fmt.Sprintf("%s/blobs/sha256:%x", r.base.Path, sha256.Sum256(content))
	return r.request(ctx, http.MethodHead, blob, "*/*")
}
