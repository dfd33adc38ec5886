// Package reference generates the fleets on which Pawl's speed is measured.
package reference

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	// Current is the version at which every release starts.
	Current = "1.4.2"
	// Target is the version that every release is due for.
	Target = "1.4.9"
	// Charts is the number of charts. Each cluster has one release of each chart.
	Charts = 30
	// Repositories is the number of chart repositories, among which the charts are divided evenly.
	Repositories = 5
)

// Solo is the name of the chart that Shape.HasSolo adds. It has a single pin in the whole fleet.
const Solo = "solo"

// SoloFile returns the file that has the release of Solo.
func (s Shape) SoloFile() string {
	if s.HasOverlays {
		return "apps/site-0000/solo/release.yaml"
	}
	return ClusterDir(0) + Solo + ".yaml"
}

// Shape holds the parameters of a generated fleet.
type Shape struct {
	Clusters int
	// IndexSize is the size in bytes that the first repository's index is padded to.
	IndexSize int
	// HasSolo adds a release of Solo, from the last repository, to the first cluster.
	HasSolo bool
	// HasOverlays gives each release a folder and a Flux Kustomization of its own.
	HasOverlays bool
	// Commits is the number of commits that a bot makes after the first commit. It needs HasOverlays.
	Commits int
}

// The shapes that the benchmark uses most.
var (
	Flat         = Shape{Clusters: 15, IndexSize: 28_000_000}
	WithOverlays = Shape{Clusters: 15, HasOverlays: true}
	WithHistory  = Shape{Clusters: 15, HasOverlays: true, Commits: 5000}
)

// Fleet is a git remote, and the chart repositories that it names.
type Fleet struct {
	Shape
	Files        world.Files
	Remote       *world.Remote
	Repositories []*Repository

	// firstCommit is the tip of main before Pawl has pushed anything.
	firstCommit string
}

func chartName(n int) string { return fmt.Sprintf("app-%02d", n) }

// ClusterDir returns the folder of cluster n, with a trailing slash. Clusters are numbered from 0.
func ClusterDir(n int) string { return fmt.Sprintf("clusters/site-%04d/", n) }

// withSourceName makes a manifest name chart repository n in place of the default source, "charts".
func withSourceName(manifest string, n int) string {
	return strings.Replace(manifest, "name: charts", fmt.Sprint("name: charts-", n), 1)
}

// New generates a fleet, and starts its git remote and chart repositories.
func New(t world.T, shape Shape) *Fleet {
	f := &Fleet{Shape: shape, Files: world.Files{}}
	var sources []string
	for n := range Repositories {
		r := newRepository(t)
		// The charts in use lie in the middle of the padding.
		if n == 0 {
			r.padTo(shape.IndexSize / 2)
		}
		for chart := n * Charts / Repositories; chart < (n+1)*Charts/Repositories; chart++ {
			r.addChart(chartName(chart), chartOptions{hasArchives: true, targetRewritesLine: chart%5 == 0})
		}
		if n == 0 {
			r.padTo(shape.IndexSize)
		}
		f.Repositories = append(f.Repositories, r)
		sources = append(sources, withSourceName(world.HelmRepository(r.URL), n))
	}
	for cluster := range shape.Clusters {
		f.addCluster(cluster, strings.Join(sources, "---\n"))
	}
	if shape.HasSolo {
		f.Repositories[Repositories-1].addChart(Solo, chartOptions{hasArchives: true})
		f.addRelease(ClusterDir(0), Solo, Repositories-1)
	}
	f.Remote = world.NewRemote(t, f.Files)
	if shape.Commits > 0 {
		f.addHistory(shape.Commits)
		// git fast-import makes poorer deltas than a forge has.
		f.Remote.Git("repack", "-adfq")
	}
	// A forge keeps its repositories packed.
	f.Remote.Git("gc", "--quiet")
	f.firstCommit = f.Remote.Git("rev-parse", "main")
	return f
}

func (f *Fleet) addCluster(n int, sources string) {
	dir := ClusterDir(n)
	f.Files[dir+"kustomization.yaml"] = `apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- sources.yaml
- settings.yaml
`
	f.Files[dir+"sources.yaml"] = sources
	f.Files[dir+"settings.yaml"] = fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-values
  namespace: web
data:
  values.yaml: |
    cluster:
      name: site-%04[1]d
      region: region-%[2]d
    ingress:
      className: nginx
      domain: site-%04[1]d.example.org
`, n, n%4)
	for chart := range Charts {
		f.addRelease(dir, chartName(chart), chart*Repositories/Charts)
	}
}

func (f *Fleet) addRelease(dir, name string, repository int) {
	f.Files[dir+"kustomization.yaml"] += "- " + name + ".yaml\n"
	release := withSourceName(world.HelmRelease(name, Current, "chart=~1.4"), repository)
	f.Files[dir+name+".yaml"] = release + `  valuesFrom:
  - kind: ConfigMap
    name: cluster-values
  values:
    replicaCount: 2
    logLevel: warn
    ingress:
      enabled: true
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
`
	if f.HasOverlays {
		f.addOverlay(dir, name)
	}
}

// Releases returns the number of releases in the fleet.
func (f *Fleet) Releases() int {
	if f.HasSolo {
		return f.Clusters*Charts + 1
	}
	return f.Clusters * Charts
}

// Updated counts the releases that git has at Target.
func (f *Fleet) Updated() int {
	diff := f.Remote.Git("diff", "--unified=0", f.firstCommit, "main")
	return strings.Count(diff+"\n", "\n+      version: "+Target+"\n")
}

// Reset removes every commit that has been pushed since the fleet was generated.
func (f *Fleet) Reset() {
	f.Remote.Git("update-ref", "refs/heads/main", f.firstCommit)
	f.Remote.Git("gc", "--quiet", "--prune=now")
}
