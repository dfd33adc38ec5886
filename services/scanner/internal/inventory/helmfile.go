package inventory

import (
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
)

const helmfileMessage = "this is a helmfile, whose releases Pawl does not read, because its templates may run commands"

// helmfiles returns the paths of the repository's helmfiles. It goes by their names, and reads none of them.
func (b *builder) helmfiles() []string {
	var paths []string
	for _, entry := range b.snapshot.Entries {
		if follow.IsHelmfile(entry.Path) {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}

// reportHelmfiles warns of each helmfile, so that nobody takes its releases for watched.
func (b *builder) reportHelmfiles() {
	for _, name := range b.helmfiles() {
		b.report.Add(problem.Warning(problem.At(name, 1), helmfileMessage))
	}
}
