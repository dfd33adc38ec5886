package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/checkresult"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/dataloss"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/pruning"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const namespaceKind gitops.Kind = "Namespace.v1"

// outcome is what becomes of an object that a build no longer has. A later outcome is graver.
type outcome int

const (
	kept outcome = iota
	// unbuilt means that the build has a new error, so git may still have the object.
	unbuilt
	uncertain
	deleted
)

// fate is an outcome and its reason. The reason may be empty if the object is deleted.
type fate struct {
	outcome outcome
	reason  string
	// cause is the build's error, if the outcome is unbuilt.
	cause *pawlv1.Problem
}

func compareFates(a, b fate) int { return cmp.Compare(a.outcome, b.outcome) }

// describe says what a program, such as Flux, does with the object.
func (f fate) describe(program string) string {
	switch {
	case f.outcome == kept:
		return display(program + " leaves it in the cluster, because " + f.reason)
	case f.outcome == uncertain:
		return display(program + " may delete it: " + f.reason)
	case f.outcome == unbuilt:
		return display(checkresult.UnbuiltLead + f.reason)
	case f.reason != "":
		return display(program + " deletes it " + f.reason)
	}
	return ""
}

// fateOf says what becomes of an object of the earlier commit that the later commit lacks.
func (c *comparison) fateOf(o *gitops.Object) fate {
	found := c.fateByPruning(o)
	if found.outcome != kept {
		return found
	}
	cluster := o.Unit.Cluster.Name
	if namespace := (gitops.ID{Kind: namespaceKind, Name: o.ID.Namespace}); !c.after.has(cluster, namespace) {
		isDeleted := func(definition *gitops.Object) bool { return c.fateByPruning(definition).outcome == deleted }
		if slices.ContainsFunc(c.before.clusters[cluster][namespace], isDeleted) {
			return fate{outcome: deleted, reason: "with its namespace"}
		}
	}
	added := c.result.GetAddedClusters()
	mayBeRenamed := c.after.clusters[cluster] == nil && len(added) > 0
	if mayBeRenamed && !slices.ContainsFunc(added, func(name string) bool { return c.after.has(name, o.ID) }) {
		return fate{outcome: uncertain, reason: "its cluster may have been renamed, and no new cluster gets it"}
	}
	return found
}

// keepMarkers are the annotations or labels that keep kustomize-controller from pruning an object.
var keepMarkers = []struct{ key, value string }{
	{"kustomize.toolkit.fluxcd.io/prune", "disabled"},
	{"kustomize.toolkit.fluxcd.io/reconcile", "disabled"},
	{"kustomize.toolkit.fluxcd.io/ssa", "ignore"},
}

// fateByPruning says what the Kustomization or the Application that applied an object does once it no longer has the
// object.
func (c *comparison) fateByPruning(o *gitops.Object) fate {
	if o.Generator != nil {
		return c.fateOfGenerated(o)
	}
	if source := o.Unit.Source; source != nil {
		return c.fateInApplication(source.Application, o)
	}
	var found fate
	if remaining := c.after.counterparts(o.Unit); len(remaining) > 0 {
		found = c.fateInRemainingUnit(o.Unit, remaining)
	} else {
		found = c.fateInRemovedUnit(o.Unit)
	}
	if found.outcome == unbuilt {
		return found
	}
	for _, marker := range keepMarkers {
		for _, field := range []string{"annotations", "labels"} {
			if strings.EqualFold(o.Text("metadata", field, marker.key), marker.value) {
				return fate{outcome: kept, reason: fmt.Sprintf("%s has %s: %s", nameOf(o), marker.key, marker.value)}
			}
		}
	}
	return found
}

// fateInRemainingUnit reads the later commit's Kustomization, because that is the one that Flux prunes with.
func (c *comparison) fateInRemainingUnit(former *gitops.Unit, remaining []*gitops.Unit) fate {
	u := remaining[0]
	problems := newBuildProblems(c.before.counterparts(u), remaining)
	if i := slices.IndexFunc(problems, isError); i >= 0 {
		return fate{outcome: unbuilt, reason: u.String() + " cannot be built", cause: problems[i]}
	}
	switch {
	case u.Kustomization == nil:
		return fate{outcome: uncertain, reason: "no Kustomization or Application in git says whether it is pruned"}
	case gitops.IsUnknown(u.Kustomization.Spec("prune")):
		return fate{outcome: uncertain, reason: "git does not say whether " + u.String() + " prunes"}
	case !u.Kustomization.Spec().IsTrue("prune"):
		return fate{outcome: kept, reason: u.String() + " does not prune"}
	case u.Cluster.Name != former.Cluster.Name:
		return fate{outcome: uncertain, reason: u.String() + " now deploys to " + u.Cluster.Name}
	case len(problems) > 0 || u.Built == nil:
		return fate{outcome: uncertain, reason: "Pawl does not see all that " + u.String() + " now builds"}
	case u.Kustomization.Spec().IsTrue("suspend"):
		return fate{outcome: deleted, reason: "once " + u.String() + " is resumed"}
	}
	return fate{outcome: deleted}
}

func isError(p *pawlv1.Problem) bool { return p.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR }

// newBuildProblems returns the problems that may keep objects out of some builds, and that the former builds lacked.
func newBuildProblems(former, current []*gitops.Unit) []*pawlv1.Problem {
	var known, found []*pawlv1.Problem
	for _, u := range former {
		known = append(known, u.BuildProblems()...)
	}
	for _, u := range current {
		found = append(found, u.BuildProblems()...)
	}
	return slices.DeleteFunc(found, func(p *pawlv1.Problem) bool { return problem.IsAmong(p, known) })
}

// fateInRemovedUnit says what becomes of the objects of a build that the later commit lacks.
func (c *comparison) fateInRemovedUnit(u *gitops.Unit) fate {
	if u.Parent == nil {
		return c.fateInRemovedEntry(u)
	}
	if u.Source != nil {
		return c.fateInApplication(u.Source.Application, nil)
	}
	kustomization := u.Kustomization
	if c.after.has(u.Parent.Cluster.Name, kustomization.ID) {
		return fate{outcome: uncertain, reason: "Pawl no longer builds " + u.String()}
	}
	ofKustomization := c.fateByPruning(kustomization)
	policy := cmp.Or(kustomization.Spec().Text("deletionPolicy"), "MirrorPrune")
	mirrorsPrune := policy == "MirrorPrune"
	switch {
	case ofKustomization.outcome == unbuilt, ofKustomization.outcome == kept:
		return ofKustomization
	case kustomization.Spec().IsTrue("suspend"):
		return fate{outcome: kept, reason: u.String() + " is suspended"}
	case policy == "Orphan":
		return fate{outcome: kept, reason: u.String() + " has deletionPolicy: Orphan"}
	case mirrorsPrune && gitops.IsUnknown(kustomization.Spec("prune")):
		return fate{outcome: uncertain, reason: "git does not say whether " + u.String() + " prunes"}
	case mirrorsPrune && !kustomization.Spec().IsTrue("prune"):
		return fate{outcome: kept, reason: u.String() + " does not prune"}
	}
	return ofKustomization
}

// fateInRemovedEntry tells a folder that is gone, at which Flux stops, from a folder that Flux may go on building.
func (c *comparison) fateInRemovedEntry(u *gitops.Unit) fate {
	if u.View != nil {
		folder := u.Overlay().Folder
		if folder != "" && folder != "." && !c.after.fleet.WholeView().IsDir(folder) {
			return fate{outcome: kept, reason: "the cluster's whole folder is gone"}
		}
	}
	return fate{outcome: uncertain, reason: "Pawl no longer finds the cluster, but its folder is still there"}
}

// consequenceOfDeleting returns the end of a warning, or "" if deleting the object loses no data. The objects of a
// release, and those of a Kustomization that Pawl builds, get warnings of their own.
func (c *comparison) consequenceOfDeleting(o *gitops.Object) string {
	isUnseen := func(u *gitops.Unit) bool { return u.Built == nil && c.fateInRemovedUnit(u).outcome >= uncertain }
	applied := c.before.byID[unitID{home: o.Unit.Cluster.Name, owner: o.ID}]
	if isGenerator(o) || slices.ContainsFunc(applied, isUnseen) {
		return "and with it objects that Pawl cannot see"
	}
	storage := o.Spec("storage")
	described := dataloss.Object{
		Kind:              o.Text("kind"),
		HasClaimTemplates: len(o.Spec().List("volumeClaimTemplates")) > 0,
		AsksForStorage:    storage.Text("size") != "" || storage.Get("volumeClaimTemplate") != nil,
	}
	if apiVersion := o.Text("apiVersion"); !kubeversion.IsBuiltIn(apiVersion) {
		described.Group, _, _ = strings.Cut(apiVersion, "/")
	}
	if described.Group == "" && described.Kind == "PersistentVolume" {
		return "and its storage may go with it"
	}
	return dataloss.Consequence(described)
}

// consequenceOfMoving is like consequenceOfDeleting, for an object that git still has.
func (c *comparison) consequenceOfMoving(o *gitops.Object) string {
	switch {
	case o.ID.Kind == gitops.HelmRelease:
		return "and Helm would then uninstall the release"
	case o.ID.Kind == gitops.Kustomization && o.Spec().IsTrue("prune"):
		return "and with it all that it has applied"
	case o.ID.Kind == gitops.Kustomization:
		return ""
	case o.ID.Kind == gitops.Application && pruning.OnDeletion(o, nil).Reason == "":
		return "and with it all that it has deployed"
	case o.ID.Kind == gitops.ApplicationSet:
		return "and with it all its Applications"
	}
	return c.consequenceOfDeleting(o)
}
