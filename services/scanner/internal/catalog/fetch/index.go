package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/helmindex"
)

// readIndex fills listing from an HTTP repository, unless that has not changed.
func (f *Fetcher) readIndex(ctx context.Context, listing *pawlv1.Catalogs, wanted []string, previous *pawlv1.Catalogs) (changed bool, err error) {
	home, err := weburl.Parse(listing.GetFetchedUrl())
	if err != nil {
		return false, fmt.Errorf("the mirrored URL is invalid: %w", err)
	}
	// A broken file of logins must not cost the public repositories too.
	credential, loginErr := f.indexCredential(home)
	client := f.client(home, credential)
	index := home.JoinPath("index.yaml")
	var response *http.Response
	finish := func() {
		if response != nil {
			_ = response.Body.Close()
		}
	}
	defer finish()
	get := func(header http.Header) (io.Reader, error) {
		finish()
		response, err = send(ctx, client, http.MethodGet, index, header)
		if err != nil { //nolint:bodyclose // by finish
			return nil, err
		}
		if response.StatusCode == http.StatusOK && response.ContentLength > sizelimit.Index {
			return nil, fmt.Errorf("%s: %w", weburl.Display(index), sizelimit.ExceededError{What: "the index", Bytes: sizelimit.Index})
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNotModified && len(header) > 0 {
			return response.Body, nil
		}
		return nil, errors.Join(refusal(response, home, credential.HasLogin()), loginErr)
	}
	body, err := get(validators(listing, wanted, previous))
	if err != nil || response.StatusCode == http.StatusNotModified {
		return false, err
	}
	charts, err := helmindex.Read(body, wanted, func() (io.Reader, error) { return get(http.Header{}) })
	if err != nil {
		return false, fmt.Errorf("%s: %w", weburl.Display(index), err)
	}
	for _, name := range wanted {
		if charts[name] != nil {
			listing.Catalogs = append(listing.Catalogs, charts[name])
		}
	}
	listing.Etag = response.Header.Get("ETag")
	// A date tells seconds apart, so it cannot vouch for an index written in the second it was sent.
	if modified := response.Header.Get("Last-Modified"); modified != response.Header.Get("Date") {
		listing.LastModified = modified
	}
	return true, nil
}

// validators makes a request conditional, if previous holds all that is wanted.
func validators(listing *pawlv1.Catalogs, wanted []string, previous *pawlv1.Catalogs) http.Header {
	header := http.Header{}
	isNew := func(name string) bool { return source.Catalog(previous, name) == nil }
	switch {
	case previous.GetFetchedUrl() != listing.GetFetchedUrl() || slices.ContainsFunc(wanted, isNew):
	case previous.GetEtag() != "":
		header.Set("If-None-Match", previous.GetEtag())
	case previous.GetLastModified() != "":
		header.Set("If-Modified-Since", previous.GetLastModified())
	}
	return header
}
