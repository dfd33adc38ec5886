package policy_test

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

func FuzzRangeAgreesWithSemver(f *testing.F) {
	for _, seed := range []string{"~1.4", ">=2 <4", "semver: 1.x", "*", "^0.2.3-0 || 3", "minor", "", "1.4.8, 1.4.9"} {
		f.Add(seed, "1.4.9")
	}
	f.Fuzz(func(t *testing.T, written, version string) {
		reference, referenceErr := semver.NewConstraint(strings.TrimSpace(written))
		got, err := policy.ParseRange(written)
		candidate, versionErr := policy.ParseVersion(version)
		if referenceErr != nil || versionErr != nil {
			return
		}
		if err != nil || got.Allows(semver.New(1, 4, 2, "", ""), candidate) != reference.Check(candidate) {
			t.Errorf("want %t (%v)", reference.Check(candidate), err)
		}
	})
}

func FuzzASkippedVersionIsSkipped(f *testing.F) {
	for _, seed := range []string{"1.4.9", "v1.4.9", "2.1.0_r1", "1.0.0-rc.1+b", "17", "2027.01.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		version, err := policy.ParseVersion(written)
		if err != nil {
			return
		}
		if skip, err := policy.ParseSkip("0.0.1 || " + written); err == nil && !skip.Has(written, version) {
			t.Errorf("%s is not skipped", written)
		}
	})
}

func FuzzTagGlobAgreesWithPathMatch(f *testing.F) {
	for _, seed := range []string{"main-*", "v?.*", "[!a-f]*", "[^0-9]ain-1", "*[.]1", "[z-a]", "[a-]", "a{b}"} {
		f.Add(seed, "main-1")
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		image, err := policy.ParseImage("glob:" + glob)
		if err != nil || !imagetag.IsValid(name) || name == "latest" {
			return
		}
		pathPattern := strings.ReplaceAll(strings.TrimSpace(glob), "[!", "[^")
		if want, err := path.Match(pathPattern, name); err == nil && image.Matches(name) != want {
			t.Errorf("want %t", want)
		}
	})
}

func FuzzAnAnnotationIsObeyedOrReported(f *testing.F) {
	for key, value := range map[string]string{
		"pawl.dev/chart":              "~1.4",
		"pawl.dev/image.api":          `regex:^(?P<key>\d+)`,
		"pawl.dev/window":             "0 2 * * SAT for 4h Europe/Berlin",
		"pawl.dev/min-age":            "soon",
		"pawl.dev/hodl":               "x",
		"pawl.dev/skip.api":           "a || 1.x",
		"fluxcd.io/tag.api":           "glob:*",
		"filter.flux.weave.works/api": "semver:~1",
		"fluxcd.io/locked":            "true",
	} {
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		meaning := policy.MeaningOf(key)
		reported := policy.Check(&pawlv1.Annotation{Key: key, Value: value})
		switch {
		case meaning.Key != "" && policy.MeaningOf(meaning.FormatKey()) != meaning:
			t.Errorf("%+v is written as %s", meaning, meaning.FormatKey())
		case meaning.Key == "" && strings.HasPrefix(key, "pawl.dev/") && reported == nil:
			t.Error("the annotation is unknown, but is not reported")
		case reported != nil && len(key) < 100 && !strings.Contains(reported.GetMessage(), text.Line(key)):
			t.Errorf("%q does not name the annotation", reported.GetMessage())
		}
	})
}

func FuzzFileIsReadOrHasAnErrorAtALine(f *testing.F) {
	for _, seed := range []string{
		"version: 1\nclusters:\n" +
			"- {name: 'prod-*', labels: {env: prod}, timezone: Europe/Berlin, kubeVersion: '1.33'}\n" +
			"- {name: a, paths: [k8s/a], assume: in.yaml}\n",
		"windows:\n  weekend: {cron: 0 2 * * SAT, duration: 4h}\n" +
			"rules:\n- &r {match: {update: major, path: 'apps/**'}, window: weekend, minAge: 3d}\n- *r\n",
		"freezes: [{from: 2027-11-22, until: 2027-11-29, reason: Peak}]\n" +
			"waves: [{name: a, match: {cluster: a}, soak: 24h}]\n" +
			"sources: [{kind: Bucket, name: b, path: .}]",
		"clusters: [{name: a, paths: [../a]}]", "rules: &r [*r]", "rules:\n- {chart: }\n- 3\n", "a: [",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		file, problems := policy.ParseFile([]byte(content))
		if file == nil && len(problems) == 0 {
			t.Fatal("the file was refused without a reason")
		}
		for _, problem := range problems {
			if line := int(problem.GetLocation().GetLine()); line < 1 || line > len(content)+1 {
				t.Errorf("%v has no line of the file", problem)
			}
		}
		if file == nil {
			return
		}
		for _, cluster := range file.Clusters {
			for _, name := range slices.Concat(cluster.Paths, cluster.Assume) {
				if !fs.ValidPath(name) {
					t.Errorf("%q leaves the repository", name)
				}
			}
		}
	})
}
