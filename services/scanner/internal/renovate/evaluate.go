package renovate

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// customManager is Renovate's manager for a version that a person's own regular expression finds.
const customManager = "custom.regex"

// managers are Renovate's managers for the files of a fleet. Each may have an object of settings under its name.
var managers = []string{
	"flux", "argocd", "helmv3", "helm-requirements", "helm-values", "kubernetes", "kustomize", "regex",
}

var updateTypes = []string{"patch", "minor", "major"}

// groupKey holds settings for the updates that are in a group.
const groupKey = "group"

// forceKey holds settings that override all others.
const forceKey = "force"

// settingKeys are the keys that decide what happens to an update.
var settingKeys = []string{
	"enabled", "automerge", "automergeSchedule", "schedule", "timezone", "minimumReleaseAge", "stabilityDays",
	"allowedVersions", "groupName", "dependencyDashboardApproval", "followTag", "prCreation", "mode",
	"versioning", "extractVersion", "versionCompatibility", "minimumGroupSize",
}

// Dependency is a chart or an image as Renovate sees it. One without names, a file or a version stands for those that
// no rule singles out.
type Dependency struct {
	DepName, PackageName string
	// Datasources and Managers list the possibilities. The first manager is the likeliest.
	Datasources, Managers []string
	// File has the version.
	File, Version string
	// Type is Renovate's depType, if that is known.
	Type string
}

// options has the value of each of settingKeys that is set.
type options struct {
	values map[string]*node
	// groupsByName is true if groupName comes from a rule that names its packages.
	groupsByName bool
}

func (o *options) add(object *node, namesPackages bool) {
	for _, key := range settingKeys {
		if value := object.get(key); value != nil {
			o.values[key] = value
		}
	}
	if days := object.get("stabilityDays"); days != nil && object.get("minimumReleaseAge") == nil {
		o.values["minimumReleaseAge"] = &node{at: days.at, text: days.text + " days"}
	}
	if object.get("groupName") != nil {
		o.groupsByName = namesPackages
	}
}

// step is an object whose settings apply to an update, or may apply.
type step struct {
	object        *node
	applies       answer
	namesPackages bool
}

// Evaluate returns what the configuration does to the updates of one size.
func (c *Config) Evaluate(d Dependency, size policy.Size) Outcome {
	outcome := c.evaluateType(d, size.String())
	// Below 1.0, what Renovate calls a minor update is a major update to Pawl.
	if current := imagetag.Parse(d.Version); size == policy.Major && (current == nil || current.Number.Major() == 0) {
		outcome = Strictest(outcome, c.evaluateType(d, policy.Minor.String()))
	}
	// Renovate does not look up a dependency that is disabled before its updates are known.
	if hold := c.evaluateType(d, "")[policy.KeyHold]; hold.Text == disabled {
		outcome[policy.KeyHold] = hold
	}
	if ignored := c.whyIgnored(d); ignored.Text != "" {
		outcome[policy.KeyHold] = ignored
	}
	// A dependency that is added later may be one that a rule keeps from being merged.
	mayBeSingledOut := d.File == "" && slices.ContainsFunc(c.rules, (*rule).singlesOut)
	isMerged := outcome[policy.KeyAutoMerge].Text != ""
	if isMerged && (c.IsIncomplete || mayBeSingledOut || !c.mayMerge(d, size.String())) {
		delete(outcome, policy.KeyAutoMerge)
	}
	if size != policy.Patch {
		delete(outcome, policy.KeyBundlePatches)
	}
	return outcome
}

// evaluateType applies the steps that are certain. It then takes the strictest of that outcome, and of the outcomes
// with any one of the doubtful steps added.
func (c *Config) evaluateType(d Dependency, updateType string) Outcome {
	steps := c.steps(d, updateType)
	apply := func(doubtful int) Outcome {
		found := options{values: map[string]*node{}}
		for i, s := range steps {
			if s.applies == yes || i == doubtful {
				found.add(s.object, s.namesPackages)
			}
		}
		return c.translate(found)
	}
	outcome := apply(-1)
	for i, s := range steps {
		if s.applies == maybe {
			outcome = Strictest(outcome, apply(i))
		}
	}
	return outcome
}

// steps returns the objects that may apply to an update, from weakest to strongest: the top level, the managers'
// objects, the objects for the type of update, the package rules, and the restrictions in blocks such as "force".
func (c *Config) steps(d Dependency, updateType string) []step {
	var general, rules, typed, inBlocks []step
	for _, layer := range c.layers {
		general = append(general, step{object: layer, applies: yes})
	}
	for _, manager := range managers {
		applies := matchesKey("matchManagers", []string{manager}, d, updateType)
		for _, layer := range c.layers {
			if object := layer.get(manager); object != nil && applies != no {
				general = append(general, step{object: object, applies: applies})
			}
		}
	}
	for _, r := range c.rules {
		applies, doubt := r.matches(d, updateType)
		if applies == no {
			continue
		}
		c.recordMatch(r, d, applies, doubt)
		if r.enclosingBlock() != "" {
			inBlocks = append(inBlocks, doubtfulSteps(r.layers, updateType)...)
			continue
		}
		for _, layer := range r.layers {
			rules = append(rules, step{object: layer, applies: applies, namesPackages: r.namesPackages()})
		}
	}
	for _, s := range slices.Concat(general, rules) {
		s.object = s.object.get(updateType)
		if s.object != nil {
			typed = append(typed, s)
		}
	}
	// The object "group" overrides the other settings, but only while an update is in a group.
	var grouped []step
	for _, s := range slices.Concat(general, rules) {
		if object := s.object.get(groupKey); object != nil {
			grouped = append(grouped, step{object: object, applies: maybe})
		}
	}
	return slices.Concat(general, typed, rules, grouped, inBlocks, c.forcedSteps(updateType))
}

// forcedSteps returns the objects under "force". They count as doubtful, so only their restrictions are taken.
func (c *Config) forcedSteps(updateType string) []step {
	return doubtfulSteps(lists.Map(c.layers, func(layer *node) *node { return layer.get(forceKey) }), updateType)
}

// doubtfulSteps returns a doubtful step for each object that is not nil, and for its object for the type of update.
func doubtfulSteps(objects []*node, updateType string) []step {
	var steps []step
	for _, outer := range objects {
		for _, object := range []*node{outer, outer.get(updateType)} {
			if object != nil {
				steps = append(steps, step{object: object, applies: maybe})
			}
		}
	}
	return steps
}

func (c *Config) recordMatch(r *rule, d Dependency, applies answer, doubt string) {
	if !r.hasMatched {
		r.hasMatched = true
		c.noteOtherKeys(r.layers[len(r.layers)-1])
	}
	if block := r.enclosingBlock(); block != "" && r.hasSettings() {
		c.note(r.at, "this rule is inside %q, so Pawl takes only its restrictions", block)
	} else if applies == maybe && d.File != "" && r.hasSettings() {
		c.note(r.at, "Pawl cannot always tell what %s selects; where it cannot, it takes only this rule's restrictions",
			doubt)
	}
}

// whyIgnored returns a hold if Renovate skips a dependency or its file.
func (c *Config) whyIgnored(d Dependency) Value {
	if d.File == "" {
		return Value{}
	}
	scopes := slices.Clone(c.layers)
	for _, r := range c.rules {
		if applies, _ := r.matches(d, ""); applies != no {
			scopes = append(scopes, r.layers...)
		}
	}
	for _, manager := range d.Managers {
		manager = strings.TrimPrefix(manager, "custom.")
		if hold := c.whyPathIsIgnored(manager, d.File); hold.Text != "" {
			return hold
		}
		for _, layer := range c.layers {
			scopes = append(scopes, layer.get(manager))
		}
	}
	for _, scope := range scopes {
		for _, name := range scope.get("ignoreDeps").list() {
			if name.text == d.DepName || name.text == d.PackageName {
				c.usedIgnores[name] = true
				return Value{Text: "Renovate ignores it (ignoreDeps)", At: name.at}
			}
		}
	}
	return Value{}
}

// whyPathIsIgnored returns a hold if a manager skips a file. A manager's own list replaces the general list.
func (c *Config) whyPathIsIgnored(manager, file string) Value {
	paths := map[string]*node{"ignorePaths": c.last("ignorePaths"), "includePaths": c.last("includePaths")}
	for _, layer := range c.layers {
		if object := layer.get(manager); object != nil {
			maps.Copy(paths, object.fields)
		}
	}
	for _, pattern := range paths["ignorePaths"].list() {
		if containsPath([]string{pattern.text}, file) {
			return Value{Text: "Renovate ignores its file (ignorePaths)", At: pattern.at}
		}
	}
	included := paths["includePaths"]
	if matchesList(included.texts(), file) != yes {
		return Value{Text: "Renovate does not read its file (includePaths)", At: included.at}
	}
	return Value{}
}
