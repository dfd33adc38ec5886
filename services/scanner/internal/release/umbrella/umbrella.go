// Package umbrella finds the dependencies of the charts that are in the fleet's repositories, whichever tool deploys
// those charts. Each dependency that comes from a chart repository becomes a release, so that its version is a pin.
package umbrella

import (
	"cmp"
	"fmt"
	"path"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/chartfile"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Resolver resolves the dependencies of one fleet's charts.
type Resolver struct {
	Values *values.Cache
	Report *release.Report
}

// Resolve sets Umbrella in each release whose local chart has dependencies, and returns the dependencies' releases.
func (s Resolver) Resolve(releases []*release.Release) []*release.Release {
	var dependencies []*release.Release
	charts := map[release.Chart]*parentChart{}
	for _, r := range releases {
		if r.LocalChart.View == nil {
			continue
		}
		if _, isRead := charts[r.LocalChart]; !isRead {
			charts[r.LocalChart] = s.readChart(r.LocalChart)
		}
		if chart := charts[r.LocalChart]; chart != nil {
			s.addUmbrella(r, chart)
			dependencies = append(dependencies, r.Umbrella.Dependencies...)
		}
	}
	protectLocalDependencies(releases)
	return dependencies
}

// addUmbrella makes a release the parent of its chart's dependencies.
func (s Resolver) addUmbrella(parent *release.Release, chart *parentChart) {
	umbrella := &release.Umbrella{
		Parent:            parent,
		LocalDependencies: chart.local,
		Files:             chart.files,
		Edit: &pawlv1.DependencyEdit{
			LockFile:      chart.lockName,
			RaisesVersion: parent.Git != nil && parent.Git.UpdatesOnlyWithVersion,
		},
		Obstacles: map[*release.Release]string{},
	}
	parent.Umbrella = umbrella
	if len(chart.remote) == 0 {
		return
	}
	valuesObstacle := s.liftValues(parent, chart)
	parent.Message.Umbrella = describe(parent, chart)
	for _, dependency := range chart.remote {
		r := newDependencyRelease(parent, dependency)
		umbrella.Dependencies = append(umbrella.Dependencies, r)
		umbrella.Obstacles[r] = cmp.Or(
			dependency.whyVendored(),
			chart.obstacle,
			valuesObstacle,
			chart.whyLockLosesAlias(parent, dependency),
		)
		if umbrella.Edit.GetRaisesVersion() && umbrella.Obstacles[r] == "" {
			umbrella.Obstacles[r] = chart.whyVersionStays(dependency)
		}
	}
}

// describe returns the umbrella as the parent's message has it. The chart's archive is added once it is stored.
func describe(parent *release.Release, chart *parentChart) *pawlv1.Umbrella {
	message := &pawlv1.Umbrella{
		Parent:        parent.Message.GetName(),
		ParentChart:   parent.Message.GetChart(),
		ChartVersion:  chart.version,
		RaisesVersion: parent.Umbrella.Edit.GetRaisesVersion(),
		Folder:        chart.folder,
	}
	for _, dependency := range chart.remote {
		if dependency.vendoredAt != "" {
			continue
		}
		message.Dependencies = append(message.Dependencies, &pawlv1.Dependency{
			Key:      dependency.key(),
			Chart:    dependency.Name,
			Source:   dependency.source,
			Version:  cmp.Or(dependency.locked, dependency.Version),
			Obstacle: cmp.Or(dependency.unresolved.GetMessage(), chart.lockProblem),
		})
	}
	return message
}

// newDependencyRelease returns a release that is its parent in all but its name, its chart and its version.
func newDependencyRelease(parent *release.Release, dependency *remoteDependency) *release.Release {
	r := new(*parent)
	r.ChartSpec = dependency.entry
	r.Version = dependency.entry.Get("version")
	r.Digest = nil
	r.External = ""
	r.SplitByHand = "no values can override a dependency's version, so " +
		"give each wave its own copy of the chart's folder"
	r.Git = nil
	r.LocalChart = release.Chart{}
	r.ValuesFiles = nil
	r.ValuesWithChart = nil
	r.Values.Values = parent.Umbrella.Values

	message := proto.CloneOf(parent.Message)
	suffix := release.DependencySeparator + dependency.key()
	message.Name += suffix
	message.Chart = dependency.Name
	message.Source = dependency.source
	message.Field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	message.Unresolved = cmp.Or(message.GetUnresolved(), dependency.unresolved)
	message.Digest = ""
	message.Verification = nil
	if parent.Git != nil {
		message.OtherRevision = cmp.Or(parent.Git.OtherRevision, message.GetOtherRevision())
	}
	message.Umbrella.Key = dependency.key()
	message.Lineage = releaseKey(parent.Message, dependency)
	if message.GetCommonName() != "" {
		message.CommonName += suffix
	}
	r.Message = message
	return r
}

// releaseKey is equal for a dependency in each cluster, although each cluster may have a folder of its own for the
// parent. The key is stored, so its parts must not change.
func releaseKey(parent *pawlv1.Release, dependency *remoteDependency) string {
	if parent.GetTool() == pawlv1.Tool_TOOL_ARGO_CD {
		// The names of an Application hold that of its cluster, which its own key leaves out.
		return text.HashID(dependency.Name, parent.GetLineage(), dependency.key())
	}
	return text.HashID(dependency.Name, parent.GetTargetNamespace(), parent.GetHelmName(), dependency.key())
}

// whyLockLosesAlias guards against a fault of Flux, which finds the entries of a lock file by the chart's name. Of two
// versions of one chart it fetches one, and Helm then deletes the objects of the other alias.
func (c *parentChart) whyLockLosesAlias(parent *release.Release, dependency *remoteDependency) string {
	if c.lockName == "" || parent.Message.GetTool() != pawlv1.Tool_TOOL_UNSPECIFIED {
		return ""
	}
	for _, other := range c.remote {
		sharesPin := other.versionSite == dependency.versionSite
		if other != dependency && other.Name == dependency.Name && !sharesPin {
			return fmt.Sprintf("%s has the chart %s twice, and Flux would fetch only one of two versions; "+
				"give both entries one version through a YAML anchor", c.lockName, dependency.Name)
		}
	}
	return ""
}

// whyVersionStays says why the chart's own version cannot be raised with a dependency, or returns "".
func (c *parentChart) whyVersionStays(dependency *remoteDependency) string {
	const format = "Flux deploys a new dependency only with a new version in %s, and %s; " +
		"change that, or set reconcileStrategy: Revision"
	span, err := chartfile.VersionSpan(c.chartFile.Content)
	if err == nil {
		_, err = chartfile.Raise(span.GetValue())
	}
	switch {
	case err != nil:
		return fmt.Sprintf(format, c.chartFile.Path, err)
	case c.versionSite != nil && c.versionSite != dependency.versionSite && c.versionSite.IsShared():
		return fmt.Sprintf(format, c.chartFile.Path, "a YAML alias uses that version too")
	}
	return ""
}

// protectLocalDependencies blocks the pins that would raise the version of a chart which another chart takes by
// file://. That chart's range and its lock file name the version.
func protectLocalDependencies(releases []*release.Release) {
	users := map[string]string{}
	for _, r := range releases {
		if r.Umbrella == nil {
			continue
		}
		for _, local := range r.Umbrella.LocalDependencies {
			users[folderOf(local)] = folderOf(r.LocalChart)
		}
	}
	for _, r := range releases {
		user, isUsed := users[r.Message.GetUmbrella().GetFolder()]
		if !isUsed || !r.Message.GetUmbrella().GetRaisesVersion() {
			continue
		}
		for _, dependency := range r.Umbrella.Dependencies {
			r.Umbrella.Obstacles[dependency] = "Flux deploys a new dependency only with a new version of the chart, " +
				"and the chart in " + user + " depends on the present version; set reconcileStrategy: Revision"
		}
	}
}

// folderOf returns the folder of the fleet that has a chart's Chart.yaml.
func folderOf(chart release.Chart) string {
	file, err := chart.File(path.Join(chart.Dir, chartfile.Chart))
	if err != nil {
		return chart.Dir
	}
	return path.Dir(file.Path)
}

func (s Resolver) warn(file *origin.File, line int, message string) {
	s.Report.Add(problem.Warning(problem.At(file.Path, line), message))
}
