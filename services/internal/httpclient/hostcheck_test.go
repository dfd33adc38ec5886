package httpclient

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/proxy"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// These tests pass link-local addresses only to checkResolvedAddress and Check, which neither resolve nor connect.

// Parts of the errors that the tests expect.
const (
	noError          = ""
	refusedLinkLocal = "network.allowLinkLocal"
	refusedNumeric   = "four decimal numbers"
)

// expectError fails the test unless err contains want, or err is nil and want is noError.
func expectError(t *testing.T, err error, want string) {
	t.Helper()
	switch {
	case want == noError && err != nil:
		t.Errorf("got %v, want no error", err)
	case want != noError && (err == nil || !strings.Contains(err.Error(), want)):
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestCheckResolvedAddress(t *testing.T) {
	for address, isRefused := range map[string]bool{
		"169.254.169.254:80":          true,
		"169.254.0.1:443":             true,
		"[::ffff:169.254.169.254]:80": true,
		"[::ffff:a9fe:aa17]:80":       true,
		"[fe80::1]:443":               true,
		"[fe80::1%eth0]:22":           true,
		"[febf::1]:80":                true,
		"[64:ff9b::a9fe:a9fe]:80":     true,
		"[fd00:ec2::254]:80":          true,
		"[fd00:ec2::23]:80":           true,
		"[fd20:ce::254]:80":           true,
		"unresolved.example:80":       true,

		"169.253.255.255:80":      false,
		"169.255.0.0:80":          false,
		"127.0.0.1:80":            false,
		"10.0.0.1:443":            false,
		"[::1]:80":                false,
		"[fd00:1::254]:80":        false,
		"[2001:db8::1]:443":       false,
		"[64:ff9b::c000:201]:443": false,
		"[::ffff:10.0.0.1]:80":    false,
	} {
		t.Run(address, func(t *testing.T) {
			if err := checkResolvedAddress(address); (err != nil) != isRefused {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestCheckRefusesWhatAProxyWouldResolveToLinkLocal(t *testing.T) {
	for host, want := range map[string]string{
		"169.254.169.254":           refusedLinkLocal,
		"169.254.169.254.:80":       refusedLinkLocal,
		"[fe80::1%eth0]":            refusedLinkLocal,
		"[fd00:ec2::254]":           refusedLinkLocal,
		"Metadata.Google.Internal.": refusedLinkLocal,
		"169。254。0。１":               refusedLinkLocal,
		"2852039166":                refusedNumeric,
		"0xA9FEA9FE":                refusedNumeric,
		"0251.0376.43518":           refusedNumeric,
		"charts.example":            noError,
		"10.0.0.1:8080":             noError,
		"1.example":                 noError,
		"cafe":                      noError,
	} {
		t.Run(host, func(t *testing.T) {
			target := &url.URL{Scheme: "http", Host: host}
			expectError(t, New(config.Network{}).CheckHost(target), want)
			expectError(t, New(config.Network{AllowLinkLocal: true}).CheckHost(target), noError)
		})
	}
}

func TestDialersCheckTheResolvedAddress(t *testing.T) {
	// Loopback takes the place of the link-local prefixes, so that the test connects only to its own server.
	original := linkLocalPrefixes
	linkLocalPrefixes = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	t.Cleanup(func() { linkLocalPrefixes = original })
	t.Setenv("ALL_PROXY", "")
	t.Setenv("all_proxy", "")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	// The URL has a name, so only the dialer sees the address.
	host := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	target := &url.URL{Scheme: "http", Host: host}

	for _, test := range []struct {
		name           string
		allowLinkLocal bool
		want           string
	}{
		{name: "by default", want: refusedLinkLocal},
		{name: "with allowLinkLocal", allowLinkLocal: true, want: noError},
	} {
		settings := config.Default().Network
		settings.AllowLinkLocal = test.allowLinkLocal
		network := New(settings)
		t.Run("HTTP "+test.name, func(t *testing.T) {
			response, err := Client(network.Transport(target, config.Credential{})).Get(target.String())
			if err == nil {
				_ = response.Body.Close()
			}
			expectError(t, err, test.want)
		})
		t.Run("SSH "+test.name, func(t *testing.T) {
			expectError(t, dialLikeGoGit(t, network.DialerURL(), host), test.want)
		})
	}
}

// dialLikeGoGit connects to address as go-git's SSH client does: through proxyURL, or directly if that is "".
func dialLikeGoGit(t *testing.T, proxyURL, address string) error {
	t.Helper()
	var dialer proxy.Dialer = proxy.Direct
	if proxyURL != "" {
		parsed, err := url.Parse(proxyURL)
		if err != nil {
			t.Fatal(err)
		}
		dialer, err = proxy.FromURL(parsed, dialer)
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := dialer.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}
