package preflight_test

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
)

// incompressible returns the base64 of some random bytes. It takes up about a third more than that in Helm's Secret.
func incompressible(kibibytes int) string {
	random := make([]byte, kibibytes<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

func TestSizeLimits(t *testing.T) {
	plain := configMapChart("a: x")
	largeFile := plain.with("files/large.txt", strings.Repeat("x", 5<<20+1))
	largeRelease := plain.with("files/blob", incompressible(900))
	subchart := plain.with("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	const secretIsFull = "the Secret in which Helm records the release would hold about "
	testUpgrades(t, map[string]upgrade{
		"has a file over 5 MiB": {
			current:   plain,
			candidate: largeFile,
			want:      findings("render: the file shop/files/large.txt has 5242881 bytes"),
		},
		"has a file of 5 MiB": {
			current:   plain,
			candidate: plain.with("a", strings.Repeat("x", 5<<20)),
		},
		"has a file over 5 MiB, under Flux 2.5": {
			current:   plain,
			candidate: largeFile,
			cluster:   clusterWithFlux("2.5"),
		},
		"has a file over 5 MiB in a subchart": {
			current:   plain,
			candidate: subchart.with("charts/db/large.txt", largeFile["files/large.txt"]),
			want:      findings("render: the file shop/charts/db/large.txt has"),
		},
		"both versions have such a file": {
			current:   largeFile,
			candidate: largeFile,
			want:      findings("unverified: the file"),
		},

		"makes Helm's release Secret pass 1 MiB": {
			current:   plain,
			candidate: largeRelease,
			want:      findings("invalid: " + secretIsFull),
		},
		"passes it by rendering a file that would fit": {
			current:   plain,
			candidate: configMapChart(`a: {{ .Files.Get "blob" | quote }}`).with("blob", incompressible(450)),
			want:      findings("invalid: " + secretIsFull),
		},
		"has that file and does not render it": {current: plain, candidate: plain.with("blob", incompressible(450))},
		"has the bulk in a subchart": {
			current:   plain,
			candidate: subchart.with("charts/db/b", incompressible(900)),
		},
		"both releases are too large": {
			current:   largeRelease,
			candidate: largeRelease,
			want:      findings("unverified: " + secretIsFull),
		},
	})
}
