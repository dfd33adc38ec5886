package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Network configures every outgoing HTTP request, and git over SSH.
type Network struct {
	// Timeout is how long a server may stay silent.
	Timeout           Duration `yaml:"timeout"`
	RequestsPerSecond int      `yaml:"requestsPerSecond"`
	CAFile            string   `yaml:"caFile"`
	Proxy             Secret   `yaml:"proxy"`
	NoProxy           []string `yaml:"noProxy"`
	// AllowedHosts, if set, are the only hosts that charts and tags are read from.
	AllowedHosts   strictyaml.At[[]HostPattern] `yaml:"allowedHosts"`
	AllowLinkLocal bool                         `yaml:"allowLinkLocal"`
}

// GitTimeout returns how long a git server may stay silent. That is longer than Timeout, because a git server sends
// nothing while it packs objects or runs hooks.
func (n Network) GitTimeout() time.Duration { return 3 * n.Timeout.Std() }

// AllowsSource reports whether a source may be read from target.
func (n Network) AllowsSource(target *url.URL) bool {
	allowed := n.AllowedHosts.Value
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(p HostPattern) bool { return p.matches(target) })
}

func (n Network) validate(errs *lineErrors) {
	// If the file comes from a template that left the list empty, that must not allow every host.
	if n.AllowedHosts.Line > 0 && len(n.AllowedHosts.Value) == 0 {
		errs.add(n.AllowedHosts.Line, errors.New("allowedHosts is empty; name a host, or leave it out to allow all"))
	}
}

// HostPattern is a host name, *.DOMAIN or an IP address. A pattern with a port matches only that port.
type HostPattern struct{ host, port string }

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// UnmarshalText parses a pattern.
func (p *HostPattern) UnmarshalText(written []byte) error {
	host, port, isValidPort := splitOptionalPort(string(written))
	*p = HostPattern{host: canonicalHost(host), port: port}
	isValidHost := isIPAddress(p.host) || hostName.MatchString(p.host)
	if !isValidHost || !isValidPort {
		return fmt.Errorf(`%q is not a host such as charts.example, "*.example" or registry.example:8443; `+
			"leave out any scheme or path", written)
	}
	return nil
}

// splitOptionalPort splits HOST or HOST:PORT. The host is "" if address is malformed.
func splitOptionalPort(address string) (host, port string, isValidPort bool) {
	if ip, err := netip.ParseAddr(address); err == nil && ip.Is6() {
		address = "[" + address + "]"
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, _, _ = net.SplitHostPort(address + ":")
		return host, "", true
	}
	// Ports are compared as text, so a leading zero would never match.
	_, err = strconv.ParseUint(port, 10, 16)
	return host, port, err == nil && port[0] != '0'
}

func (p HostPattern) matches(target *url.URL) bool {
	if p.port != "" && p.port != weburl.Port(target) {
		return false
	}
	host := canonicalHost(target.Hostname())
	if domain, isWildcard := strings.CutPrefix(p.host, "*"); isWildcard {
		// The last numbers of an IP address, or an IPv6 zone, must not pass for a domain.
		return !isIPAddress(host) && strings.HasSuffix(host, domain)
	}
	return host == p.host
}

func isIPAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// canonicalHost returns the same text for all the ways to write one host name or IP address.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
