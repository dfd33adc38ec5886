// Package reference generates the fleet that speed is measured on.
package reference

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// Every release is at Current and due for Target. Each cluster has one of each of Charts, which Repositories share.
const (
	Current, Target = "1.4.2", "1.4.9"
	Charts          = 30
	Repositories    = 5
)

// Solo is the chart that has one pin in the whole fleet, if there is one.
const Solo = "solo"

// Shape is what may vary.
type Shape struct {
	Clusters int
	// BigIndex is the size in bytes that the first repository's index is padded to.
	BigIndex int
	// HasSolo adds a release of Solo to the first cluster. It comes from the last repository.
	HasSolo bool
	// HasOverlays gives each release a folder and a Flux Kustomization of its own.
	HasOverlays bool
	// Commits counts a bot's commits after the first. It needs HasOverlays.
	Commits int
}

// The usual shapes.
var (
	Standard = Shape{Clusters: 15, BigIndex: 28_000_000}
	Tenfold  = Shape{Clusters: 150, BigIndex: 28_000_000}

	WithOverlays = Shape{Clusters: 15, HasOverlays: true}
	WithHistory  = Shape{Clusters: 15, HasOverlays: true, Commits: 5000}
)

// Fleet is a git remote, and the chart repositories that it names.
type Fleet struct {
	Shape
	Files        world.Files
	Remote       *world.Remote
	Repositories []*Repository

	first string
}

func chartName(n int) string { return fmt.Sprintf("app-%02d", n) }

// ClusterDir is the folder of a cluster, counted from 0.
func ClusterDir(n int) string { return fmt.Sprintf("clusters/site-%04d/", n) }

// New generates one and serves it.
func New(t world.T, shape Shape) *Fleet {
	f := &Fleet{Shape: shape, Files: world.Files{}}
	var sources []string
	for n := range Repositories {
		r := newRepository(t)
		// The wanted charts lie in the middle of the padding.
		if n == 0 {
			r.padTo(shape.BigIndex / 2)
		}
		for chart := n * Charts / Repositories; chart < (n+1)*Charts/Repositories; chart++ {
			r.addChart(chartName(chart), true, chart%5 == 0)
		}
		if n == 0 {
			r.padTo(shape.BigIndex)
		}
		f.Repositories = append(f.Repositories, r)
		sources = append(sources, strings.Replace(world.HelmRepository(r.URL), "name: charts", fmt.Sprint("name: charts-", n), 1))
	}
	for cluster := range shape.Clusters {
		f.addCluster(cluster, strings.Join(sources, "---\n"))
	}
	if shape.HasSolo {
		f.Repositories[Repositories-1].addChart(Solo, true, false)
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
	f.first = f.Remote.Git("rev-parse", "main")
	return f
}

func (f *Fleet) addCluster(n int, sources string) {
	dir := ClusterDir(n)
	f.Files[dir+"kustomization.yaml"] = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n- sources.yaml\n- settings.yaml\n"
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
	f.Files[dir+name+".yaml"] = strings.Replace(world.HelmRelease(name, Current, "chart=~1.4"), "name: charts", fmt.Sprint("name: charts-", repository), 1) + `  valuesFrom:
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

// Releases counts them all.
func (f *Fleet) Releases() int {
	if f.HasSolo {
		return f.Clusters*Charts + 1
	}
	return f.Clusters * Charts
}

// Updated counts the releases that git has at Target.
func (f *Fleet) Updated() int {
	return strings.Count(f.Remote.Git("diff", "--unified=0", f.first, "main")+"\n", "\n+      version: "+Target+"\n")
}

// Reset takes back all that has been pushed.
func (f *Fleet) Reset() {
	f.Remote.Git("update-ref", "refs/heads/main", f.first)
	f.Remote.Git("gc", "--quiet", "--prune=now")
}
