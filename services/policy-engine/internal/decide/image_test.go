package decide_test

import (
	"cmp"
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

func TestTheReasonNamesASkippedTag(t *testing.T) {
	runCases(t, decisionCases{
		"a tag outside the policy": {
			fixture: decidetest.Workload("2026.12.0", "2027.01.0", "images=minor"),
			want:    "current",
			reason:  "2027.01.0 is outside policy minor",
		},
		"a tag with another numbering": {
			fixture: decidetest.Workload("1.13.1", "17.03.0", "images=*"),
			want:    "current",
			reason:  "skipped 17.03.0, which has a leap from 1",
		},
		"a tag in the skip setting": {
			fixture: decidetest.Workload("main-1", "main-1 main-2 main-3", "images=glob:main-*", "skip.api=main-3"),
			want:    "update main-2",
			reason:  "main-3 is skipped",
		},
	})
}

func TestAnUnlistedCurrentTagGetsAWarning(t *testing.T) {
	problems := decidetest.Workload("6.3.0", "6.1.0 6.2.0", "images=*").Expect(t, "current", "nothing newer").Problems
	if len(problems) != 1 || !strings.Contains(problems[0].GetMessage(), "does not list api 6.3.0") {
		t.Errorf("problems = %v, want one about the current tag", problems)
	}
}

func TestOnlyTheManifestsOfTheTargetAndTheCurrentTagAreRequested(t *testing.T) {
	// The image of a workload is not rendered, so no check may be asked.
	noChecks := decidetest.Preflights(nil)

	t.Run("with preflight on", func(t *testing.T) {
		f := decidetest.Workload("1.0.0", "1.0.0 1.0.1 1.0.2 2.0.0", "images=minor")
		f.Preflights = noChecks
		for _, tag := range f.Tags() {
			tag.Digest = ""
		}
		requests := f.Expect(t, "waiting 1.0.2", "").Digests
		tags := lists.Set(lists.Map(requests, (*pawlv1.DigestRequest).GetTag))
		if !slices.Equal(tags, []string{"1.0.0", "1.0.2"}) {
			t.Errorf("digest requests = %v, want only 1.0.2 and the current tag", requests)
		}
		f.Tags()[0].Digest = "sha256:0"

		target := f.Tags()[2]
		target.DigestError = "503"
		f.Expect(t, "error", "503")

		target.Gone = true
		f.Tags()[1].Digest = "sha256:1"
		f.Expect(t, "update 1.0.1", "has no image for it")
	})
	t.Run("with preflight off", func(t *testing.T) {
		f := decidetest.Workload("1.0.0", "1.0.1", "images=minor", "preflight=off")
		f.Preflights = noChecks
		if requests := f.Expect(t, "update 1.0.1", "").Digests; len(requests) != 0 {
			t.Errorf("digest requests = %v, want none", requests)
		}
	})
}

func TestAnUnknownBuildTimeDoesNotCountAsOld(t *testing.T) {
	f := decidetest.Workload("main-1", "main-1 main-2 main-3", "images=glob:main-*")
	current := f.Tags()[0]
	newest := f.Tags()[2]

	newest.Inspected = false
	newest.Created = nil
	f.Expect(t, "waiting", "build times")

	newest.DigestError = "429"
	f.Expect(t, "error", "cannot read when main-3 was built: 429")

	newest.Gone = true
	f.Expect(t, "update main-2", "")

	current.Created = timestamppb.New(time.Unix(0, 0))
	f.Expect(t, "blocked", "main-1 does not say when it was built")
}

// combination is the versions of a chart and of its two images.
type combination struct{ chart, api, job string }

// decideTogether decides a chart at 1.0.0 whose two images are at 1.0. A render passes if its combination works.
func decideTogether(works func(combination) bool) (chosen combination, commits int) {
	f := minorShop().
		AddImage("api", "1.0", "1.0 1.1 1.2", "images=minor").
		AddImage("job", "1.0", "1.0 1.1", "images=minor")
	f.Preflights = decidetest.Preflights(func(check assess.Check) assess.Answer {
		rendered := combination{
			chart: check.To.GetVersion(),
			api:   cmp.Or(check.Moves["api"], "1.0"),
			job:   cmp.Or(check.Moves["job"], "1.0"),
		}
		if works(rendered) {
			return decidetest.Passes
		}
		return decidetest.Fails
	})
	result := f.Plan()
	versions := lists.Map(result.Decisions, func(decision *pawlv1.Decision) string {
		return cmp.Or(decision.GetTarget(), decision.GetCurrent())
	})
	return combination{chart: versions[0], api: versions[1], job: versions[2]}, decidetest.CountCommits(result)
}

func TestAChartAndItsImagesAreDecidedTogether(t *testing.T) {
	cases := map[string]struct {
		works func(combination) bool
		want  combination
	}{
		"the chart and an image need each other": {
			works: func(c combination) bool { return (c.chart == "1.0.0") == (c.api == "1.0") },
			want:  combination{chart: "1.2.0", api: "1.2", job: "1.1"},
		},
		"every newer chart fails": {
			works: func(c combination) bool { return c.chart == "1.0.0" },
			want:  combination{chart: "1.0.0", api: "1.2", job: "1.1"},
		},
		"the newest tag of an image fails": {
			works: func(c combination) bool { return c.api != "1.2" },
			want:  combination{chart: "1.2.0", api: "1.1", job: "1.1"},
		},
		"every newer tag fails": {
			works: func(c combination) bool { return c.api == "1.0" && c.job == "1.0" },
			want:  combination{chart: "1.2.0", api: "1.0", job: "1.0"},
		},
		"the newest chart fails with the newest tag": {
			works: func(c combination) bool { return c.chart != "1.2.0" || c.api != "1.2" },
			want:  combination{chart: "1.1.0", api: "1.2", job: "1.1"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got, commits := decideTogether(c.works); got != c.want || commits != 1 {
				t.Errorf("got %+v in %d commits, want %+v in one", got, commits, c.want)
			}
		})
	}
}

// The test tries every way in which the twelve pairs of a chart version and a tag can work or fail. Each bit of the
// mask stands for one pair. The lowest bit is the pair that runs now, so that bit is always set.
func TestWhatIsCommittedHasBeenRendered(t *testing.T) {
	charts := []string{"1.0.0", "1.0.1", "1.1.0", "1.2.0"}
	tags := []string{"1.0", "1.1", "1.2"}
	for mask := 1; mask < 1<<12; mask += 2 {
		works := func(c combination) bool {
			bit := len(tags)*slices.Index(charts, c.chart) + slices.Index(tags, c.api)
			jobWorks := c.job == "1.0" || mask%3 != 0
			return mask>>bit&1 == 1 && jobWorks
		}
		if chosen, _ := decideTogether(works); !works(chosen) {
			t.Fatalf("with the mask %012b, %+v is committed and does not render", mask, chosen)
		}
	}
}

func TestAChartWaitsForItsImage(t *testing.T) {
	f := minorShop().
		AddImage("api", "1.0", "1.0 1.1", "images=minor").
		Answer(decidetest.Passes, "prod", "*")
	f.Tags()[1].Digest = ""
	f.Expect(t, "waiting 1.2.0", "is decided together with api")
}

func TestAnImageWhoseTagIsTheChartsVersion(t *testing.T) {
	f := minorShop().AddImage("api", "v1.0.0", "v1.0.0 v1.1.0", "images=minor")
	f.Inventory.Pins = []*pawlv1.Pin{f.Pin}
	f.Inventory.Images[0].PinId = f.Pin.GetId()
	f.Expect(t, "update 1.1.0", "1.2.0 is not published for the image api")
}
