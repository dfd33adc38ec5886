package decide_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func builtIn(year int) *timestamppb.Timestamp {
	return timestamppb.New(time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC))
}

func TestTheHighestTagIsPassedOver(t *testing.T) {
	const chartType = "application/vnd.cncf.helm.config.v1+json"
	cases := map[string]struct {
		change       func(current, highest *pawlv1.Version)
		annotation   string
		want, reason string
	}{
		"a Helm chart": {
			change: func(_, highest *pawlv1.Version) { highest.Contents.ArtifactType = chartType },
			want:   "update 5.1.1",
			reason: "skipped 20.04.1, which has a Helm chart instead of an image",
		},
		"another artifact": {
			change: func(_, highest *pawlv1.Version) { highest.Contents.ArtifactType = "application/spdx+json" },
			want:   "update 5.1.1",
			reason: "an artifact of the type application/spdx+json",
		},
		"an artifact like the current one": {
			change: func(current, highest *pawlv1.Version) {
				current.Contents.ArtifactType = "application/wasm"
				highest.Contents.ArtifactType = "application/wasm"
			},
			want: "update 20.04.1",
		},
		"a lost platform": {
			change: func(_, highest *pawlv1.Version) { highest.Contents.Platforms = []string{"linux/arm64"} },
			want:   "update 5.1.1",
			reason: "20.04.1 has no image for linux/amd64, which 5.1.0 has",
		},
		"a lost platform that is accepted": {
			change:     func(_, highest *pawlv1.Version) { highest.Contents.Platforms = []string{"linux/arm64"} },
			annotation: "accept.api=20.04.1",
			want:       "update 20.04.1",
			reason:     "it is accepted",
		},
		"an earlier variant of the processor": {
			change: func(current, _ *pawlv1.Version) { current.Contents.Platforms = []string{"linux/amd64/v2"} },
			want:   "update 20.04.1",
		},
		"a later variant of the processor": {
			change: func(_, highest *pawlv1.Version) { highest.Contents.Platforms = []string{"linux/amd64/v3"} },
			want:   "update 5.1.1",
		},
		"no platform is named": {
			change: func(_, highest *pawlv1.Version) { highest.Contents.Platforms = nil },
			want:   "update 20.04.1",
		},
		"built years before": {
			change: func(_, highest *pawlv1.Version) { highest.Created = builtIn(2021) },
			want:   "update 5.1.1",
			reason: "built on 2021-06-01, more than a year before 5.1.0 (2026-01-01)",
		},
		"built some months before": {
			change: func(_, highest *pawlv1.Version) { highest.Created = builtIn(2025) },
			want:   "update 20.04.1",
		},
		"a reproducible build": {
			change: func(_, highest *pawlv1.Version) { highest.Created = builtIn(1970) },
			want:   "update 20.04.1",
		},
		"a reproducible build with a later constant": {
			change: func(_, highest *pawlv1.Version) { highest.Created = builtIn(2000) },
			want:   "update 20.04.1",
		},
		"the current tag has no manifest": {
			change: func(current, _ *pawlv1.Version) {
				current.Contents = nil
				current.Gone = true
				current.DigestError = "404"
			},
			want: "update 20.04.1",
		},
		"the current tag is still to be read": {
			change: func(current, _ *pawlv1.Version) { current.Contents = nil },
			want:   "waiting 20.04.1",
		},
		"the quota is used up": {
			change: func(current, _ *pawlv1.Version) { current.DigestError = "429" },
			want:   "error",
			reason: "cannot read the manifest of 5.1.0: 429",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			annotations := strings.Fields("images=major " + c.annotation)
			f := decidetest.Workload("5.1.0", "5.1.0 5.1.1 20.04.1", annotations...)
			f.Preflights = decidetest.Preflights(nil)
			c.change(f.Tags()[0], f.Tags()[2])
			f.Expect(t, c.want, c.reason)
		})
	}
}

func inspectedTags(requests []*pawlv1.DigestRequest) []string {
	var tags []string
	for _, request := range requests {
		if request.GetContents() {
			tags = append(tags, request.GetTag())
		}
	}
	return lists.Set(tags)
}

func TestAnOldTagLeavesThePinCurrentAndIsWatched(t *testing.T) {
	f := decidetest.Workload("5.1.0", "5.1.0 20.04.1", "images=major")
	f.Tags()[1].Created = builtIn(2021)
	result := f.Expect(t, "current", "no higher tag is a newer image; skipped 20.04.1")
	if got := inspectedTags(result.Digests); !slices.Equal(got, []string{"20.04.1", "5.1.0"}) {
		t.Errorf("the tags %v are watched", got)
	}

	// A new listing has no digests, and the tag may have been replaced.
	f.Tags()[1].Digest = ""
	f.Expect(t, "waiting", "the digest of 20.04.1 has not been read yet")
}

func TestNoManifestIsReadAhead(t *testing.T) {
	f := decidetest.Workload("1.0", "1.0 1.1 1.2 1.3 1.4", "images=major")
	f.Preflights = decidetest.Preflights(nil)
	for _, tag := range f.Tags()[1:4] {
		tag.Contents = nil
	}
	f.Tags()[4].Contents.Platforms = []string{"linux/arm64"}
	if got := inspectedTags(f.Expect(t, "waiting 1.3", "").Digests); !slices.Equal(got, []string{"1.0", "1.3", "1.4"}) {
		t.Errorf("the manifests of %v are requested", got)
	}
}

func TestATemplateThatAddsOrDropsTheV(t *testing.T) {
	cases := map[string]struct {
		current, tags, preflight string
		// want is the text for the values, and rendered is the tag that the render and the registry must have.
		want, rendered string
	}{
		"added":                      {"1.0.0", "v1.0.0 v1.0.1", "on", "1.0.1", "v1.0.1"},
		"dropped":                    {"v1.0.0", "1.0.0 1.0.1", "on", "v1.0.1", "1.0.1"},
		"added, with a deleted tag":  {"1.0.0", "v1.0.1", "on", "1.0.1", "v1.0.1"},
		"a guess that is unchecked":  {"1.0.0", "v1.0.1", "warn", "", ""},
		"the registry has the value": {"1.0.0", "1.0.0 v1.0.1", "on", "", ""},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := minorShop().AddImage("api", c.current, c.tags, "images=patch", "preflight="+c.preflight)
			rendered := ""
			f.Preflights = decidetest.Preflights(func(check assess.Check) assess.Answer {
				for _, image := range check.Images {
					rendered = image.GetReference()
				}
				return decidetest.Passes
			})
			result := f.Plan()
			if decision := result.Decisions[1]; decision.GetTarget() != c.want {
				t.Fatalf("got %s: %s", decidetest.StateAndTarget(decision), decision.GetReason())
			}
			isInspected := slices.Contains(inspectedTags(result.Digests), c.rendered)
			if c.want != "" && (rendered != "api:"+c.rendered || !isInspected) {
				t.Errorf("the render must have %s, and the requests are %v", rendered, result.Digests)
			}
		})
	}
}
