package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/placement"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// EditFiles answers a request for edits of a tree's files. found is the inventory that the request names. An error
// means that the tree cannot be read, or no longer gives that inventory.
func (r *Reader) EditFiles(
	ctx context.Context, tree git.Tree, found *pawlv1.Inventory, request *pawlv1.FileEditRequest,
) (*pawlv1.FileEditAnswer, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer r.pruneCaches()
	b, err := r.open(ctx, tree)
	if err != nil {
		return nil, err
	}
	if err := b.checkSameInputs(found); err != nil {
		return nil, cmp.Or(b.snapshot.Err(), err)
	}
	editor := placement.Editor{Fleet: b.fleet, Inventory: found, Resolve: r.resolveReleases, Read: b.buildEdited}
	answer, err := editor.Answer(ctx, request)
	return answer, cmp.Or(b.snapshot.Err(), err)
}

// checkSameInputs checks that the builder has the files and the values from which an inventory was made.
func (b *builder) checkSameInputs(found *pawlv1.Inventory) error {
	for _, state := range found.GetFiles() {
		if file := b.snapshot.Lookup(state.GetPath()); file == nil || file.Blob != state.GetBlob() {
			return fmt.Errorf("%s has changed since the last scan", state.GetPath())
		}
	}
	hasSameValues := func(built *release.Release, listed *pawlv1.Release) bool {
		return built.Message.GetValuesDigest() == listed.GetValuesDigest()
	}
	if !slices.EqualFunc(b.releases, found.GetReleases(), hasSameValues) {
		return errors.New("the releases or their values have changed since the last scan")
	}
	return nil
}

// buildEdited returns the inventory of a fleet that was built from an edited copy of the builder's files.
func (b *builder) buildEdited(ctx context.Context, fleet *gitops.Fleet) (*pawlv1.Inventory, error) {
	return b.reader.builderOf(fleet, b.policyFile).build(ctx)
}
