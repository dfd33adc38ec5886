package flux

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// SourceView returns what source-controller would offer of a folder. ignore is the source's spec.ignore.
func SourceView(snapshot *origin.Snapshot, dir, ignore string) *origin.View {
	entries := map[string]git.Entry{}
	var ignoreFiles []string
	for _, entry := range snapshot.Entries {
		if origin.Within(entry.Path, dir) && entry.Path != dir {
			name := strings.TrimPrefix(entry.Path, dir+"/")
			entries[name] = entry
			if path.Base(name) == sourceignore.IgnoreFile && entry.Kind == git.Regular {
				ignoreFiles = append(ignoreFiles, name)
			}
		}
	}
	// Deeper files come later, and so win.
	slices.SortFunc(ignoreFiles, func(a, b string) int { return slices.Compare(domainOf(a), domainOf(b)) })
	var patterns []gitignore.Pattern
	for _, name := range ignoreFiles {
		patterns = append(patterns, sourceignore.ReadPatterns(bytes.NewReader(snapshot.File(entries[name]).Content), domainOf(name))...)
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), nil)...)
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(nil)
	}
	matcher := sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
	hidden := map[string]bool{}
	for name := range entries {
		if matcher.Match(strings.Split(name, "/"), false) {
			for delete(entries, name); name != "."; name = path.Dir(name) {
				hidden[name] = true
			}
		}
	}
	return snapshot.NewView(entries, hidden)
}

func domainOf(file string) []string {
	steps := strings.Split(file, "/")
	return steps[:len(steps)-1]
}

// copyFiles does one of an ArtifactGenerator's copy steps. As with cp -r, a folder is copied
// under its own name, and "folder/**" is its contents.
func copyFiles(into map[string]git.Entry, from *origin.View, pattern string, step *yamltree.Node) error {
	to := strings.TrimPrefix(strings.TrimPrefix(step.Text("to"), "@artifact"), "/")
	pattern = path.Clean(pattern)
	found := false
	for name, entry := range from.All() {
		relative, matches := copiedAs(pattern, name)
		found = found || matches
		if !matches || slices.ContainsFunc(step.List("exclude"), func(exclude *yamltree.Node) bool {
			return slices.ContainsFunc([]string{name, relative, path.Base(name)}, func(s string) bool { return doublestar.MatchUnvalidated(exclude.Value, s) })
		}) {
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
	if !found && !step.IsTrue("optional") {
		return fmt.Errorf("copies %s, which matches nothing", step.Text("from"))
	}
	return nil
}

// copiedAs returns a file's path below the destination.
func copiedAs(pattern, name string) (string, bool) {
	switch dir, isContents := strings.CutSuffix(pattern, "/**"); {
	case isContents:
		return strings.TrimPrefix(name, dir+"/"), doublestar.MatchUnvalidated(pattern, name)
	case strings.ContainsAny(pattern, "*?[{"):
		return name, doublestar.MatchUnvalidated(pattern, name)
	default:
		return strings.TrimPrefix(name, path.Dir(pattern)+"/"), origin.Within(name, pattern)
	}
}
