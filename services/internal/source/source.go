// Package source identifies sources, which are the Helm repositories and registries that list versions, and builds the
// requests for their archives. The scanner and the policy-engine share it, because they must compute the same ids
// and agree on whether a scan is recent enough.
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

// New returns the source at a URL. In a registry each chart is a source of its own, so chart is appended to the URL;
// pass "" if the URL already ends in the chart's name. For a Helm repository, chart is ignored.
func New(address, chart string) (*pawlv1.Source, error) {
	parsed, err := weburl.Parse(address)
	if err != nil {
		return nil, err
	}
	withoutSecrets := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path, RawPath: parsed.RawPath}
	source := &pawlv1.Source{Url: withoutSecrets.String()}
	switch {
	case parsed.Host == "":
		return nil, errors.New("it must start with https://, http:// or oci:// and a host")
	case parsed.Scheme == "http" || parsed.Scheme == "https":
		source.Kind = pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX
		source.Address = source.GetUrl()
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

// WithoutQuery returns a copy of a source that is safe to show: it lacks the query, which may hold a token.
// It returns nil for nil.
func WithoutQuery(source *pawlv1.Source) *pawlv1.Source {
	if source == nil {
		return nil
	}
	// In data that older versions of Pawl stored, the query is part of the URL.
	return &pawlv1.Source{
		Id:      source.GetId(),
		Kind:    source.GetKind(),
		Url:     redact.URL(source.GetUrl()),
		Address: redact.URL(source.GetAddress()),
	}
}

// ForImage returns the source of an image repository. All the ways to write a Docker Hub name give the same source.
func ForImage(repository string) (*pawlv1.Source, error) {
	named, err := reference.ParseNormalizedNamed(repository)
	if err != nil || !reference.IsNameOnly(named) {
		return nil, fmt.Errorf("%s is not a valid repository", repository)
	}
	return New("oci://"+named.Name(), "")
}

// CatalogName returns the name of a chart's catalog within its source. A registry source has one catalog, named "".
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

// Satisfies reports whether a source's latest scan satisfies a need: the scan is of a late enough generation,
// and looked for all the charts. A scan that failed counts too. A need with generation 0 requires no scan.
func Satisfies(head *pawlv1.SourceHead, need *pawlv1.SourceNeed) bool {
	if need.GetSweep() == 0 {
		return true
	}
	return head.GetSweep() >= need.GetSweep() && lists.ContainsAll(head.GetCharts(), need.GetCharts())
}

// Selects reports whether a selector that a user gave refers to the source of a need. A selector is the source's URL,
// a prefix of that URL, or the name of a chart or an image.
func Selects(selector string, need *pawlv1.SourceNeed) bool {
	selector = redact.URL(selector)
	address := need.GetSource().GetAddress()
	isRegistry := need.GetSource().GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI

	isChartName := selector != "" && slices.Contains(need.GetCharts(), selector)
	isRepositoryName := isRegistry && path.Base(address) == selector
	isURLPrefix := strings.HasPrefix(address+"/", strings.TrimSuffix(selector, "/")+"/")
	isURLWithoutScheme := address == "oci://"+selector
	return isChartName || isRepositoryName || isURLPrefix || isURLWithoutScheme
}
