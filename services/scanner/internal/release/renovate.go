package release

import (
	"path"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// RenovateManager returns the name of Renovate's manager for the file that has a release's version. For a version that
// a template gets from another file, it is the manager for the release's own object.
func RenovateManager(r *pawlv1.Release) string {
	name := path.Base(r.GetPin().GetFile())
	switch {
	case name == "Chart.yaml":
		return "helmv3"
	case name == "requirements.yaml":
		return "helm-requirements"
	case r.GetTool() != pawlv1.Tool_TOOL_ARGO_CD:
		return "flux"
	case slices.Contains(git.KustomizationNames, name):
		return "kustomize"
	}
	return "argocd"
}
