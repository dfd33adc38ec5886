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

// Link-local addresses are given only to checkAddress and Check, which neither resolve nor connect.

func TestCheckAddress(t *testing.T) {
	for address, isRefused := range map[string]bool{
		"169.254.169.254:80": true, "169.254.0.1:443": true, "[::ffff:169.254.169.254]:80": true, "[::ffff:a9fe:aa17]:80": true,
		"[fe80::1]:443": true, "[fe80::1%eth0]:22": true, "[febf::1]:80": true, "[64:ff9b::a9fe:a9fe]:80": true,
		"[fd00:ec2::254]:80": true, "[fd00:ec2::23]:80": true, "[fd20:ce::254]:80": true, "unresolved.example:80": true,

		"169.253.255.255:80": false, "169.255.0.0:80": false, "127.0.0.1:80": false, "10.0.0.1:443": false, "[::1]:80": false,
		"[fd00:1::254]:80": false, "[2001:db8::1]:443": false, "[64:ff9b::c000:201]:443": false, "[::ffff:10.0.0.1]:80": false,
	} {
		if err := checkAddress(address); (err != nil) != isRefused {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestCheckTellsWhatAProxyWouldResolve(t *testing.T) {
	for host, want := range map[string]string{
		"169.254.169.254": "network.allowLinkLocal", "169.254.169.254.:80": "network.allowLinkLocal", "[fe80::1%eth0]": "network.allowLinkLocal",
		"[fd00:ec2::254]": "network.allowLinkLocal", "Metadata.Google.Internal.": "network.allowLinkLocal", "169。254。0。１": "network.allowLinkLocal",
		"2852039166": "four decimal numbers", "0xA9FEA9FE": "four decimal numbers", "0251.0376.43518": "four decimal numbers",
		"charts.example": "", "10.0.0.1:8080": "", "1.example": "", "cafe": "",
	} {
		target := &url.URL{Scheme: "http", Host: host}
		if err := New(config.Network{}).Check(target); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", host, err, want)
		}
		if err := New(config.Network{AllowLinkLocal: true}).Check(target); err != nil {
			t.Errorf("%s, with allowLinkLocal: %v", host, err)
		}
	}
}

// Loopback takes the place of the refused ranges, to show that dialers consult them for what a name resolves to.
func TestDialersCheckTheResolvedAddress(t *testing.T) {
	usual := linkLocal
	linkLocal = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	t.Cleanup(func() { linkLocal = usual })
	t.Setenv("ALL_PROXY", "")
	t.Setenv("all_proxy", "")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	home := &url.URL{Scheme: "http", Host: strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)}
	settings := config.Default().Network
	for _, settings.AllowLinkLocal = range []bool{false, true} {
		network := New(settings)
		expect := func(protocol string, err error) {
			if (err == nil) != settings.AllowLinkLocal || err != nil && !strings.Contains(err.Error(), "network.allowLinkLocal") {
				t.Errorf("%s, allowLinkLocal %t: got %v", protocol, settings.AllowLinkLocal, err)
			}
		}
		response, err := Client(network.Transport(home, config.Credential{})).Get(home.String())
		expect("HTTP", err)
		if err == nil {
			_ = response.Body.Close()
		}
		expect("SSH", dialAsGoGit(t, network.DialerURL(), home.Host))
	}
}

func dialAsGoGit(t *testing.T, through, address string) error {
	t.Helper()
	var dialer proxy.Dialer = proxy.Direct
	if parsed, err := url.Parse(through); err == nil && through != "" {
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
