package preflight

import (
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// showsWhatClusterAccepts reports whether the API server must have accepted one of the running version's objects. A
// hook shows nothing, as the release may have been installed at this version and never upgraded.
func (r *run) showsWhatClusterAccepts(object *manifest.Object) bool {
	application := r.applicationOf(r.current, object)
	return application != notApplied && application != appliedAsHook
}

// doubtAboutHook returns a doubt if a refused hook has the same fault in the running version, under its own name or
// under a name that is gone.
func (r *run) doubtAboutHook(found refusal) string {
	if found.object.Hook == "" {
		return ""
	}
	candidateIDs := objectIDs(r.candidate.objects)
	for _, old := range r.currentObjects() {
		mayBeRenamed := old.ID.Kind == found.object.ID.Kind && !candidateIDs[old.ID]
		isSameHook := (old.ID == found.object.ID || mayBeRenamed) && r.applicationOf(r.current, old) == appliedAsHook
		if isSameHook && slices.ContainsFunc(r.validateObject(nil, old), found.breaksSameRule) {
			return "the cluster lets that pass; the running version's hook has the same fault, but may never have run"
		}
	}
	return ""
}
