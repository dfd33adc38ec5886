package inventory

import (
	"cmp"
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/manifests"
)

// CompareManifests returns how the clusters' objects differ between two trees. It builds both from git alone,
// because a branch could put a cluster's variable anywhere in a manifest, and in a form that no search would find.
func (r *Reader) CompareManifests(ctx context.Context, before, after git.Tree) (*pawlv1.ManifestChanges, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var sets []*manifests.Set
	var builders []*builder
	for _, tree := range []git.Tree{before, after} {
		b, err := r.openWith(ctx, tree, nil)
		if err != nil {
			return nil, err
		}
		if err := b.storeLocalCharts(ctx); err != nil {
			return nil, err
		}
		builders = append(builders, b)
		sets = append(sets, manifests.NewSet(b.fleet, b.releases))
	}
	changes := manifests.Compare(sets[0], sets[1])
	return changes, cmp.Or(builders[0].snapshot.Err(), builders[1].snapshot.Err())
}
