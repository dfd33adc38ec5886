package gitops

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// SourceView returns the files of a folder that source-controller would put in an artifact. ignore is the source's
// spec.ignore. The view has no file of another repository.
func SourceView(snapshot *origin.Snapshot, dir, ignore string) *origin.View {
	entries := map[string]git.Entry{}
	var ignoreFiles []string
	member := repopath.Member(dir)
	for _, entry := range snapshot.Entries {
		if !origin.Within(entry.Path, dir) || entry.Path == dir || repopath.Member(entry.Path) != member {
			continue
		}
		name := strings.TrimPrefix(entry.Path, dir+"/")
		entries[name] = entry
		if path.Base(name) == sourceignore.IgnoreFile && entry.Kind == git.Regular {
			ignoreFiles = append(ignoreFiles, name)
		}
	}

	// The patterns of deeper files come later, and so win.
	slices.SortFunc(ignoreFiles, func(a, b string) int { return slices.Compare(ignoreDomain(a), ignoreDomain(b)) })
	var patterns []gitignore.Pattern
	for _, name := range ignoreFiles {
		content := bytes.NewReader(snapshot.File(entries[name]).Content)
		patterns = append(patterns, sourceignore.ReadPatterns(content, ignoreDomain(name))...)
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), nil)...)
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(nil)
	}

	matcher := sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
	hidden := map[string]bool{}
	for name := range entries {
		if !matcher.Match(strings.Split(name, "/"), false) {
			continue
		}
		delete(entries, name)
		for ancestor := name; ancestor != "."; ancestor = path.Dir(ancestor) {
			hidden[ancestor] = true
		}
	}
	return snapshot.NewView(entries, hidden)
}

// ignoreDomain returns the segments of the folder that an ignore file governs.
func ignoreDomain(file string) []string {
	segments := strings.Split(file, "/")
	return segments[:len(segments)-1]
}
