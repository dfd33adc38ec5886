package umbrella

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/chartfile"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// declaringFiles are the files that say which dependencies a chart is deployed with.
var declaringFiles = []string{chartfile.Chart, chartfile.Requirements, chartfile.ChartLock, chartfile.RequirementsLock}

// parentChart is a chart in git that has dependencies. All its releases share it.
type parentChart struct {
	release.Chart
	// folder is where the fleet has chartFile.
	folder      string
	chartFile   *origin.File
	version     string
	versionSite *origin.Site

	declared []*chartfile.Dependency
	remote   []*remoteDependency
	// local has the charts of the file:// dependencies, by name.
	local map[string]release.Chart

	// lockName is "" if the chart has no lock file. lock is nil then, and also if lockProblem is set.
	lockName    string
	lock        *chartfile.Lock
	lockProblem string
	// obstacle says why no dependency of the chart may be updated, or is "".
	obstacle string
	// files are those of release.Umbrella.
	files []string
}

// declaration is a parsed Chart.yaml or requirements.yaml.
type declaration struct {
	file         *origin.File
	version      string
	dependencies []*chartfile.Dependency
	// tree has the same content, with its origins.
	tree *yamltree.Node
}

// readChart returns nil for a chart that has no dependencies, or whose dependencies cannot be read.
func (s Resolver) readChart(chart release.Chart) *parentChart {
	own := s.readDeclaration(chart, chartfile.Chart)
	if own == nil {
		return nil
	}
	declaring := own
	requirements := s.readDeclaration(chart, chartfile.Requirements)
	if requirements != nil && requirements.tree.Get("dependencies") != nil {
		declaring = requirements
	}
	entries := declaring.tree.List("dependencies")
	if len(entries) != len(declaring.dependencies) {
		s.warn(declaring.file, 1, "Pawl reads a chart's dependencies only from the key dependencies, in lower case")
		return nil
	}
	if len(entries) == 0 {
		return nil
	}
	c := &parentChart{
		Chart:       chart,
		folder:      path.Dir(own.file.Path),
		chartFile:   own.file,
		version:     own.version,
		versionSite: siteOf(chart, own.tree.Get("version")),
		declared:    declaring.dependencies,
		local:       map[string]release.Chart{},
	}
	s.readLock(c)
	c.checkFiles()
	s.readDependencies(c, entries)
	return c
}

// readDeclaration returns nil if the file is absent or invalid, and reports an invalid file.
func (s Resolver) readDeclaration(chart release.Chart, name string) *declaration {
	file, err := chart.File(path.Join(chart.Dir, name))
	if err != nil {
		return nil // The chart may be an archive. A chart that cannot be read is reported when it is rendered.
	}
	const consequence = "the chart's dependencies are not read: "
	tree, syntaxErr := s.Values.Parse(file.Data())
	if syntaxErr != nil {
		s.warn(file, syntaxErr.Line, consequence+syntaxErr.Message)
		return nil
	}
	metadata, err := chartfile.Parse(file.Content)
	if err != nil {
		line := chart.View.Locate(tree.Get("dependencies")).GetLine()
		s.warn(file, max(int(line), 1), consequence+text.Line(err.Error()))
		return nil
	}
	return &declaration{
		file:         file,
		version:      metadata.Version,
		dependencies: metadata.Dependencies,
		tree:         tree,
	}
}

// readLock reads the lock file that Helm would use, if there is one.
func (s Resolver) readLock(c *parentChart) {
	for _, name := range []string{chartfile.RequirementsLock, chartfile.ChartLock} {
		file, err := c.File(path.Join(c.Dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		c.lockName = name
		if err == nil {
			c.lock, err = chartfile.ParseLock(file.Content, c.declared)
		}
		if err == nil {
			_, err = c.lock.Update(c.declared) // This shows that the file can be edited.
		}
		if err != nil {
			c.lock = nil
			c.lockProblem = fmt.Sprintf("%s cannot be used: %s; run helm dependency update",
				path.Join(c.folder, name), text.Line(err.Error()))
			c.obstacle = c.lockProblem
			s.warn(cmp.Or(file, c.chartFile), 1, c.lockProblem)
		}
		return
	}
}

// checkFiles lists the declaring files, and blocks the pins unless a commit can find all of them in one folder.
func (c *parentChart) checkFiles() {
	for _, name := range declaringFiles {
		expected := path.Join(c.folder, name)
		c.files = append(c.files, expected)
		entry := c.View.Entry(path.Join(c.Dir, name))
		if entry.Path != "" && (entry.Kind == git.Symlink || entry.Path != expected) {
			c.obstacle = cmp.Or(c.obstacle, fmt.Sprintf("the chart's %s is a link or a copy, so other charts may "+
				"share it, and Pawl would not update their lock files", name))
		}
	}
	c.files = slices.Clip(c.files)
}

// siteOf returns where a scalar of a chart's file is written, or nil.
func siteOf(chart release.Chart, scalar *yamltree.Node) *origin.Site {
	if scalar == nil {
		return nil
	}
	return chart.View.Origin(scalar)
}
