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

// reconcileAnnotation makes Flux reconcile an object whenever its value changes.
const reconcileAnnotation = "reconcile.fluxcd.io/requestedAt"

// requestReconciles asks Flux to reconcile each release that has an input whose digest differs from the digest stored
// on the bus. An input that is seen for the first time does not count as changed, because the release that uses it is
// new to Flux too.
func (w writer) requestReconciles(ctx context.Context, client cluster.Client, targets *pawlv1.WriteBackTargets) error {
	stored, err := bus.WriteBacks.Get(ctx, w.bus, w.cluster.Name)
	if err != nil {
		return err
	}
	oldDigests := stored.GetInputs()
	newDigests := targets.GetInputs()
	hasChanged := func(input string) bool {
		oldDigest, isKnown := oldDigests[input]
		return isKnown && oldDigest != newDigests[input]
	}
	var outdated []*pawlv1.WriteBackTarget
	for _, release := range targets.GetReleases() {
		if slices.ContainsFunc(release.GetInputs(), hasChanged) {
			outdated = append(outdated, release)
		}
	}

	annotated := map[*pawlv1.WriteBackTarget]bool{}
	writeErr := writeToEach(outdated, func(release *pawlv1.WriteBackTarget) error {
		// Flux accepts any new value. This value depends only on the inputs, so repeating the request writes nothing.
		digests := lists.Map(release.GetInputs(), func(input string) string { return newDigests[input] })
		err := client.Annotate(ctx, releaseRef(release), reconcileAnnotation, "pawl-"+text.HashID(digests...), nil)
		annotated[release] = err == nil
		return err
	})

	// An input keeps its old digest, and so still counts as changed, until all of its releases have been annotated.
	digestsToStore := maps.Clone(newDigests)
	for _, release := range outdated {
		if annotated[release] {
			continue
		}
		for _, input := range release.GetInputs() {
			if hasChanged(input) {
				digestsToStore[input] = oldDigests[input]
			}
		}
	}
	_, err = bus.WriteBacks.Update(ctx, w.bus, w.cluster.Name, func(record *pawlv1.WriteBacks) {
		record.Inputs = digestsToStore
	})
	if err != nil {
		return err
	}
	return writeErr
}
