// Package fetch lists the versions that a source publishes, over HTTP or from a registry.
package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/cloudlogin"
)

// Fetcher is safe for concurrent use. Its limits are kept for each host, across sources.
type Fetcher struct {
	config  *config.Config
	network *httpclient.Network
	hosts   *hosts
	clouds  *cloudlogin.Keychain

	authorizations *authorizations
}

// New returns a fetcher.
func New(settings *config.Config, network *httpclient.Network, clock clockwork.Clock) *Fetcher {
	return &Fetcher{
		config: settings, network: network.ForSources(), authorizations: &authorizations{clock: clock, kept: map[string]authorization{}},
		clouds: cloudlogin.New(httpclient.Client(network.Transport(&url.URL{}, config.Credential{})), network.Proxy, clock),
		hosts:  newHosts(settings.Network.RequestsPerSecond, clock),
	}
}

// URL is where a source is fetched from, after mirrors. It may hold a credential, so it must not be shown.
// One for Docker Hub may go by any of its names.
func (f *Fetcher) URL(source *pawlv1.Source) string {
	address := source.GetAddress()
	if source.GetQuery() != "" {
		address += "?" + source.GetQuery()
	}
	spellings := []string{address}
	if rest, isHub := strings.CutPrefix(address, "oci://docker.io/"); isHub {
		spellings = append(spellings, "oci://index.docker.io/"+rest, "oci://registry-1.docker.io/"+rest)
	}
	for _, spelling := range spellings {
		if mirrored := f.config.Mirrored(spelling); mirrored != spelling {
			return mirrored
		}
	}
	return address
}

// List returns what a source publishes now for the wanted charts; one that it does not
// list is left out. It returns nil if the source says that previous is still current.
func (f *Fetcher) List(ctx context.Context, source *pawlv1.Source, wanted []string, previous *pawlv1.Catalogs) (*pawlv1.Catalogs, error) {
	listing := &pawlv1.Catalogs{Source: source, FetchedUrl: f.URL(source)}
	if source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		return listing, redact.Error(f.listTags(ctx, listing))
	}
	changed, err := f.readIndex(ctx, listing, wanted, previous)
	if !changed {
		return nil, redact.Error(err)
	}
	return listing, redact.Error(err)
}

func (f *Fetcher) client(home *url.URL, credential config.Credential) *http.Client {
	return httpclient.Client(&politeTransport{hosts: f.hosts, next: f.network.Transport(home, credential)})
}

func send(ctx context.Context, client *http.Client, method string, target *url.URL, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return nil, weburl.Cause(err)
	}
	request.Header = header
	response, err := client.Do(request)
	return response, weburl.Cause(err)
}

// refusal explains a reply that was not the one hoped for.
func refusal(response *http.Response, home *url.URL, hasLogin bool) error {
	var body struct {
		Errors []struct{ Message string }
	}
	said := ""
	if json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&body) == nil && len(body.Errors) > 0 && body.Errors[0].Message != "" {
		said = ": " + text.Cut(text.Line(withoutEcho(body.Errors[0].Message, response.Request.URL)), 200)
	}
	hint := ""
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		switch {
		case !hasLogin:
			hint = " (Pawl has no credentials for it)"
		case weburl.Origin(response.Request.URL) != weburl.Origin(home):
			hint = fmt.Sprintf(" (credentials were withheld after a redirect: they are for %s only)", weburl.Origin(home))
		default:
			hint = " (the credentials were not accepted)"
		}
	}
	message := fmt.Sprintf("%s answered %d %s%s%s", weburl.Display(response.Request.URL), response.StatusCode, http.StatusText(response.StatusCode), said, hint)
	if response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusGone {
		return Missing(message)
	}
	return errors.New(message)
}

// withoutEcho removes from a server's message what it repeats of a request's query.
func withoutEcho(message string, request *url.URL) string {
	const shortestToken = 6
	for _, values := range request.Query() {
		for _, value := range values {
			if len(value) >= shortestToken {
				message = strings.NewReplacer(value, "…", url.QueryEscape(value), "…").Replace(message)
			}
		}
	}
	return redact.Text(message)
}

// discard finishes with a response, reading a little so that its connection can be used again.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	_ = response.Body.Close()
}
