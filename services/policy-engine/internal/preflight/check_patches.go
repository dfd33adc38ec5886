package preflight

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkPatches blocks an upgrade after which a post-renderer's patch or images entry has lost its target, unless the
// candidate's render has the effect all the same.
func (r *run) checkPatches() {
	for i, renderer := range postRenderersOf(r.candidate) {
		for _, patch := range manifest.TargetedPatches(renderer) {
			if patch.Text("needsObject") == "true" {
				r.checkNeededObject(patch)
			} else {
				r.checkPatch(i, patch)
			}
		}
		for j, entry := range renderer.Items("images") {
			r.checkImagesEntry(r.describePatchField(i, "images", j), entry)
		}
		for j, entry := range renderer.Items("replicas") {
			r.checkReplicasEntry(r.describePatchField(i, "replicas", j), entry.Text("name"))
		}
	}
}

// describePatchField names an entry of a list in one of the candidate's post-renderers.
func (r *run) describePatchField(rendererIndex int, list string, index int) string {
	if file := r.candidate.postRendererFile(rendererIndex); file != "" {
		return fmt.Sprintf("%s[%d] of %s", list, index, file)
	}
	return fmt.Sprintf("postRenderers[%d].kustomize.%s[%d]", rendererIndex, list, index)
}

// checkReplicasEntry blocks if a kustomization's replicas name a workload that the candidate no longer has.
func (r *run) checkReplicasEntry(field, name string) {
	if r.current.chartOutput.HasWorkload(name) && !r.candidate.chartOutput.HasWorkload(name) {
		r.block(LostPatch, nil, fmt.Sprintf("%s names %s, which the new version no longer has, so kustomize would "+
			"fail; change or remove the entry", field, name))
	}
}

// checkNeededObject blocks if the candidate lacks the object of a patch that was written without a target. Kustomize
// fails on such a patch, whatever the patch would change.
func (r *run) checkNeededObject(patch manifest.TargetedPatch) {
	// An inner kustomization may have renamed the object, and the patch itself may have deleted it.
	before := slices.Concat(r.current.chartOutput, r.current.objects)
	after := slices.Concat(r.candidate.chartOutput, r.candidate.objects)
	if i := slices.IndexFunc(before, patch.Selects); i >= 0 && !slices.ContainsFunc(after, patch.Selects) {
		r.block(LostPatch, nil, fmt.Sprintf("%s is for %s, which the new version does not have under that name and "+
			"namespace, so kustomize would fail; change or remove the patch", patch.Text("writtenAt"), before[i].ID))
	}
}

func postRenderersOf(s *side) []manifest.Value {
	return lists.Map(s.input.GetPostRenderers(), func(encoded []byte) manifest.Value {
		var renderer manifest.Value
		_ = json.Unmarshal(encoded, &renderer.Raw) // The scanner has written valid JSON.
		return renderer
	})
}

// checkPatch takes a patch of the candidate's post-renderer with an index.
func (r *run) checkPatch(rendererIndex int, patch manifest.TargetedPatch) {
	// Running kustomize is slow, so a patch that plainly keeps a target, or never had one, is not tried.
	keepsTarget := slices.ContainsFunc(r.candidate.chartOutput, func(object *manifest.Object) bool {
		return object.Hook == "" && patch.Selects(object)
	})
	if keepsTarget || !slices.ContainsFunc(slices.Concat(r.current.chartOutput, r.current.objects), patch.Selects) {
		return
	}
	effects := r.currentEffectsOf(patch)
	lost := slices.DeleteFunc(effects, r.candidateHas)
	if len(lost) == 0 || len(r.effectsOf(r.candidate, rendererIndex, patch)) > 0 {
		return
	}
	field := cmp.Or(patch.Text("writtenAt"), r.describePatchField(rendererIndex, patch.List, patch.Index))
	i := slices.IndexFunc(lost, func(effect patchEffect) bool { return len(r.successorsOfObject(effect.object)) > 0 })
	if i < 0 {
		r.note(LostPatch, fmt.Sprintf("%s used to change %s, which the new version no longer has; "+
			"remove the patch after the upgrade", field, lost[0].object.ID))
		return
	}
	r.block(LostPatch, nil, fmt.Sprintf(
		"%s used to change %s, and its target %s matches nothing in the new version; "+
			"add a patch for the new object beside it, or remove it",
		field, lost[i].object.ID, patch.Text("target")))
}

// patchEffect is what a patch does to one object. Each field is written as PATH=VALUE, without the indexes of lists.
type patchEffect struct {
	// object is as it would be without the patch.
	object         *manifest.Object
	added, removed []string
	isDeletion     bool
}

// currentEffectsOf returns nothing for a patch that the current version's post-renderers lack.
func (r *run) currentEffectsOf(patch manifest.TargetedPatch) []patchEffect {
	for i, renderer := range postRenderersOf(r.current) {
		for _, other := range manifest.TargetedPatches(renderer) {
			if other.Text() == patch.Text() {
				return r.effectsOf(r.current, i, other)
			}
		}
	}
	return nil
}

// effectsOf post-renders a side with and without a patch, and returns the differences.
func (r *run) effectsOf(s *side, rendererIndex int, patch manifest.TargetedPatch) []patchEffect {
	without := *s
	without.input = proto.CloneOf(s.input)
	without.input.PostRenderers[rendererIndex] = patch.RendererWithout()
	r.input.BeforeRender(StageProbe)
	unpatched, err := r.postRender(&without, s.chartOutput)
	if err != nil {
		return nil // A later patch needs this patch, so the render itself fails when this patch is lost.
	}
	var effects []patchEffect
	for _, object := range unpatched {
		i := slices.IndexFunc(s.objects, func(other *manifest.Object) bool { return other.ID == object.ID })
		if i < 0 {
			effects = append(effects, patchEffect{object: object, isDeletion: true})
			continue
		}
		before := flatFields(object.Value)
		after := flatFields(s.objects[i].Value)
		if !slices.Equal(before, after) {
			effect := patchEffect{object: object, added: onlyIn(after, before), removed: onlyIn(before, after)}
			effects = append(effects, effect)
		}
	}
	return effects
}

// candidateHas reports whether the candidate's render needs no patch to be as a patch made the current render. The
// chart may have taken the change over, or another patch may make it.
func (r *run) candidateHas(effect patchEffect) bool {
	if len(effect.added) > 0 {
		return slices.ContainsFunc(r.sameOrAddedObjects(effect.object.ID), func(object *manifest.Object) bool {
			return len(onlyIn(effect.added, flatFields(object.Value))) == 0
		})
	}
	// The patch only took something away, and that is harmless unless it comes back.
	return !slices.ContainsFunc(r.successorsOfObject(effect.object), func(object *manifest.Object) bool {
		hasRemoved := len(onlyIn(effect.removed, flatFields(object.Value))) < len(effect.removed)
		return object.ID.Kind == effect.object.ID.Kind && (effect.isDeletion || hasRemoved)
	})
}

// sameOrAddedObjects returns the candidate's object with an id, or else the objects that the upgrade adds.
func (r *run) sameOrAddedObjects(id manifest.ID) manifest.Set {
	isCurrent := map[manifest.ID]bool{}
	for _, object := range r.currentObjects() {
		isCurrent[object.ID] = true
	}
	var added manifest.Set
	for _, object := range r.candidate.objects {
		if object.ID == id {
			return manifest.Set{object}
		}
		if !isCurrent[object.ID] {
			added = append(added, object)
		}
	}
	return added
}

// flatFields returns the sorted fields of an object, each as PATH=VALUE without the indexes of lists.
func flatFields(object manifest.Value) []string {
	fields := appendFlatFields(nil, "", object)
	slices.Sort(fields)
	return fields
}

func appendFlatFields(fields []string, prefix string, part manifest.Value) []string {
	for _, key := range part.Keys() {
		fields = appendFlatFields(fields, prefix+"."+key, part.Get(key))
	}
	for _, item := range part.Items() {
		fields = appendFlatFields(fields, prefix, item)
	}
	if len(part.Map()) == 0 && !part.IsList() {
		fields = append(fields, prefix+"="+part.Text())
	}
	return fields
}

// onlyIn returns those of some fields that the sorted others lack.
func onlyIn(fields, others []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		_, isInOthers := slices.BinarySearch(others, field)
		return isInOthers
	})
}

// checkImagesEntry blocks if an entry of a post-renderer's images replaced a container's image, and the candidate
// gives that container an image that nothing replaces.
func (r *run) checkImagesEntry(field string, entry manifest.Value) {
	isNamed := func(c container) bool { return withoutTagAndDigest(c.image) == entry.Text("name") }
	unpatched := containersIn(r.candidate.chartOutput)
	if slices.ContainsFunc(unpatched, isNamed) {
		return
	}
	patched := containersIn(r.candidate.objects)
	isUnhandled := func(c container) bool { return slices.Contains(patched, c) && !isAsEntrySets(c.image, entry) }
	before := containersIn(r.current.chartOutput)
	for _, old := range before {
		wasReplaced := isNamed(old) && !slices.Contains(containersIn(r.currentObjects()), old)
		if !wasReplaced {
			continue
		}
		successors := successorsOfContainer(old, before, unpatched)
		if i := slices.IndexFunc(successors, isUnhandled); i >= 0 {
			r.block(LostPatch, nil, fmt.Sprintf(
				"%s used to replace the image %s of %s, and the new version has %s there; "+
					"add an entry for the new name beside it, or remove it",
				field, entry.Text("name"), old.object, successors[i].image))
			return
		}
	}
}

// successorsOfContainer returns the same container among after. If that is gone, it returns the new containers that
// share its name or its object.
func successorsOfContainer(c container, before, after []container) []container {
	if i := slices.IndexFunc(after, c.isSameContainer); i >= 0 {
		return after[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(after), func(other container) bool {
		isRelated := other.name == c.name || other.object == c.object
		return !isRelated || slices.ContainsFunc(before, other.isSameContainer)
	})
}

// isAsEntrySets reports whether an image already has the name, the tag and the digest that an images entry sets.
func isAsEntrySets(image string, entry manifest.Value) bool {
	ref := parseImage(image)
	name := entry.Text("newName")
	tag := entry.Text("newTag")
	digest := entry.Text("digest")
	return (name == "" || repositoryOf(name) == ref.repository) &&
		(tag == "" || tag == ref.tag) &&
		(digest == "" || digest == ref.digest)
}
