package renovate

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Outcome is Pawl's settings for one update. A setting that has its default value is missing.
type Outcome map[policy.Key]Value

// Value is a setting's value, and the line of Renovate's configuration that it comes from.
type Value struct {
	// Text is the value as pawl.yaml has it. For a window it is a cron expression.
	Text string
	// Zone is a window's time zone, or "".
	Zone string
	At   *pawlv1.Location
}

// Equal reports whether two values mean the same, wherever they come from.
func (v Value) Equal(other Value) bool { return v.Text == other.Text && v.Zone == other.Zone }

// disabled is the reason of the hold that "enabled: false" becomes.
const disabled = "Disabled in Renovate (enabled: false)"

// Strictest returns an outcome that allows only what both outcomes allow.
func Strictest(a, b Outcome) Outcome {
	both := Outcome{}
	maps.Copy(both, b)
	maps.Copy(both, a)
	differs := func(key policy.Key) bool { return a[key].Text != "" && b[key].Text != "" && !a[key].Equal(b[key]) }
	for _, key := range []policy.Key{policy.KeyAutoMerge, policy.KeyGroup, policy.KeyBundlePatches} {
		if !a[key].Equal(b[key]) {
			delete(both, key)
		}
	}
	if differs(policy.KeyMinAge) {
		ageA, _ := schedule.ParseDuration(a[policy.KeyMinAge].Text) // translate has formatted both
		ageB, _ := schedule.ParseDuration(b[policy.KeyMinAge].Text)
		if ageB > ageA {
			both[policy.KeyMinAge] = b[policy.KeyMinAge]
		}
	}
	if differs(policy.KeySkip) {
		ranges := strings.Split(a[policy.KeySkip].Text+" || "+b[policy.KeySkip].Text, " || ")
		both[policy.KeySkip] = Value{Text: strings.Join(lists.Set(ranges), " || "), At: a[policy.KeySkip].At}
	}
	if differs(policy.KeyWindow) && both[policy.KeyHold].Text == "" {
		both[policy.KeyHold] = Value{Text: "Two of Renovate's schedules may apply", At: b[policy.KeyWindow].At}
	}
	return both
}

// translate turns Renovate's options for one update into Pawl's settings.
func (c *Config) translate(found options) Outcome {
	t := translation{config: c, values: found.values, outcome: Outcome{}}
	t.addAutoMerge()
	t.addWindow()
	t.addMinAge()
	t.addSkip()
	t.addGroup(found.groupsByName)
	if tag := t.values["followTag"]; tag.value() != "" {
		t.hold(tag, "followTag", "Pawl has nothing like it")
	}
	if enabled := t.values["enabled"]; enabled.value() == "false" {
		t.outcome[policy.KeyHold] = Value{Text: disabled, At: enabled.at}
	}
	return t.outcome
}

// translation builds one outcome.
type translation struct {
	config  *Config
	values  map[string]*node
	outcome Outcome
}

// hold stops the updates that a restriction applies to, because Pawl cannot express the restriction.
func (t translation) hold(restriction *node, key, why string) {
	t.config.note(restriction.at, "%s is not carried over, as %s; the updates that it applies to are held", key, why)
	t.outcome[policy.KeyHold] = Value{Text: "Renovate's " + key + " could not be carried over", At: restriction.at}
}

func (t translation) addAutoMerge() {
	if automerge := t.values["automerge"]; automerge.value() == "true" {
		t.outcome[policy.KeyAutoMerge] = Value{Text: "true", At: automerge.at}
	}
	if approval := t.values["dependencyDashboardApproval"]; approval.value() == "true" {
		delete(t.outcome, policy.KeyAutoMerge)
		t.config.note(approval.at, "in place of dependencyDashboardApproval, Pawl opens the pull request at once, "+
			"and a person approves the update by merging it")
	}
	if size := t.values["minimumGroupSize"]; size.value() != "" && size.value() != "1" {
		delete(t.outcome, policy.KeyAutoMerge)
		t.config.note(size.at, "minimumGroupSize is not carried over; a person must merge the group's updates")
	}
	for key, asking := range map[string]string{"prCreation": "approval", "mode": "silent"} {
		if value := t.values[key]; value.value() == asking {
			delete(t.outcome, policy.KeyAutoMerge)
			t.config.note(value.at, "in place of %s: %s, Pawl opens the pull request at once, "+
				"and a person approves the update by merging it", key, asking)
		}
	}
	for _, key := range []string{"versioning", "extractVersion", "versionCompatibility"} {
		switch value := t.values[key]; value.value() {
		case "", "semver", "docker", "helm":
		default:
			delete(t.outcome, policy.KeyAutoMerge)
			t.config.note(value.at, "%s is not carried over, as Pawl reads versions in its own way; "+
				"a person must merge the updates that it applies to", key)
		}
	}
}

func (t translation) addWindow() {
	key := "schedule"
	if merging := t.values["automergeSchedule"]; !isAnyTime(merging) && t.outcome[policy.KeyAutoMerge].Text != "" {
		if isAnyTime(t.values[key]) {
			key = "automergeSchedule"
		} else {
			delete(t.outcome, policy.KeyAutoMerge)
			t.config.note(merging.at, "automergeSchedule is not carried over beside a schedule, "+
				"as an update has one window; a person must merge the updates that it applies to")
		}
	}
	written := t.values[key]
	if isAnyTime(written) {
		return
	}
	cron, isExact := cronOf(written.texts())
	zone := t.values["timezone"].value()
	if cron == "" {
		t.hold(written, key, "Pawl cannot write it as a window")
		return
	}
	if _, err := (schedule.Spec{Cron: cron, Zone: zone}).Parse(); err != nil {
		t.hold(written, key, err.Error())
		return
	}
	if !isExact {
		t.config.note(written.at, "only a part of %s is carried over, as a window is one cron expression: %s",
			key, cron)
	}
	t.outcome[policy.KeyWindow] = Value{Text: cron, Zone: zone, At: written.at}
}

func (t translation) addMinAge() {
	written := t.values["minimumReleaseAge"]
	age, ok := parseAge(written.value())
	switch {
	case !ok:
		t.hold(written, "minimumReleaseAge", "it is not a duration of at most a year")
	case age > 0:
		t.outcome[policy.KeyMinAge] = Value{Text: schedule.FormatDuration(age), At: written.at}
	}
}

func (t translation) addSkip() {
	allowed := t.values["allowedVersions"]
	if allowed.value() == "" {
		return
	}
	skip, ok := outside(allowed.text)
	switch {
	case !ok:
		t.hold(allowed, "allowedVersions", "it is not a semver range")
	case skip != "":
		t.outcome[policy.KeySkip] = Value{Text: skip, At: allowed.at}
	}
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// addGroup makes a group only of packages that are named. In a group of everything, one blocked update would stop all
// the others, so such a group becomes a bundle.
func (t translation) addGroup(namesPackages bool) {
	written := t.values["groupName"]
	if written.value() == "" {
		return
	}
	if strings.Contains(written.text, "{{") {
		t.config.note(written.at, "groupName is not carried over, as it is a template")
		return
	}
	name := cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(written.text), "-"), "-"), "group")
	if namesPackages {
		t.outcome[policy.KeyGroup] = Value{Text: name, At: written.at}
		return
	}
	t.outcome[policy.KeyBundlePatches] = Value{Text: name + "-patches", At: written.at}
	t.config.note(written.at, "this group names no packages, so only its patch updates share a pull request")
}
