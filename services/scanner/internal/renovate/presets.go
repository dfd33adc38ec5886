package renovate

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// maxPresets is how many presets a configuration may use, counting each use.
const maxPresets = 1000

// builtIn has what Renovate's own presets do to the charts and images of a fleet.
var builtIn = map[string]string{
	"config:recommended":    `{extends: [":ignoreModulesAndTests"]}`,
	"config:base":           `{extends: ["config:recommended"]}`,
	"config:best-practices": `{extends: ["config:recommended"]}`,
	"config:js-app":         `{extends: ["config:recommended"]}`,
	"config:js-lib":         `{extends: ["config:recommended"]}`,

	":ignoreModulesAndTests": `{ignorePaths: ["**/{node_modules,bower_components,vendor,examples}/**",
		"**/{test,tests,__tests__,__fixtures__}/**"]}`,
	":includeNodeModules":          `{ignorePaths: []}`,
	":automergeAll":                `{automerge: true}`,
	":automergeMajor":              `{automerge: true}`,
	":automergeMinor":              `{minor: {automerge: true}, patch: {automerge: true}}`,
	":automergePatch":              `{patch: {automerge: true}}`,
	":automergeDisabled":           `{automerge: false}`,
	":disableMajorUpdates":         `{major: {enabled: false}}`,
	":disableRenovate":             `{enabled: false}`,
	":enableRenovate":              `{enabled: true}`,
	":dependencyDashboardApproval": `{dependencyDashboardApproval: true}`,
	":timezone":                    `{timezone: "{{arg0}}"}`,
	":approveMajorUpdates":         `{packageRules: [{matchUpdateTypes: "major", dependencyDashboardApproval: true}]}`,
	":automergeStableNonMajor": `{packageRules: [
		{matchUpdateTypes: ["minor", "patch"], matchCurrentVersion: "!/^0/", automerge: true}]}`,

	"docker:disable":      `{packageRules: [{matchDatasources: "docker", enabled: false}]}`,
	"docker:disableMajor": `{packageRules: [{matchDatasources: "docker", matchUpdateTypes: "major", enabled: false}]}`,
	"docker:enableMajor":  `{packageRules: [{matchDatasources: "docker", matchUpdateTypes: "major", enabled: true}]}`,
	"group:all":           `{groupName: "all"}`,
	"group:allNonMajor":   `{packageRules: [{matchUpdateTypes: ["minor", "patch"], groupName: "all non-major"}]}`,
}

// schedules has the presets schedule:NAME. Each also exists as schedule:automergeNAME.
var schedules = map[string]string{
	"daily":          `["* 0-3 * * *"]`,
	"earlymondays":   `["* 0-3 * * 1"]`,
	"weekly":         `["* 0-3 * * 1"]`,
	"monthly":        `["* 0-3 1 * *"]`,
	"quarterly":      `["* * 1 */3 *"]`,
	"yearly":         `["* * 1 1 *"]`,
	"weekdays":       `["* * * * 1-5"]`,
	"weekends":       `["* * * * 0,6"]`,
	"officehours":    `["* 8-17 * * 1-5"]`,
	"nonofficehours": `["* 0-4,22-23 * * 1-5", "* * * * 0,6"]`,
}

// harmless matches Renovate's own presets that do not restrict the versions of charts and images, or when they move.
var harmless = regexp.MustCompile(`^(` +
	`(helpers|group|replacements|workarounds|abandonments|mergeConfidence|customManagers|regexManagers|npm|preview):|` +
	`docker:pinDigests|security:(openssf|minimumReleaseAge(Npm|Pypi))|` +
	`:(semantic|pr[A-Z]|label|assign|reviewer|rebase|pin|preserve|maintainLockFiles|separate|combine|gitSignOff|` +
	`configMigration|dependencyDashboard$|automerge(Branch|Pr|Digest|Linters|Testers|Types|RequireAll)|` +
	`enable(PreCommit|Vulnerability)|disable(RateLimiting|DependencyDashboard|DigestUpdates|PrControls|Vulnerability|` +
	`DevDependencies|PeerDependencies)|skipStatusChecks|ignoreUnstable|noUnscheduledUpdates|renovatePrefix))`)

// builtInText returns the JSON5 of one of Renovate's own presets, or "" if Pawl does not know the preset.
func builtInText(name string) string {
	if period, isSchedule := strings.CutPrefix(strings.ToLower(name), "schedule:"); isSchedule {
		period, isForMerging := strings.CutPrefix(period, "automerge")
		switch {
		case schedules[period] == "":
			return ""
		case isForMerging:
			return "{automergeSchedule: " + schedules[period] + "}"
		}
		return "{schedule: " + schedules[period] + "}"
	}
	if builtIn[name] == "" && harmless.MatchString(name) {
		return "{}"
	}
	return builtIn[name]
}

// unreadFunc is told of a preset that may say more than was read. why completes "the preset NAME ...".
type unreadFunc func(reference *node, why string)

// expand returns the presets that an object extends, each after its own presets, and then the object.
func (l *loader) expand(object *node, unread unreadFunc) ([]*node, error) {
	var layers []*node
	for _, reference := range object.get("extends").list() {
		if slices.Contains(l.ignored, reference.text) || slices.Contains(l.expanding, reference.text) {
			continue // Renovate, too, skips a preset that extends itself
		}
		l.presetCount++
		if l.presetCount > maxPresets {
			return nil, fmt.Errorf("%s: the presets extend each other without end", problem.Where(reference.at))
		}
		preset, err := l.readPreset(reference, unread)
		if err != nil {
			return nil, err
		}
		if preset == nil {
			continue
		}
		l.expanding = append(l.expanding, reference.text)
		expanded, err := l.expand(preset, unread)
		l.expanding = l.expanding[:len(l.expanding)-1]
		if err != nil {
			return nil, err
		}
		layers = append(layers, expanded...)
	}
	inner, err := l.expandInner(object, unread)
	return slices.Concat(layers, inner, []*node{object}), err
}

// expandInner returns the presets that an object's own objects extend, as in {major: {extends: [...]}}. Each comes as a
// layer that has the preset under the same key.
func (l *loader) expandInner(object *node, unread unreadFunc) ([]*node, error) {
	var layers []*node
	for _, key := range slices.Concat(managers, updateTypes, []string{forceKey}) {
		inner := object.get(key)
		if inner == nil {
			continue
		}
		expanded, err := l.expand(inner, unread)
		if err != nil {
			return nil, err
		}
		for _, preset := range expanded[:len(expanded)-1] {
			layers = append(layers, &node{at: inner.at, fields: map[string]*node{key: preset}})
		}
	}
	return layers, nil
}

var (
	withParameters = regexp.MustCompile(`^(.*)\((.*)\)$`)
	// inRepository matches FORGE>OWNER/NAME, with an optional //PATH or :FILE, and an optional #TAG.
	inRepository = regexp.MustCompile(`^(?:\w+>)?([\w.-]+(?:/[\w.-]+)+)(?://([^#]+)|:([^#]+))?(#.+)?$`)
)

// readPreset returns the preset that a reference names, or nil if it cannot be read.
func (l *loader) readPreset(reference *node, unread unreadFunc) (*node, error) {
	name := strings.Replace(reference.text, "default:", ":", 1)
	var arguments []string
	if groups := withParameters.FindStringSubmatch(name); groups != nil {
		name = groups[1]
		arguments = strings.Split(groups[2], ",")
	}
	if text := builtInText(name); text != "" {
		return parse([]byte(withArguments(text, arguments)), func(int) *pawlv1.Location { return reference.at })
	}
	if strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		if file := l.findFile(path.Join(path.Dir(reference.at.GetFile()), name)); file != "" {
			return l.readFile(file, arguments)
		}
	}
	groups := inRepository.FindStringSubmatch(name)
	if groups == nil {
		unread(reference, "is not one that Pawl knows")
		return nil, nil
	}
	isThisRepository := l.repository.IsNamed(groups[1])
	file := l.findFile(cmp.Or(groups[2], groups[3], "default"))
	switch {
	case file == "" || (!isThisRepository && groups[2] == ""):
		unread(reference, "is not in this repository, and is not read")
		return nil, nil
	case !isThisRepository || groups[4] != "":
		unread(reference, "may differ from "+file+", which was read in its place")
	}
	return l.readFile(file, arguments)
}

// findFile returns the file of a preset, whose name may lack its extension. It returns "" if there is no such file.
func (l *loader) findFile(name string) string {
	for _, extension := range []string{"", ".json", ".json5", ".jsonc"} {
		if l.repository.Has(name + extension) {
			return name + extension
		}
	}
	return ""
}

func withArguments(preset string, arguments []string) string {
	for i, argument := range arguments {
		preset = strings.ReplaceAll(preset, fmt.Sprintf("{{arg%d}}", i), strings.TrimSpace(argument))
	}
	return preset
}
