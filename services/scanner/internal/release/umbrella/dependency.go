package umbrella

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/chartfile"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

const localScheme = "file://"

// remoteDependency is a dependency that names a chart repository or a registry.
type remoteDependency struct {
	*chartfile.Dependency
	// entry is the same declaration, with its origins.
	entry       *yamltree.Node
	versionSite *origin.Site
	// locked is the version in the lock file, or "".
	locked string
	// source is nil if unresolved says why it is not known.
	source     *pawlv1.Source
	unresolved *pawlv1.Problem
	// vendoredAt is the fleet's path of the parent's own copy of the chart, or "".
	vendoredAt string
}

func (d *remoteDependency) key() string { return chartfile.Key(d.Dependency) }

func (d *remoteDependency) whyVendored() string {
	if d.vendoredAt == "" {
		return ""
	}
	return fmt.Sprintf("%s is a copy of the chart, which would be deployed in place of a new version; "+
		"delete it from git, so that the dependency is downloaded", d.vendoredAt)
}

// readDependencies sorts a chart's dependencies into the remote and the local ones. A dependency without a repository
// is neither, as it is a part of the chart's own files.
func (s Resolver) readDependencies(c *parentChart, entries []*yamltree.Node) {
	vendored := c.vendoredCharts()
	for i, declared := range c.declared {
		entry := entries[i]
		switch {
		case declared.Repository == "":
		case !strings.HasPrefix(declared.Repository, localScheme):
			dependency := c.newRemoteDependency(i, entry)
			dependency.vendoredAt = vendored[declared.Name]
			if dependency.unresolved != nil {
				s.Report.Add(dependency.unresolved)
			}
			c.remote = append(c.remote, dependency)
			// A copy that is committed later would be deployed in place of the new version.
			archive := declared.Name + "-" + cmp.Or(dependency.locked, declared.Version) + ".tgz"
			c.files = append(c.files, path.Join(c.folder, "charts", path.Base(archive)))
		case vendored[declared.Name] == "":
			s.addLocalDependency(c, declared, entry)
		}
	}
}

func (c *parentChart) newRemoteDependency(index int, entry *yamltree.Node) *remoteDependency {
	d := &remoteDependency{Dependency: c.declared[index], entry: entry}
	d.versionSite = siteOf(c.Chart, entry.Get("version"))
	repository := d.Repository
	if c.lock != nil {
		d.locked = c.lock.Locked[index].Version
		// The lock file has the URL behind a repository's name, and a build from the lock file uses that URL.
		repository = c.lock.Locked[index].Repository
	}
	at := c.View.Locate(entry.Get("repository"), entry)
	if chartfile.IsNamedRepository(repository) {
		d.unresolved = problem.Warning(at, fmt.Sprintf(
			"the repository of %s is the name %s, whose URL is not in git; write the URL", d.key(), repository))
		return d
	}
	var err error
	d.source, err = source.New(repository, d.Name)
	if err != nil {
		d.unresolved = problem.Warning(at, fmt.Sprintf("the repository of %s is invalid: %v", d.key(), err))
	}
	return d
}

func (s Resolver) addLocalDependency(c *parentChart, declared *chartfile.Dependency, entry *yamltree.Node) {
	written := strings.TrimPrefix(declared.Repository, localScheme)
	local := release.Chart{View: c.View, Dir: path.Join(c.Dir, written)}
	_, err := local.File(path.Join(local.Dir, chartfile.Chart))
	if path.IsAbs(written) {
		err = fmt.Errorf("%s %w", written, origin.ErrOutside)
	}
	if err != nil {
		message := fmt.Sprintf("the dependency %s cannot be read: %v", chartfile.Key(declared), err)
		s.Report.Add(problem.Warning(c.View.Locate(entry.Get("repository"), entry), message))
		return
	}
	// Aliases of one chart share a copy.
	c.local[declared.Name] = local
}

// vendoredCharts returns the fleet's path of each chart in the folder charts, by the chart's name.
func (c *parentChart) vendoredCharts() map[string]string {
	found := map[string]string{}
	dir, _, err := c.View.Resolve(path.Join(c.Dir, "charts"))
	if err != nil {
		return found
	}
	for _, child := range c.View.Children(dir) {
		base := path.Base(child)
		isSkippedByHelm := strings.HasPrefix(base, "_") || strings.HasPrefix(base, ".")
		if !isSkippedByHelm {
			found[c.nameOfVendored(child)] = path.Join(c.folder, "charts", base)
		}
	}
	return found
}

// nameOfVendored returns the name of the chart in a folder or an archive, or "" if there is none.
func (c *parentChart) nameOfVendored(name string) string {
	if path.Ext(name) != ".tgz" {
		file, err := c.File(path.Join(name, chartfile.Chart))
		if err != nil {
			return ""
		}
		if metadata, err := chartfile.Parse(file.Content); err == nil {
			return metadata.Name
		}
		return path.Base(name)
	}
	if file, err := c.File(name); err == nil {
		if about, err := helm.ReadAbout(file.Content); err == nil {
			return about.Name
		}
	}
	// The archive may be too large to read, or be stored in Git LFS. Helm names an archive NAME-VERSION.tgz.
	longest := ""
	for _, declared := range c.declared {
		if strings.HasPrefix(path.Base(name), declared.Name+"-") && len(declared.Name) > len(longest) {
			longest = declared.Name
		}
	}
	return longest
}
