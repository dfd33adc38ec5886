package release

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// ToolName returns the name of the program that deploys the release, for a message.
func (r *Release) ToolName() string {
	if r.Message.GetTool() == pawlv1.Tool_TOOL_ARGO_CD {
		return "Argo CD"
	}
	return "Flux"
}

// ValuesName returns what a message puts in front of a path in the release's values.
func (r *Release) ValuesName() string {
	if r.Message.GetTool() == pawlv1.Tool_TOOL_ARGO_CD {
		return "values"
	}
	return "spec.values"
}

// ToolOf returns the program that applies an object. An object in a cluster's own folder counts as Argo CD's if that
// folder has Applications too.
func ToolOf(o *gitops.Object) pawlv1.Tool {
	owner := o.Unit.Owner()
	isArgoCDs := func(other *gitops.Object) bool { return other.ID.Kind.IsForArgoCD() }
	if owner != nil && isArgoCDs(owner) || owner == nil && slices.ContainsFunc(o.Unit.Objects(), isArgoCDs) {
		return pawlv1.Tool_TOOL_ARGO_CD
	}
	return pawlv1.Tool_TOOL_UNSPECIFIED
}

// OnlyDescribesImages reports whether an object tells a controller what to deploy, and runs no images itself.
func OnlyDescribesImages(o *gitops.Object) bool {
	return o.ID.Kind.IsForArgoCD() || o.ID.Kind == gitops.ImageUpdater
}
