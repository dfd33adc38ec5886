package httpclient

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/net/idna"
	"golang.org/x/net/proxy"
)

// linkLocal is where clouds hand out a machine's own credentials.
var linkLocal = []netip.Prefix{
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("fe80::/10"),
	netip.MustParsePrefix("64:ff9b::169.254.0.0/112"), // the first, through NAT64
	netip.MustParsePrefix("fd00:ec2::/64"),            // AWS, over IPv6
	netip.MustParsePrefix("fd20:ce::254/128"),         // Google Cloud, over IPv6
}

func isLinkLocal(address netip.Addr) bool {
	// No prefix contains an address that is mapped, or has a zone.
	address = address.Unmap().WithZone("")
	return slices.ContainsFunc(linkLocal, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// isLinkLocalHost tells what can be told without resolving.
func isLinkLocalHost(host string) bool {
	host = strings.TrimSuffix(host, ".")
	address, err := netip.ParseAddr(host)
	return err == nil && isLinkLocal(address) || strings.EqualFold(host, "metadata.google.internal")
}

// numericHost matches what C's resolver, and so a proxy, takes for an IPv4 address: 0x7f.1 too.
var numericHost = regexp.MustCompile(`(?i)^(\d+|0x[0-9a-f]+)(\.(\d+|0x[0-9a-f]+)){0,3}\.?$`)

func linkLocalError(host string) error {
	return fmt.Errorf("%s is a link-local or cloud metadata address, which is refused unless network.allowLinkLocal is set", host)
}

// Check says why a URL may not be fetched. It resolves nothing, and so holds behind a proxy too.
func (n *Network) Check(target *url.URL) error {
	host := target.Hostname()
	// net/http maps other scripts' digits and dots in the same way.
	if mapped, err := idna.Lookup.ToASCII(host); err == nil {
		host = mapped
	}
	_, notAnAddress := netip.ParseAddr(host)
	switch {
	case n.isForSources && !n.settings.AllowsSource(target):
		return fmt.Errorf("the host %s is not in network.allowedHosts", target.Host)
	case n.settings.AllowLinkLocal:
	case isLinkLocalHost(host):
		return linkLocalError(host)
	case notAnAddress != nil && numericHost.MatchString(host):
		return fmt.Errorf("the host %s is refused: write an IPv4 address as four decimal numbers", host)
	}
	return nil
}

// checkAddress takes the IP:PORT that a name has resolved to.
func checkAddress(resolved string) error {
	address, err := netip.ParseAddrPort(resolved)
	if err == nil && isLinkLocal(address.Addr()) {
		return linkLocalError(address.Addr().String())
	}
	return err
}

// newDialer checks each address just before it connects, so a name cannot resolve to another in between.
func newDialer(allowLinkLocal bool) *net.Dialer {
	if allowLinkLocal {
		return &net.Dialer{}
	}
	return &net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error { return checkAddress(resolved) }}
}

const guardedScheme = "pawl-guarded"

func init() { //nolint:gochecknoinits // the registry is not safe to write to once anything dials
	proxy.RegisterDialerType(guardedScheme, func(*url.URL, proxy.Dialer) (proxy.Dialer, error) {
		return proxy.FromEnvironmentUsing(newDialer(false)), nil
	})
}

// DialerURL is for go-git's SSH client, which takes a dialer only as the URL of a proxy. "" leaves it its own.
func (n *Network) DialerURL() string {
	if n.settings.AllowLinkLocal {
		return ""
	}
	return guardedScheme + "://"
}
