package gitops

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const argoCDAPI = "argoproj.io/v1alpha1"

// MisspellingForArgoCD says what is wrong with the kind or the apiVersion of a document that is meant to be an
// Application or an ApplicationSet. It returns "" for any other document.
func MisspellingForArgoCD(document *yamltree.Node) string {
	spec := document.Get("spec")
	if spec.Get("destination") == nil && spec.Get("generators") == nil {
		return ""
	}
	apiVersion := document.Text("apiVersion")
	kind := document.Text("kind")
	meantKind := text.Closest(kind, []string{string(Application), string(ApplicationSet)})
	isNearAPI := strings.HasPrefix(apiVersion, "argo") || text.Closest(apiVersion, []string{argoCDAPI}) != ""
	switch {
	case meantKind == "" || !isNearAPI:
		return ""
	case apiVersion != argoCDAPI:
		return fmt.Sprintf("Argo CD has no apiVersion %q; did you mean %q?", apiVersion, argoCDAPI)
	case kind != meantKind:
		return fmt.Sprintf("%s has no kind %q; did you mean %q?", apiVersion, kind, meantKind)
	default:
		return ""
	}
}
