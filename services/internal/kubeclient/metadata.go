package kubeclient

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// KustomizeGroup is the API group of Flux Kustomizations, and the prefix of the labels that they put on objects.
const KustomizeGroup = "kustomize.toolkit.fluxcd.io"

// fluxOwners lists the Flux kinds that label the objects that they apply with GROUP/name and GROUP/namespace.
var fluxOwners = []struct{ kind, group string }{
	{"Flux Kustomization", KustomizeGroup},
	{"HelmRelease", "helm.toolkit.fluxcd.io"},
	{"ResourceSet", "resourceset.fluxcd.controlplane.io"},
	{"FluxInstance", "fluxcd.controlplane.io"},
}

// Owner describes the controller or tool that manages an object, and that would undo a direct change to the object.
// It returns "" if nothing manages the object.
func Owner(o metav1.Object) string {
	labels := o.GetLabels()
	annotations := o.GetAnnotations()
	for _, owner := range fluxOwners {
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
	case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	}
	return ""
}

// PolicyAnnotations returns the annotations of an object that decisions depend on. It leaves out the annotations that
// Pawl itself writes. The map is never nil.
func PolicyAnnotations(o metav1.Object) map[string]string {
	annotations := map[string]string{}
	for key, value := range o.GetAnnotations() {
		isWrittenByPawl := key == observation.StatusAnnotation || key == LastUpdateAnnotation
		if policy.IsAnnotation(key) && !isWrittenByPawl {
			annotations[key] = value
		}
	}
	return annotations
}
