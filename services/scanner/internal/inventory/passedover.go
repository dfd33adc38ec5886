package inventory

import (
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const passedOverMessage = " is not read, because nothing applies it and it does not seem to be applied by hand; " +
	"if it is, name the roots under clusters in pawl.yaml"

// adviseOnPassedOverApplications tells pawl lint of the Applications and ApplicationSets that no cluster gets. Many
// repositories keep some on purpose, so they are no problem of the build.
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
		if isRead[file] || !follow.MentionsApplication(file.Content) {
			continue
		}
		for _, document := range file.Manifest().Documents {
			if id := gitops.IDOf(document); id.Kind.IsForArgoCD() {
				b.report.AddAdvice(problem.Warning(view.Locate(document.Field("kind")), id.String()+passedOverMessage))
			}
		}
	}
}
