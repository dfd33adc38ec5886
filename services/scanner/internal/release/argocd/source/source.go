// Package source reads the sources of an Argo CD Application as Argo CD's repository server does: what each source
// names, which override files change it, and which values it gives to Helm. It knows nothing of releases.
package source

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Kind says where a source's files come from.
type Kind int

const (
	// Folder is a path in a git repository.
	Folder Kind = iota
	// PackagedChart is a chart in a Helm repository or a registry, named by the field chart.
	PackagedChart
	// OCIArtifact is an artifact in a registry, named by a repoURL that starts with oci://. It may be a chart.
	OCIArtifact
	// RefOnly is a git repository that only supplies values files to the other sources.
	RefOnly
)

// Type is the tool with which Argo CD makes manifests from a source. Each value is the field with the tool's settings.
type Type string

// The types of source.
const (
	Helm      Type = "helm"
	Kustomize Type = "kustomize"
	Directory Type = "directory"
	Plugin    Type = "plugin"
)

// Source is an Application's spec.source, or one item of its spec.sources.
type Source struct {
	App *gitops.Object
	// Index is the source's position in spec.sources. It is 0 for spec.source.
	Index int
	// Node is the whole source. After Open it has the override files applied.
	Node *yamltree.Node
	// RepoURL, Chart, Path and Revision are nil if they are not set. No override file changes them.
	RepoURL, Chart, Path, Revision *yamltree.Node
	// Ref is the name by which the other sources refer to this one, without the "$".
	Ref string

	// View has the files of a Folder's repository. It is nil until Open is called.
	View *origin.View
	// Overrides are the override files that Open has applied, from weakest to strongest.
	Overrides []*origin.File
	// AbsentOverrides are the paths in View of the override files that Open has not found.
	AbsentOverrides []string
}

// Of returns an Application's sources. As in Argo CD, spec.sources hides spec.source unless it is empty. If Argo CD
// hydrates the Application, the result is the dry source, from which the manifests are made.
func Of(app *gitops.Object) []Source {
	nodes := app.Spec().List("sources")
	if dry := app.Spec("sourceHydrator", "drySource"); dry != nil {
		nodes = []*yamltree.Node{dry}
	}
	if single := app.Spec("source"); len(nodes) == 0 && single != nil {
		nodes = []*yamltree.Node{single}
	}
	sources := make([]Source, len(nodes))
	for i, node := range nodes {
		sources[i] = Source{
			App:      app,
			Index:    i,
			Node:     node,
			RepoURL:  unlessEmpty(node.Get("repoURL")),
			Chart:    unlessEmpty(node.Get("chart")),
			Path:     unlessEmpty(node.Get("path")),
			Revision: unlessEmpty(node.Get("targetRevision")),
			Ref:      node.Text("ref"),
		}
	}
	return sources
}

// unlessEmpty returns nil for an empty string, which Argo CD cannot tell from an absent field.
func unlessEmpty(field *yamltree.Node) *yamltree.Node {
	if field != nil && field.Kind == yamltree.String && field.Value == "" {
		return nil
	}
	return field
}

// String names the source in a message.
func (s Source) String() string {
	if len(s.App.Spec().List("sources")) > 1 {
		return fmt.Sprintf("source %d of %s", s.Index+1, s.App.ID)
	}
	return "the source of " + s.App.ID.String()
}

// At returns where the first traceable of the nodes was written, or else where the source is.
func (s Source) At(nodes ...*yamltree.Node) *pawlv1.Location {
	return s.App.At(append(nodes, s.Node)...)
}

// Kind says where the source's files come from.
func (s Source) Kind() Kind {
	switch {
	case s.Chart != nil:
		return PackagedChart
	case strings.HasPrefix(s.RepoURL.Text(), "oci://"):
		return OCIArtifact
	case s.Path == nil && s.Ref != "":
		return RefOnly
	default:
		return Folder
	}
}

// Dir returns the source's folder within its repository or artifact.
func (s Source) Dir() string { return path.Clean(s.App.AsWritten(s.Path)) }

// Type returns the tool that builds the source: the one whose settings the source has, or else the one that the
// folder's files suggest. For a Folder it needs Open to have been called. An OCIArtifact without settings is taken to
// be a chart if its path is the artifact's root.
func (s Source) Type() Type {
	if explicit := s.explicitTypes(); len(explicit) > 0 {
		return explicit[0]
	}
	if s.Kind() == PackagedChart || s.Kind() == OCIArtifact && s.Dir() == "." {
		return Helm
	}
	if s.View == nil {
		return Directory
	}
	dir, _, err := s.View.Resolve(s.Dir())
	switch {
	case err != nil:
		return Directory
	case len(s.View.Kustomizations(dir)) > 0:
		return Kustomize
	case s.View.Entry(path.Join(dir, "Chart.yaml")).Path != "":
		return Helm
	default:
		return Directory
	}
}

// explicitTypes returns the tools for which the source has settings. Argo CD drops settings that are all empty,
// except those of a plugin.
func (s Source) explicitTypes() []Type {
	var types []Type
	if s.Node.Get(string(Plugin)) != nil {
		types = append(types, Plugin)
	}
	for _, candidate := range []Type{Helm, Kustomize, Directory} {
		if hasSetting(s.Node.Get(string(candidate))) {
			types = append(types, candidate)
		}
	}
	return types
}

func hasSetting(settings *yamltree.Node) bool {
	for _, leaf := range settings.Leaves() {
		isText := leaf.Kind == yamltree.String && leaf.Value != ""
		if isText || leaf.Kind == yamltree.Number || leaf.IsTrue() {
			return true
		}
	}
	return false
}

// Helm returns the node at keys in the source's settings for Helm, or nil.
func (s Source) Helm(keys ...string) *yamltree.Node { return s.Node.Get(string(Helm)).Get(keys...) }

// HelmName returns the release name that Argo CD passes to Helm.
func (s Source) HelmName() string { return cmp.Or(s.Helm().Text("releaseName"), s.App.ID.Name) }

// HelmNamespace returns the namespace that Helm renders for. If Argo CD passes none, Helm takes "default".
func (s Source) HelmNamespace() string {
	return cmp.Or(s.Helm().Text("namespace"), s.App.Spec().Text("destination", "namespace"), "default")
}
