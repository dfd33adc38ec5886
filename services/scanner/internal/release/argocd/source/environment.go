package source

import (
	"cmp"
	"os"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// madeUpRevision stands for a revision. It has the form of a commit id.
const madeUpRevision = "abcdef0123456789abcdef0123456789abcdef01"

// Expand returns one of the source's scalars as a string, with the variables of Argo CD's build environment replaced.
// A variable that Argo CD does not set is empty, and "$$" is "$". If the text uses a revision that an update changes,
// the result has a made-up revision and the flag origin.Unknown.
func (s Source) Expand(scalar *yamltree.Node) *yamltree.Node {
	if scalar == nil {
		return yamltree.NewString("")
	}
	written := s.App.AsWritten(scalar)
	if !strings.Contains(written, "$") {
		return &yamltree.Node{Kind: yamltree.String, Value: written, Marked: scalar.Marked}
	}
	markers := origin.Markers(scalar.Marked)
	expanded := os.Expand(written, func(name string) string {
		value, isKnown := s.variable(name)
		if !isKnown {
			markers += origin.Unknown.Marker()
		}
		return value
	})
	return &yamltree.Node{Kind: yamltree.String, Value: expanded, Marked: expanded + markers}
}

func (s Source) variable(name string) (value string, isKnown bool) {
	switch name {
	case "$":
		return "$", true
	case "ARGOCD_APP_NAME":
		return s.App.ID.Name, true
	case "ARGOCD_APP_NAMESPACE":
		return s.App.Spec().Text("destination", "namespace"), true
	case "ARGOCD_APP_PROJECT_NAME":
		return cmp.Or(s.App.Spec().Text("project"), "default"), true
	case "ARGOCD_APP_SOURCE_REPO_URL":
		return s.RepoURL.Text(), true
	case "ARGOCD_APP_SOURCE_PATH":
		return s.Path.Text(), true
	case "ARGOCD_APP_SOURCE_TARGET_REVISION":
		return s.App.AsWritten(s.Revision), s.Kind() == Folder
	case "ARGOCD_APP_REVISION":
		return madeUpRevision, false
	case "ARGOCD_APP_REVISION_SHORT":
		return madeUpRevision[:7], false
	case "ARGOCD_APP_REVISION_SHORT_8":
		return madeUpRevision[:8], false
	default:
		return "", true
	}
}
