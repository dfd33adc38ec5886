package decide_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// tagCases is a table of images, by the name of the subtest, with the decision that each must get.
type tagCases map[string]struct {
	current string
	policy  string
	// order is the image-order setting. It is newest if left out.
	order string
	// tags is in the order in which the tags were built.
	tags string
	want string
}

func runTagCases(t *testing.T, cases tagCases) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			annotations := []string{"images=" + c.policy, "image-order=" + cmp.Or(c.order, "newest")}
			f := decidetest.Workload(c.current, c.tags, annotations...)
			f.Expect(t, c.want, "")

			// The order in which the registry lists the tags must not matter.
			slices.Reverse(f.Tags())
			f.Expect(t, c.want, "")

			// The pin must stay at the tag that it has taken.
			if target, isUpdate := strings.CutPrefix(c.want, "update "); isUpdate && c.policy != "patch" {
				decidetest.Workload(target, c.tags, annotations...).Expect(t, "current", "")
			}
		})
	}
}

func TestChoosingATagInARange(t *testing.T) {
	runTagCases(t, tagCases{
		"equal rank is not newer": {
			current: "3.4.0",
			policy:  "*",
			tags:    "3.4 3.4.0 v3.4.0",
			want:    "current",
		},
		"equal rank is not newer than a short tag": {
			current: "3.4",
			policy:  "*",
			tags:    "3.4 3.4.0 v3.4.0",
			want:    "current",
		},
		"spelled as published": {
			current: "17",
			policy:  "major",
			tags:    "17 18",
			want:    "update 18",
		},
		"no pre-release unless the policy asks for it": {
			current: "1.4.0",
			policy:  "major",
			tags:    "1.4.1 1.5.0-rc.1 1.6.0b2",
			want:    "update 1.4.1",
		},
		"a pre-release by opt-in": {
			current: "1.4.0",
			policy:  ">=1.4.0-0",
			tags:    "1.4.1 1.5.0-rc9 1.5.0-rc10",
			want:    "update 1.5.0-rc10",
		},
		"out of a pre-release": {
			current: "1.5.0-rc.1",
			policy:  "patch",
			tags:    "1.5.0-rc.2 1.5.0",
			want:    "update 1.5.0",
		},
		"the same variant": {
			current: "5.1.0-alpine",
			policy:  "major",
			tags:    "5.2.0 5.1.1-alpine 5.3.0-rc.1-alpine 5.2.0-slim",
			want:    "update 5.1.1-alpine",
		},
		"no variant if the current tag has none": {
			current: "5.1.0",
			policy:  "major",
			tags:    "5.1.1 5.2.0-alpine 5.3.0-dev 5.4.0-1",
			want:    "update 5.1.1",
		},
		"a variant's own version": {
			current: "1.0.0-jdk17",
			policy:  "major",
			tags:    "1.0.1-jdk17 1.1.0-jdk21",
			want:    "update 1.0.1-jdk17",
		},
		"a rebuild": {
			current: "1.2.3-debian-12-r4",
			policy:  "patch",
			tags:    "1.2.3-debian-12-r10 1.2.3-debian-12-r9 1.2.4-debian-13-r0",
			want:    "update 1.2.3-debian-12-r10",
		},
		"a commit hash behind a version": {
			current: "2026.8.20-487d7a96e",
			policy:  "major",
			tags:    "2026.8.20-fffffffff 2026.9.1-0123456 2026.9.2",
			want:    "update 2026.9.1-0123456",
		},
		"build metadata": {
			current: "2.0.0_r1",
			policy:  "minor",
			tags:    "2.1.0_r1",
			want:    "update 2.1.0_r1",
		},
		"a v stays": {
			current: "v0.8.0",
			policy:  "major",
			tags:    "v0.9.0 1.0.0",
			want:    "update v0.9.0",
		},
		"a word in front": {
			current: "ubuntu-22.04",
			policy:  "major",
			tags:    "ubuntu-24.04 debian-25.01",
			want:    "update ubuntu-24.04",
		},
		"a calendar version": {
			current: "2026.12.0",
			policy:  "major",
			tags:    "2027.01.0",
			want:    "update 2027.01.0",
		},
		"a date": {
			current: "2026-12-25",
			policy:  "major",
			tags:    "2027-01-09 2028.1.1",
			want:    "update 2027-01-09",
		},
		"four numbers": {
			current: "4.0.9.2",
			policy:  "patch",
			tags:    "4.0.9.10 4.0.10 4.1.0.1",
			want:    "update 4.0.9.10",
		},
		"builds, dates and hashes": {
			current: "17",
			policy:  "*",
			tags:    "18 512 4521 20270109 1234567 3f2a1bc 99abcde",
			want:    "update 18",
		},
		"a date with three parts": {
			current: "1.2.3",
			policy:  "*",
			tags:    "1.2.4 2027.01.09 20270109.1.1",
			want:    "update 1.2.4",
		},
		"more digits, step by step": {
			current: "9",
			policy:  "major",
			tags:    "10 99 100",
			want:    "update 100",
		},
		"short to exact under a range": {
			current: "v1.7",
			policy:  "~1.7",
			tags:    "v1.7 v1.7.18 v1.7.19 v1.8",
			want:    "update v1.7.19",
		},
		"a short tag stays short under a step": {
			current: "v1.7",
			policy:  "minor",
			tags:    "v1.7.19 v1.8 v1.8.1",
			want:    "update v1.8",
		},
		"an exact tag never becomes short": {
			current: "1.7.1",
			policy:  "*",
			tags:    "1.8 2",
			want:    "current",
		},
		"never backwards": {
			current: "6.3.0",
			policy:  "<6.3",
			tags:    "6.1.0 6.2.0",
			want:    "current",
		},
		"a tag that is no version": {
			current: "latest",
			policy:  "minor",
			tags:    "latest 1.0.0",
			want:    "floating",
		},
		"a date for a patch": {
			current: "1.2.3",
			policy:  "*",
			tags:    "1.2.4 1.2.20270109",
			want:    "update 1.2.4",
		},
		"a numbered dev build": {
			current: "1.0.0-dev.5",
			policy:  ">=1.0.0-0",
			tags:    "1.0.0-dev.6 1.0.0-dev.10",
			want:    "update 1.0.0-dev.10",
		},
	})
}

func TestChoosingATagByPattern(t *testing.T) {
	signatures := strings.ReplaceAll(" @ @.sig @.att @.sbom", "@", "sha256-"+strings.Repeat("1", 64))
	runTagCases(t, tagCases{
		"no signature in alphabetical order": {
			current: "build-6",
			policy:  "glob:*",
			order:   "alphabetical",
			tags:    "build-6 build-7" + signatures,
			want:    "update build-7",
		},
		"no signature by build time": {
			current: "build-6",
			policy:  "glob:*",
			tags:    "build-6 build-7 latest" + signatures,
			want:    "update build-7",
		},
		"the newest build": {
			current: "main-c",
			policy:  "glob:main-*",
			tags:    "main-z main-c main-b main-a dev-x",
			want:    "update main-a",
		},
		"no older build": {
			current: "main-c",
			policy:  "glob:main-*",
			tags:    "main-z main-c",
			want:    "current",
		},
		"a later build of a lower version is not newer": {
			current: "1.2.0",
			policy:  "glob:*",
			tags:    "1.2.0 1.2.1 1.1.9 1.3.0-slim 977 pr-3",
			want:    "update 1.2.1",
		},
		"a pattern frees the variant": {
			current: "1.0-alpine3.18",
			policy:  "glob:*-alpine*",
			order:   "semver",
			tags:    "1.1-alpine3.19 1.2",
			want:    "update 1.1-alpine3.19",
		},
		"numerical": {
			current: "9",
			policy:  `regex:^\d+$`,
			order:   "numerical",
			tags:    "9 10 8 x",
			want:    "update 10",
		},
		"beyond a float's precision": {
			current: "9007199254740992",
			policy:  "glob:*",
			order:   "numerical",
			tags:    "9007199254740993",
			want:    "update 9007199254740993",
		},
		"a key": {
			current: "main-ff-9",
			policy:  `regex:^main-\w+-(?P<key>\d+)$`,
			order:   "numerical",
			tags:    "main-00-10 main-zz-8 dev-aa-11",
			want:    "update main-00-10",
		},
		"an equal key is not newer": {
			current: "main-aa-9",
			policy:  `regex:^main-\w+-(?P<key>\d+)$`,
			order:   "numerical",
			tags:    "main-ff-9",
			want:    "current",
		},
		"a key that is a version": {
			current: "x-1.9.0-a",
			policy:  `regex:^x-(?P<key>[\d.]+)-`,
			order:   "semver",
			tags:    "x-1.10.0-b x-2-c",
			want:    "update x-1.10.0-b",
		},
		"nothing to rank against": {
			current: "old",
			policy:  "glob:main-*",
			order:   "alphabetical",
			tags:    "main-1",
			want:    "blocked",
		},
		"a current build that is gone": {
			current: "main-1",
			policy:  "glob:main-*",
			tags:    "main-2",
			want:    "blocked",
		},
		"a key that is no number": {
			current: "main-1",
			policy:  "glob:main-*",
			order:   "numerical",
			tags:    "main-2",
			want:    "blocked",
		},
		"no rebuild of an old number": {
			current: "17",
			policy:  "glob:*",
			tags:    "17 18 16 19-alpine",
			want:    "update 18",
		},
		"no rebuild of an old variant": {
			current: "17-alpine",
			policy:  "glob:*-alpine",
			tags:    "17-alpine 18-alpine 13-alpine",
			want:    "update 18-alpine",
		},
		"no step down into the pattern": {
			current: "2.5.0",
			policy:  "glob:1.*",
			tags:    "2.5.0 1.9.9",
			want:    "current",
		},
		"no rebuild of a lower key": {
			current: "1.5.0",
			policy:  `regex:^(?P<key>[\d.]+)$`,
			tags:    "1.5.0 1.6.0 1.4.9",
			want:    "update 1.6.0",
		},
		"a hash has no rank": {
			current: "sha-9876543",
			policy:  "glob:sha-*",
			tags:    "sha-9876543 sha-1234567",
			want:    "update sha-1234567",
		},
		"a hash stays a hash": {
			current: "abc1234",
			policy:  "glob:*",
			tags:    "abc1234 0f0f0f0 buildcache",
			want:    "update 0f0f0f0",
		},
		"from a tag outside the pattern": {
			current: "1.0.0",
			policy:  "glob:main-*",
			tags:    "main-1 1.0.0 main-2",
			want:    "update main-2",
		},
	})
}
