package outline

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// chartFolder returns the subject of a chart in git. Only the last part of its folder counts, because a source may
// start at any folder.
func chartFolder(folder string) Subject { return newSubject("folder", path.Base(folder)) }

func listsDependencies(name string) bool {
	return path.Base(name) == "Chart.yaml" || path.Base(name) == "requirements.yaml"
}

// readDependencies reads the dependencies of a chart in git. The chart's own version is left out, because it is raised
// with each of theirs and is not a pin.
func (b *builder) readDependencies(name string, document *yaml.Node, top position) {
	folder := chartFolder(path.Dir(name))
	for i, dependency := range itemsOf(yamldoc.Get(document, "dependencies")) {
		at := top.field("dependencies").item(i)
		at.owner = folder
		at.chart = Chart(yamldoc.Text(dependency, "name"))
		b.addSubject(at.chart)
		b.addLink(at.chart, folder, Both)
		repository := yamldoc.Text(dependency, "repository")
		if inner, isLocal := strings.CutPrefix(repository, "file://"); isLocal || repository == "" {
			b.addSubject(folder)
			b.addLink(chartFolder(inner), folder, Both)
			b.addLink(chartFolder(yamldoc.Text(dependency, "name")), folder, Both)
		}
		b.readNode(dependency, at)
	}
}
