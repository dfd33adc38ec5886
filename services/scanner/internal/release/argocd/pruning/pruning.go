// Package pruning says whether Argo CD deletes an object that git no longer has.
package pruning

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const (
	optionsAnnotation = "argocd.argoproj.io/sync-options"
	finalizer         = "resources-finalizer.argocd.argoproj.io"
)

// Answer is why Argo CD may not delete an object. The zero value means that Argo CD deletes it.
type Answer struct {
	Reason string
	// IsUncertain is true if the object may be deleted all the same.
	IsUncertain bool
}

// OnSync answers for an object that an Application no longer has. o is nil to ask about any object of a chart.
func OnSync(app, o *gitops.Object) Answer {
	name := app.ID.String()
	automated := app.Spec("syncPolicy", "automated")
	option, holder := syncOption(app, o, "Prune")
	switch {
	case option == "false":
		return Answer{Reason: holder + " has Prune=false"}
	case !app.SyncsAutomatically():
		return Answer{Reason: name + " is synced by a person, who may prune", IsUncertain: true}
	case gitops.IsUnknown(automated.Get("prune")):
		return Answer{Reason: "git does not say whether " + name + " prunes", IsUncertain: true}
	case !automated.IsTrue("prune"):
		return Answer{Reason: name + " does not prune"}
	case option == "confirm":
		return Answer{Reason: holder + " has Prune=confirm, so a person decides", IsUncertain: true}
	}
	return Answer{}
}

// OnDeletion answers for an object of an Application that is deleted. o is nil to ask about any object of a chart.
func OnDeletion(app, o *gitops.Object) Answer {
	option, holder := syncOption(app, o, "Delete")
	switch {
	case !cascades(app):
		return Answer{Reason: app.ID.String() + " lacks the finalizer " + finalizer}
	case option == "false":
		return Answer{Reason: holder + " has Delete=false"}
	case o != nil && o.Text("kind") == "CustomResourceDefinition":
		return Answer{Reason: "a CRD is not deleted with its Application"}
	case o != nil && o.Text("metadata", "annotations", "helm.sh/resource-policy") == "keep":
		return Answer{Reason: o.ID.String() + " has helm.sh/resource-policy: keep"}
	case option == "confirm":
		return Answer{Reason: holder + " has Delete=confirm, so a person decides", IsUncertain: true}
	}
	return Answer{}
}

// OnGeneration answers for an Application that an ApplicationSet no longer makes.
func OnGeneration(set *gitops.Object) Answer {
	policy := set.Spec().Text("syncPolicy", "applicationsSync")
	if policy != "create-only" && policy != "create-update" {
		return Answer{}
	}
	reason := set.ID.String() + " has applicationsSync: " + policy + ", which the controller's own policy may override"
	return Answer{Reason: reason, IsUncertain: true}
}

// cascades reports whether deleting an Application deletes its objects.
func cascades(app *gitops.Object) bool {
	finalizers := app.Get("metadata").List("finalizers")
	if len(finalizers) == 0 && app.Generator != nil && app.Generator.ID.Kind == gitops.ApplicationSet {
		return !app.Generator.Spec("syncPolicy").IsTrue("preserveResourcesOnDeletion")
	}
	return slices.ContainsFunc(finalizers, func(n *yamltree.Node) bool { return strings.HasPrefix(n.Value, finalizer) })
}

// syncOption returns the value of a sync option, and the object that sets it. An object overrides its Application.
func syncOption(app, o *gitops.Object, key string) (value, holder string) {
	if o != nil {
		for option := range strings.SplitSeq(o.Text("metadata", "annotations", optionsAnnotation), ",") {
			if value, isSet := strings.CutPrefix(strings.TrimSpace(option), key+"="); isSet {
				return value, o.ID.String()
			}
		}
	}
	for _, option := range app.Spec("syncPolicy").List("syncOptions") {
		if value, isSet := strings.CutPrefix(option.Value, key+"="); isSet {
			return value, app.ID.String()
		}
	}
	return "", ""
}
