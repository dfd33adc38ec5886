package explain

import (
	"path"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// removedRelease is a release that only the base inventory has, and its comparison.
type removedRelease struct {
	comparison *pawlv1.Comparison
	release    *pawlv1.Release
}

// Effects is like Changes, and also says what removing each release deletes. A removal is never refused. Without
// manifests it is not known whether Flux uninstalls a release, so Effects then adds nothing.
func Effects(inputs decide.Inputs, base *pawlv1.Inventory, manifests *pawlv1.ManifestChanges) Comparisons {
	all := Changes(inputs, base)
	if manifests == nil || len(all.removed) == 0 {
		return all
	}
	nameOf := func(r *pawlv1.ReleaseRef) string { return path.Join(r.GetCluster(), r.GetNamespace(), r.GetName()) }
	keptByName := map[string]*pawlv1.KeptRelease{}
	for _, kept := range manifests.GetKeptReleases() {
		keptByName[nameOf(kept.GetRelease())] = kept
	}
	inputs.Inventory = base
	resolver := fleet.NewChartResolver(inputs.Inputs)
	for _, removed := range all.removed {
		kept := keptByName[nameOf(removed.comparison.GetRelease())]
		removed.comparison.Kept = kept.GetReason()
		if kept == nil || kept.GetUncertain() {
			all.describeRemoval(inputs, removed.comparison, resolver.Resolve(removed.release))
		}
	}
	return all
}

func (c *Comparisons) describeRemoval(inputs decide.Inputs, comparison *pawlv1.Comparison, render *fleet.Render) {
	release := render.Release
	rules := rulesFor(render, release, versionOrAny(release))
	if rules.Mode == assess.Off {
		comparison.Unverified = []string{"its preflight is off, so its objects are not known"}
		return
	}
	if err := assess.CheckRenderable(release); err != nil {
		comparison.Unverified = []string{err.Error()}
		return
	}
	archive := assess.RunningArchive(render.Chart, release)
	rules.Mode = assess.Warn
	answer := inputs.Preflights.Ask(assess.Check{
		Before:    release,
		After:     release,
		Cluster:   render.Cluster,
		From:      archive,
		To:        archive,
		IsRemoval: true,
	})
	result := rules.Apply(answer)
	comparison.Findings = result.Findings
	comparison.Unverified = lists.Set(result.Unverified)
	comparison.Diffs = answer.Verdict.GetDiffs()
	c.Incomplete = c.Incomplete || result.IsPending
}
