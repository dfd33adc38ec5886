package inventory

import (
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
)

const helmfileMessage = "this is a helmfile, whose releases Pawl does not read, because its templates may run commands"

// helmfiles returns the paths of the repository's helmfiles. It goes by their names, and reads none of them.
func (b *builder) helmfiles() []string {
	return lists.Map(b.snapshot.Passing(isHelmfile), func(entry git.Entry) string { return entry.Path })
}

var isHelmfile = &origin.FileTest{Matches: func(entry git.Entry) bool { return follow.IsHelmfile(entry.Path) }}

// reportHelmfiles warns of each helmfile, so that nobody takes its releases for watched.
func (b *builder) reportHelmfiles() {
	for _, name := range b.helmfiles() {
		b.report.Add(problem.Warning(problem.At(name, 1), helmfileMessage))
	}
}
