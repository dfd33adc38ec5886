package appset

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// newGlobbingKey is the setting with which a * in the path of a files generator no longer matches a slash.
const newGlobbingKey = "applicationsetcontroller.enable.new.git.file.globbing"

// generateGit returns a set for each folder that a git generator matches, or for each mapping in the files it matches.
func (r *run) generateGit(spec *yamltree.Node) ([]parameters, *failure) {
	items := spec.List("directories")
	mode := folders
	if len(items) == 0 {
		items = spec.List("files")
		mode = pathspec
		if r.settings.IsTrue(newGlobbingKey) {
			mode = glob
		}
	}
	if len(items) == 0 {
		return nil, r.failAt(spec, "a git generator must have directories or files")
	}
	found := r.findPaths(spec, items, mode)
	if failed := r.renderer.charge(spec, (r.files.visited+len(found))*nodeWork); failed != nil {
		return nil, failed
	}
	r.files.visited = 0
	var sets []parameters
	for _, name := range slices.Sorted(maps.Keys(found)) {
		contents := []*yamltree.Node{yamltree.NewMap()}
		if mode != folders {
			var failed *failure
			contents, failed = r.readFile(spec, found[name], name)
			if failed != nil {
				return nil, failed
			}
		}
		if failed := r.checkCount(spec, len(sets)+len(contents)); failed != nil {
			return nil, failed
		}
		revision := r.files.list(found[name]).artifact.Revision
		location := r.pathParameters(name, mode, spec.Text("pathParamPrefix"))
		for _, content := range contents {
			set := parameters{node: withFields(content, location), revision: revision}
			set, failed := r.withValues(set, spec.Get("values"))
			if failed != nil {
				return nil, failed
			}
			sets = append(sets, set)
		}
	}
	return sets, nil
}

// findPaths returns the paths that some item matches and that no item excludes, each with a query that matches it.
func (r *run) findPaths(spec *yamltree.Node, items []*yamltree.Node, mode matchMode) map[string]query {
	found := map[string]query{}
	var excluded []query
	for _, item := range items {
		q := r.newQuery(spec, item.Get("path"), mode)
		if gitops.IsUnknown(item.Get("path")) {
			r.noteUnseen(item, "has a git generator whose path is not in git, so its Applications are not seen")
			return nil
		}
		if item.IsTrue("exclude") {
			excluded = append(excluded, q)
			continue
		}
		listed := r.files.list(q)
		if !r.checkSource(spec, listed.artifact) {
			return nil
		}
		for _, name := range listed.paths {
			found[name] = q
		}
	}
	for _, q := range excluded {
		matches := q.matcher()
		maps.DeleteFunc(found, func(name string, _ query) bool { return matches(name) })
	}
	if len(found) == 0 {
		r.noteEmpty(items[0], "nothing in the repository matches "+items[0].Text("path"))
	}
	return found
}

func (r *run) newQuery(spec, pattern *yamltree.Node, mode matchMode) query {
	q := query{url: spec.Get("repoURL"), revision: spec.Get("revision"), pattern: pattern.Text(), mode: mode}
	// A folder whose name comes from another generator may well be missing from the right repository.
	q.written = q.pattern
	if site := r.set.Unit.View.WrittenAt(pattern); site != nil && strings.Contains(site.Value, "{{") {
		q.written = site.Value
	}
	return q
}

// checkSource reports what is amiss with a git generator's repository, and returns whether the files can be used.
func (r *run) checkSource(spec *yamltree.Node, artifact gitops.Artifact) bool {
	const subject = "has a git generator whose repository "
	url := spec.Get("repoURL")
	switch {
	case artifact.IsUnreadable():
		message := fmt.Sprintf("%s %s%s", r.set.ID, subject, artifact.WhyUnread())
		r.unseen = append(r.unseen, r.report(problem.ErrorHidingPins(r.set.At(url), message)))
	case artifact.View == nil:
		r.noteUnseen(url, subject+"is not read: it %s", artifact.WhyUnread())
	case artifact.IsSiblingBranch:
		r.noteUnseen(url, "has a git generator that follows %s, which Pawl reads separately", artifact.Revision)
	case artifact.Caveat() != "":
		r.result.Caveats = append(r.result.Caveats, r.warn(url, subject+"%s", artifact.Caveat()))
		return true
	default:
		return true
	}
	return false
}

// readFile returns the mappings in a file that a query has matched.
func (r *run) readFile(spec *yamltree.Node, q query, name string) ([]*yamltree.Node, *failure) {
	file, err := r.files.read(q, name)
	if err != nil {
		return nil, r.failAt(spec.Get("files"), "%s %v", name, err)
	}
	if failed := r.renderer.charge(spec, len(file.Content)); failed != nil {
		return nil, failed
	}
	content, invalid := file.Parameters()
	if invalid != nil {
		return nil, &failure{at: invalid.GetLocation(), cause: invalid.GetMessage()}
	}
	if !slices.Contains(r.fileContents, content) {
		r.fileContents = append(r.fileContents, content)
	}
	mappings := []*yamltree.Node{content}
	switch {
	case content.Kind == yamltree.Null:
		mappings[0] = yamltree.NewMap()
	case isListOfMaps(content):
		mappings = slices.Clone(content.Items)
	case !isMap(content):
		const cause = "a file of a git generator must have a mapping, or a list of mappings"
		return nil, &failure{at: problem.At(file.Path, 1), cause: cause}
	}
	for i, mapping := range mappings {
		// Some fleets read their clusters' Secrets as parameters.
		masked := destination.MaskIfSecret(mapping, r.set.Unit.Cluster.Repository().Masker)
		mappings[i] = newMap(r.inDialect(maps.Clone(masked.Fields)))
	}
	return mappings, nil
}

// pathParameters returns the parameters that describe a folder, or a file and its folder.
func (r *run) pathParameters(name string, mode matchMode, prefix string) fields {
	folder := name
	described := fields{}
	if mode != folders {
		folder = path.Dir(name)
		described["filename"] = yamltree.NewString(path.Base(name))
		described["filenameNormalized"] = yamltree.NewString(normalize(path.Base(name)))
	}
	described["basename"] = yamltree.NewString(path.Base(folder))
	described["basenameNormalized"] = yamltree.NewString(normalize(path.Base(folder)))
	segments := lists.Map(strings.Split(folder, "/"), yamltree.NewString)
	if r.renderer.isGo {
		described["path"] = yamltree.NewString(folder)
		described["segments"] = newList(segments...)
		if prefix == "" {
			return fields{"path": newMap(described)}
		}
		return fields{prefix: newMap(fields{"path": newMap(described)})}
	}
	key := "path"
	if prefix != "" {
		key = prefix + ".path"
	}
	flat := r.inDialect(fields{key: newMap(described)})
	flat[key] = yamltree.NewString(folder)
	for i, segment := range segments {
		flat[fmt.Sprintf("%s[%d]", key, i)] = segment
	}
	return flat
}
