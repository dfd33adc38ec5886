package preflight

import (
	gopath "path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// releaseLabels are the usual labels that say which release an object belongs to, and not what the object is for.
var releaseLabels = []string{
	"app", "chart", "heritage", "release", "helm.sh/chart",
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "app.kubernetes.io/name",
	"app.kubernetes.io/part-of", "app.kubernetes.io/version",
}

// successorsOfObject returns the candidate's objects that may take an object's place: the same object, or else the
// added objects that resemble it.
func (r *run) successorsOfObject(old *manifest.Object) manifest.Set {
	return slices.DeleteFunc(r.sameOrAddedObjects(old.ID), func(added *manifest.Object) bool {
		return !r.resembles(old, added)
	})
}

// resembles reports whether an added object may be an old object under another name, or as another kind of workload.
func (r *run) resembles(old, added *manifest.Object) bool {
	oldContainers := containersIn(manifest.Set{old})
	addedContainers := containersIn(manifest.Set{added})
	areWorkloads := len(oldContainers) > 0 && len(addedContainers) > 0
	switch {
	case old.ID.Kind != added.ID.Kind && !areWorkloads:
		return false
	case old.ID.Name == added.ID.Name || r.haveSameOwnLabels(old, added):
		return true
	case areWorkloads:
		// Unrelated workloads share most of their fields, so only their containers tell them apart.
		return slices.ContainsFunc(oldContainers, func(c container) bool {
			return slices.ContainsFunc(addedContainers, c.resembles)
		})
	default:
		return shareDataKey(old, added) || haveSimilarContent(old, added)
	}
}

// resembles reports whether two containers have one name, or run one program from any registry.
func (c container) resembles(other container) bool {
	program := gopath.Base(withoutTagAndDigest(c.image))
	return c.name == other.name || program == gopath.Base(withoutTagAndDigest(other.image))
}

// haveSameOwnLabels reports whether an old object has labels that set it apart in its release, and an added object has
// them all.
func (r *run) haveSameOwnLabels(old, added *manifest.Object) bool {
	hasOwnLabel := false
	for _, key := range old.Get("metadata", "labels").Keys() {
		lacksLabel := func(object *manifest.Object) bool {
			return object.Text("metadata", "labels", key) != old.Text("metadata", "labels", key)
		}
		isOfRelease := slices.Contains(releaseLabels, key) || strings.HasPrefix(key, "helm.toolkit.fluxcd.io/")
		if isOfRelease || !slices.ContainsFunc(r.currentObjects(), lacksLabel) {
			continue
		}
		if lacksLabel(added) {
			return false
		}
		hasOwnLabel = true
	}
	return hasOwnLabel
}

// shareDataKey reports whether two ConfigMaps or Secrets have a key in common, whatever it holds.
func shareDataKey(a, b *manifest.Object) bool {
	keysOf := func(object *manifest.Object) []string {
		return slices.Concat(object.Get("data").Keys(), object.Get("stringData").Keys())
	}
	otherKeys := keysOf(b)
	return slices.ContainsFunc(keysOf(a), func(key string) bool { return slices.Contains(otherKeys, key) })
}

// haveSimilarContent reports whether an added object has at least half of an old object's content.
func haveSimilarContent(old, added *manifest.Object) bool {
	oldFields := contentFields(old)
	addedFields := contentFields(added)
	if len(oldFields) == 0 {
		return len(addedFields) == 0
	}
	return 2*len(onlyIn(oldFields, addedFields)) <= len(oldFields)
}

// contentFields is like flatFields, without the fields that only say which object it is, and of what sort.
func contentFields(object *manifest.Object) []string {
	content := object.Pruned()
	for _, key := range []string{"apiVersion", "kind", "metadata", "type"} {
		delete(content.Map(), key)
	}
	if content.IsEmpty() {
		return nil
	}
	return flatFields(content)
}
