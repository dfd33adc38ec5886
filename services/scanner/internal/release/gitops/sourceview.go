package gitops

import (
	"bytes"
	"maps"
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
	inRepository := onlyRepositoryOf(dir)
	entries := map[string]git.Entry{}
	for _, entry := range git.EntriesBelow(snapshot.Passing(isIgnoreFile), dir) {
		if name := entry.Path[len(git.FolderPrefix(dir)):]; inRepository(name, entry) == origin.Visible {
			entries[name] = entry
		}
	}
	ignoreFiles := slices.Sorted(maps.Keys(entries))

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
	return snapshot.FolderView(dir, func(name string, entry git.Entry) origin.Visibility {
		visibility := inRepository(name, entry)
		if visibility == origin.Visible && matcher.Match(strings.Split(name, "/"), false) {
			return origin.Hidden
		}
		return visibility
	})
}

var isIgnoreFile = &origin.FileTest{Matches: func(entry git.Entry) bool {
	return path.Base(entry.Path) == sourceignore.IgnoreFile && entry.Kind == git.Regular
}}

// onlyRepositoryOf returns a filter for the files that are in the same repository of the fleet as a folder.
func onlyRepositoryOf(dir string) origin.Filter {
	member := repopath.Member(dir)
	return func(_ string, entry git.Entry) origin.Visibility {
		if repopath.Member(entry.Path) != member {
			return origin.Absent
		}
		return origin.Visible
	}
}

// ignoreDomain returns the segments of the folder that an ignore file governs.
func ignoreDomain(file string) []string {
	segments := strings.Split(file, "/")
	return segments[:len(segments)-1]
}
