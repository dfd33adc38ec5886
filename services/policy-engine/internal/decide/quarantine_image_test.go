package decide_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestGoingBackAmongTags(t *testing.T) {
	const numbered = "1.4.2 1.4.5 1.4.9"
	cases := map[string]struct {
		current string
		policy  string
		order   string
		// tags is in the order in which the tags were built, and history has the tags that the cluster has had.
		tags    string
		history string
		want    string
	}{
		"versions": {
			current: "1.4.2",
			policy:  "patch",
			tags:    numbered,
			history: "1.4.9 1.4.2",
			want:    "blocked",
		},
		"a higher version is free": {
			current: "1.4.2",
			policy:  "patch",
			tags:    numbered,
			history: "1.4.5 1.4.2",
			want:    "update 1.4.9",
		},
		"by way of latest": {
			current: "1.4.2",
			policy:  "patch",
			tags:    numbered,
			history: "1.4.9 latest 1.4.2",
			want:    "blocked",
		},
		"from another variant": {
			current: "1.4.2",
			policy:  "patch",
			tags:    numbered,
			history: "1.4.2 1.4.9-alpine 1.4.2",
			want:    "blocked",
		},
		"rebuilds": {
			current: "1.0.0-r1",
			policy:  "patch",
			tags:    "1.0.0-r1 1.0.0-r2 1.0.0-r4",
			history: "1.0.0-r3 1.0.0-r1",
			want:    "update 1.0.0-r4",
		},
		"counters": {
			current: "v1.30.3-k3s1",
			policy:  "patch",
			tags:    "v1.30.3-k3s1 v1.30.3-k3s2 v1.30.3-k3s10",
			history: "v1.30.3-k3s10 v1.30.3-k3s1",
			want:    "blocked",
		},
		"second versions": {
			current: "16-0.4.2",
			policy:  "major",
			tags:    "16-0.4.2 16-0.4.9 16-0.4.10",
			history: "16-0.4.10 16-0.4.2",
			want:    "blocked",
		},
		"dates": {
			current: "RELEASE.2025-05-04T21-44-30Z",
			policy:  "major",
			tags:    "RELEASE.2025-05-04T21-44-30Z RELEASE.2025-06-01T00-00-00Z RELEASE.2025-07-01T00-00-00Z",
			history: "RELEASE.2025-07-01T00-00-00Z RELEASE.2025-05-04T21-44-30Z",
			want:    "blocked",
		},
		"leaving a security fix is no step back": {
			current: "13.0.2",
			policy:  "patch",
			tags:    "13.0.1-security-01 13.0.2 13.0.2-security-01",
			history: "13.0.1-security-01 13.0.2",
			want:    "update 13.0.2-security-01",
		},
		"from outside a pattern": {
			current: "1.4.2",
			policy:  "glob:1.4.*",
			order:   "semver",
			tags:    numbered,
			history: "1.5.0 1.4.2",
			want:    "blocked",
		},
		"a change of numbering": {
			current: "1.4.2",
			policy:  "patch",
			tags:    numbered,
			history: "2026.12.1 1.4.2",
			want:    "update 1.4.9",
		},
		"numerical order": {
			current: "7",
			policy:  "regex:^[0-9]+$",
			order:   "numerical",
			tags:    "7 9 10",
			history: "10 7",
			want:    "blocked",
		},
		"alphabetical order": {
			current: "r-a",
			policy:  "glob:r-*",
			order:   "alphabetical",
			tags:    "r-c r-b r-a",
			history: "r-c r-a",
			want:    "blocked",
		},
		"build times": {
			current: "m-z",
			policy:  "glob:m-*",
			tags:    "m-z m-y m-x",
			history: "m-x m-z",
			want:    "blocked",
		},
		"a later build is free": {
			current: "m-z",
			policy:  "glob:m-*",
			tags:    "m-z m-y m-x",
			history: "m-z m-y m-z",
			want:    "update m-x",
		},
		"the bad build is purged": {
			current: "m-z",
			policy:  "glob:m-*",
			tags:    "m-z m-y",
			history: "m-z m-x m-z",
			want:    "blocked",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			annotations := []string{"image.api=" + c.policy}
			if c.order != "" {
				annotations = append(annotations, "image-order.api="+c.order)
			}
			decidetest.Workload(c.current, c.tags, annotations...).AddHistory("prod", c.history).Expect(t, c.want, "")
		})
	}
}

func TestATagBuiltAfterAPurgedBadTagCameToGitIsFree(t *testing.T) {
	// The bad tag m-x came to git two days ago, and the registry has lost its build time.
	f := decidetest.Workload("m-z", "m-z m-y m-w", "image.api=glob:m-*").AddHistory("prod", "m-z m-x m-z")
	f.Tags()[2].Created = timestamppb.New(decidetest.Monday.Add(-36 * time.Hour))
	f.Expect(t, "update m-w", "")
}

func TestGoingBackAmongDigests(t *testing.T) {
	// The cluster has had the digests a, b and c, and has gone back to a.
	tagPointsTo := func(digest string) *decidetest.Fixture {
		f := decidetest.Workload("main", "main", "image.api=digest").
			AddHistory("prod", "main@sha256:a main@sha256:b main@sha256:c main@sha256:a")
		f.Inventory.Images[0].Digest = "sha256:a"
		f.Inventory.Pins[0].Digest = &pawlv1.Span{Value: "sha256:a"}
		f.Tags()[0].Digest = digest
		return f
	}
	runCases(t, decisionCases{
		"a digest between the good and the bad digest": {
			fixture: tagPointsTo("sha256:b"),
			want:    "blocked",
			reason:  "is quarantined",
		},
		"the bad digest": {
			fixture: tagPointsTo("sha256:c"),
			want:    "blocked",
			reason:  "is quarantined",
		},
		"a new digest": {
			fixture: tagPointsTo("sha256:d"),
			want:    "update main",
		},
	})
}
