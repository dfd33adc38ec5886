package starter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

// carriedKeys are the settings that can come from Renovate, in the order in which a rule lists them.
var carriedKeys = []policy.Key{
	policy.KeyHold, policy.KeySkip, policy.KeyMinAge, policy.KeyWindow,
	policy.KeyGroup, policy.KeyBundlePatches, policy.KeyAutoMerge,
}

// outcomes has an outcome for each size of update.
type outcomes map[policy.Size]renovate.Outcome

// rule is a rule of the draft. A setting whose text is "" goes back to its default.
type rule struct {
	match    policy.Match
	settings renovate.Outcome
}

// carryOver writes rules under which each use gets the settings that Renovate gives it.
//
// Renovate's rules are not translated one by one, because they select by regular expressions, datasources and
// versions, and Pawl's cannot. They are evaluated for each use instead. The rules then go from the general to the
// particular, and each has only what the earlier rules get wrong. Images come after charts, because a rule for a chart
// also matches the images in that chart's values.
func (d *draft) carryOver(uses []*use) {
	var charts, images []*use
	for _, u := range uses {
		u.wanted = d.evaluate(u.dependency)
		if !u.isImage() {
			charts = append(charts, u)
		} else if u.dependency.PackageName != "" { // no rule can name an image whose repository is the chart's default
			images = append(images, u)
		}
	}
	d.settleGroups(uses)

	anyChart := renovate.Dependency{Datasources: []string{"helm", "docker"}, Managers: chartManagers(charts)}
	d.correct(policy.Match{}, d.evaluate(anyChart), []*use{{}})
	d.correctEach(charts, (*use).byName)
	d.correctEach(charts, (*use).byPlace)
	if len(images) > 0 {
		anyImage := renovate.Dependency{Datasources: []string{"docker"}, Managers: []string{"flux", "helm-values"}}
		// This stands for the images that are added later, to a workload or to any of the releases.
		future := lists.Map(append(charts, &use{}), func(u *use) *use {
			subject := u.subject
			subject.Image = []string{"-"}
			return &use{subject: subject}
		})
		d.correct(policy.Match{Image: []policy.Glob{"**"}}, d.evaluate(anyImage), future)
		d.correctEach(images, (*use).byName)
		d.correctEach(images, (*use).byPlace)
	}
	d.notes = append(d.notes, d.renovate.Notes()...)
}

func (d *draft) evaluate(dependency renovate.Dependency) outcomes {
	found := outcomes{}
	for _, size := range policy.Sizes {
		found[size] = d.renovate.Evaluate(dependency, size)
	}
	return found
}

// settleGroups keeps only the groups that can work. The members of a group move together, so a member that is held
// would stop the others for good, and so would members whose windows never overlap.
func (d *draft) settleGroups(uses []*use) {
	first := map[string]*use{}
	unworkable := map[string]bool{}
	for _, u := range uses {
		group := u.group()
		if group.Text == "" {
			continue
		}
		first[group.Text] = cmp.Or(first[group.Text], u)
		if !u.hasWindowsOf(first[group.Text]) {
			unworkable[group.Text] = true
			d.notes = append(d.notes, problem.Warning(group.At,
				"this group is not carried over, as its members have different schedules"))
		}
	}
	for _, u := range uses {
		group := u.group()
		for _, outcome := range u.wanted {
			delete(outcome, policy.KeyGroup)
			if group.Text != "" && !unworkable[group.Text] {
				outcome[policy.KeyGroup] = group // a pin is in its group for every size of update
			}
		}
	}
}

// group returns the use's group for the smallest size of update that has one. A use whose patches are held has none.
func (u *use) group() renovate.Value {
	if u.wanted[policy.Patch][policy.KeyHold].Text != "" {
		return renovate.Value{}
	}
	for _, size := range policy.Sizes {
		if group := u.wanted[size][policy.KeyGroup]; group.Text != "" {
			return group
		}
	}
	return renovate.Value{}
}

func (u *use) hasWindowsOf(other *use) bool {
	return !slices.ContainsFunc(policy.Sizes, func(size policy.Size) bool {
		return !u.wanted[size][policy.KeyWindow].Equal(other.wanted[size][policy.KeyWindow])
	})
}

// correctEach calls correct for each match of the uses. Uses with the same match get the strictest of their outcomes.
func (d *draft) correctEach(uses []*use, matchOf func(*use) policy.Match) {
	byMatch := map[string][]*use{}
	for _, u := range uses {
		key := formatMatch(matchOf(u))
		byMatch[key] = append(byMatch[key], u)
	}
	start := len(d.carried)
	// An image's name also matches the longer names that end in it, so those must come later.
	shortFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	}
	for _, key := range slices.SortedFunc(maps.Keys(byMatch), shortFirst) {
		same := byMatch[key]
		wanted := maps.Clone(same[0].wanted)
		for _, u := range same[1:] {
			for size, outcome := range u.wanted {
				wanted[size] = renovate.Strictest(wanted[size], outcome)
			}
		}
		d.correct(matchOf(same[0]), wanted, same)
	}
	d.carried = append(d.carried[:start], mergeRules(d.carried[start:])...)
}

// correct adds rules with a match, which give some uses the wanted settings where the earlier rules do not.
func (d *draft) correct(match policy.Match, wanted outcomes, uses []*use) {
	var added []*rule
	for _, key := range carriedKeys {
		for _, size := range policy.Sizes {
			value := wanted[size][key]
			if !slices.ContainsFunc(uses, func(u *use) bool { return !d.resolve(u, size, key).Equal(value) }) {
				continue
			}
			match.Update = sizesWith(wanted, key, value)
			i := slices.IndexFunc(added, func(r *rule) bool { return slices.Equal(r.match.Update, match.Update) })
			if i < 0 {
				i = len(added)
				added = append(added, &rule{match: match, settings: renovate.Outcome{}})
			}
			added[i].settings[key] = value
		}
	}
	d.carried = append(d.carried, added...)
}

// sizesWith returns the sizes of update for which a setting has a value, or nil for all sizes.
func sizesWith(wanted outcomes, key policy.Key, value renovate.Value) []policy.Size {
	sizes := slices.DeleteFunc(slices.Clone(policy.Sizes), func(size policy.Size) bool {
		return !wanted[size][key].Equal(value)
	})
	if len(sizes) == len(policy.Sizes) {
		return nil
	}
	return sizes
}

// resolve returns the value that the rules so far give to a setting.
func (d *draft) resolve(u *use, size policy.Size, key policy.Key) renovate.Value {
	subject := u.subject
	subject.Update = size
	for _, r := range slices.Backward(d.carried) {
		if value, isSet := r.settings[key]; isSet && r.match.Matches(subject) {
			return value
		}
	}
	return renovate.Value{}
}

// mergeRules joins the rules that differ only in the first of their lists of clusters, charts and images.
func mergeRules(rules []*rule) []*rule {
	var merged []*rule
	byRest := map[string]*rule{}
	for _, r := range rules {
		rest := r.match
		names := *firstList(&rest)
		*firstList(&rest) = []policy.Glob{""}
		key := formatMatch(rest)
		for _, setting := range carriedKeys {
			value, isSet := r.settings[setting]
			key += fmt.Sprintf(" %t %q %q %s", isSet, value.Text, value.Zone, problem.Where(value.At))
		}
		if earlier := byRest[key]; earlier != nil {
			list := firstList(&earlier.match)
			*list = lists.Set(slices.Concat(*list, names))
			continue
		}
		byRest[key] = r
		merged = append(merged, r)
	}
	return merged
}

func firstList(match *policy.Match) *[]policy.Glob {
	for _, list := range []*[]policy.Glob{&match.Cluster, &match.Chart, &match.Image} {
		if *list != nil {
			return list
		}
	}
	return &match.Release
}
