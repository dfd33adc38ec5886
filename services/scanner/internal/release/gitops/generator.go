package gitops

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// generatedArtifact returns the files that an ArtifactGenerator copies into an ExternalArtifact.
func (b *fleetBuilder) generatedArtifact(cluster *Cluster, id ID) Artifact {
	generator := cluster.findFunc(ArtifactGenerator, func(o *Object) bool {
		return artifactSpec(o, id.Name) != nil && namespacesMatch(o.ID.Namespace, id.Namespace)
	})
	if generator == nil {
		return Artifact{whyUnread: "is made by no ArtifactGenerator in git"}
	}
	spec := artifactSpec(generator, id.Name)
	steps := spec.List("copy")
	cacheKey := string(spec.JSON())
	var sources []Artifact
	for _, step := range steps {
		from := b.copySource(cluster, generator, step.Text("from"))
		if from.View == nil {
			return from
		}
		sources = append(sources, from)
		cacheKey = fmt.Sprintf("%s %p", cacheKey, from.View)
	}
	artifact := b.generated.Get(cacheKey, func() Artifact {
		entries := map[string]git.Entry{}
		for i, step := range steps {
			if err := copyFiles(entries, sources[i].View, step); err != nil {
				return Artifact{whyUnread: err.Error()}
			}
		}
		return Artifact{View: b.Snapshot.NewView(entries)}
	})
	for _, from := range sources {
		artifact.IsSiblingBranch = artifact.IsSiblingBranch || from.IsSiblingBranch
		artifact.Revision = cmp.Or(artifact.Revision, from.Revision)
		artifact.assumedBranch = cmp.Or(artifact.assumedBranch, from.assumedBranch)
		artifact.from = artifact.from.merge(from.from)
	}
	return artifact
}

// artifactSpec returns the item of a generator's spec.artifacts that has a name, or nil.
func artifactSpec(generator *Object, name string) *yamltree.Node {
	for _, spec := range generator.Spec().List("artifacts") {
		if spec.Text("name") == name {
			return spec
		}
	}
	return nil
}

// copySource returns the source that a copy step reads. from is written as "@ALIAS/PATTERN".
func (b *fleetBuilder) copySource(cluster *Cluster, generator *Object, from string) Artifact {
	alias, pattern, _ := strings.Cut(strings.TrimPrefix(from, "@"), "/")
	for _, reference := range generator.Spec().List("sources") {
		id := generator.ReferencedID(reference)
		if reference.Text("alias") != alias || id.Kind == ExternalArtifact {
			continue
		}
		artifact := b.artifact(cluster, id, path.Dir(pattern))
		if artifact.View == nil {
			artifact.whyUnread = fmt.Sprintf("copies from %s, which %s", id, artifact.whyUnread)
		}
		return artifact
	}
	return Artifact{whyUnread: fmt.Sprintf("copies from @%s, which is no source that Pawl can follow", alias)}
}

// copyFiles runs one of an ArtifactGenerator's copy steps. As with cp -r, a folder is copied under its own name,
// and "folder/**" means its contents.
func copyFiles(into map[string]git.Entry, from *origin.View, step *yamltree.Node) error {
	to := strings.TrimPrefix(strings.TrimPrefix(step.Text("to"), "@artifact"), "/")
	_, pattern, _ := strings.Cut(step.Text("from"), "/")
	pattern = path.Clean(pattern)
	hasMatch := false
	for name, entry := range from.All() {
		relative, matches := matchCopyPattern(pattern, name)
		if !matches {
			continue
		}
		hasMatch = true
		if isExcluded(step, name, relative) {
			continue
		}
		target := path.Join(to, relative)
		if name == pattern && to != "" && !strings.HasSuffix(to, "/") {
			target = path.Clean(to)
		}
		if target == ".." || strings.HasPrefix(target, "../") || path.IsAbs(target) {
			return fmt.Errorf("copies to %s, which is outside the artifact", step.Text("to"))
		}
		if _, exists := into[target]; exists && step.Text("strategy") == "Merge" {
			return fmt.Errorf("merges files into %s, which Pawl does not do", target)
		}
		into[target] = entry
	}
	if !hasMatch && !step.IsTrue("optional") {
		return fmt.Errorf("copies %s, which matches nothing", step.Text("from"))
	}
	return nil
}

// matchCopyPattern reports whether a pattern copies a file, and returns the file's path below the destination.
func matchCopyPattern(pattern, name string) (relative string, matches bool) {
	if dir, isContents := strings.CutSuffix(pattern, "/**"); isContents {
		return strings.TrimPrefix(name, dir+"/"), doublestar.MatchUnvalidated(pattern, name)
	}
	if strings.ContainsAny(pattern, "*?[{") {
		return name, doublestar.MatchUnvalidated(pattern, name)
	}
	return strings.TrimPrefix(name, path.Dir(pattern)+"/"), origin.Within(name, pattern)
}

// isExcluded reports whether a copy step excludes a file, by its full path, its relative path or its base name.
func isExcluded(step *yamltree.Node, name, relative string) bool {
	for _, exclude := range step.List("exclude") {
		for _, form := range []string{name, relative, path.Base(name)} {
			if doublestar.MatchUnvalidated(exclude.Value, form) {
				return true
			}
		}
	}
	return false
}
