package writeback

import (
	"context"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

const requestAnnotation = "reconcile.fluxcd.io/requestedAt"

// requestReconciles does nothing for an input that it sees for the first time, as the release that brought it is new to Flux too.
func (t tender) requestReconciles(ctx context.Context, conn cluster.Cluster, upkeep *pawlv1.WriteBackTargets) error {
	told, err := bus.WriteBacks.Get(ctx, t.Bus, t.cluster.Name)
	if err != nil {
		return err
	}
	hasChanged := func(input string) bool {
		before, isKnown := told.GetInputs()[input]
		return isKnown && before != upkeep.GetInputs()[input]
	}
	// An input stays changed only for as long as one of its releases has not been told.
	next := maps.Clone(upkeep.GetInputs())
	var untold []*pawlv1.WriteBackTarget
	for _, r := range upkeep.GetReleases() {
		if slices.ContainsFunc(r.GetInputs(), hasChanged) {
			untold = append(untold, r)
		}
	}
	fault := forEach(slices.Clone(untold), func(r *pawlv1.WriteBackTarget, ref cluster.Ref) error {
		// Flux takes any new text. One that follows from the inputs makes a repeat no write.
		token := "pawl-" + text.HashID(lists.Map(r.GetInputs(), func(input string) string { return upkeep.GetInputs()[input] })...)
		err := conn.Annotate(ctx, ref, requestAnnotation, token, nil)
		if err == nil {
			untold = slices.DeleteFunc(untold, func(other *pawlv1.WriteBackTarget) bool { return other == r })
		}
		return err
	})
	for _, r := range untold {
		for _, input := range slices.DeleteFunc(slices.Clone(r.GetInputs()), func(input string) bool { return !hasChanged(input) }) {
			next[input] = told.GetInputs()[input]
		}
	}
	if _, err := bus.WriteBacks.Update(ctx, t.Bus, t.cluster.Name, func(stored *pawlv1.WriteBacks) { stored.Inputs = next }); err != nil {
		return err
	}
	return fault
}
