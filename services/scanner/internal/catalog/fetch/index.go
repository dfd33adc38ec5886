package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/helmindex"
)

// readIndex fills listing from an HTTP repository's index, unless the index is unchanged since previous.
func (f *Fetcher) readIndex(
	ctx context.Context, listing *pawlv1.Catalogs, charts []string, previous *pawlv1.Catalogs,
) (changed bool, err error) {
	download, err := f.newIndexDownload(listing.GetFetchedUrl())
	if err != nil {
		return false, err
	}
	defer download.close()
	body, err := download.get(ctx, conditionalHeader(listing, charts, previous))
	if err != nil {
		return false, err
	}
	if download.response.StatusCode == http.StatusNotModified {
		return false, nil
	}
	catalogs, err := helmindex.Read(body, charts, func() (io.Reader, error) { return download.get(ctx, http.Header{}) })
	if err != nil {
		return false, fmt.Errorf("%s: %w", weburl.Display(download.index), err)
	}
	for _, name := range charts {
		if catalogs[name] != nil {
			listing.Catalogs = append(listing.Catalogs, catalogs[name])
		}
	}
	header := download.response.Header
	listing.Etag = header.Get("ETag")
	// Last-Modified counts whole seconds. If the index was sent in the second in which it was written, a second
	// change within that second would go unnoticed, so the date is not kept.
	if modified := header.Get("Last-Modified"); modified != header.Get("Date") {
		listing.LastModified = modified
	}
	return true, nil
}

// conditionalHeader returns the header that asks for the index only if it has changed. The header is empty unless
// previous came from the same URL and has all the charts.
func conditionalHeader(listing *pawlv1.Catalogs, charts []string, previous *pawlv1.Catalogs) http.Header {
	header := http.Header{}
	isNew := func(name string) bool { return source.Catalog(previous, name) == nil }
	if previous.GetFetchedUrl() != listing.GetFetchedUrl() || slices.ContainsFunc(charts, isNew) {
		return header
	}
	if previous.GetEtag() != "" {
		header.Set("If-None-Match", previous.GetEtag())
	} else if previous.GetLastModified() != "" {
		header.Set("If-Modified-Since", previous.GetLastModified())
	}
	return header
}

// indexDownload requests a repository's index, which helmindex.Read may need twice.
type indexDownload struct {
	client *http.Client
	// home is the repository's URL, and index is the URL of its index.yaml.
	home, index *url.URL
	hasLogin    bool
	// loginErr says why Helm's repositories file could not be read. It is reported only if the server refuses the
	// request, so that a broken file does not break public repositories too.
	loginErr error
	// response is the latest response.
	response *http.Response
}

func (f *Fetcher) newIndexDownload(address string) (*indexDownload, error) {
	home, err := weburl.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the mirrored URL is invalid: %w", err)
	}
	credential, loginErr := f.indexCredential(home)
	return &indexDownload{
		client:   f.newHTTPClient(home, credential),
		home:     home,
		index:    home.JoinPath("index.yaml"),
		hasLogin: credential.HasLogin(),
		loginErr: loginErr,
	}, nil
}

// get closes the previous response and requests the index. It accepts status 304 if header makes the request
// conditional.
func (d *indexDownload) get(ctx context.Context, header http.Header) (io.Reader, error) {
	d.close()
	response, err := send(ctx, d.client, http.MethodGet, d.index, header) //nolint:bodyclose // close does that
	if err != nil {
		return nil, err
	}
	d.response = response
	isConditional := len(header) > 0
	switch {
	case response.StatusCode == http.StatusNotModified && isConditional:
		return response.Body, nil
	case response.StatusCode != http.StatusOK:
		return nil, errors.Join(responseError(response, d.home, d.hasLogin), d.loginErr)
	case response.ContentLength > sizelimit.Index:
		tooLarge := sizelimit.ExceededError{What: "the index", Bytes: sizelimit.Index}
		return nil, fmt.Errorf("%s: %w", weburl.Display(d.index), tooLarge)
	}
	return response.Body, nil
}

func (d *indexDownload) close() {
	if d.response != nil {
		_ = d.response.Body.Close()
		d.response = nil
	}
}
