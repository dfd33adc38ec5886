// Package argosync says what Argo CD does with each object of a render: whether the object is a hook, how it is sent to
// the API server, and whether it is pruned. It holds rules only. Package preflight turns them into findings.
package argosync

import (
	"cmp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/argoversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const optionsAnnotation = "argocd.argoproj.io/sync-options"

// Policy is an Application's settings.
type Policy struct {
	*pawlv1.ArgoCDSync
}

// Options are the sync options that hold for one object.
type Options struct {
	Replace, Force, ServerSide, Validate bool
}

// OptionsFor combines the Application's options with an object's annotation. deployed is the running object, or nil.
// Force=true among an Application's own options has no effect.
func (p Policy) OptionsFor(deployed, object *manifest.Object) Options {
	own := annotationItems(object, optionsAnnotation)
	ownOrDeployed := slices.Concat(own, annotationItems(deployed, optionsAnnotation))
	all := slices.Concat(own, p.GetSyncOptions())
	return Options{
		Replace:    slices.Contains(ownOrDeployed, "Replace=true") || slices.Contains(all, "Replace=true"),
		Force:      slices.Contains(ownOrDeployed, "Force=true"),
		ServerSide: slices.Contains(all, "ServerSideApply=true") && !slices.Contains(own, "ServerSideApply=false"),
		Validate:   !slices.Contains(all, "Validate=false"),
	}
}

// AlwaysRecreates reports whether each sync deletes the running object and creates it again. Argo CD spares CRDs and
// Namespaces, whose deletion would take other objects along.
func (o Options) AlwaysRecreates(object *manifest.Object) bool {
	isSpared := isDefinition(object) || (object.ID.Group == "" && object.ID.Kind == "Namespace")
	return o.Replace && o.Force && !isSpared
}

// RecreatesIfRefused reports whether a change to an immutable field makes Argo CD delete the object and create it
// again. Besides Force, that holds for a binding whose role changes, as Argo CD runs kubectl auth reconcile first.
func (o Options) RecreatesIfRefused(deployed, object *manifest.Object) bool {
	if deployed == nil || !o.AppliesOnClient() {
		return false
	}
	return o.Force || object.Text("apiVersion") == "rbac.authorization.k8s.io/v1"
}

// AppliesOnClient reports whether kubectl works out the patch, for which it stores the object in an annotation.
func (o Options) AppliesOnClient() bool {
	return !o.Replace && !o.ServerSide
}

// Conflict reports whether kubectl refuses the options, as it refuses --force with --server-side.
func (o Options) Conflict() bool {
	return o.Force && o.ServerSide && !o.Replace
}

// Pruning is what a sync does with a running object that is no longer rendered.
type Pruning int

// The kinds of pruning.
const (
	Pruned Pruning = iota
	// PrunedOnRequest is an object that only a sync with pruning deletes, which a person must start.
	PrunedOnRequest
	// PrunedOnceConfirmed is an object for whose deletion the automatic sync waits.
	PrunedOnceConfirmed
	NeverPruned
)

// PruningOf says whether a running object is pruned. helm.sh/resource-policy has no say in that.
func (p Policy) PruningOf(object *manifest.Object) Pruning {
	// Argo CD does not mark a CRD as its own, except while it clears a namespace that the chart has given the CRD.
	isUntracked := isDefinition(object) && object.Text("metadata", "namespace") == ""
	option := p.optionValue(object, "Prune")
	switch {
	case isUntracked || option == "false":
		return NeverPruned
	case !p.GetAutomated() || !p.GetPrune():
		return PrunedOnRequest
	case option == "confirm":
		return PrunedOnceConfirmed
	default:
		return Pruned
	}
}

// OutlivesApplication reports whether an object stays when its Application is deleted with its objects.
func (p Policy) OutlivesApplication(object *manifest.Object) bool {
	isKept := slices.Contains(annotationItems(object, "helm.sh/resource-policy"), "keep")
	return isKept || isDefinition(object) || p.optionValue(object, "Delete") == "false"
}

// optionValue returns the value of Prune or Delete. From Argo CD 3.4 on, an Application can give a default for them.
func (p Policy) optionValue(object *manifest.Object, key string) string {
	value := valueOf(annotationItems(object, optionsAnnotation), key)
	if !argoversion.OrNewest(p.GetVersion()).AtLeast(3, 4) {
		return value
	}
	return cmp.Or(value, valueOf(p.GetSyncOptions(), key))
}

func valueOf(options []string, key string) string {
	for _, option := range options {
		if value, hasKey := strings.CutPrefix(option, key+"="); hasKey {
			return value
		}
	}
	return ""
}

func isDefinition(object *manifest.Object) bool {
	return object.ID.Group == "" && object.ID.Kind == "CustomResourceDefinition"
}

// annotationItems returns the items of an annotation that is a list with commas. The object may be nil.
func annotationItems(object *manifest.Object, key string) []string {
	if object == nil {
		return nil
	}
	var items []string
	for item := range strings.SplitSeq(object.Text("metadata", "annotations", key), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
