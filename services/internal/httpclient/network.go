// Package httpclient makes HTTP clients that trust the configured CAs, use the configured proxy, give up on a server
// that stops sending, send a credential to only one origin, and refuse hosts that are not allowed.
//
// A service makes one Network, and from it a Transport for each URL that it has a credential for. Client adds the
// rules for redirects.
package httpclient

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Network holds one service's network settings and its pools of connections.
type Network struct {
	settings config.Network
	pools    *pools
	// checksAllowedHosts limits requests to the hosts in network.allowedHosts.
	checksAllowedHosts bool
}

// New returns a network for addresses that the operator has configured.
func New(settings config.Network) *Network {
	return &Network{settings: settings, pools: &pools{byPaths: map[tlsFiles]pool{}}}
}

// ForSources returns a network for addresses that come from manifests and indexes, and not from the operator.
// It shares n's connections, and is limited to network.allowedHosts.
func (n *Network) ForSources() *Network {
	return &Network{settings: n.settings, pools: n.pools, checksAllowedHosts: true}
}

// Close closes the idle connections.
func (n *Network) Close() { n.pools.closeIdleConnections() }

// Proxy returns the proxy that a request goes through, or nil for a direct connection.
func (n *Network) Proxy(request *http.Request) (*url.URL, error) {
	// To the proxy, a link-local address would mean a different machine.
	if isLinkLocalHost(request.URL.Hostname()) {
		return nil, nil
	}
	settings := httpproxy.FromEnvironment()
	if n.settings.Proxy.IsSet() {
		address, err := n.settings.Proxy.Read()
		if err != nil {
			return nil, err
		}
		settings.HTTPProxy = address
		settings.HTTPSProxy = address
	}
	settings.NoProxy = strings.Join(append([]string{settings.NoProxy}, n.settings.NoProxy...), ",")
	proxyURL, err := settings.ProxyFunc()(request.URL)
	if proxyURL != nil && redact.MayHideLogin(proxyURL) {
		return nil, errors.New("the proxy's URL is invalid; " + weburl.EscapingAdvice)
	}
	return proxyURL, err
}
