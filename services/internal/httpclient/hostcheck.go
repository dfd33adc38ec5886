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

// linkLocalPrefixes hold the addresses of the metadata services at which clouds hand out a machine's own credentials.
var linkLocalPrefixes = []netip.Prefix{
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("fe80::/10"),
	netip.MustParsePrefix("64:ff9b::169.254.0.0/112"), // 169.254.0.0/16 through NAT64
	netip.MustParsePrefix("fd00:ec2::/64"),            // AWS, over IPv6
	netip.MustParsePrefix("fd20:ce::254/128"),         // Google Cloud, over IPv6
}

// numericHost matches the hosts that C's resolver, and so a proxy, reads as an IPv4 address, such as 0x7f.1.
var numericHost = regexp.MustCompile(`(?i)^(\d+|0x[0-9a-f]+)(\.(\d+|0x[0-9a-f]+)){0,3}\.?$`)

// checkingDialerScheme is the proxy scheme under which a dialer that refuses link-local addresses is registered.
const checkingDialerScheme = "pawl-guarded"

func init() { //nolint:gochecknoinits // the registry is not safe to write to once anything dials
	proxy.RegisterDialerType(checkingDialerScheme, func(*url.URL, proxy.Dialer) (proxy.Dialer, error) {
		return proxy.FromEnvironmentUsing(newCheckingDialer()), nil
	})
}

// CheckHost returns an error if a URL's host is not allowed. It resolves no name, so it also works behind a proxy.
func (n *Network) CheckHost(target *url.URL) error {
	if n.checksAllowedHosts && !n.settings.AllowsSource(target) {
		return fmt.Errorf("the host %s is not in network.allowedHosts", target.Host)
	}
	if n.settings.AllowLinkLocal {
		return nil
	}
	host := target.Hostname()
	// net/http maps the digits and dots of other scripts to ASCII in the same way.
	if mapped, err := idna.Lookup.ToASCII(host); err == nil {
		host = mapped
	}
	if isLinkLocalHost(host) {
		return linkLocalError(host)
	}
	if _, err := netip.ParseAddr(host); err != nil && numericHost.MatchString(host) {
		return fmt.Errorf("the host %s is refused: write an IPv4 address as four decimal numbers", host)
	}
	return nil
}

// DialerURL returns a proxy URL that stands for a dialer that refuses link-local addresses, or "" if they are allowed.
// It is for go-git's SSH client, which accepts a custom dialer only in the form of a proxy URL.
func (n *Network) DialerURL() string {
	if n.settings.AllowLinkLocal {
		return ""
	}
	return checkingDialerScheme + "://"
}

// newCheckingDialer returns a dialer that refuses link-local addresses. It checks each resolved address just before it
// connects, so a name cannot resolve to a different address between the check and the connection.
func newCheckingDialer() *net.Dialer {
	return &net.Dialer{
		Control: func(_, resolved string, _ syscall.RawConn) error { return checkResolvedAddress(resolved) },
	}
}

// checkResolvedAddress returns an error unless resolved has the form IP:PORT, with an IP that is not link-local.
func checkResolvedAddress(resolved string) error {
	address, err := netip.ParseAddrPort(resolved)
	if err != nil {
		return err
	}
	if isLinkLocal(address.Addr()) {
		return linkLocalError(address.Addr().String())
	}
	return nil
}

func isLinkLocal(address netip.Addr) bool {
	// Prefix.Contains is false for an IPv4-mapped address, and for an address with a zone.
	address = address.Unmap().WithZone("")
	return slices.ContainsFunc(linkLocalPrefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// isLinkLocalHost reports whether a host is known to be link-local without resolving it.
func isLinkLocalHost(host string) bool {
	host = strings.TrimSuffix(host, ".")
	if strings.EqualFold(host, "metadata.google.internal") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && isLinkLocal(address)
}

func linkLocalError(host string) error {
	return fmt.Errorf("%s is a link-local or cloud metadata address, "+
		"which is refused unless network.allowLinkLocal is set", host)
}
