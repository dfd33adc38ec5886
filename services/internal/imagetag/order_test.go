package imagetag_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

func parse(t *testing.T, tag string) *imagetag.Version {
	t.Helper()
	version := imagetag.Parse(tag)
	if version == nil {
		t.Fatalf("%s is not a version", tag)
	}
	return version
}

func TestTagsOfOneVariantRise(t *testing.T) {
	for _, row := range []string{
		"v1.30.3-rc1-k3s1 v1.30.3-k3s1 v1.30.3-k3s2-rc1 v1.30.3-k3s2 v1.30.3-k3s10 v1.30.4-k3s1",
		"v1.30.3-rke2r1-build20240717 v1.30.3-rke2r1-build20240801 v1.30.3-rke2r2-build20240718",
		"v1.30.3-k0s.0 v1.30.3-k0s.1 v1.30.4-k0s.0",
		"v1.11.1-eksbuild.9 v1.11.1-eksbuild.11",
		"17.3.1-ce.0 17.3.1-ce.1 17.10.0-ce.0",
		"4.0.9.2332-ls99 4.0.9.2332-ls253 4.0.10.2544-ls254",
		"5.0.0-r0-ls356 5.0.0-r1-ls357",
		"1.40.1.8227-c0dd5a73e-ls211 1.40.1.8227-c0dd5a73e-ls212 1.40.2.8395-067bb6dc8-ls213",
		"1.2.3-debian-11-r20 1.2.3-debian-12-r3 1.2.3-debian-12-r10",
		"16.4-0.4.2 16.4-0.4.10 16.4-0.5.0-rc1 16.4-0.5.0 16.4-1.0.0 16.10-0.4.2",
		"pg16.4-ts2.9.1-all pg16.4-ts2.16.1-all",
		"1.27.0-alpine3.9 1.27.0-alpine3.20 1.27.1-alpine3.20",
		"12.4.1-cudnn-runtime-ubuntu22.04 12.4.1-cudnn-runtime-ubuntu24.04",
		"17.0.12_7-jre 17.0.12_10-jre 17.0.13_1-jre",
		"8u92-b14-jre 8u422-b05-jre 8u422-b06-jre",
		"RELEASE.2024-12-18T13-15-44Z RELEASE.2025-05-04T09-59-59Z RELEASE.2025-05-04T21-44-30Z",
		"20250504T090000Z 20250504T214430Z 20250505T000000Z",
		"17.5-202506090807-minimal-bookworm 17.5-202506160805-minimal-bookworm",
		"1.2.3-2024-12-31 1.2.3-2025-01-09",
		"1.2.3-2024.12.31 1.2.3-2025.01.09",
		"1.2.3-20250109.1 1.2.3-20250109.2 1.2.3-20250110.0",
		"9.5-1731517889 9.5-1736404036",
		"bookworm-20240904-slim bookworm-20241016-slim",
		"13.0.1 13.0.1-security-01 13.0.1-security-02 13.0.2",
		"13.0.1-ubuntu 13.0.1-security-01-ubuntu 13.0.2-ubuntu",
		"11.0.0-M9-jdk21 11.0.0-M26-jdk21 11.0.0-jdk21",
		"1.0.0-alpine-beta.2 1.0.0-alpine-rc1 1.0.0-alpine",
		"v1.2.3-9-gffffff0 v1.2.3-14-g0000a00",
		"amd64-9 amd64-17",
		"1.0-x86_64-1 1.0-x86_64-2",
	} {
		tags := strings.Fields(row)
		for i, tag := range tags[1:] {
			lower := parse(t, tags[i])
			higher := parse(t, tag)
			if !higher.SameVariant(lower) || higher.Compare(lower) <= 0 {
				t.Errorf("%s must have the variant of %s, and outrank it", tag, tags[i])
			}
		}
	}
}

func TestVariantsDiffer(t *testing.T) {
	suffixes := strings.Fields(`
		-alpine -alpine3.20 -alpine3 -slim -bookworm -ubi8 -ubi9 -el8 -el9 -pg16 -pg17 -jdk17 -jdk21 -jre17 -j11
		-j17 -py311 -py312 -cu118 -cu121 -temurin-17 -temurin-21 -debian-11 -debian-12 -amd64 -arm64 -arm32v6
		-arm32v7 -arm64v8 -armv6 -armv7 -arm-v6 -arm-v7 -amd64-v2 -amd64-v3 -x86_64 -x86_32 -i386 -i686 -s390x
		-ppc64le -nanoserver-1809 -nanoserver-2004 -ltsc2019 -ltsc2022 -cpuv1 -cpuv2 -dev -SNAPSHOT -nightly
		-nightly.20250109 -20250109 -abc1234 -4 -r4 -ls4 -k3s1 -rke2r1 -0.4 -0.4.2 .fips`)
	suffixes = append(suffixes, "")
	for i, a := range suffixes {
		for _, b := range suffixes[:i] {
			if parse(t, "1.2.3"+a).SameVariant(parse(t, "1.2.3"+b)) {
				t.Errorf("%q and %q are taken for one variant", a, b)
			}
		}
	}
}

func TestPreReleases(t *testing.T) {
	for tag, want := range map[string]string{
		"1.0.0-rc.1":            "rc.1",
		"1.0.0-RC1-alpine":      "rc.1",
		"1.24-rc-alpine3.20":    "rc.0",
		"1.24rc2-alpine3.20":    "rc.2",
		"3.14.0a4-slim":         "a.4",
		"18beta1-bookworm":      "beta.1",
		"1.0.0-alpine-beta.1.2": "beta.1.2",
		"16.4-0.5.0rc1":         "rc.1",
		"2025.1.0.dev202501090": "dev.202501090",
		"11.0.0-M9":             "m.9",
		"1.0.0-prefect":         "",
		"1.0.0-a1b2c3d":         "",
		"8u422-b05":             "",
	} {
		if got := parse(t, tag).Number.Prerelease(); got != want {
			t.Errorf("%s has the pre-release %q, want %q", tag, got, want)
		}
	}
}

func TestTagsThatAreNoVersions(t *testing.T) {
	for _, tag := range []string{"latest", "arm64", "latest-amd64", "stable-x86_64", "3f2a1bc", "sha-1a2b3c4", ""} {
		if imagetag.Parse(tag) != nil {
			t.Errorf("%s is taken for a version", tag)
		}
	}
}

// Sorting with an order that is not total and transitive leaves some pair in the wrong order.
func TestTheOrderIsTotalAndTransitive(t *testing.T) {
	starts := strings.Fields("1 1.0 1.0.0 v1.0.0 1.0.0.1 1.0.1 2025-01-09 RELEASE.2025-01-09T10-00-00Z app-1.0")
	words := strings.Fields(`
		-rc1 -rc.2 -beta b1 -M1 -1 -2 .3 _4 -r1 -r10 -k3s1 -k3s2 -0.4.2 -0.10 -alpine3.20 -debian-12 -alpine
		-jdk17 -arm64v8 -20250109 -2025-01-10 -1731517889 -abc1234 -security-01 -hotfix2 - -99999999999999999999`)
	random := rand.New(rand.NewPCG(20, 1)) //nolint:gosec // the test must be repeatable
	var tags []string
	versions := map[string]*imagetag.Version{}
	for len(tags) < 800 {
		tag := starts[random.IntN(len(starts))]
		for range random.IntN(4) {
			tag += words[random.IntN(len(words))]
		}
		versions[tag] = imagetag.Parse(tag)
		if versions[tag] != nil {
			tags = append(tags, tag)
		}
	}
	checkOrder(t, tags, func(a, b string) int { return versions[a].Compare(versions[b]) })
	checkOrder(t, tags[:60], imagetag.CompareBuilds)
}

func checkOrder(t *testing.T, unsorted []string, compare func(a, b string) int) {
	t.Helper()
	tags := slices.SortedFunc(slices.Values(unsorted), compare)
	ranks := make([]int, len(tags))
	for i := 1; i < len(tags); i++ {
		ranks[i] = ranks[i-1] + compare(tags[i], tags[i-1])
	}
	for i, a := range tags {
		for j, b := range tags {
			want := cmp.Compare(ranks[i], ranks[j])
			if got := compare(a, b); got != want {
				t.Fatalf("comparing %s with %s gives %d, and the tags between them give %d", a, b, got, want)
			}
		}
	}
}
