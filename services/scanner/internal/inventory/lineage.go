package inventory

import (
	"cmp"
	"context"
	"strconv"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
)

// Slot is a lineage in one cluster.
type Slot struct{ Lineage, Cluster string }

// Versions returns what each cluster gets from a tree, going by rules rather than by the
// tree's own pawl.yaml. It finds no pins and reads no charts.
func (r *Reader) Versions(ctx context.Context, tree repo.Tree, rules *policy.File) (map[Slot]*pawlv1.Pinned, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s, err := r.open(ctx, tree, rules)
	if err != nil {
		return nil, err
	}
	versions, owners := map[Slot]*pawlv1.Pinned{}, s.workloads()
	for i, t := range s.trails {
		if owners = append(owners, t.owner(i)); t.version != nil {
			version, digest := s.placesOf(t)
			versions[Slot{t.release.GetLineage(), t.release.GetCluster()}] = &pawlv1.Pinned{Version: version.text, Digest: digest.text}
		}
	}
	for _, w := range owners {
		if tree := w.images(); tree != nil {
			for _, u := range tree.Tags(w.annotations) {
				versions[Slot{w.lineageOf(u), w.cluster()}] = &pawlv1.Pinned{Version: u.Tag.Value(), Digest: u.Digest.Value()}
			}
		}
	}
	r.sweep()
	return versions, s.repository.Snapshot.Err()
}

// lineageOf goes by the image's field, as its repository may be a chart's default or a cluster's own mirror.
// An item of a list goes by its name, if it has one, since overlays add to lists.
func (w *owner) lineageOf(u *images.Use) string {
	o := w.object
	parts, n := []string{o.Text("kind"), cmp.Or(o.ID.Namespace, "default"), o.ID.Name}, o.Node
	if w.trail != nil {
		parts, n = []string{w.trail.release.GetLineage(), strconv.FormatBool(u.PostRenderer > 0)}, w.trail.tree(u.PostRenderer)
	}
	for i, key := range u.Tag.Path.Keys() {
		if n = n.At(u.Tag.Path[i : i+1]); u.Tag.Path[i].Index >= 0 {
			key = cmp.Or(n.Text("name"), key)
		}
		parts = append(parts, key)
	}
	return ident.Of(parts...)
}
