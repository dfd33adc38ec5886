package release

import (
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// ManualSync names the Application that a person must sync before a change to a file reaches the cluster of an object.
// It returns "" if the commit is enough.
func ManualSync(o *gitops.Object, file string, sources gitops.SourceFiles) string {
	app := ApplicationOf(o)
	if app == nil {
		return ""
	}
	if !app.SyncsAutomatically() {
		return app.ID.Name
	}
	parent := app.Unit.Owner()
	if parent == nil || parent.ID.Kind != gitops.Application || parent.SyncsAutomatically() {
		return ""
	}
	// The parent applies only the manifest of the Application or its ApplicationSet. Those read other files themselves.
	isInManifest := file == app.At().GetFile()
	if AnnotatedGenerator(app) == nil {
		isInManifest = slices.Contains(sources.For(app), file)
	}
	if isInManifest {
		return parent.ID.Name
	}
	return ""
}
