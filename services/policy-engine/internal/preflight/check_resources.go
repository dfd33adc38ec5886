package preflight

import (
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkResources notes the objects that the upgrade adds and removes.
func (r *run) checkResources() {
	if added := namesOnlyIn(r.candidate.objects, r.currentObjects()); len(added) > 0 {
		r.note(Added, "it adds "+text.List(added, maxNamesInNote))
	}
	if removed := namesOnlyIn(r.currentObjects(), r.candidate.objects); len(removed) > 0 {
		r.note(Removed, "it no longer has "+text.List(removed, maxNamesInNote))
	}
}

// namesOnlyIn returns the sorted names of the objects that are in objects and not in others. It skips hooks.
func namesOnlyIn(objects, others manifest.Set) []string {
	var names []string
	othersByID := others.ByID()
	for id := range objects.ByID() {
		if othersByID[id] == nil {
			names = append(names, id.String())
		}
	}
	return lists.Set(names)
}
