package inventory

import (
	"bytes"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const passedOverMessage = " is not read, because nothing applies it and it does not seem to be applied by hand; " +
	"if it is, name the roots under clusters in pawl.yaml"

// mayMeanApplication reports whether a text may have an Application or an ApplicationSet, even a misspelt one.
func mayMeanApplication(content []byte) bool {
	has := func(word string) bool { return bytes.Contains(content, []byte(word)) }
	return follow.MentionsApplication(content) || (has("repoURL") && has("destination"))
}

// adviseOnPassedOverApplications tells pawl lint of the Applications and ApplicationSets that no cluster gets. Many
// repositories keep some on purpose, so they are no problem of the build. One with a misspelt kind or apiVersion is
// a problem, because that may be why it is not read.
func (b *builder) adviseOnPassedOverApplications() {
	if !b.fleet.HasApplications() {
		return
	}
	isRead := b.fleet.FilesRead()
	isOwnYAML := func(entry git.Entry) bool {
		return entry.IsYAML() && entry.Kind == git.Regular && repopath.Member(entry.Path) == ""
	}
	view := gitops.PlainView(b.snapshot, ".")
	for file := range b.snapshot.SearchFiles(isOwnYAML) {
		if isRead[file] || !mayMeanApplication(file.Content) {
			continue
		}
		for _, document := range file.Manifest().Documents {
			if message := gitops.MisspellingForArgoCD(document); message != "" {
				b.report.Add(problem.Warning(view.Locate(document.Field("kind")), message))
			} else if id := gitops.IDOf(document); id.Kind.IsForArgoCD() {
				b.report.AddAdvice(problem.Warning(view.Locate(document.Field("kind")), id.String()+passedOverMessage))
			}
		}
	}
}
