package manifests

import (
	"cmp"

	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/pruning"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// operatorPruneKey is the annotation with which Flux Operator keeps an object that a ResourceSet no longer makes.
const operatorPruneKey = "fluxcd.controlplane.io/prune"

// fateOfGenerated says what becomes of an object that its generator no longer makes. A ResourceSet or an
// ApplicationSet deletes such an object whether or not what is above it prunes.
func (c *comparison) fateOfGenerated(o *gitops.Object) fate {
	generator := o.Generator
	remaining := cmp.Or(c.after.clusters[generator.Unit.Cluster.Name][generator.ID]...)
	isApplicationSet := generator.ID.Kind == gitops.ApplicationSet
	switch {
	case generator.ID.Kind != gitops.ResourceSet && !isApplicationSet:
		return fate{outcome: uncertain, reason: nameOf(generator) + " no longer defines it"}
	case o.Text("metadata", "annotations", operatorPruneKey) == "disabled":
		return fate{outcome: kept, reason: nameOf(o) + " has " + operatorPruneKey + ": disabled"}
	case remaining == nil:
		return c.fateByPruning(generator)
	}
	if failure := remaining.ExpansionFailure(); failure != nil {
		return fate{outcome: unbuilt, reason: nameOf(generator) + " cannot be expanded", cause: failure}
	}
	if remaining.IsPartlyExpanded() {
		return fate{outcome: uncertain, reason: "Pawl does not see all that " + nameOf(generator) + " now makes"}
	}
	if isApplicationSet {
		return fateOfAnswer(pruning.OnGeneration(remaining))
	}
	return fate{outcome: deleted}
}
