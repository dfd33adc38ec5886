package config

import (
	"cmp"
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

// Network governs every outgoing HTTP request, and git over SSH.
type Network struct {
	// Timeout is how long a server may stay silent.
	Timeout           Duration `yaml:"timeout"`
	RequestsPerSecond int      `yaml:"requestsPerSecond"`
	CAFile            string   `yaml:"caFile"`
	Proxy             Secret   `yaml:"proxy"`
	NoProxy           []string `yaml:"noProxy"`
	// AllowedHosts, if set, are the only ones that charts and tags are read from.
	AllowedHosts   strictyaml.At[[]HostPattern] `yaml:"allowedHosts"`
	AllowLinkLocal bool                         `yaml:"allowLinkLocal"`
}

// GitTimeout is longer, because a git server says nothing while it packs objects or runs hooks.
func (n Network) GitTimeout() time.Duration { return 3 * n.Timeout.Std() }

// AllowsSource reports whether a source may be read from target.
func (n Network) AllowsSource(target *url.URL) bool {
	allowed := n.AllowedHosts.Value
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(p HostPattern) bool { return p.fits(target) })
}

func (n Network) check(fail func(line int, message string)) {
	// A list that a template left empty must not allow everything.
	if n.AllowedHosts.Line > 0 && len(n.AllowedHosts.Value) == 0 {
		fail(n.AllowedHosts.Line, "allowedHosts is empty; name a host, or leave it out to allow all")
	}
}

// HostPattern is a name, *.DOMAIN or an address. With a port, it fits only that one.
type HostPattern struct{ host, port string }

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// UnmarshalText reads a pattern.
func (p *HostPattern) UnmarshalText(text []byte) error {
	written := string(text)
	isValid := true
	if address, err := netip.ParseAddr(written); err == nil && address.Is6() {
		written = "[" + written + "]"
	}
	host, port, err := net.SplitHostPort(written)
	if err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		isValid = err == nil && number > 0 && port[0] != '0'
	} else {
		host, _, _ = net.SplitHostPort(written + ":") // it gives no host for what is none
	}
	*p = HostPattern{canonicalHost(host), port}
	if _, err := netip.ParseAddr(p.host); !isValid || err != nil && !hostName.MatchString(p.host) {
		return fmt.Errorf(`%q is not a host such as charts.example, "*.example" or registry.example:8443; it takes no scheme or path`, text)
	}
	return nil
}

func (p HostPattern) fits(target *url.URL) bool {
	host := canonicalHost(target.Hostname())
	port := weburl.Port(target)
	if port != cmp.Or(p.port, port) {
		return false
	}
	if domain, isWildcard := strings.CutPrefix(p.host, "*"); isWildcard {
		// The end of an address, or its zone, is no domain.
		_, err := netip.ParseAddr(host)
		return err != nil && strings.HasSuffix(host, domain)
	}
	return host == p.host
}

func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
