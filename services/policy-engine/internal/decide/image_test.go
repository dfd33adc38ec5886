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
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// image adds a pin of its own, whose tags were built in the order given.
// Each annotation is KEY=VALUE, without the prefix.
func (f *fixture) image(name, current, tags string, annotations ...string) *fixture {
	from := &pawlv1.Source{Id: name, Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: "oci://" + name}
	image := &pawlv1.Image{
		Cluster:    "prod",
		Namespace:  "web",
		Name:       "shop",
		Path:       name,
		Repository: name,
		Source:     from,
		Tag:        current,
		PinId:      name,
		Watched:    true,
	}
	for _, written := range annotations {
		key, value, _ := strings.Cut(written, "=")
		image.Annotations = append(image.Annotations, annotation(key, value, "shop.yaml"))
	}
	if len(f.Inventory.GetReleases()) > 0 {
		image.Release = new(int32(0))
		f.last().Version = f.pin.GetVersion().GetValue()
		f.last().Pin = f.pin.GetLocation()
	}
	catalog := &pawlv1.Catalog{}
	for i, tag := range strings.Fields(tags) {
		built := timestamppb.New(time.Date(2026, 1, 1+i, 0, 0, 0, 0, time.UTC))
		version := &pawlv1.Version{Version: tag, Digest: "sha256:" + tag, Created: built, Inspected: true}
		catalog.Versions = append(catalog.Versions, version)
	}
	f.Scans[name] = fleet.Scan{Catalogs: &pawlv1.Catalogs{Catalogs: []*pawlv1.Catalog{catalog}}}
	f.Inventory.Images = append(f.Inventory.Images, image)
	f.Inventory.Pins = append(f.Inventory.Pins, &pawlv1.Pin{
		Id:      name,
		Kind:    pawlv1.PinKind_PIN_KIND_IMAGE,
		Field:   pawlv1.PinField_PIN_FIELD_TAG,
		Token:   name,
		Version: &pawlv1.Span{Text: current, Value: current},
	})
	return f
}

func workload(current, tags string, annotations ...string) *fixture {
	f := &fixture{}
	f.Inventory = &pawlv1.Inventory{}
	f.Scans = map[string]fleet.Scan{}
	return f.image("api", current, tags, annotations...)
}

func (f *fixture) tags() []*pawlv1.Version {
	return f.Scans["api"].Catalogs.GetCatalogs()[0].GetVersions()
}

func TestChoosingATag(t *testing.T) {
	signatures := strings.ReplaceAll(" @ @.sig @.att @.sbom", "@", "sha256-"+strings.Repeat("1", 64))
	for name, c := range map[string]struct{ current, policy, order, tags, want string }{
		"equal rank is not newer": {"3.4.0", "*", "", "3.4 3.4.0 v3.4.0", "current"},
		"nor for a short tag":     {"3.4", "*", "", "3.4 3.4.0 v3.4.0", "current"},
		"spelled as published":    {"17", "major", "", "17 18", "update 18"},
		"no pre-release unasked":  {"1.4.0", "major", "", "1.4.1 1.5.0-rc.1 1.6.0b2", "update 1.4.1"},
		"a pre-release by opt-in": {
			"1.4.0", ">=1.4.0-0", "", "1.4.1 1.5.0-rc9 1.5.0-rc10", "update 1.5.0-rc10",
		},
		"out of a pre-release": {"1.5.0-rc.1", "patch", "", "1.5.0-rc.2 1.5.0", "update 1.5.0"},
		"the same variant": {
			"5.1.0-alpine", "major", "", "5.2.0 5.1.1-alpine 5.3.0-rc.1-alpine 5.2.0-slim", "update 5.1.1-alpine",
		},
		"and no variant for none": {
			"5.1.0", "major", "", "5.1.1 5.2.0-alpine 5.3.0-dev 5.4.0-1", "update 5.1.1",
		},
		"a variant's own version": {
			"1.0.0-jdk17", "major", "", "1.0.1-jdk17 1.1.0-jdk21", "update 1.0.1-jdk17",
		},
		"a rebuild": {
			"1.2.3-debian-12-r4", "patch", "", "1.2.3-debian-12-r10 1.2.3-debian-12-r9 1.2.4-debian-13-r0",
			"update 1.2.3-debian-12-r10",
		},
		"a commit hash behind a version": {
			"2026.8.20-487d7a96e", "major", "", "2026.8.20-fffffffff 2026.9.1-0123456 2026.9.2",
			"update 2026.9.1-0123456",
		},
		"build metadata": {"2.0.0_r1", "minor", "", "2.1.0_r1", "update 2.1.0_r1"},
		"a v stays":      {"v0.8.0", "major", "", "v0.9.0 1.0.0", "update v0.9.0"},
		"a word in front": {
			"ubuntu-22.04", "major", "", "ubuntu-24.04 debian-25.01", "update ubuntu-24.04",
		},
		"a calendar version":           {"2026.12.0", "major", "", "2027.01.0", "update 2027.01.0"},
		"a date":                       {"2026-12-25", "major", "", "2027-01-09 2028.1.1", "update 2027-01-09"},
		"four numbers":                 {"4.0.9.2", "patch", "", "4.0.9.10 4.0.10 4.1.0.1", "update 4.0.9.10"},
		"builds, dates and hashes":     {"17", "*", "", "18 512 4521 20270109 1234567 3f2a1bc 99abcde", "update 18"},
		"a date with three parts":      {"1.2.3", "*", "", "1.2.4 2027.01.09 20270109.1.1", "update 1.2.4"},
		"more digits, step by step":    {"9", "major", "", "10 99 100", "update 100"},
		"short to exact under a range": {"v1.7", "~1.7", "", "v1.7 v1.7.18 v1.7.19 v1.8", "update v1.7.19"},
		"but not under a step":         {"v1.7", "minor", "", "v1.7.19 v1.8 v1.8.1", "update v1.8"},
		"and never exact to short":     {"1.7.1", "*", "", "1.8 2", "current"},
		"never backwards":              {"6.3.0", "<6.3", "", "6.1.0 6.2.0", "current"},
		"a tag that is no version":     {"latest", "minor", "", "latest 1.0.0", "floating"},
		"signatures": {
			"build-6", "glob:*", "alphabetical", "build-6 build-7" + signatures, "update build-7",
		},
		"nor by build time": {
			"build-6", "glob:*", "", "build-6 build-7 latest" + signatures, "update build-7",
		},
		"the newest build": {
			"main-c", "glob:main-*", "", "main-z main-c main-b main-a dev-x", "update main-a",
		},
		"no older build": {"main-c", "glob:main-*", "", "main-z main-c", "current"},
		"a build never outranks": {
			"1.2.0", "glob:*", "", "1.2.0 1.2.1 1.1.9 1.3.0-slim 977 pr-3", "update 1.2.1",
		},
		"a pattern frees the variant": {
			"1.0-alpine3.18", "glob:*-alpine*", "semver", "1.1-alpine3.19 1.2", "update 1.1-alpine3.19",
		},
		"numerical": {"9", `regex:^\d+$`, "numerical", "9 10 8 x", "update 10"},
		"beyond a float's precision": {
			"9007199254740992", "glob:*", "numerical", "9007199254740993", "update 9007199254740993",
		},
		"a key": {
			"main-ff-9", `regex:^main-\w+-(?P<key>\d+)$`, "numerical", "main-00-10 main-zz-8 dev-aa-11",
			"update main-00-10",
		},
		"an equal key is not newer": {
			"main-aa-9", `regex:^main-\w+-(?P<key>\d+)$`, "numerical", "main-ff-9", "current",
		},
		"a key that is a version": {
			"x-1.9.0-a", `regex:^x-(?P<key>[\d.]+)-`, "semver", "x-1.10.0-b x-2-c", "update x-1.10.0-b",
		},
		"nothing to rank against":      {"old", "glob:main-*", "alphabetical", "main-1", "blocked"},
		"a current build that is gone": {"main-1", "glob:main-*", "", "main-2", "blocked"},
		"a key that is no number":      {"main-1", "glob:main-*", "numerical", "main-2", "blocked"},
		"no rebuild of an old number":  {"17", "glob:*", "", "17 18 16 19-alpine", "update 18"},
		"nor of an old variant": {
			"17-alpine", "glob:*-alpine", "", "17-alpine 18-alpine 13-alpine", "update 18-alpine",
		},
		"nor back into the filter": {"2.5.0", "glob:1.*", "", "2.5.0 1.9.9", "current"},
		"nor a lower key": {
			"1.5.0", `regex:^(?P<key>[\d.]+)$`, "", "1.5.0 1.6.0 1.4.9", "update 1.6.0",
		},
		"a hash has no rank": {
			"sha-9876543", "glob:sha-*", "", "sha-9876543 sha-1234567", "update sha-1234567",
		},
		"a hash stays a hash": {"abc1234", "glob:*", "", "abc1234 0f0f0f0 buildcache", "update 0f0f0f0"},
		"a date for a patch":  {"1.2.3", "*", "", "1.2.4 1.2.20270109", "update 1.2.4"},
		"a numbered dev build": {
			"1.0.0-dev.5", ">=1.0.0-0", "", "1.0.0-dev.6 1.0.0-dev.10", "update 1.0.0-dev.10",
		},
		"a build from outside the filter": {"1.0.0", "glob:main-*", "", "main-1 1.0.0 main-2", "update main-2"},
	} {
		t.Run(name, func(t *testing.T) {
			annotations := []string{"images=" + c.policy, "image-order=" + cmp.Or(c.order, "newest")}
			f := workload(c.current, c.tags, annotations...)
			f.expect(t, c.want, "")
			slices.Reverse(f.tags())
			f.expect(t, c.want, "")
			if target, isUpdate := strings.CutPrefix(c.want, "update "); isUpdate && c.policy != "patch" {
				workload(target, c.tags, annotations...).expect(t, "current", "")
			}
		})
	}
}

func TestATagThatIsSkippedIsNamed(t *testing.T) {
	workload("2026.12.0", "2027.01.0", "images=minor").expect(t, "current", "2027.01.0 is outside policy minor")
	workload("1.13.1", "17.03.0", "images=*").expect(t, "current", "passed over: 17.03.0, which has a leap from 1")
	workload("main-1", "main-1 main-2 main-3", "images=glob:main-*", "skip.api=main-3").
		expect(t, "update main-2", "main-3 is skipped")
	result := workload("6.3.0", "6.1.0 6.2.0", "images=*").expect(t, "current", "nothing newer")
	if len(result.Problems) != 1 || !strings.Contains(result.Problems[0].GetMessage(), "does not list api 6.3.0") {
		t.Errorf("problems = %v", result.Problems)
	}
}

func TestOnlyTheTagToBeTakenCostsAManifest(t *testing.T) {
	f := workload("1.0.0", "1.0.0 1.0.1 1.0.2 2.0.0", "images=minor").
		with(func(f *fixture) { f.Preflights = preflights(nil) })
	for _, version := range f.tags() {
		version.Digest = ""
	}
	if requests := f.expect(t, "waiting 1.0.2", "").Digests; len(requests) != 1 || requests[0].GetTag() != "1.0.2" {
		t.Errorf("it requests %v", requests)
	}
	f.tags()[2].DigestError = "503"
	f.expect(t, "error", "503")
	f.tags()[2].Gone = true
	f.tags()[1].Digest = "sha256:1"
	f.expect(t, "update 1.0.1", "has no image for it")
	f = workload("1.0.0", "1.0.1", "images=minor", "preflight=off").
		with(func(f *fixture) { f.Preflights = preflights(nil) })
	if requests := f.expect(t, "update 1.0.1", "").Digests; len(requests) != 0 {
		t.Errorf("with preflight off, it requests %v", requests)
	}
}

func TestAnUnknownBuildTimeIsNotAnOldOne(t *testing.T) {
	f := workload("main-1", "main-1 main-2 main-3", "images=glob:main-*")
	last := f.tags()[2]
	last.Inspected = false
	last.Created = nil
	f.expect(t, "waiting", "build times")
	last.DigestError = "429"
	f.expect(t, "error", "cannot read when main-3 was built: 429")
	last.Gone = true
	f.expect(t, "update main-2", "")
	f.tags()[0].Created = timestamppb.New(time.Unix(0, 0))
	f.expect(t, "blocked", "main-1 does not say when it was built")
}

// together decides a chart with two images, whose render passes if works says so of their versions.
func together(works func(chart, api, job string) bool) (versions string, commits int) {
	f := shopWith().image("api", "1.0", "1.0 1.1 1.2", "images=minor").image("job", "1.0", "1.0 1.1", "images=minor")
	f.Preflights = preflights(func(check assess.Check) assess.Answer {
		if works(check.To.GetVersion(), cmp.Or(check.Moves["api"], "1.0"), cmp.Or(check.Moves["job"], "1.0")) {
			return passes
		}
		return fails
	})
	result := propose.Plan(f.Inputs)
	chosen := lists.Map(result.Decisions, func(d *pawlv1.Decision) string {
		return cmp.Or(d.GetTarget(), d.GetCurrent())
	})
	return strings.Join(chosen, " "), countCommits(result)
}

func TestAChartAndItsImagesAreDecidedTogether(t *testing.T) {
	for want, works := range map[string]func(chart, api, job string) bool{
		"1.2.0 1.2 1.1": func(chart, api, _ string) bool { return (chart == "1.0.0") == (api == "1.0") },
		"1.0.0 1.2 1.1": func(chart, _, _ string) bool { return chart == "1.0.0" },
		"1.2.0 1.1 1.1": func(_, api, _ string) bool { return api != "1.2" },
		"1.2.0 1.0 1.0": func(_, api, job string) bool { return api == "1.0" && job == "1.0" },
		"1.1.0 1.2 1.1": func(chart, api, _ string) bool { return chart != "1.2.0" || api != "1.2" },
	} {
		if got, batches := together(works); got != want || batches != 1 {
			t.Errorf("got %s in %d commits, want %s in one", got, batches, want)
		}
	}
}

// TestWhatIsCommittedHasBeenRendered tries every way in which the twelve states of a chart and an image can
// work or fail.
func TestWhatIsCommittedHasBeenRendered(t *testing.T) {
	charts := strings.Fields("1.0.0 1.0.1 1.1.0 1.2.0")
	apis := strings.Fields("1.0 1.1 1.2")
	for world := 1; world < 1<<12; world += 2 {
		works := func(chart, api, job string) bool {
			state := 3*slices.Index(charts, chart) + slices.Index(apis, api)
			jobWorks := job == "1.0" || world%3 != 0
			return world>>state&1 == 1 && jobWorks
		}
		want, _ := together(works)
		if versions := strings.Fields(want); !works(versions[0], versions[1], versions[2]) {
			t.Fatalf("in world %012b, %s is committed and does not render", world, want)
		}
	}
}

func TestAChartWaitsForItsImage(t *testing.T) {
	f := shopWith().image("api", "1.0", "1.0 1.1", "images=minor").answering(passes, "prod", "*")
	f.tags()[1].Digest = ""
	f.expect(t, "waiting 1.2.0", "is judged together with api")
}

func TestAnImageWhoseTagIsTheChartsVersion(t *testing.T) {
	f := shopWith().image("api", "v1.0.0", "v1.0.0 v1.1.0", "images=minor")
	f.Inventory.Pins = f.Inventory.GetPins()[:1]
	f.Inventory.Images[0].PinId = "p"
	f.expect(t, "update 1.1.0", "1.2.0 is not published for the image api")
}
