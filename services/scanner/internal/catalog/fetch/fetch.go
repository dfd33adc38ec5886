// Package fetch reads from Helm repositories and OCI registries: lists of versions, chart archives, digests and
// build times.
package fetch

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/cloudlogin"
)

// Fetcher makes the requests to sources. It is safe for concurrent use. Its rate limits apply to each host, across
// all the sources on that host.
type Fetcher struct {
	config  *config.Config
	network *httpclient.Network
	hosts   *hostLimiter
	clouds  *cloudlogin.Keychain

	authorizations *authorizationCache
	pageSizes      *pageSizes
}

// New returns a Fetcher that uses the credentials, mirrors and limits in settings.
func New(settings *config.Config, network *httpclient.Network, clock clockwork.Clock) *Fetcher {
	cloudClient := httpclient.Client(network.Transport(&url.URL{}, config.Credential{}))
	return &Fetcher{
		config:         settings,
		network:        network.ForSources(),
		hosts:          newHostLimiter(settings.Network.RequestsPerSecond, clock),
		clouds:         cloudlogin.New(cloudClient, network.Proxy, clock),
		authorizations: &authorizationCache{clock: clock, byRepository: map[string]authorization{}},
		pageSizes:      &pageSizes{clock: clock, byNamespace: map[string]largestPage{}},
	}
}

// URL returns where a source is fetched from, after mirrors are applied. The URL may hold a credential, so it must
// not be shown. A mirror for Docker Hub may be configured under any of Docker Hub's host names.
func (f *Fetcher) URL(source *pawlv1.Source) string {
	address := source.GetAddress()
	if source.GetQuery() != "" {
		address += "?" + source.GetQuery()
	}
	aliases := []string{address}
	if rest, isHub := strings.CutPrefix(address, "oci://docker.io/"); isHub {
		aliases = append(aliases, "oci://index.docker.io/"+rest, "oci://registry-1.docker.io/"+rest)
	}
	for _, alias := range aliases {
		if mirrored := f.config.Mirrored(alias); mirrored != alias {
			return mirrored
		}
	}
	return address
}

// List returns the versions that a source publishes for the named charts. A chart that the source does not list is
// left out. List returns nil if the source says that previous is still current.
func (f *Fetcher) List(
	ctx context.Context, source *pawlv1.Source, charts []string, previous *pawlv1.Catalogs,
) (*pawlv1.Catalogs, error) {
	listing := &pawlv1.Catalogs{Source: source, FetchedUrl: f.URL(source)}
	if source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		return listing, redact.Error(f.listTags(ctx, listing))
	}
	changed, err := f.readIndex(ctx, listing, charts, previous)
	if !changed {
		return nil, redact.Error(err)
	}
	return listing, redact.Error(err)
}

// newHTTPClient returns a client that obeys the rate limits, and sends credential only to the origin of home.
func (f *Fetcher) newHTTPClient(home *url.URL, credential config.Credential) *http.Client {
	return httpclient.Client(&retryTransport{hosts: f.hosts, next: f.network.Transport(home, credential)})
}
