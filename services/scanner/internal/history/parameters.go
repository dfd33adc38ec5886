package history

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// wildcard matches a part of a path's pattern that may stand for any text: a template, a variable or a glob.
var wildcard = regexp.MustCompile(`\{\{.*?\}\}|\$?\{.*?\}|\$\w+|\[.*?\]|\*\*/|[*?]+`)

// parameterFiles recognises the files that a generator or an app of apps has read at any commit.
type parameterFiles struct {
	patterns []*regexp.Regexp
	// folders are the folders that the fleet has had in its repositories. A pattern starts above them.
	folders []string
	answers map[string]bool
}

func newParameterFiles(fleet *fleetCommits) *parameterFiles {
	p := &parameterFiles{answers: map[string]bool{}}
	var declared []outline.ParameterFiles
	var charts []string
	for _, c := range fleet.commits {
		for _, file := range c.Files {
			declared = append(declared, file.Change.ParameterFiles...)
			charts = append(charts, file.Change.ApplicationCharts...)
		}
	}
	for _, repository := range fleet.parts {
		for _, c := range repository.commits {
			if !slices.Contains(p.folders, c.Folder) {
				p.folders = append(p.folders, c.Folder)
			}
		}
	}
	charts = lists.Set(charts)
	var patterns []string
	for _, files := range declared {
		if files.Chart == "" || p.matchesAny(files.Chart, charts) {
			patterns = append(patterns, files.Pattern)
		}
	}
	p.patterns = lists.Map(lists.Set(patterns), compilePattern)
	return p
}

// compilePattern returns an expression for the paths that a pattern may match, in any folder, and for all below them.
func compilePattern(pattern string) *regexp.Regexp {
	pattern = strings.Trim(path.Clean("/"+strings.ToValidUTF8(pattern, "*")), "/")
	if pattern == "" {
		pattern = "*"
	}
	literals := lists.Map(wildcard.Split(pattern, -1), regexp.QuoteMeta)
	return regexp.MustCompile(`(^|/)` + strings.Join(literals, ".*") + `(/|$)`)
}

func (p *parameterFiles) matchesAny(pattern string, names []string) bool {
	if len(names) == 0 {
		return false
	}
	compiled := compilePattern(pattern)
	return slices.ContainsFunc(names, func(name string) bool { return p.matches(compiled, name) })
}

func (p *parameterFiles) matches(pattern *regexp.Regexp, name string) bool {
	return slices.ContainsFunc(p.folders, func(folder string) bool {
		return pattern.MatchString(path.Join(folder, name))
	})
}

// interpret returns a file's change as it is to the fleet.
func (p *parameterFiles) interpret(file fileChange) fileChange {
	if !file.Change.HasParameters {
		return file
	}
	holdsParameters, isKnown := p.answers[file.Path]
	if !isKnown {
		_, name := repopath.Split(file.Path)
		holdsParameters = slices.ContainsFunc(p.patterns, func(pattern *regexp.Regexp) bool {
			return p.matches(pattern, name)
		})
		p.answers[file.Path] = holdsParameters
	}
	if holdsParameters {
		file.Change = new(file.Change.AsParameters())
	} else {
		file.Change = new(file.Change.AsValues())
	}
	return file
}
