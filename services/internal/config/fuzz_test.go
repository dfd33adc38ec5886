package config_test

import (
	"net"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pawl-dev/pawl/services/internal/config"
)

var fileAndLine = regexp.MustCompile(`^\S+config\.yaml:[1-9]\d*: `)

func FuzzErrorsNameFileAndLine(f *testing.F) {
	for _, seed := range []string{
		"version: 1\nrepositories: [a, {url: 'git@b:c', branch: d}]\n" +
			"interval: 1m\npolicy: patch\npreflight: {memory: 1Gi, workers: 2}\n",
		"network: {allowedHosts: [a, '*.b:1'], allowLinkLocal: no}\n" +
			"credentials: [{url: 'oci://gcr.io', identity: gcp}]\nmirrors: [{from: a, to: b}]",
		"commit: {template: '{{.Name', signing: {key: {env: K}}}",
		"forges: [{url: 'https://a', kind: gitea, token: {file: t}}]\nclusters: [{name: a, agent: true}]",
		"webhooks: [~]",
		"api: {tokens: [{}]}",
		"a: &a {<<: *a}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if _, _, err := load(t, content); err != nil && !fileAndLine.MatchString(err.Error()) {
			t.Error(err)
		}
	})
}

func FuzzBytesAreTheAmountWritten(f *testing.F) {
	for _, seed := range []string{"512Mi", "2GiB", "1e9", "0.5Gi", "1Ki", "-1Gi", "99999999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		var got config.Bytes
		// The Kubernetes library needs minutes to parse a long exponent.
		if longExponent.MatchString(written) || got.UnmarshalText([]byte(written)) != nil {
			return
		}
		want := resource.MustParse(strings.TrimSuffix(written, "B"))
		if got < 32<<20 || want.CmpInt64(int64(got)) > 0 || want.CmpInt64(int64(got)-1) <= 0 {
			t.Errorf("got %d", got)
		}
	})
}

var longExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

func FuzzAnAllowedHostFitsItselfAndNoLookAlike(f *testing.F) {
	seeds := []string{"charts.example", "*.Example.", "a:8443", "10.0.0.1", "[::1]:1", "[2001:db8::1]", "a:b", "[a"}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		var pattern config.HostPattern
		if pattern.UnmarshalText([]byte(written)) != nil {
			return
		}
		// A URL cannot hold these patterns as they are written.
		isBareIPv6 := strings.Count(written, ":") > 1 && written[0] != '['
		hasZone := strings.Contains(written, "%")
		target, err := url.Parse("https://" + strings.Replace(written, "*", "a", 1))
		if err != nil || isBareIPv6 || hasZone {
			return
		}
		var network config.Network
		network.AllowedHosts.Value = []config.HostPattern{pattern}
		if !network.AllowsSource(target) {
			t.Errorf("%s is refused", target)
		}
		lookAlike := &url.URL{Scheme: "https", Host: net.JoinHostPort(target.Hostname()+"!", target.Port())}
		if network.AllowsSource(lookAlike) {
			t.Errorf("%s is allowed", lookAlike)
		}
	})
}
