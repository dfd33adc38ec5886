package inventory_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const (
	randomClusters = 4
	workload       = `apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: web}
spec: {template: {spec: {containers: [{name: worker, image: "example.com/worker:1.4.2"}]}}}
`
	annotatedConfig = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: flux-system, annotations: {pawl.dev/chart: "~1"}}
data: {VERSION: 1.4.2}
`
	sharedTemplate = `apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: made, namespace: web}
spec:
  inputsFrom: [{kind: ResourceSetInputProvider, name: made}]
  resources:
  - apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: made, namespace: web}
    spec:
      chart:
        spec:
          chart: made
          version: << inputs.version | quote >>
          sourceRef: {kind: HelmRepository, name: charts}
`
	ownInputs = `apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSetInputProvider
metadata: {name: made, namespace: web}
spec: {type: Static, defaultValues: {version: 1.4.2}}
`
	// syncUpToPath ends in the key of its path.
	syncUpToPath = `apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata: {name: flux, namespace: flux-system}
spec:
  distribution: {version: 2.7.x}
  sync:
    kind: GitRepository
    url: https://git.example/fleet
    ref: refs/heads/main
    path: `
	followingApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: apps, namespace: argocd}
spec: {destination: {name: in-cluster}, source: {repoURL: "https://git.example/fleet", path: argocd}}
`
	chartApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  destination: {name: c1}
  source: {repoURL: "https://charts.example", chart: web, targetRevision: 1.4.2}
`
	localChartRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: local, namespace: web}
spec:
  chart:
    spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}
`
)

// randomFleet is a fleet that takes random commits, of the kinds that tie clusters together and part them again.
type randomFleet struct {
	random   *rand.Rand
	files    files
	observed map[string]inventory.Observed
}

func newRandomFleet(seed uint64) *randomFleet {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must be repeatable
	w := &randomFleet{random: random, files: overlayFleet(randomClusters, 1)}
	w.files["shared/db.yaml"] = namedRelease("db", "1.4.2")
	w.files["templated/cache.yaml"] = namedRelease("cache", "${VERSION}")
	w.files["sets/made.yaml"] = sharedTemplate
	w.files["chart/Chart.yaml"] = "{apiVersion: v2, name: local, version: 1.4.2}\n"
	w.files["chart/values.yaml"] = "replicas: 1\n"
	w.files["clusters/base/queue.yaml"] = appliedFolder("queue", "clusters/base/none")
	w.files["pawl.yaml"] = "rules: [{match: {release: db}, images: patch}]\n"
	if seed%2 == 0 {
		delete(w.files, "clusters/base/queue.yaml")
		w.observed = map[string]inventory.Observed{"misspelt": {IsExpected: true}}
		for i := range randomClusters {
			w.observed[fmt.Sprint("c", i)] = inventory.Observed{IsGoverned: true, TakesUpdates: i < 2}
		}
	}
	return w
}

func (w *randomFleet) cluster() string { return fmt.Sprint("c", w.random.IntN(randomClusters)) }

// optionalFiles returns the files that a commit may add, or remove again.
func (w *randomFleet) optionalFiles() []files {
	cluster := w.cluster()
	own := "clusters/" + cluster + "/"
	variables := "  postBuild:\n    substituteFrom: [{kind: ConfigMap, name: settings}]\n"
	generator := "configMapGenerator: [{name: env, namespace: web, envs: [settings.list]}]\n"
	kubeConfig := "  kubeConfig: {secretRef: {name: " + []string{"edge", w.cluster()}[w.random.IntN(2)] + "}}\n"
	return []files{
		{own + "db.yaml": appliedFolder("db", "shared")},
		{own + "own.yaml": namedRelease("aaa", "1.4.2") + "  values: {image: example.com/aaa:1.4.2}\n"},
		{own + "worker.yaml": workload},
		{own + "settings.yaml": annotatedConfig},
		{own + "cache.yaml": appliedFolder("cache", "templated") + variables},
		{own + "later.yaml": appliedFolder("later", "later/"+cluster)},
		{"later/" + cluster + "/late.yaml": namedRelease("late", "1.4.2")},
		{own + "env/kustomization.yaml": generator, own + "env/settings.list": "VERSION=1.4.2\n"},
		{own + "peer.yaml": appliedFolder("peer", "clusters/"+w.cluster()+"/env")},
		{own + "base.yaml": appliedFolder("base", "clusters/base")},
		{own + "spoke.yaml": appliedFolder("spoke", "shared") + kubeConfig},
		{own + "made.yaml": appliedFolder("made", "sets") + "---\n" + ownInputs},
		{own + "instance.yaml": syncUpToPath + "clusters/" + cluster + "\n"},
		{"instances/" + cluster + ".yaml": syncUpToPath + "clusters/" + cluster + "\n"},
		{own + "local.yaml": localChartRelease},
		{"shared/worker.yaml": workload},
		{"unused/" + cluster + ".yaml": shop},
		{"helmfile.yaml": "releases: []\n"},
	}
}

// disruptiveFiles returns files that keep a fleet from being read in parts, or that concern every cluster.
func (w *randomFleet) disruptiveFiles() []files {
	own := "clusters/" + w.cluster() + "/"
	return []files{
		{own + "broken.yaml": "kind: HelmRelease\n  chartRef: [\n"},
		{own + "link.yaml": "-> ../../shared/db.yaml"},
		{"Makefile": "VERSION = 1.4.2 # pawl: follows db\n"},
		{own + "argocd.yaml": followingApplication, "argocd/web.yaml": chartApplication},
		{"argocd/web.yaml": chartApplication},
		{own + "examples/web.yaml": chartApplication},
		{".sourceignore": "worker.yaml\n"},
		{"clusters/new/db.yaml": appliedFolder("db", "shared")},
	}
}

// toggle adds one of some groups of files, or removes it if the fleet has it.
func (w *randomFleet) toggle(choices []files) []string {
	chosen := choices[w.random.IntN(len(choices))]
	for name, content := range chosen {
		if _, exists := w.files[name]; exists {
			delete(w.files, name)
		} else {
			w.files[name] = content
		}
	}
	return slices.Sorted(maps.Keys(chosen))
}

// change makes one random commit, or has a cluster report other contents. It describes what it has done.
func (w *randomFleet) change() string {
	switch choice := w.random.IntN(20); {
	case choice < 11:
		return fmt.Sprint("toggle ", w.toggle(w.optionalFiles()))
	case choice < 13 && w.observed != nil:
		return "a report of " + w.report()
	}
	names := slices.Sorted(maps.Keys(w.files))
	name := names[w.random.IntN(len(names))]
	if !strings.HasPrefix(w.files[name], "-> ") {
		w.files[name] = "# A comment.\n" + strings.Replace(w.files[name], "1.4.2", "1.4.3", 1)
	}
	return "edit " + name
}

func (w *randomFleet) report() string {
	name := w.cluster()
	cluster := w.observed[name]
	release := []string{"aaa", "db", "app0"}[w.random.IntN(3)]
	cluster.Contents = &pawlv1.ClusterContents{
		KubeVersion: fmt.Sprint("1.3", w.random.IntN(4), ".0"),
		Objects: []*pawlv1.LiveObject{
			{Kind: "HelmRelease", Namespace: "web", Name: release, Manifest: []byte(namedRelease(release, "1.4.2"))},
		},
	}
	w.observed = maps.Clone(w.observed)
	w.observed[name] = cluster
	return name
}

func (w *randomFleet) readWith(t *testing.T, reader *inventory.Reader, tree git.Tree) *pawlv1.Inventory {
	t.Helper()
	reader.StoreChart = func(_ context.Context, archive []byte) (string, error) { return git.BlobID(archive), nil }
	reader.StoreResources = func(_ context.Context, resources *pawlv1.CustomResources) (string, error) {
		return text.HashID(resources.String()), nil
	}
	reader.Observe(w.observed)
	return mustReadTree(t, reader, tree)
}

func TestReadingCommitByCommitEqualsReadingFromScratch(t *testing.T) {
	const (
		fleets  = 6
		commits = 20
	)
	var partialReads, batchedReads int
	for seed := range uint64(fleets) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			partial, batched := readRandomCommits(t, seed, commits)
			partialReads += partial
			batchedReads += batched
		})
	}
	if least := fleets * commits / 4; partialReads < least && !t.Failed() {
		t.Errorf("only %d readings have kept a cluster, want at least %d", partialReads, least)
	}
	if least := fleets * commits / 2; batchedReads < least && !t.Failed() {
		t.Errorf("only %d readings were done in batches, want at least %d", batchedReads, least)
	}
	t.Logf("of %d readings, %d have kept a cluster and %d were in batches", fleets*commits, partialReads, batchedReads)
}

func TestEachDisruptiveCommitIsReadAsFromScratch(t *testing.T) {
	w := newRandomFleet(1)
	reader := &inventory.Reader{KeepsTraced: true}
	for _, added := range w.disruptiveFiles() {
		disrupted := maps.Clone(w.files)
		maps.Copy(disrupted, added)
		for _, state := range []files{w.files, disrupted} {
			tree := commitOf(state)
			change := fmt.Sprint("around ", slices.Sorted(maps.Keys(added)))
			fromScratch := w.readWith(t, &inventory.Reader{}, tree)
			expectSameInventory(t, w.readWith(t, reader, tree), fromScratch, change)
			batched := &inventory.Reader{}
			batched.SetBatchSize(1)
			expectSameInventory(t, w.readWith(t, batched, tree), fromScratch, "batches "+change)
		}
	}
}

// readRandomCommits returns how many of the readings have kept some cluster, and how many could be done in batches.
func readRandomCommits(t *testing.T, seed uint64, commits int) (partialReads, batchedReads int) {
	t.Helper()
	w := newRandomFleet(seed)
	reader := &inventory.Reader{KeepsTraced: true}
	reader.SetBatchSize(int(seed / 2 % 3)) // 0 leaves a small fleet in one piece
	var previous, previousCopy *pawlv1.Inventory
	var changes []string
	for range commits {
		// A disruptive file is there for one commit, so that most commits can be read in parts.
		undisturbed := maps.Clone(w.files)
		isDisrupted := w.random.IntN(10) == 0
		if isDisrupted {
			changes = append(changes, fmt.Sprint("for one commit ", w.toggle(w.disruptiveFiles())))
		}
		var tree git.Tree = commitOf(w.files)
		if seed%3 == 0 {
			tree = maps.Clone(w.files) // as a directory
		}
		found := w.readWith(t, reader, tree)
		fromScratch := w.readWith(t, &inventory.Reader{}, tree)
		expectSameInventory(t, found, fromScratch, strings.Join(changes, "; "))
		batched := &inventory.Reader{}
		batched.SetBatchSize(1 + w.random.IntN(2))
		expectSameInventory(t, w.readWith(t, batched, tree), fromScratch, "batches; "+strings.Join(changes, "; "))
		if !batched.HasGivenUpOnBatches() {
			batchedReads++
		}
		expectSameInventory(t, previous, previousCopy, "a later reading")
		if len(tracedAgain(previous, found)) < len(found.GetClusters()) {
			partialReads++
		}
		previous = found
		previousCopy = proto.CloneOf(found)
		w.files = undisturbed
		changes = append(changes, w.change())
	}
	return partialReads, batchedReads
}

func TestOldTreesInBatchesEqualOldTreesAtOnce(t *testing.T) {
	const commits = 15
	rules := &policy.File{}
	batchedReads := 0
	for seed := range uint64(4) {
		w := newRandomFleet(seed)
		reader := &inventory.Reader{}
		var changes []string
		for range commits {
			if reader.HasGivenUpOnBatches() {
				reader = &inventory.Reader{}
			}
			reader.SetBatchSize(1 + int(seed/2))
			changes = append(changes, w.change())
			if w.random.IntN(5) == 0 {
				changes = append(changes, fmt.Sprint("toggle ", w.toggle(w.disruptiveFiles())))
			}
			atOnce := &inventory.Reader{}
			atOnce.Observe(w.observed)
			reader.Observe(w.observed)
			got, err := reader.Deployments(t.Context(), commitOf(w.files), rules)
			want, wantErr := atOnce.Deployments(t.Context(), commitOf(w.files), rules)
			if err != nil || wantErr != nil || !proto.Equal(got, want) {
				t.Fatalf("after %s:\n%v (%v)\nwant\n%v (%v)", strings.Join(changes, "; "), got, err, want, wantErr)
			}
			if !reader.HasGivenUpOnBatches() {
				batchedReads++
			}
		}
	}
	if batchedReads < commits {
		t.Errorf("only %d trees were built in batches", batchedReads)
	}
}
