package renovate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// files is the repository acme/fleet.
type files map[string]string

func (f files) Has(path string) bool { return f[path] != "" }

func (f files) Read(path string) ([]byte, error) { return []byte(f[path]), nil }

func (files) IsNamed(name string) bool { return name == "acme/fleet" }

var shop = Dependency{
	DepName: "shop", PackageName: "shop", Datasources: []string{"helm"}, Managers: []string{"flux"},
	File: "clusters/prod/shop.yaml", Version: "1.4.2",
}

func load(t *testing.T, f files) *Config {
	t.Helper()
	config, err := Load(f)
	if config == nil || err != nil {
		t.Fatalf("Load = %v, %v", config, err)
	}
	return config
}

// describe writes the outcomes for a patch, a minor and a major update, or just one if they are the same.
func describe(config *Config, d Dependency) string {
	bySize := lists.Map(policy.Sizes, func(size policy.Size) string {
		outcome := config.Evaluate(d, size)
		return strings.Join(lists.Map(slices.Sorted(maps.Keys(outcome)), func(key policy.Key) string {
			if key == policy.KeyHold || key == policy.KeyAutoMerge {
				return string(key)
			}
			return strings.TrimSpace(fmt.Sprintf("%s=%s %s", key, outcome[key].Text, outcome[key].Zone))
		}), ", ")
	})
	if len(lists.Set(slices.Clone(bySize))) == 1 {
		return bySize[0]
	}
	return strings.Join(bySize, " / ")
}

func notesOf(config *Config) string {
	return strings.Join(lists.Map(config.Notes(), problem.String), "\n")
}

func TestWhatCarriesOver(t *testing.T) {
	rules := func(written string) string { return "packageRules: [" + written + "]" }
	cases := []struct{ config, want, note string }{
		{``, "", ""},
		{`extends: ["config:recommended", ":dependencyDashboard"]`, "", ""},
		{`extends: [":automergeMinor"]`, "autoMerge / autoMerge / ", ""},
		{`extends: [":automergeMinor"], ignorePresets: [":automergeMinor"]`, "", ""},
		{`extends: ["schedule:weekends", ":timezone(Europe/Oslo)"]`, "window=* * * * 0,6 Europe/Oslo", ""},
		{`extends: [":disableMajorUpdates"]`, " /  / hold", ""},
		{`extends: ["github>acme/presets"], automerge: true`, "", "is not in this repository"},
		{`enabledManagers: ["npm"], automerge: true`, "", "no manager for the fleet's files"},
		{`labels: ["deps"], minimumReleaseAge: "1 week"`, "minAge=7d", "not carried over: labels"},
		{`stabilityDays: 3`, "minAge=3d", ""},
		{`minimumReleaseAge: "soon"`, "hold", "minimumReleaseAge is not carried over"},
		{`minimumReleaseAge: "3 days", ` + rules(`{matchDepNames: "shop", minimumReleaseAge: null}`), "", ""},
		{`ignoreDeps: ["shop"]`, "hold", ""},
		{`ignoreDeps: ["sho"]`, "", "holds no chart"},
		{`automerge: true, group: {automerge: false}`, "", "group (line 1)"},
		{`automerge: true, minimumGroupSize: 2`, "", "minimumGroupSize"},
		{`ignorePaths: ["prod/"]`, "hold", ""},
		{`ignorePaths: ["**/prod/**"], flux: {ignorePaths: []}`, "", ""},
		{`includePaths: ["apps/**"]`, "hold", ""},
		{`flux: {enabled: false}`, "hold", ""},
		{`kubernetes: {enabled: false}`, "", ""},
		{`flux: {` + rules(`{automerge: true}`) + `}`, "autoMerge", ""},
		{`schedule: "every other week"`, "hold", "schedule is not carried over"},
		{`schedule: "every weekend", timezone: "Mars/Base"`, "hold", "Mars/Base"},
		{`extends: ["schedule:nonOfficeHours"]`, "window=* 0-4,22-23 * * 1-5", "only a part"},
		{`automerge: true, automergeSchedule: ["* 1 * * *"]`, "autoMerge, window=* 1 * * *", ""},
		{`automerge: true, automergeSchedule: "* 1 * * *", schedule: "* 2 * * *"`, "window=* 2 * * *", "one window"},
		{`automerge: true, dependencyDashboardApproval: true`, "", "by merging it"},
		{rules(`{matchPackageNames: ["SH*"], allowedVersions: "<2"}`), "skip=>=2.0.0", ""},
		{rules(`{matchPackageNames: ["/^SH/"], enabled: false}`), "", "matches no"},
		{rules(`{matchPackageNames: ["!shop"], enabled: false}`), "", "matches no"},
		{rules(`{matchPackagePatterns: ["*"], excludePackagePrefixes: ["ca"], enabled: false}`), "hold", ""},
		{rules(`{matchDatasources: ["docker"], enabled: false}`), "", "matches no"},
		{rules(`{matchDepTypes: ["devDependencies"], enabled: false}`), "", "matches no"},
		{rules(`{matchFileNames: ["clusters/prod/**"], matchCurrentVersion: "<2", automerge: true}`), "autoMerge", ""},
		{rules(`{allowedVersions: "/^1/"}`), "hold", "not a semver range"},
		{rules(`{enabled: false}, {matchUpdateTypes: ["patch"], enabled: true}`), "hold", ""},
		{`major: {automerge: false}, ` + rules(`{automerge: true}`), "autoMerge", ""},
		{rules(`{matchSourceUrls: ["https://git.example/x"], automerge: true}`), "", "matchSourceUrls"},
		{`automerge: true, ` + rules(`{matchJsonata: ["x"], automerge: false}`), "", "matchJsonata"},
		{`minimumReleaseAge: "7d", ` + rules(`{matchNewValue: "/x/", minimumReleaseAge: "1d"}`), "minAge=7d", "NewV"},
		{rules(`{extends: ["monorepo:x"], automerge: true}`), "", "monorepo:x"},
		{rules(`{matchDepNames: ["shop", "cart"], groupName: "Web Shop"}`), "group=web-shop", ""},
		{`major: {extends: ["schedule:monthly"]}`, " /  / window=* 0-3 1 * *", ""},
		{`flux: {extends: [":disableMajorUpdates"]}`, " /  / hold", ""},
		{`flux: {extends: [":automergeAll"], automerge: false}`, "", ""},
		{`automerge: true, flux: {extends: ["github>acme/presets"]}`, "", "is not in this repository"},
		{`automerge: true, ` + rules(`{matchDepNames: "shop", extends: ["github>acme/slow"]}`), "", "may restrict"},
		{`automerge: true, ` + rules(`{matchDepNames: "cart", extends: ["github>acme/slow"]}`), "autoMerge", ""},
		{`automerge: true, enabledManagers: ["custom.regex"]`, "", "enabledManagers leaves out"},
		{`automerge: true, enabledManagers: ["flux"]`, "autoMerge", ""},
		{`automerge: true, flux: {managerFilePatterns: ["/staging/"]}`, "", "managerFilePatterns leaves out"},
		{`automerge: true, flux: {managerFilePatterns: ["/staging/", "clusters/**"]}`, "autoMerge", ""},
		{`automerge: true, flux: {fileMatch: ["^apps/"]}`, "", "fileMatch leaves out"},
		{`automerge: true, flux: {fileMatch: ["yaml$"]}`, "autoMerge", ""},
		{`automerge: true, prCreation: "approval"`, "", "by merging it"},
		{`automerge: true, mode: "silent"`, "", "by merging it"},
		{`force: {automerge: false}, ` + rules(`{automerge: true}`), "", ""},
		{`force: {major: {enabled: false}}`, " /  / hold", ""},
		{`major: {` + rules(`{matchDepNames: "shop", enabled: false}`) + `}`, " /  / hold", `inside "major"`},
		{`major: {` + rules(`{matchDepNames: "cart", enabled: false}`) + `}`, "", "matches no"},
		{`flux: {minor: {` + rules(`{enabled: false}`) + `}}`, " / hold / ", `inside "minor"`},
		{`patch: {` + rules(`{automerge: true}`) + `}`, "", "only its restrictions"},
		{`force: {` + rules(`{automerge: false}`) + `}, flux: {` + rules(`{automerge: true}`) + `}`, "", "force"},
		{`stabilityDays: 0, minimumReleaseAge: "7 days"`, "minAge=7d", ""},
		{`extends: ["group:allNonMajor"]`, "bundlePatches=all-non-major-patches /  / ", "names no packages"},
	}
	for _, c := range cases {
		t.Run(c.config, func(t *testing.T) {
			config := load(t, files{"renovate.json5": "{" + c.config + "}"})
			if got := describe(config, shop); got != c.want {
				t.Errorf("outcome = %q, want %q", got, c.want)
			}
			if notes := notesOf(config); !strings.Contains(notes, c.note) || (c.note == "") != (notes == "") {
				t.Errorf("notes = %q, want %q", notes, c.note)
			}
		})
	}
}

func TestAMinorUpdateBelowOneIsAsStrictAsBothTypes(t *testing.T) {
	config := load(t, files{"renovate.json": `{minor: {minimumReleaseAge: "9 days"}, major: {automerge: true}}`})
	young := shop
	young.Version = "0.4.2"
	const want = " / minAge=9d / minAge=9d"
	if got := describe(config, young); got != want {
		t.Errorf("outcome = %q, want %q", got, want)
	}
}

func TestEveryFileIsReadHoweverItIsSaved(t *testing.T) {
	const content = "// top\n{ /* a */ 'labels': [\n'x', // b\n],\n" +
		"packageRules: [ // c\n{enabled: false /* d */, }, /* e */\n], // f\n} // end"
	for _, name := range fileNames[:len(fileNames)-1] {
		for _, saved := range []string{content, "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")} {
			hold := load(t, files{name: saved}).Evaluate(shop, policy.Patch)[policy.KeyHold]
			if got := problem.Where(hold.At); got != name+":6" {
				t.Errorf("the hold is from %s, want %s:6", got, name)
			}
		}
	}
	if got := describe(load(t, files{packageFile: `{"renovate": {"automerge": true}}`}), shop); got != "autoMerge" {
		t.Errorf("package.json gives %q", got)
	}
	if config, err := Load(files{packageFile: `{"devDependencies": {"renovate": "1"}}`}); config != nil || err != nil {
		t.Errorf("a package.json without a configuration gives %v, %v", config, err)
	}
}

func TestABadFileIsAnErrorWithItsLine(t *testing.T) {
	for content, want := range map[string]string{
		"{\n a: 1\n b: 2}": "renovate.json:3: this is not valid JSON5",
		"[]":               "renovate.json:1: this is not a Renovate configuration",
		"{a: [":            "renovate.json:1: this is not valid JSON5",
	} {
		if _, err := Load(files{"renovate.json": content}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", content, err, want)
		}
	}
}

func TestPresetsOfThisRepository(t *testing.T) {
	for reference, want := range map[string]string{
		"github>acme/fleet//.renovate/merge.json5": "autoMerge, minAge=3d",
		"local>acme/fleet//.renovate/merge":        "autoMerge, minAge=3d",
		"local>acme/fleet//.renovate/merge#v1":     "minAge=3d",
		"local>other/fleet//.renovate/merge":       "minAge=3d",
		"local>acme/fleet:age(5)":                  "minAge=5d",
		"local>other/fleet:age(5)":                 "",
	} {
		config := load(t, files{
			"renovate.json":         `{"extends": ["` + reference + `"]}`,
			".renovate/merge.json5": `{extends: ["local>acme/fleet:age(3)", "` + reference + `"], automerge: true}`,
			"age.json":              `{"minimumReleaseAge": "{{arg0}} days"}`,
		})
		if got := describe(config, shop); got != want {
			t.Errorf("%s gives %q, want %q", reference, got, want)
		}
	}
}

func TestSchedules(t *testing.T) {
	for schedule, want := range map[string]string{
		"before 6am on Monday":                     "* 0-5 * * 1",
		"after 10pm and before 5am every weekday":  "* 0-4,22-23 * * 1-5",
		"after 9am and before 12pm on sunday":      "* 9-11 * * 0",
		"on friday and saturday":                   "* * * * 5,6",
		"every weekend":                            "* * * * 0,6",
		"before 3am on the first day of the month": "* 0-2 1 * *",
		"* 1 * * 1;* 5 * * 1":                      "* 1,5 * * 1",
		"* * 1-7 * 1":                              "",
		"every 2 weeks on monday":                  "",
		"after 10:30pm":                            "",
	} {
		if got, isExact := cronOf(strings.Split(schedule, ";")); got != want || isExact != (want != "") {
			t.Errorf("%q = %q, %t, want %q", schedule, got, isExact, want)
		}
	}
}

func TestSkipHasExactlyTheVersionsThatAreNotAllowed(t *testing.T) {
	ranges := []string{"<2", "<=1.2", "~1.1", "^0.2.1", "1.x || 3.x", "<1.2.1 || >1.2.1", "1.1 - 2", "*", "2.1.3", ">2"}
	for _, allowed := range ranges {
		written, _ := outside(allowed)
		skip, skipErr := policy.ParseSkip(written)
		original, rangeErr := policy.ParseRange(allowed)
		if skipErr != nil || rangeErr != nil {
			t.Fatal(allowed, skipErr, rangeErr)
		}
		for i := range 125 {
			version, _ := policy.ParseVersion(fmt.Sprintf("%d.%d.%d", i/25, i/5%5, i%5))
			if skip.Has("", version) == original.Allows(version, version) {
				t.Errorf("%q becomes skip: %q, which is wrong about %s", allowed, written, version)
			}
		}
	}
}

func TestOnlyABranchThatRenovateUpdatesIsMerged(t *testing.T) {
	for _, c := range []struct{ setting, branch, want string }{
		{`baseBranches: ["develop"]`, "main", ""},
		{`baseBranchPatterns: ["/^release/"]`, "main", ""},
		{`baseBranches: ["main"]`, "", ""},
		{`baseBranches: ["develop", "main"]`, "main", "autoMerge"},
		{`baseBranchPatterns: ["/^release/"]`, "release/1", "autoMerge"},
		{`baseBranchPatterns: ["$default"]`, "", "autoMerge"},
	} {
		config := load(t, files{"renovate.json5": "{automerge: true, " + c.setting + "}"})
		config.CheckBranch(c.branch)
		got := describe(config, shop)
		if notes := notesOf(config); got != c.want || strings.Contains(notes, "this branch") != (c.want == "") {
			t.Errorf("%+v: the outcome is %q, and the notes are %q", c, got, notes)
		}
	}
}
