package config_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

func TestAllowedHosts(t *testing.T) {
	settings, _ := mustLoad(t, `network:
  allowedHosts: [Charts.example, "*.cdn.example", "registry.example:443", 10.0.0.1, "[2001:DB8::1]:8443", "::1"]`)
	for address, want := range map[string]bool{
		"https://charts.example/a":             true,
		"http://CHARTS.example.:8080":          true,
		"git@charts.example:a.git":             true,
		"https://a.charts.example":             false,
		"https://charts.example.other.example": false,
		"https://charts.example@other.example": false,

		"https://a.b.cdn.example":       true,
		"https://cdn.example":           false,
		"https://mycdn.example":         false,
		"https://[::2%25a.cdn.example]": false,

		"oci://registry.example/a":      true,
		"https://registry.example:8443": false,
		"http://registry.example":       false,

		"http://10.0.0.1:1":            true,
		"http://10.0.0.10":             false,
		"https://[2001:db8:0::1]:8443": true,
		"https://[2001:db8::1]":        false,
		"http://[::1]:1":               true,
	} {
		target, err := weburl.Parse(address)
		if err != nil || settings.Network.AllowsSource(target) != want {
			t.Errorf("%s: want %t (%v)", address, want, err)
		}
	}
}

func TestErrorsInAllowedHostsNameTheLine(t *testing.T) {
	tests := []struct{ name, written, want string }{
		{"empty list", "[]", ":2: allowedHosts is empty"},
		{"no value", "", ":2: allowedHosts is empty"},
		{"empty item", "\n  - a\n  -", ":4: allowedHosts has no value"},
		{"scheme", "\n  - a\n  - https://charts.example", `:4: allowedHosts: "https://charts.example" is not a host`},
		{"path", "a/b", "is not a host"},
		{"bare wildcard", "'*'", "is not a host"},
		{"wildcard in the middle", "a.*.b", "is not a host"},
		{"port 0", "a:0", "is not a host"},
		{"port too large", "a:70000", "is not a host"},
		{"two hosts in one item", "a, b", "is not a host"},
		{"CIDR range", "10.0.0.0/8", "is not a host"},
		{"empty string", "''", "is not a host"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, _, err := load(t, "network:\n  allowedHosts: "+test.written)
			wantErrorContaining(t, err, test.want)
		})
	}
}
