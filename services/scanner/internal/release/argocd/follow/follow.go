// Package follow builds the folders that Argo CD's Applications apply: directories of manifests, kustomizations, and
// the charts in git that make more Applications.
package follow

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Follower follows Applications as Argo CD does.
type Follower struct {
	builds *gitops.Cache
	values values.Cache
	// charts is keyed by the IDs of a chart's files.
	charts cache.Memo[[sha256.Size]byte, *chart]
}

// New returns a follower that keeps its builds in a cache.
func New(builds *gitops.Cache) *Follower { return &Follower{builds: builds} }

// Destination returns the name of the cluster that an Application deploys to.
func (*Follower) Destination(application *gitops.Object) string { return destination.Of(application) }

// Sources returns the folders that an Application applies.
func (f *Follower) Sources(application *gitops.Object) []*gitops.Source {
	var found []*gitops.Source
	for _, s := range source.Of(application) {
		if s.Kind() != source.Folder && s.Type() != source.Plugin {
			continue
		}
		found = append(found, &gitops.Source{
			Application: application,
			Index:       s.Index,
			Node:        s.Node,
			URL:         s.RepoURL,
			Revision:    s.Revision,
			Path:        s.Path,
			Dir:         s.Dir(),
			Obstacle:    findObstacle(s),
			Build:       func(view *origin.View) *kustomize.Result { return f.build(s, view) },
		})
	}
	return found
}

// findObstacle returns why a source cannot be followed, whichever repository it names, or nil.
func findObstacle(s source.Source) *pawlv1.Problem {
	isUnknown := func(field *yamltree.Node) bool {
		return gitops.IsUnknown(field) || strings.Contains(field.Text(), "{{")
	}
	fields := []*yamltree.Node{s.RepoURL, s.Path, s.Revision}
	unknown := slices.IndexFunc(fields, isUnknown)
	switch {
	case s.Type() == source.Plugin:
		return pluginProblem(s)
	case s.RepoURL == nil:
		return problem.ErrorHidingPins(s.At(), s.String()+" has no repoURL")
	case unknown >= 0:
		message := s.String() + " is not followed: its repository, path or revision is not known from git"
		return problem.Warning(s.At(fields[unknown]), message)
	}
	return nil
}

func pluginProblem(s source.Source) *pawlv1.Problem {
	settings := s.Node.Get(string(source.Plugin))
	plugin := "a plugin"
	if name := settings.Text("name"); name != "" {
		plugin = fmt.Sprintf("the plugin %q", name)
	}
	message := fmt.Sprintf("%s is not read: it is built by %s, and Pawl runs no programs", s, plugin)
	return problem.Warning(s.At(settings), message)
}

// build returns the objects that a source makes from its folder, which exists.
func (f *Follower) build(s source.Source, view *origin.View) *kustomize.Result {
	s, refusal := s.Open(view)
	dir, _, _ := view.Resolve(s.Dir())
	var result kustomize.Result
	switch {
	case refusal != nil:
		result.Problems = []*pawlv1.Problem{problem.ErrorHidingPins(refusal.GetLocation(), refusal.GetMessage())}
	case s.Type() == source.Plugin:
		result.Problems = []*pawlv1.Problem{pluginProblem(s)}
	case s.Type() == source.Helm:
		result = f.buildChart(s, dir)
	case s.Type() == source.Kustomize:
		result = f.buildKustomization(s, dir)
	default:
		result = f.buildDirectory(s, dir)
	}
	result.FilesRead = slices.Concat(result.FilesRead, s.Overrides)
	result.ConfigFiles = slices.Concat(result.ConfigFiles, s.Overrides)
	return &result
}

// BuildRoot returns the objects of a file, a kustomization or a chart that people apply by hand.
func (f *Follower) BuildRoot(view *origin.View, root gitops.Entry) *kustomize.Result {
	dir := root.Paths[0]
	if IsChart(view, dir) {
		return new(f.buildRootChart(view, dir, root.Root.ValuesFile))
	}
	request := kustomize.Request{View: view, Paths: root.Paths, At: root.At, IsForArgoCD: true, BuildsHelmCharts: true}
	result := f.builds.Builder().Build(request)
	// A chart that people install by hand is not deployed by a commit.
	isChart := func(o kustomize.Object) bool { return gitops.KindOf(o.Node) == gitops.KustomizeChart }
	result.Objects = slices.DeleteFunc(result.Objects, isChart)
	return result
}

// IsChart reports whether a path is a folder that Argo CD would give to Helm.
func IsChart(view *origin.View, dir string) bool {
	return view.Entry(path.Join(dir, chartFile)).Path != "" && len(view.Kustomizations(dir)) == 0
}

// withMetadata returns a copy of an object with more labels or annotations.
func withMetadata(object *yamltree.Node, field string, added map[string]*yamltree.Node) *yamltree.Node {
	if len(added) == 0 {
		return object
	}
	merged := yamltree.NewMap()
	existing := object.Get("metadata", field)
	for _, key := range existing.Keys() {
		merged.Fields[key] = existing.Field(key)
	}
	for key, value := range added {
		merged.Fields[key] = cmp.Or(value, yamltree.NewString(""))
	}
	return withField(object, "metadata", withField(object.Get("metadata"), field, merged))
}

// withField returns a copy of a map, which may be nil, with one field set.
func withField(mapping *yamltree.Node, key string, value *yamltree.Node) *yamltree.Node {
	copied := yamltree.NewMap()
	for _, other := range mapping.Keys() {
		copied.Fields[other] = mapping.Field(other)
	}
	copied.Fields[key] = value
	return copied
}
