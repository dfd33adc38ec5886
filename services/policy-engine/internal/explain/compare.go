package explain

import (
	"cmp"
	"path"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// Comparisons is the answer to pawl diff or pawl check.
type Comparisons struct {
	Items []*pawlv1.Comparison
	// Incomplete is true if the preflight of some comparison is still to come.
	Incomplete bool
	upgrades   []comparedUpgrade
	removed    []removedRelease
}

// Diff compares some releases with another version. If to is "", that version is each pin's target, or else the
// version that is withheld from the pin, or else the latest version.
func Diff(inputs decide.Inputs, selection fleet.Selection, to string) Comparisons {
	selection = selection.Widened(inputs.Inventory)
	var targets map[string]string
	if to == "" {
		targets = targetsByNumbers(inputs)
	}
	resolver := fleet.NewChartResolver(inputs.Inputs)
	var all Comparisons
	for _, release := range inputs.Inventory.GetReleases() {
		// The parent of an umbrella chart has no other version, and its name selects its dependencies too.
		isParent := release.GetUmbrella() != nil && !isDependency(release)
		if isParent || !selection.HasRelease(release) {
			continue
		}
		render := resolver.Resolve(release)
		version := to
		if target := targets[release.GetPinId()]; target != "" {
			version = render.Chart.Format.Apply(target)
		}
		if release.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
			version = strings.ReplaceAll(version, "+", "_")
		}
		all.addDiff(inputs, render, version)
	}
	return all
}

// targetsByNumbers returns, by pin id, what each pin would move to if only version numbers and gates counted.
func targetsByNumbers(inputs decide.Inputs) map[string]string {
	inputs.Preflights = nil
	inputs.Cache = nil
	inputs.InGit = false
	inputs.Controls = nil
	inputs.IgnorePullRequests()
	targets := map[string]string{}
	for _, decision := range propose.Plan(inputs).Decisions {
		targets[decision.GetId()] = cmp.Or(decision.GetTarget(), decision.GetWithheld(), decision.GetLatest())
	}
	return targets
}

func (c *Comparisons) addDiff(inputs decide.Inputs, render *fleet.Render, version string) {
	release := render.Release
	chart := render.Chart
	comparison := c.add(release, release.GetVersion(), version)
	switch err := assess.CheckRenderable(release); {
	case version == "" && release.GetSource() != nil:
		comparison.Error = cmp.Or(chart.ScanError, "its source lists no version to compare with")
	case err != nil:
		comparison.Error = err.Error()
	case release.GetSource() == nil:
		comparison.Error = "its chart is a folder, which has no other version to compare with; see pawl check"
	default:
		other := proto.CloneOf(release)
		other.Version = version
		other.Digest = ""
		check := assess.Check{
			Before:   release,
			After:    release,
			Cluster:  render.Cluster,
			From:     assess.RunningArchive(chart, release),
			To:       assess.Archive(chart, other),
			WithDiff: true,
		}
		rules := rulesFor(render, release, version)
		rules.Mode = max(rules.Mode, assess.Warn)
		c.preflight(inputs, comparison, fix.Release{Check: check, Rules: rules})
	}
}

// Changes compares each release that differs from a base inventory, whoever changed the release.
func Changes(inputs decide.Inputs, base *pawlv1.Inventory) Comparisons {
	nameOf := func(r *pawlv1.Release) string { return path.Join(r.GetCluster(), r.GetNamespace(), r.GetName()) }
	unmatched := map[string]*pawlv1.Release{}
	for _, release := range base.GetReleases() {
		unmatched[nameOf(release)] = release
	}
	resolver := fleet.NewChartResolver(inputs.Inputs)
	var all Comparisons
	changed := changedUmbrellas{}
	for _, after := range inputs.Inventory.GetReleases() {
		changed.add(unmatched[nameOf(after)], after)
	}
	for _, after := range inputs.Inventory.GetReleases() {
		before := unmatched[nameOf(after)]
		delete(unmatched, nameOf(after))
		if changed.needsComparison(before, after) {
			all.addChange(inputs, before, resolver.Resolve(after))
		}
	}
	for _, removed := range base.GetReleases() {
		if unmatched[nameOf(removed)] != nil && !isDependency(removed) {
			comparison := all.add(removed, versionOrAny(removed), "")
			comparison.Location = removed.GetLocation()
			comparison.Preflight = pawlv1.Preflight_PREFLIGHT_SKIPPED
			all.removed = append(all.removed, removedRelease{comparison: comparison, release: removed})
		}
	}
	return all
}

// needsPreflight reports whether a release's chart, its values or the signature that it demands have changed.
func needsPreflight(before, after *pawlv1.Release) bool {
	return !hasSameChart(before, after) ||
		!hasSameDependencies(before, after) ||
		before.GetValuesDigest() != after.GetValuesDigest() ||
		!assess.HaveSameVerification(before, after)
}

func hasSameChart(a, b *pawlv1.Release) bool {
	return source.WrittenArchive(a).GetId() == source.WrittenArchive(b).GetId() && a.GetChartBlob() == b.GetChartBlob()
}

func versionOrAny(release *pawlv1.Release) string { return cmp.Or(release.GetVersion(), "*") }

// addChange compares a release with what it was before. For a new release, before is nil.
func (c *Comparisons) addChange(inputs decide.Inputs, before *pawlv1.Release, render *fleet.Render) {
	after := render.Release
	comparison := c.add(after, "", versionOrAny(after))
	if before != nil {
		comparison.From = versionOrAny(before)
	}
	rules := rulesFor(render, before, comparison.GetTo())
	switch err := assess.CheckRenderable(after); {
	case rules.Mode == assess.Off:
		comparison.Preflight = pawlv1.Preflight_PREFLIGHT_SKIPPED
	case err != nil && before == nil:
		comparison.Preflight = pawlv1.Preflight_PREFLIGHT_UNVERIFIED
		comparison.Unverified = []string{err.Error()}
	case err != nil:
		c.fill(comparison, rules, assess.NotCompared(err.Error()))
	default:
		check := assess.Check{Before: before, After: after, Cluster: render.Cluster, WithDiff: true}
		check.From, check.To = archivesBetween(render.Chart, before, after)
		c.preflight(inputs, comparison, fix.Release{Check: check, Rules: rules})
	}
}

// archivesBetween returns one request for both sides if only the values have changed.
func archivesBetween(chart *fleet.Member, before, after *pawlv1.Release) (from, to *pawlv1.ArchiveRequest) {
	if before == nil || assess.CheckRenderable(before) != nil {
		return nil, assess.Archive(chart, after)
	}
	from = assess.RunningArchive(chart, before)
	if hasSameChart(before, after) {
		return from, from
	}
	return from, assess.Archive(chart, after)
}

func rulesFor(render *fleet.Render, before *pawlv1.Release, version string) assess.Rules {
	size := candidate.SizeBetween(before.GetVersion(), version)
	return assess.Rules{
		Member:  render.Chart,
		Release: render.Release,
		Version: version,
		Size:    size,
		Mode:    assess.ModeOf(size, render.Chart),
	}
}

// add appends a comparison that has no result yet, and returns it.
func (c *Comparisons) add(release *pawlv1.Release, from, to string) *pawlv1.Comparison {
	comparison := &pawlv1.Comparison{
		Release: &pawlv1.ReleaseRef{
			Cluster:   release.GetCluster(),
			Namespace: release.GetNamespace(),
			Name:      release.GetName(),
			Chart:     release.GetChart(),
			Source:    release.GetSource().GetUrl(),
		},
		From:     from,
		To:       to,
		Location: cmp.Or(release.GetPin(), release.GetLocation()),
	}
	c.Items = append(c.Items, comparison)
	return comparison
}

// fill applies the rules to an answer, as a decision would, and puts the result in a comparison.
func (c *Comparisons) fill(comparison *pawlv1.Comparison, rules assess.Rules, answer assess.Answer) {
	result := rules.Apply(answer)
	comparison.Preflight = result.Status
	comparison.Findings = result.Findings
	comparison.Unverified = lists.Set(result.Unverified)
	comparison.Diffs = answer.Verdict.GetDiffs()
	comparison.Error = result.Error
	comparison.Refused = result.Objection != ""
	c.Incomplete = c.Incomplete || result.IsPending
}
