package source

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// Artifact returns the files of the source's git repository. needed is a path that the caller wants from it.
func (s Source) Artifact(needed string) gitops.Artifact {
	if IsUnknown(s.RepoURL) || IsUnknown(s.Revision) {
		unknown := yamltree.NewString(gitops.UnknownPrefix)
		return s.App.GitSource(unknown, nil, needed)
	}
	return s.App.GitSource(s.RepoURL, s.Revision, needed)
}

// OverridePaths returns the repository's paths of the override files, whether or not they exist.
func (s Source) OverridePaths() []string {
	var paths []string
	for _, file := range s.Overrides {
		paths = append(paths, file.Path)
	}
	for _, name := range s.AbsentOverrides {
		paths = append(paths, inRepository(s.View, name))
	}
	return paths
}

// inRepository returns the repository's path for a path in a view. The path need not exist.
func inRepository(view *origin.View, name string) string {
	return path.Join(view.WithoutLog().FolderInRepository("."), name)
}

// location is where a path in valueFiles or fileParameters leads.
type location struct {
	// view has the file at name. If it is nil, whyUnknown or failure says why.
	view *origin.View
	name string
	// isInChart is true if name is a path in a packaged chart that is not at hand.
	isInChart bool
	// whyUnknown completes "the file is unknown, as". failure completes "the file", and makes Argo CD give up.
	whyUnknown, failure string
}

func (l location) isGlob() bool { return strings.ContainsAny(l.name, "*?[") }

// show returns a path or a URL as a message may quote it.
func show(written *yamltree.Node) string {
	if origin.FromSecret.IsSetOn(written) {
		return "that a Secret names"
	}
	shown := gitops.ShowUnknownVariables(written.Text())
	if strings.Contains(shown, "://") {
		return redact.URL(shown)
	}
	return shown
}

const pathIsUnknown = "its path has a variable or a parameter that git does not hold"

// locate follows a path that is written in the source.
func (m *merger) locate(written *yamltree.Node) location {
	s := m.source
	if written.Text() == "" {
		return location{failure: "must be given as a path"}
	}
	if IsUnknown(written) {
		return location{whyUnknown: pathIsUnknown}
	}
	first, rest, _ := strings.Cut(written.Text(), "/")
	if ref, isRef := strings.CutPrefix(first, "$"); isRef && len(s.App.Spec().List("sources")) > 0 {
		return m.locateInRef(ref, rest)
	}
	expanded := s.Expand(written)
	if gitops.IsUnknown(expanded) {
		return location{whyUnknown: pathIsUnknown}
	}
	if parsed, err := url.Parse(expanded.Value); err == nil && parsed.Scheme != "" {
		return location{whyUnknown: "Pawl never fetches values from a URL"}
	}
	dir := s.Dir()
	if s.Kind() != Folder || path.IsAbs(expanded.Value) {
		dir = "."
	}
	name := path.Join(dir, expanded.Value)
	switch {
	case !fs.ValidPath(name):
		return location{failure: "is outside the repository or the chart"}
	case s.View != nil:
		return location{view: s.View, name: name}
	case s.Kind() == Folder:
		return location{name: name, whyUnknown: "it is beside a chart elsewhere in git, which only pawl values reads"}
	default:
		return location{name: name, isInChart: true, whyUnknown: "it is inside the chart"}
	}
}

// locateInRef follows $REF/REST, which starts at the root of another source's repository.
func (m *merger) locateInRef(ref, rest string) location {
	sources := Of(m.source.App)
	i := slices.IndexFunc(sources, func(other Source) bool { return other.Ref == ref })
	hasUnknownRef := slices.ContainsFunc(sources, func(other Source) bool { return IsUnknown(other.Node.Get("ref")) })
	expanded := m.source.Expand(yamltree.NewString(rest))
	name := path.Join(".", expanded.Value)
	switch {
	case gitops.IsUnknown(expanded) || i < 0 && hasUnknownRef:
		return location{whyUnknown: pathIsUnknown}
	case i < 0 || ref == "":
		return location{failure: "needs a source with ref: " + ref}
	case sources[i].Chart != nil:
		return location{failure: "refers to a source with a chart, which Argo CD does not allow"}
	case !fs.ValidPath(name):
		return location{failure: "is outside the repository"}
	}
	needed := name
	if (location{name: name}).isGlob() {
		needed, _ = doublestar.SplitPattern(name)
	}
	artifact := sources[i].Artifact(needed)
	if artifact.View == nil && m.source.Helm().IsTrue("ignoreMissingValueFiles") {
		// A file that may be missing does not show whether this is the repository, but its folder may.
		artifact = sources[i].Artifact(path.Dir(needed))
	}
	switch {
	case artifact.View == nil:
		return location{whyUnknown: fmt.Sprintf("the source $%s %s", ref, artifact.WhyUnread())}
	case artifact.Revision != "" && (artifact.Revision != m.Revision || artifact.IsSiblingBranch):
		return location{whyUnknown: fmt.Sprintf("the source $%s follows %s, where the file may differ",
			ref, artifact.Revision)}
	case artifact.Revision == "" && artifact.Caveat() != "":
		message := fmt.Sprintf("the source $%s %s", ref, artifact.Caveat())
		m.result.Guesses = append(m.result.Guesses, problem.Warning(sources[i].At(sources[i].RepoURL), message))
	}
	return location{view: artifact.View, name: name}
}

// presence says whether a file may be missing.
type presence bool

const (
	mustExist    presence = false
	mayBeMissing presence = true
)

// readFile returns the file at a location in a view. If it returns nil, it has recorded any problem.
func (m *merger) readFile(found location, written *yamltree.Node, missing presence) *origin.File {
	_, file, err := found.view.Resolve(found.name)
	m.result.Paths = append(m.result.Paths, inRepository(found.view, found.name))
	switch {
	case errors.Is(err, fs.ErrNotExist) && missing == mayBeMissing:
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, origin.ErrOutside):
		m.fail(written, fmt.Sprintf("the values file %s %v", found.name, err))
	case err != nil:
		m.markUnknown(written, fmt.Sprintf("the values file %s %v", found.name, err))
	case file == nil:
		m.fail(written, fmt.Sprintf("the values file %s is a folder", found.name))
	case file.Err != nil:
		m.result.Paths = append(m.result.Paths, file.Path)
		m.markUnknown(written, fmt.Sprintf("the values file %s cannot be read: %v", found.name, file.Err))
	default:
		m.result.Paths = append(m.result.Paths, file.Path)
		return file
	}
	return nil
}

// addValuesFiles reads valueFiles. As in Argo CD, a file is read only where it first appears, and a pattern leaves
// out the files that are also listed by name.
func (m *merger) addValuesFiles() {
	entries := m.source.Helm().List("valueFiles")
	missing := presence(m.source.Helm().IsTrue("ignoreMissingValueFiles"))
	located := make([]location, len(entries))
	for i, entry := range entries {
		located[i] = m.locate(entry)
	}
	var added []location
	for i, entry := range entries {
		found := located[i]
		switch {
		case found.failure != "":
			m.fail(entry, fmt.Sprintf("the values file %s %s", show(entry), found.failure))
		case found.view == nil && !found.isInChart:
			m.markUnknown(entry, fmt.Sprintf("the values file %s is unknown, as %s", show(entry), found.whyUnknown))
		case slices.Contains(added, found):
		case found.isInChart:
			m.add(Layer{Kind: ChartFile, Entry: entry, PathInChart: found.name})
		case found.isGlob():
			for _, match := range m.expandGlob(found, entry, missing) {
				if !slices.Contains(located, match) && !slices.Contains(added, match) {
					m.addValuesFile(match, entry, mustExist)
					added = append(added, match)
				}
			}
		default:
			m.addValuesFile(found, entry, missing)
		}
		added = append(added, found)
	}
}

func (m *merger) addValuesFile(found location, entry *yamltree.Node, missing presence) {
	file := m.readFile(found, entry, missing)
	if file == nil {
		return
	}
	if parsed := m.parse(file.Data(), "the values file "+found.name, entry); parsed != nil {
		parsed = destination.MaskIfSecret(parsed, m.masker())
		m.add(Layer{Kind: ValuesFile, Entry: entry, Values: parsed, File: file})
	}
}

func (m *merger) masker() secret.Masker { return m.source.App.Unit.Cluster.Repository().Masker }

// textOf returns a file as a string, which is masked if the file has a Secret.
func (m *merger) textOf(file *origin.File) *yamltree.Node {
	isSecret := func(document *yamltree.Node) bool { return gitops.KindOf(document) == gitops.Secret }
	if bytes.Contains(file.Content, []byte(gitops.Secret)) && slices.ContainsFunc(file.Manifest().Documents, isSecret) {
		return m.masker().Mask(yamltree.NewString(string(file.Content)))
	}
	return file.Data()
}

// expandGlob returns the files that a pattern matches. A folder's own files come before those of its subfolders.
func (m *merger) expandGlob(pattern location, entry *yamltree.Node, missing presence) []location {
	if !doublestar.ValidatePattern(pattern.name) {
		m.fail(entry, "the pattern "+pattern.name+" is not valid")
		return nil
	}
	base, rest := doublestar.SplitPattern(pattern.name)
	m.result.Paths = append(m.result.Paths, path.Join(inRepository(pattern.view, base), "**"))
	var matches []location
	if dir, file, err := pattern.view.Resolve(base); err == nil && file == nil {
		for _, name := range m.filesBelow(pattern.view, dir, strings.Contains(rest, "/"), entry) {
			relative := strings.TrimPrefix(name, dir+"/")
			if doublestar.MatchUnvalidated(rest, relative) {
				matches = append(matches, location{view: pattern.view, name: path.Join(base, relative)})
			}
		}
	}
	if len(matches) == 0 && missing == mustExist {
		m.fail(entry, "no values file matches "+pattern.name)
	}
	return matches
}

func (m *merger) filesBelow(view *origin.View, dir string, descends bool, entry *yamltree.Node) []string {
	var files, below []string
	for _, name := range view.Children(dir) {
		switch {
		case view.IsDir(name) && descends:
			below = append(below, m.filesBelow(view, name, descends, entry)...)
		case view.IsDir(name):
		case descends && mayLeadToFolder(view, name):
			m.markUnknown(entry, "the pattern may match files behind "+name+", which Pawl does not search")
		default:
			files = append(files, name)
		}
	}
	return append(files, below...)
}

// mayLeadToFolder reports whether a path is a submodule, or a symbolic link to something other than a file.
func mayLeadToFolder(view *origin.View, name string) bool {
	if view.Entry(name).Kind == git.Regular {
		return false
	}
	_, file, _ := view.Resolve(name)
	return file == nil
}

// PathsBesideChart returns the files and folders of a Folder's own repository that its values may be read from.
func (s Source) PathsBesideChart() []string {
	written := slices.Clone(s.Helm().List("valueFiles"))
	for _, entry := range s.Helm().List("fileParameters") {
		written = append(written, entry.Get("path"))
	}
	m := &merger{source: s}
	var paths []string
	for _, entry := range written {
		if strings.HasPrefix(entry.Text(), "$") && len(s.App.Spec().List("sources")) > 0 {
			continue
		}
		if found := m.locate(entry); found.isGlob() {
			base, _ := doublestar.SplitPattern(found.name)
			paths = append(paths, base)
		} else if found.name != "" {
			paths = append(paths, found.name)
		}
	}
	return paths
}
