package argostatus

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Names returns the name under which each of an Application's sources is reported. A name does not depend on the order
// of different charts, and no HelmRelease can have it.
func Names(sources []source.Source) []string {
	names := make([]string, len(sources))
	count := map[string]int{}
	for i, s := range sources {
		what := s.Chart.Text()
		switch s.Kind() {
		case source.PackagedChart:
		case source.OCIArtifact:
			what = path.Join(path.Base(s.RepoURL.Text()), s.Path.Text())
		case source.Folder:
			what = path.Clean(s.Path.Text())
		case source.RefOnly:
			what = "$" + s.Ref
		}
		names[i] = string(gitops.Application) + "/" + s.App.ID.Name + "/" + what
		count[what]++
		if count[what] > 1 {
			names[i] += "#" + strconv.Itoa(count[what])
		}
	}
	return names
}

// state is an Application's sources, each with the revision that Argo CD resolved it to. The zero value is none.
type state struct {
	sources []source.Source
	// names and revisions have an item for each source. A revision may be "".
	names, revisions []string
}

// newState reads the fields source or sources of one node, and the fields revision or revisions of another.
func newState(app *gitops.Object, withSources, withRevisions *yamltree.Node) state {
	spec := yamltree.NewMap()
	for _, key := range []string{"source", "sources"} {
		if field := withSources.Get(key); len(settingsOf(field)) > 0 {
			spec.Fields[key] = field
		}
	}
	asItWas := &gitops.Object{ID: app.ID, Node: yamltree.NewMap()}
	asItWas.Fields["spec"] = spec
	if metadata := app.Get("metadata"); metadata != nil {
		asItWas.Fields["metadata"] = metadata
	}
	s := state{sources: source.Of(asItWas)}
	s.names = Names(s.sources)
	for i := range s.sources {
		revision := withRevisions.Get("revision")
		if spec.Get("sources") != nil {
			revision = withRevisions.Get("revisions").Item(i)
		}
		s.revisions = append(s.revisions, revision.Text())
	}
	return s
}

func (s state) exists() bool { return len(s.sources) > 0 }

func (s state) equals(other state) bool {
	return s.hasSameSources(other) && slices.Equal(s.revisions, other.revisions)
}

func (s state) hasSameSources(other state) bool {
	return slices.EqualFunc(s.sources, other.sources, func(a, b source.Source) bool {
		return maps.Equal(settingsOf(a.Node), settingsOf(b.Node))
	})
}

// settingsOf returns a tree's scalars by their paths. It leaves out the empty ones, as Argo CD does when it copies a
// source into the status.
func settingsOf(tree *yamltree.Node) map[string]string {
	settings := map[string]string{}
	if tree == nil {
		return settings
	}
	for at, leaf := range tree.Leaves() {
		if text := leaf.Text(); text != "" && text != "false" && leaf.Kind != yamltree.Null {
			settings[at.String()] = text
		}
	}
	return settings
}

// chartVersion returns the version of the packaged chart that has a name, or "".
func (s state) chartVersion(name string) string {
	i := slices.Index(s.names, name)
	if i < 0 || isInGit(s.sources[i]) {
		return ""
	}
	version := s.revisions[i]
	// The revision of an OCI artifact is its digest.
	if isDigest := strings.Contains(version, ":"); isDigest {
		version = ""
	}
	// A registry's tag has "_" in place of "+".
	version = strings.ReplaceAll(cmp.Or(version, s.sources[i].Revision.Text()), "_", "+")
	if _, err := semver.NewVersion(version); err != nil {
		return "" // a range that Argo CD has not resolved
	}
	return fluxstatus.ChartVersion(version)
}

func (s state) tags(name string) map[string]*pawlv1.Pinned {
	if i := slices.Index(s.names, name); i >= 0 {
		return tagsOf(s.sources[i])
	}
	return nil
}

func isInGit(s source.Source) bool { return s.Kind() == source.Folder || s.Kind() == source.RefOnly }

func (s state) hasGitSource() bool { return slices.ContainsFunc(s.sources, isInGit) }

// commits returns the short ids of the git sources' commits, sorted and without repeats.
func (s state) commits() []string {
	var ids []string
	for i, revision := range s.revisions {
		if id := observation.ShortCommit(revision); id != "" && isInGit(s.sources[i]) {
			ids = append(ids, id)
		}
	}
	return lists.Set(ids)
}
