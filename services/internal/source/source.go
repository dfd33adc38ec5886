// Package source names the places that list versions, and says when a scan of one
// is good enough. The scanner and the policy-engine must agree on both.
package source

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// New returns the source at a URL. In a registry each chart is a source of its own:
// chart is its name below the URL, or "" if the URL is the chart's.
func New(address, chart string) (*pawlv1.Source, error) {
	parsed, err := weburl.Parse(address)
	if err != nil {
		return nil, err
	}
	shown := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path, RawPath: parsed.RawPath}
	source := &pawlv1.Source{Url: shown.String()}
	switch {
	case parsed.Host == "":
		return nil, errors.New("it must start with https://, http:// or oci:// and a host")
	case parsed.Scheme == "http" || parsed.Scheme == "https":
		source.Kind, source.Address = pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX, source.GetUrl()
		source.Query = parsed.RawQuery
		source.Id = text.HashID(weburl.Origin(parsed), strings.TrimRight(parsed.Path, "/"), parsed.RawQuery)
	case parsed.Scheme == "oci":
		written := path.Join(parsed.Host, parsed.Path, chart)
		repository, err := name.NewRepository(written)
		if err != nil {
			return nil, fmt.Errorf("%s is not a registry repository", written)
		}
		source.Kind = pawlv1.SourceKind_SOURCE_KIND_OCI
		source.Address = "oci://" + written
		source.Id = text.HashID("oci", strings.ToLower(repository.Name()))
	default:
		return nil, fmt.Errorf("the scheme %s:// is not supported", parsed.Scheme)
	}
	return source, nil
}

// WithoutQuery returns a copy of a source that may be shown, or nil given nil.
func WithoutQuery(source *pawlv1.Source) *pawlv1.Source {
	if source == nil {
		return nil
	}
	// A source that an earlier release stored has its query in its URL.
	return &pawlv1.Source{
		Id: source.GetId(), Kind: source.GetKind(),
		Url: redact.URL(source.GetUrl()), Address: redact.URL(source.GetAddress()),
	}
}

// ForImage returns the source of an image's repository. Docker Hub's have several spellings.
func ForImage(repository string) (*pawlv1.Source, error) {
	named, err := reference.ParseNormalizedNamed(repository)
	if err != nil || !reference.IsNameOnly(named) {
		return nil, fmt.Errorf("%s is not a valid repository", repository)
	}
	return New("oci://"+named.Name(), "")
}

// CatalogName is the name of a chart's catalog within its source.
func CatalogName(source *pawlv1.Source, chart string) string {
	if source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		return ""
	}
	return chart
}

// Catalog returns the catalog of that name, or nil.
func Catalog(catalogs *pawlv1.Catalogs, name string) *pawlv1.Catalog {
	for _, catalog := range catalogs.GetCatalogs() {
		if catalog.GetName() == name {
			return catalog
		}
	}
	return nil
}

// Answers reports whether the latest scan, good or failed, is the one that need waits for.
func Answers(head *pawlv1.SourceHead, need *pawlv1.SourceNeed) bool {
	return need.GetSweep() == 0 || head.GetSweep() >= need.GetSweep() && lists.ContainsAll(head.GetCharts(), need.GetCharts())
}

// Selects reports whether a person means need by selector: a URL, or the name of a chart or an image.
func Selects(selector string, need *pawlv1.SourceNeed) bool {
	from := need.GetSource()
	selector = redact.URL(selector)
	return selector != "" && slices.Contains(need.GetCharts(), selector) ||
		from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI && path.Base(from.GetAddress()) == selector ||
		strings.HasPrefix(from.GetAddress()+"/", strings.TrimSuffix(selector, "/")+"/") || from.GetAddress() == "oci://"+selector
}
