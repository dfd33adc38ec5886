package inventory

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/scanner/internal/files"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/repo"
)

// Slot is a lineage in one cluster.
type Slot struct{ Lineage, Cluster string }

// Given is what a slot has.
type Given struct {
	*pawlv1.Pinned
	// Accepted has the values of its object's accept annotations.
	Accepted []string
}

func given(version, digest string, annotations []*pawlv1.Annotation) Given {
	g := Given{Pinned: &pawlv1.Pinned{Version: version, Digest: digest}}
	for _, a := range annotations {
		if policy.MeaningOf(a.GetKey()).Key == policy.KeyAccept {
			g.Accepted = append(g.Accepted, text.Line(a.GetValue()))
		}
	}
	return g
}

// Versions returns what each cluster gets from a tree, going by rules rather than by the
// tree's own pawl.yaml. It finds no pins and reads no charts.
func (r *Reader) Versions(ctx context.Context, tree repo.Tree, rules *policy.File) (map[Slot]Given, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s, err := r.open(ctx, tree, rules)
	if err != nil {
		return nil, err
	}
	versions, owners := map[Slot]Given{}, s.workloads()
	for i, t := range s.trails {
		if owners = append(owners, t.owner(i)); t.version != nil {
			version, digest := s.placesOf(t)
			versions[Slot{t.release.GetLineage(), t.release.GetCluster()}] = given(version.text, digest.text, t.release.GetAnnotations())
		}
	}
	for _, w := range owners {
		if tree := w.images(); tree != nil {
			for _, u := range tree.Tags(w.annotations) {
				versions[Slot{w.lineageOf(tree.FieldOf(u)), w.cluster()}] = given(u.Tag.Value(), u.Digest.Value(), w.annotations)
			}
		}
	}
	r.sweep()
	return versions, s.repository.Snapshot.Err()
}

// withFormerPaths looks for a cluster where an old tree's own pawl.yaml has it, if its folders of today are not there yet.
func withFormerPaths(rules *policy.File, old *files.Snapshot) *policy.File {
	exists := func(name string) bool {
		return slices.ContainsFunc(old.Entries, func(e repo.Entry) bool { return files.Within(e.Path, path.Clean(name)) })
	}
	adjusted := *rules
	adjusted.Clusters = slices.Clone(rules.Clusters)
	for i, cluster := range rules.Clusters {
		if len(cluster.Paths) == 0 || slices.ContainsFunc(cluster.Paths, exists) || old.Lookup(policy.FileName) == nil {
			continue
		}
		former, _ := policy.ParseFile(old.Lookup(policy.FileName).Content)
		for _, was := range cmp.Or(former, &policy.File{}).Clusters {
			if was.Name == cluster.Name && len(was.Paths) > 0 {
				adjusted.Clusters[i].Paths = was.Paths
			}
		}
	}
	return &adjusted
}

// lineageOf is for the image in one of its fields.
func (w *owner) lineageOf(field string) string {
	if w.trail != nil {
		return ident.Of(w.trail.release.GetLineage(), field)
	}
	return ident.Of(w.object.Text("kind"), cmp.Or(w.object.ID.Namespace, "default"), w.object.ID.Name, field)
}
