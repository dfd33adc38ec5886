package operator

import (
	"cmp"
	"regexp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const defaultNamespace = "flux-system"

// instances expands a FluxInstance into the source and the Kustomization of its sync.
type instances struct{ builder *kustomize.Builder }

func (instances) Kind() gitops.Kind { return gitops.FluxInstance }

func (instances) Inputs(instance *gitops.Object) (inputs []*gitops.Object, generates bool) {
	return nil, instance.Spec("sync") != nil
}

func (e instances) Expand(instance *gitops.Object, _ []*gitops.Object) *gitops.Expansion {
	return syncOf(e.builder, instance.Unit.View.Snapshot, instance.Node)
}

// SyncsIn returns the syncs of the FluxInstances that a file defines, as they are written.
func SyncsIn(builder *kustomize.Builder, snapshot *origin.Snapshot, file *origin.File) []*gitops.Expansion {
	var syncs []*gitops.Expansion
	for _, instance := range instancesIn(file) {
		syncs = append(syncs, syncOf(builder, snapshot, instance))
	}
	return syncs
}

// syncOf returns the source and the Kustomization that a FluxInstance makes, after the instance's patches.
func syncOf(builder *kustomize.Builder, snapshot *origin.Snapshot, instance *yamltree.Node) *gitops.Expansion {
	sync := instance.Get("spec", "sync")
	namespace := cmp.Or(instance.Text("metadata", "namespace"), defaultNamespace)
	name := yamltree.NewString(cmp.Or(sync.Text("name"), namespace))
	kind := gitops.Kind(cmp.Or(sync.Text("kind"), string(gitops.GitRepository)))
	at := snapshot.Locate(sync, instance)
	source := sourceSpec(kind, sync)
	if source == nil {
		const message = "the kind of a FluxInstance's sync must be GitRepository, OCIRepository or Bucket"
		return &gitops.Expansion{Problems: []*pawlv1.Problem{problem.ErrorHidingPins(at, message)}}
	}

	newObject := func(apiVersion string, kind gitops.Kind, spec *yamltree.Node) *yamltree.Node {
		return newMap(fields{
			"apiVersion": yamltree.NewString(apiVersion),
			"kind":       textAt(string(kind), sync),
			"metadata":   newMap(fields{"name": name, "namespace": yamltree.NewString(namespace)}),
			"spec":       spec,
		})
	}
	expansion := &gitops.Expansion{IsSync: true, Objects: []*yamltree.Node{
		newObject("source.toolkit.fluxcd.io/v1", kind, source),
		newObject("kustomize.toolkit.fluxcd.io/v1", gitops.Kustomization, newMap(fields{
			"interval":  yamltree.NewString("10m0s"),
			"path":      sync.Get("path"),
			"prune":     yamltree.Scalar("!!bool", "true"),
			"sourceRef": newMap(fields{"kind": yamltree.NewString(string(kind)), "name": name}),
		})),
	}}
	if patches := patchesFor(expansion.Objects, instance.List("spec", "kustomize", "patches")); len(patches) > 0 {
		applyPatches(builder, snapshot, expansion, patches)
	}
	return expansion
}

// sourceSpec returns the spec of a sync's source, or nil for a kind that a sync cannot have.
func sourceSpec(kind gitops.Kind, sync *yamltree.Node) *yamltree.Node {
	spec := fields{
		"interval": cmp.Or(sync.Get("interval"), yamltree.NewString("1m")),
		"provider": sync.Get("provider"),
	}
	if secretName := sync.Get("pullSecret"); secretName.Text() != "" {
		spec["secretRef"] = newMap(fields{"name": secretName})
	}
	switch kind {
	case gitops.GitRepository:
		spec["url"] = sync.Get("url")
		spec["ref"] = newMap(fields{"name": cmp.Or(sync.Get("ref"), yamltree.NewString("refs/heads/main"))})
	case gitops.OCIRepository:
		spec["url"] = sync.Get("url")
		spec["ref"] = newMap(fields{"tag": cmp.Or(sync.Get("ref"), yamltree.NewString("latest"))})
	case gitops.Bucket:
		spec["endpoint"] = sync.Get("url")
		spec["bucketName"] = sync.Get("ref")
	default:
		return nil
	}
	return newMap(spec)
}

// textAt returns a string that counts as written where a sync's path is.
func textAt(value string, sync *yamltree.Node) *yamltree.Node {
	text := yamltree.NewString(value)
	if written := cmp.Or(sync.Get("path"), sync.Get("url")); written != nil {
		text.Marked = value + origin.Markers(written.Marked)
	}
	return text
}

// patchesFor returns the patches that may apply to a sync's objects. The other patches are for Flux's controllers.
func patchesFor(objects, patches []*yamltree.Node) []*yamltree.Node {
	var found []*yamltree.Node
	for _, patch := range patches {
		if patch.Get("target") == nil {
			patch = merged(patch, newMap(fields{"target": targetIn(patch.Text("patch"))}))
		}
		pattern, err := regexp.Compile("^(?:" + cmp.Or(patch.Text("target", "kind"), ".*") + ")$")
		isTarget := func(o *yamltree.Node) bool { return pattern.MatchString(o.Text("kind")) }
		if err != nil || slices.ContainsFunc(objects, isTarget) {
			found = append(found, patch)
		}
	}
	return found
}

// targetIn returns the target that a strategic merge patch names, or nil.
func targetIn(patch string) *yamltree.Node {
	if yamldoc.CheckText(patch) != nil {
		return nil
	}
	object, err := yamltree.FromYAML([]byte(patch))
	if err != nil || object.Get("kind") == nil {
		return nil
	}
	return newMap(fields{"kind": object.Get("kind"), "name": object.Get("metadata", "name")})
}

// syncFile is the name under which kustomize gets a sync's objects. No repository has such a file.
const syncFile = "the FluxInstance's sync.yaml"

// applyPatches replaces the objects of an expansion with their patched copies.
func applyPatches(
	builder *kustomize.Builder, snapshot *origin.Snapshot, expansion *gitops.Expansion, patches []*yamltree.Node,
) {
	var content []byte
	for _, object := range expansion.Objects {
		content = slices.Concat(content, object.JSON(), []byte("\n---\n"))
	}
	edited := snapshot.Edited(map[string][]byte{syncFile: content})
	at := snapshot.Locate(patches...)
	built := builder.Build(kustomize.Request{
		View:     edited.NewView(map[string]git.Entry{syncFile: {Path: syncFile}}).WithoutLog(),
		Paths:    []string{"."},
		FluxSpec: newMap(fields{"patches": {Kind: yamltree.List, Items: patches}}),
		At:       at,
	})
	if len(built.Problems) > 0 {
		failure := built.Problems[0]
		if failure.GetLocation().GetFile() != syncFile {
			at = failure.GetLocation()
		}
		expansion.Uncertainty = problem.Error(at, "the FluxInstance's patches fail: "+failure.GetMessage())
		expansion.Problems = []*pawlv1.Problem{expansion.Uncertainty}
		return
	}

	unpatched := expansion.Objects
	expansion.Objects = nil
	for _, object := range built.Objects {
		i := slices.IndexFunc(unpatched, func(o *yamltree.Node) bool { return o.Text("kind") == object.Text("kind") })
		expansion.Objects = append(expansion.Objects, withOwnMarkers(snapshot, object.Node, unpatched[max(i, 0)]))
	}
}

// withOwnMarkers returns a copy of a patched object in which the fields that no patch has set lead to the FluxInstance
// again, and not to syncFile.
func withOwnMarkers(snapshot *origin.Snapshot, patched, unpatched *yamltree.Node) *yamltree.Node {
	copied := patched.MapLeaves(func(leaf yamltree.Node) yamltree.Node { return leaf })
	for at, leaf := range copied.Leaves() {
		if !slices.Contains(snapshot.SourceFiles(leaf), syncFile) {
			continue
		}
		leaf.Marked = ""
		if original := unpatched.At(at); original != nil {
			leaf.Marked = original.Marked
		}
	}
	return copied
}
