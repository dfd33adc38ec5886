package release

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// MaySelectByLabels reports whether giving a cluster labels in pawl.yaml could change which releases a fleet has. An
// ApplicationSet's generator of clusters sees those labels.
func MaySelectByLabels(inventory *pawlv1.Inventory) bool {
	isArgoRelease := func(r *pawlv1.Release) bool { return r.GetTool() == pawlv1.Tool_TOOL_ARGO_CD }
	isArgoImage := func(image *pawlv1.Image) bool { return image.GetTool() == pawlv1.Tool_TOOL_ARGO_CD }
	return slices.ContainsFunc(inventory.GetReleases(), isArgoRelease) ||
		slices.ContainsFunc(inventory.GetImages(), isArgoImage)
}
