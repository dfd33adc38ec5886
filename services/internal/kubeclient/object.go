package kubeclient

import (
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// KustomizeGroup is that of Flux's Kustomizations, and of the labels that they leave.
const KustomizeGroup = "kustomize.toolkit.fluxcd.io"

// owners label what they apply with GROUP/name and GROUP/namespace.
var owners = []struct{ kind, group string }{
	{"Flux Kustomization", KustomizeGroup},
	{"HelmRelease", "helm.toolkit.fluxcd.io"},
	{"ResourceSet", "resourceset.fluxcd.controlplane.io"},
	{"FluxInstance", "fluxcd.controlplane.io"},
}

// Owner names what would undo a change to an object, or returns "".
func Owner(o metav1.Object) string {
	labels := o.GetLabels()
	annotations := o.GetAnnotations()
	for _, owner := range owners {
		if name := labels[owner.group+"/name"]; name != "" {
			return owner.kind + " " + path.Join(labels[owner.group+"/namespace"], name)
		}
	}
	switch controller := metav1.GetControllerOf(o); {
	case controller != nil:
		return controller.Kind + " " + controller.Name
	case annotations["meta.helm.sh/release-name"] != "":
		return "Helm release " + annotations["meta.helm.sh/release-name"]
	case annotations["fluxcd.io/sync-checksum"] != "":
		return "Flux v1"
	case annotations["argocd.argoproj.io/tracking-id"]+labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	}
	return ""
}

// PolicyAnnotations returns those that decisions rest on. The map is never nil.
func PolicyAnnotations(o metav1.Object) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, o.GetAnnotations())
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return !policy.IsAnnotation(key) || key == observation.StatusAnnotation || key == LastUpdateAnnotation
	})
	return kept
}

// LastUpdateAnnotation is a direct update's commit: by it a revert holds, even if Pawl never saw the version run.
const LastUpdateAnnotation = "pawl.dev/last-update"

// lastUpdate is one entry of that annotation, a JSON list.
type lastUpdate struct {
	// Image is the id of its field, and empty for the chart.
	Image      string `json:"image,omitempty"`
	From       string `json:"from"`
	To         string `json:"to"`
	FromDigest string `json:"fromDigest,omitempty"`
	ToDigest   string `json:"toDigest,omitempty"`
}

// LastUpdate returns an object's latest direct update of each field. The map is never nil.
func LastUpdate(o metav1.Object) map[string]*pawlv1.VersionChange {
	var entries []lastUpdate
	_ = json.Unmarshal([]byte(o.GetAnnotations()[LastUpdateAnnotation]), &entries) // a damaged one counts as none
	shifts := map[string]*pawlv1.VersionChange{}
	for _, e := range entries {
		if e.From != "" && e.To != "" {
			shifts[e.Image] = &pawlv1.VersionChange{Field: e.Image, From: &pawlv1.Pinned{Version: e.From, Digest: e.FromDigest}, To: &pawlv1.Pinned{Version: e.To, Digest: e.ToDigest}}
		}
	}
	return shifts
}

// FormatLastUpdate returns the annotation's value.
func FormatLastUpdate(shifts map[string]*pawlv1.VersionChange) string {
	spelled, _ := json.Marshal(lists.Map(slices.Sorted(maps.Keys(shifts)), func(field string) lastUpdate { // strings always encode
		from := shifts[field].GetFrom()
		to := shifts[field].GetTo()
		return lastUpdate{field, from.GetVersion(), to.GetVersion(), from.GetDigest(), to.GetDigest()}
	}))
	return string(spelled)
}
