package split

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// versionPatchAttempts returns the attempts that patch the member's own object.
func (s search) versionPatchAttempts() []attempt {
	o := s.member.object()
	if o.Generator != nil {
		return nil
	}
	var fields []field
	for _, node := range s.member.versionNodes() {
		f := field{path: s.member.pathOf(node), value: s.valueToRepeat(node)}
		if f.path == nil || f.value == nil {
			return nil
		}
		fields = append(fields, f)
	}
	direct := s.patchAttempts(o, fields, pawlv1.SplitMethod_SPLIT_METHOD_PATCH)
	return append(direct, s.nestedPatchAttempts(o, fields)...)
}

// pathOf returns the path from the top of the member's object to one of its versionNodes. It returns nil if a patch
// cannot set the node.
func (m *member) pathOf(node *yamltree.Node) yamltree.Path {
	if m.image == nil {
		for path, leaf := range m.object().Leaves() {
			if leaf == node {
				return slices.Clone(path)
			}
		}
		return nil
	}
	path := m.image.Tag.Path
	if node != m.image.Tag.Node {
		path = m.image.Digest.Path
	}
	switch {
	case m.release == nil:
		return path
	case m.image.PostRenderer > 0:
		renderer := yamltree.Path{{Index: m.image.PostRenderer - 1}}
		return slices.Concat(keyPath("spec", "postRenderers"), renderer.Below("kustomize"), path)
	}
	// A parameter would override any inline value.
	for at, leaf := range m.object().Leaves() {
		if leaf.Value == node.Value && leaf.Marked == node.Marked && leaf.Marked != "" && isInParameter(at) {
			return slices.Clone(at)
		}
	}
	if m.release.Carriers.Inline == nil {
		return nil
	}
	path = slices.Concat(m.release.Carriers.Inline, path)
	// A new inline value would override any input that Pawl cannot read, which may set the tag today.
	if m.object().Node.At(path) == nil && len(m.release.Message.GetUnknown()) > 0 {
		return nil
	}
	return path
}

func isInParameter(at yamltree.Path) bool {
	form, holdsValues := release.FormAt(at[:len(at)-1].Keys())
	return holdsValues && form == release.AsParameter
}

// valueToRepeat returns what a patch must write to give a field the value that it has. It returns nil if the patch
// would have to spell out a variable that is not the version, such as the registry in an image's reference.
func (s search) valueToRepeat(node *yamltree.Node) *yamltree.Node {
	m := s.member
	text := m.object().AsWritten(node)
	isOnlyVersion := m.image == nil || node != m.image.Tag.Node || m.image.Tag.From == 0
	hasVariable := slices.ContainsFunc(s.snapshot().Pieces(node.Marked), func(piece origin.Piece) bool {
		return piece.Site != nil && strings.Contains(piece.Site.Value, "${")
	})
	written := s.snapshot().WrittenAt(node)
	switch {
	case (isOnlyVersion || !hasVariable) && !gitops.IsUnknown(node):
		return &yamltree.Node{Kind: node.Kind, Value: text}
	case written != nil && strings.Contains(written.Value, ":"+m.version):
		return yamltree.NewString(written.Value)
	default:
		return nil
	}
}

// patchAttempts returns the attempts that set an object's fields by a patch, ranked.
func (s search) patchAttempts(o *gitops.Object, fields []field, method pawlv1.SplitMethod) []attempt {
	target := overlay.TargetOf(o)
	merge, replace := newPatches(o, target, fields)
	var attempts []attempt
	for _, place := range overlay.PlacesAbove(o) {
		existing := place.Patches(s.draft.Read)
		for _, patch := range slices.Backward(existing) {
			if patch.Names(target) {
				attempts = append(attempts, extensionAttempts(patch, fields, replace, method)...)
			}
		}
		// A JSON patch is the shorter one, but it would name a container by its position.
		prefersMerge := hasIndex(fields) || (len(existing) > 0 && existing[len(existing)-1].IsMerge())
		patches := slices.Concat(replace, merge)
		if prefersMerge {
			patches = slices.Concat(merge, replace)
		}
		for _, patch := range patches {
			attempts = append(attempts, s.newPatchAttempt(place, patch, method))
		}
	}
	return s.ranked(attempts)
}

func (s search) newPatchAttempt(place overlay.Place, patch overlay.Patch, method pawlv1.SplitMethod) attempt {
	a := attempt{file: place.At.GetFile(), method: method, size: addsFirstOfItsKind}
	if len(place.Patches(s.draft.Read)) > 0 {
		a.size = addsBesideOthers
	}
	a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) { return place.Add(d.Read, patch) }
	return a
}

// extensionAttempts returns the attempt, if there is one, that adds fields to a patch of the same object.
func extensionAttempts(
	patch overlay.Existing, fields []field, replace []overlay.Patch, method pawlv1.SplitMethod,
) []attempt {
	a := attempt{file: patch.File, method: method, size: addsToExisting}
	switch {
	case patch.IsMerge() && !hasIndex(fields):
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) { return patch.Merge(d.Read, overlayFields(fields)) }
	case !patch.IsMerge() && len(replace) > 0:
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) { return patch.Append(d.Read, replace[0]) }
	default:
		return nil
	}
	return []attempt{a}
}

// newPatches returns the merge patch and the JSON patch that set some fields. Each list is empty if there is no such
// patch.
func newPatches(o *gitops.Object, target overlay.Target, fields []field) (merge, replace []overlay.Patch) {
	top := yamltree.NewMap()
	canMerge := true
	canReplace := true
	for _, f := range fields {
		canMerge = canMerge && addToMerge(top, o.Node, f.path, f.value)
		canReplace = canReplace && o.Node.At(f.path) != nil
	}
	if canMerge {
		merge = append(merge, overlay.MergeObjectPatch(target, top))
	}
	if canReplace {
		replace = append(replace, overlay.ReplacePatch(target, overlayFields(fields)))
	}
	if f := fields[0]; !canMerge && !canReplace && len(fields) == 1 && endsInNewKeys(o, f.path) {
		replace = append(replace, overlay.AdditionPatch(target, o.Node, f.path, f.value))
	}
	return merge, replace
}

// endsInNewKeys reports whether an object has every list item on a path.
func endsInNewKeys(o *gitops.Object, path yamltree.Path) bool {
	for i, step := range path {
		if step.Index >= 0 && o.Node.At(path[:i+1]) == nil {
			return false
		}
	}
	return true
}

// addToMerge adds a value to a map of a merge patch. built is the same map in the object. It reports false for a path
// through a list, which kustomize would replace as a whole, unless the list is one of containers.
func addToMerge(patch, built *yamltree.Node, path yamltree.Path, value *yamltree.Node) bool {
	key := path[0].Key
	switch {
	case len(path) == 1:
		patch.Fields[key] = value
		return true
	case path[1].Index < 0:
		if patch.Fields[key] == nil {
			patch.Fields[key] = yamltree.NewMap()
		}
		return addToMerge(patch.Fields[key], built.Field(key), path[1:], value)
	case (key == "containers" || key == "initContainers") && len(path) == 3:
		container := yamltree.NewMap()
		container.Fields["name"] = yamltree.NewString(built.At(path[:2]).Text("name"))
		container.Fields[path[2].Key] = value
		patch.Fields[key] = &yamltree.Node{Kind: yamltree.List, Items: []*yamltree.Node{container}}
		return true
	default:
		return false
	}
}

func hasIndex(fields []field) bool {
	return slices.ContainsFunc(fields, func(f field) bool {
		return slices.ContainsFunc(f.path, func(step yamltree.Step) bool { return step.Index >= 0 })
	})
}

func overlayFields(fields []field) []overlay.Field {
	return lists.Map(fields, func(f field) overlay.Field { return overlay.Field{Keys: f.path.Keys(), Value: f.value} })
}

// nestedPatchAttempts is for clusters that share even the Flux Kustomization of an object. The attempts patch that
// Kustomization, to give it one more entry of patches.
func (s search) nestedPatchAttempts(o *gitops.Object, fields []field) []attempt {
	kustomization := o.Unit.Kustomization
	merge, replace := newPatches(o, overlay.TargetOf(o), fields)
	patches := slices.Concat(replace, merge)
	if kustomization == nil || len(patches) == 0 {
		return nil
	}
	entry, err := patches[0].InlineEntry()
	if err != nil {
		return nil
	}
	added := overlay.Field{Keys: []string{"spec", "patches", "-"}, Value: entry}
	if len(kustomization.Spec().List("patches")) == 0 {
		list := &yamltree.Node{Kind: yamltree.List, Items: []*yamltree.Node{entry}}
		added = overlay.Field{Keys: []string{"spec", "patches"}, Value: list}
	}
	patch := overlay.OverwritePatch(overlay.TargetOf(kustomization), []overlay.Field{added})
	return s.ranked(lists.Map(overlay.PlacesAbove(kustomization), func(place overlay.Place) attempt {
		return s.newPatchAttempt(place, patch, pawlv1.SplitMethod_SPLIT_METHOD_PATCH)
	}))
}

// imagesAttempts returns the attempts that set a workload's tag in the images of a kustomization.
func (s search) imagesAttempts() []attempt {
	m := s.member
	if m.release != nil || !m.image.IsWholeReference {
		return nil
	}
	// An entry names the image as it is before any variable is substituted.
	if written := s.valueToRepeat(m.image.Tag.Node); written.Text() != m.image.Tag.Text {
		return nil
	}
	return lists.Map(overlay.PlacesAbove(m.object()), func(place overlay.Place) attempt {
		a := attempt{file: place.At.GetFile(), method: pawlv1.SplitMethod_SPLIT_METHOD_IMAGES, size: addsFirstOfItsKind}
		if yamldoc.Get(place.Read(s.draft.Read), "images") != nil {
			a.size = addsToExisting
		}
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) { return setImage(d, place, m) }
		return a
	})
}

// setImage adds a member's tag and digest to the entry that a place has for the image, or else to a new entry.
func setImage(d *draft.Draft, place overlay.Place, m *member) ([]*pawlv1.Edit, error) {
	name := m.image.Repository
	entry := yamltree.NewMap()
	entry.Fields["newTag"] = yamltree.NewString(m.version)
	if digest := m.image.Message.GetDigest(); digest != "" {
		entry.Fields["digest"] = yamltree.NewString(digest)
	}
	entries := listAt(place.Read(d.Read), "images")
	for i, existing := range entries {
		if yamldoc.Text(existing, "name") != name && yamldoc.Text(existing, "newName") != name {
			continue
		}
		at := valueedit.Path{valueedit.Key("images"), valueedit.Index(i)}
		return place.Edit(d.Read, lists.Map(entry.Keys(), func(key string) *pawlv1.ValueEdit {
			return valueedit.Set(at.Join(valueedit.Key(key)), entry.Field(key).JSON())
		})...)
	}
	entry.Fields["name"] = yamltree.NewString(name)
	end := valueedit.Path{valueedit.Key("images"), valueedit.Index(len(entries))}
	return place.Edit(d.Read, valueedit.Set(end, entry.JSON()))
}
