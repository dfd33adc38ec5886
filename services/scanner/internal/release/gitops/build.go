package gitops

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxDepth limits how deeply Kustomizations are nested.
const maxDepth = 20

// buildUnit builds a unit. It reads the clusters but does not change them, so units can be built concurrently.
func (b *fleetBuilder) buildUnit(u *Unit) {
	if u.Source != nil {
		b.buildSource(u)
		return
	}
	u.Artifact = b.artifactFor(u)
	u.variables = b.variablesFor(u)
	u.objects = nil
	u.unsetRule = nil
	u.buildFailure = nil
	if obstacle := checkFollowable(u); obstacle != nil {
		u.problems = []*pawlv1.Problem{obstacle}
		return
	}
	request := kustomize.Request{View: u.View, Paths: u.paths, At: u.at}
	if u.Kustomization != nil {
		request.FluxSpec = u.Kustomization.Spec()
	}
	u.Built = b.cache.builder.Build(request)
	u.problems = slices.Concat(u.Built.Problems, u.variables.problems)
	for _, built := range u.Built.Objects {
		o := &Object{Node: built.Node, Unit: u, Uncertainty: built.Uncertainty, Verbatim: u.Built.Verbatim}
		if built.HoldsSecrets {
			o.Node = o.MapLeaves(b.maskIfFromSecret)
		}
		b.substitute(o)
		if u.Kustomization != nil {
			o.Node = withAnnotations(o.Node, u.Kustomization.Spec("commonMetadata", "annotations"))
			o.Uncertainty = cmp.Or(o.Uncertainty, u.Kustomization.Uncertainty)
		}
		o.ID = IDOf(o.Node)
		u.objects = append(u.objects, o)
	}
	for _, o := range u.objects {
		o.Uncertainty = cmp.Or(o.Uncertainty, u.buildFailure)
	}
}

func (b *fleetBuilder) maskIfFromSecret(leaf yamltree.Node) yamltree.Node {
	if origin.FromSecret.IsSetOn(&leaf) {
		return *b.Masker.Mask(&leaf)
	}
	return leaf
}

// checkFollowable returns why a unit's Kustomization cannot be followed, or nil.
func checkFollowable(u *Unit) *pawlv1.Problem {
	kustomization := u.Kustomization
	if kustomization == nil {
		return nil
	}
	sourceRef := kustomization.Spec("sourceRef")
	switch {
	case IsUnknown(kustomization.Spec("path")) || IsUnknown(sourceRef):
		message := u.String() + " is not followed: its path or source comes from a Secret or an unknown variable"
		return problem.Warning(u.at, message)
	case sourceRef == nil:
		return problem.ErrorHidingPins(u.at, u.String()+" has no sourceRef")
	case u.View == nil:
		message := fmt.Sprintf("%s is not followed: %s %s", u, kustomization.ReferencedID(sourceRef), u.whyUnread)
		if at := u.from.unreadableLocation(); at != nil {
			return problem.ErrorHidingPins(at, message)
		}
		if u.from.refusedFile != "" {
			return problem.Warning(problem.At(u.from.refusedFile, u.from.refusedLine), message)
		}
		return problem.Warning(kustomization.At(sourceRef), message)
	case u.leavesSource():
		message := fmt.Sprintf("path %s %v", kustomization.Spec().Text("path"), origin.ErrOutside)
		return problem.ErrorHidingPins(u.at, message)
	case u.depth() > maxDepth:
		return problem.ErrorHidingPins(u.at, fmt.Sprintf("%s is nested deeper than the limit of %d", u, maxDepth))
	}
	return checkPathCycle(u)
}

// leavesSource reports whether spec.path goes above the source's root. Such a path is accepted if it names a folder
// once Flux has dropped the leading "..".
func (u *Unit) leavesSource() bool {
	written := path.Clean(strings.TrimLeft(u.Kustomization.Spec().Text("path"), "/"))
	if !origin.Within(written, "..") {
		return false
	}
	return u.paths[0] == "." || !u.View.IsDir(u.paths[0])
}

// withAnnotations returns a copy of an object that has the annotations too.
func withAnnotations(object, annotations *yamltree.Node) *yamltree.Node {
	if annotations == nil {
		return object
	}
	merged := cloneMap(object.Get("metadata", "annotations"))
	maps.Copy(merged.Fields, annotations.Fields)
	metadata := cloneMap(object.Get("metadata"))
	metadata.Fields["annotations"] = merged
	annotated := cloneMap(object)
	annotated.Fields["metadata"] = metadata
	return annotated
}

// cloneMap returns a shallow copy of a map, or an empty map for nil.
func cloneMap(n *yamltree.Node) *yamltree.Node {
	clone := yamltree.NewMap()
	if n != nil {
		maps.Copy(clone.Fields, n.Fields)
	}
	return clone
}

// buildEntry builds a cluster's entry. If a Kustomization in the entry builds that same folder, as that of flux
// bootstrap does, the entry is built again with the Kustomization's patches and variables.
func (b *fleetBuilder) buildEntry(u *Unit) {
	if u.isAppliedByHand() {
		b.buildRoot(u)
		return
	}
	b.buildUnit(u)
	// Those patches and variables may change the Kustomization itself, which takes one more build.
	for range 2 {
		found := b.findSelfKustomization(u)
		if found == nil {
			return
		}
		if u.Kustomization != nil && slices.Equal(u.Kustomization.Spec().JSON(), found.Spec().JSON()) {
			return
		}
		// The copy gets a unit of its own, so that the Kustomization is not its own ancestor.
		kustomization := *found
		kustomization.Unit = &Unit{Artifact: u.Artifact, at: u.at, variables: u.variables}
		u.Kustomization = &kustomization
		u.paths = []string{KustomizationPath(kustomization.Node)}
		u.at = kustomization.At(kustomization.Spec("path"))
		b.buildUnit(u)
	}
}

// findSelfKustomization returns the Kustomization among a unit's objects that builds the unit's own folder, or nil.
func (b *fleetBuilder) findSelfKustomization(u *Unit) *Object {
	ownFolder := sync.OnceValue(u.Folder)
	for _, o := range u.objects {
		if o.ID.Kind != Kustomization || o.Spec("kubeConfig") != nil {
			continue
		}
		specPath := KustomizationPath(o.Node)
		view := b.artifact(u.home, o.ReferencedID(o.Spec("sourceRef")), specPath).View.For(u.Cluster.Name)
		if len(u.paths) != 1 || view == nil {
			continue
		}
		dir := view.FolderInRepository(specPath)
		if dir != "" && dir == ownFolder() {
			return o
		}
	}
	return nil
}
