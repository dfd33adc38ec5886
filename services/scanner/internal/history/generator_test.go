package history_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// model is a fleet that can be changed at random and written out as files.
type model struct {
	random   *rand.Rand
	folder   string
	clusters []string
	apps     []*app
	// broken is the app whose file does not parse, or nil.
	broken *app
}

// style is how an app's version gets into its clusters.
type style int

const (
	inRelease style = iota
	inSource
	inVariable
	inWorkload
)

// app is a release or a workload in the model. Its key never changes, but its names do.
type app struct {
	style                      style
	key, chart, name, helmName string
	version, tag               string
	replicas                   int
	// overlays is indexed like the clusters of the model.
	overlays []overlay
}

// overlay is what one cluster does with an app.
type overlay struct {
	isAbsent bool
	// version is in a patch, or in the cluster's variables. A patch is in git even while it is not applied.
	version             string
	isPatched, isInline bool
}

func newModel(seed uint64) *model {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seeded test
	m := &model{random: random, folder: "apps", clusters: []string{"staging", "prod"}}
	for i, a := range []app{
		{style: inRelease, key: "shop", chart: "web"},
		{style: inRelease, key: "blog", chart: "web"},
		{style: inSource, key: "cart", chart: "cart"},
		{style: inVariable, key: "till", chart: "till"},
		{style: inWorkload, key: "jobs"},
	} {
		a.name = a.key
		a.helmName = a.key
		a.version = "1.4.1"
		a.tag = fmt.Sprint("1.4.", i)
		a.overlays = []overlay{{version: "1.4.2"}, {version: "1.4.0"}}
		m.apps = append(m.apps, &a)
	}
	return m
}

func (m *model) source() *rand.Rand { return m.random }

func (m *model) identify(d *pawlv1.Deployment) identity {
	app := strings.TrimRight(d.GetName(), "x")
	return identity{App: app, IsImage: d.GetImage() != "", Cluster: slices.Index(m.clusters, d.GetCluster())}
}

func (m *model) randomVersion() string { return fmt.Sprint("1.4.", m.random.IntN(12)) }

// change makes one random change.
func (m *model) change() {
	a := m.apps[m.random.IntN(len(m.apps))]
	cluster := m.random.IntN(len(m.clusters))
	inCluster := &a.overlays[cluster]
	// A change that is listed twice is twice as likely.
	changes := []func(){
		func() { a.version = m.randomVersion() },
		func() { a.version = m.randomVersion() },
		func() { a.version = "~1.4" },
		func() { a.tag = m.randomVersion() },
		func() { a.tag = m.randomVersion() },
		func() { a.replicas++ },
		func() { inCluster.version = m.randomVersion() },
		func() { inCluster.version = m.randomVersion() },
		func() { inCluster.isPatched = !inCluster.isPatched },
		func() { inCluster.isPatched = !inCluster.isPatched },
		func() { inCluster.isInline = !inCluster.isInline },
		func() { inCluster.isAbsent = !inCluster.isAbsent },
		func() { a.name += "x" },
		func() { a.helmName += "y" },
		func() { m.clusters[cluster] += "z" },
		func() { m.broken = a },
		func() { m.broken = nil },
		func() { m.broken = nil },
	}
	// A release that is absent while both its name and its file change cannot be recognised.
	if m.broken == nil && !slices.ContainsFunc(m.apps, (*app).isAbsentSomewhere) {
		changes = append(changes, func() { m.folder += "2" })
	}
	changes[m.random.IntN(len(changes))]()
}

func (a *app) isAbsentSomewhere() bool {
	return slices.ContainsFunc(a.overlays, func(inCluster overlay) bool { return inCluster.isAbsent })
}

// files returns the repository that the model describes.
func (m *model) files() git.Memory {
	files := git.Memory{}
	for _, a := range m.apps {
		text := a.manifest()
		if a == m.broken {
			text += "  broken: [\n"
		}
		files[m.folder+"/"+a.key+".yaml"] = []byte(text)
	}
	for i, name := range m.clusters {
		variables := ""
		resources := ""
		patches := ""
		images := ""
		for _, a := range m.apps {
			inCluster := a.overlays[i]
			switch a.style {
			case inVariable:
				variables += "  TILL: " + inCluster.version + "\n"
			case inRelease, inSource:
				files["overlays/"+name+"/"+a.key+".yaml"] = []byte(a.patch(inCluster.version))
			}
			if inCluster.isAbsent {
				continue
			}
			resources += fmt.Sprintf("- ../../%s/%s.yaml\n", m.folder, a.key)
			switch {
			case !inCluster.isPatched || a.style == inVariable:
			case a.style == inWorkload:
				images = fmt.Sprintf("images: [{name: registry.example/jobs, newTag: %s}]\n", inCluster.version)
			case inCluster.isInline && a.style == inRelease:
				patches += fmt.Sprintf(jsonPatch, a.name, inCluster.version)
			default:
				patches += "- path: " + a.key + ".yaml\n"
			}
		}
		kustomization := "resources:\n" + resources + "patches:\n" + patches + images
		files["overlays/"+name+"/kustomization.yaml"] = []byte(kustomization)
		files["clusters/"+name+"/sync.yaml"] = fmt.Appendf(nil, clusterManifest, name, variables)
	}
	return files
}

func (a *app) manifest() string {
	chart := "chart:\n    spec:\n      chart: %s\n      version: %s\n" +
		"      sourceRef: {kind: HelmRepository, name: charts}"
	source := ""
	switch a.style {
	case inRelease:
		chart = fmt.Sprintf(chart, a.chart, a.version)
	case inVariable:
		chart = fmt.Sprintf(chart, a.chart, "${TILL}")
	case inSource:
		chart = "chartRef: {kind: OCIRepository, name: source}"
		url := "url: oci://registry.example/charts/" + a.chart
		source = fmt.Sprintf(sourceManifest, url, strings.TrimPrefix(a.version, "~")) + "---\n"
	case inWorkload:
		return fmt.Sprintf(workloadManifest, a.name, a.replicas, a.tag)
	}
	return source + fmt.Sprintf(releaseManifest, a.name, a.helmName, chart, a.replicas, a.key, a.tag)
}

func (a *app) patch(version string) string {
	if a.style == inSource {
		return fmt.Sprintf(sourceManifest, "interval: 1h", version)
	}
	return fmt.Sprintf(releasePatch, a.name, version)
}

const (
	releaseManifest = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s, namespace: web}
spec:
  releaseName: %s
  %s
  values:
    replicas: %d
    image:
      repository: registry.example/%s
      tag: %s
`
	releasePatch = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s, namespace: web}
spec: {chart: {spec: {version: %s}}}
`
	jsonPatch = `- target: {kind: HelmRelease, name: %s}
  patch: |
    - {op: replace, path: /spec/chart/spec/version, value: %s}
`
	sourceManifest = `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: source, namespace: web}
spec:
  %s
  ref: {tag: "%s"}
`
	workloadManifest = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: web}
spec:
  replicas: %d
  template:
    spec:
      containers:
      - name: main
        image: registry.example/jobs:%s
`
	clusterManifest = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: web}
spec:
  path: ./overlays/%s
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild: {substituteFrom: [{kind: ConfigMap, name: versions}]}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: web}
spec: {url: "https://charts.example"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: versions, namespace: web}
data:
%s`
)
