//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// applicationCRD is a minimal definition of Applications. Like Argo CD's own, it has no status subresource.
const applicationCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}`

// argoHubName is what Pawl calls the cluster that has a repository's Applications.
const argoHubName = "in-cluster"

// argoCluster is a real API server with Applications, no Flux, and the RBAC of observer.yaml. It runs no controller, so
// the test writes the statuses that Argo CD would.
type argoCluster struct{ *cluster }

func newArgoCluster(t *testing.T) argoCluster {
	t.Helper()
	skipUnlessInstalled(t, world.KubePrograms...)
	c := &cluster{Kube: world.NewKube(t).ReadyWithoutFlux()}
	c.Kubectl(t, applicationCRD, "create", "-f", "-")
	c.Kubectl(t, "", "wait", "--for=condition=Established", "crd", "--all")
	c.Kubectl(t, "", "apply", "--validate=strict", "-f", clusterManifestsDir+"observer.yaml")
	c.observerKubeconfig = c.AccountKubeconfig("observer")
	return argoCluster{c}
}

// shopApplication returns the Application shop-CLUSTER. sources is the field source or sources, on one line.
func shopApplication(cluster, sources string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-%[1]s
  namespace: argocd
spec:
  project: default
  destination: {name: %[1]s, namespace: web}
  syncPolicy: {automated: {prune: true}}
  %[2]s
`, cluster, sources)
}

// newArgoHub returns a hub whose repository has the files that filesOf returns for staging and for prod, and the given
// pawl.yaml. Its first commit has only that pawl.yaml, because the files may name the repository.
func newArgoHub(t *testing.T, policy string, filesOf func(h *hub, cluster string) world.Files) *hub {
	t.Helper()
	h := &hub{t: t, charts: world.NewCharts(t), slack: world.NewSlack(t), home: t.TempDir()}
	h.charts.Publish("shop", "1.4.2")
	h.remote = world.NewRemote(t, world.Files{"pawl.yaml": policy})
	files := filesOf(h, "staging")
	for name, content := range filesOf(h, "prod") {
		files[name] = content
	}
	h.remote.Commit(addApplications, files)
	return h
}

const addApplications = "Add the Applications"

// argoStatus is what a test says of an Application's status.
type argoStatus struct {
	sync, health string
	// phase is that of a new sync. If it is "", the status keeps the last sync.
	phase string
	// revisions has one item for each source.
	revisions []string
}

func syncedAt(revisions ...string) argoStatus {
	return argoStatus{sync: "Synced", health: "Healthy", phase: "Succeeded", revisions: revisions}
}

func degradedAt(revisions ...string) argoStatus {
	return argoStatus{sync: "Synced", health: "Degraded", phase: "Succeeded", revisions: revisions}
}

// applySpec applies a cluster's Application from git, and leaves its status as it is.
func (a argoCluster) applySpec(h *hub, cluster string) {
	a.apply(h.t, h.remote.File("apps/"+cluster+".yaml"))
}

// report writes the status of a cluster's Application, for its present spec. The messages have secretCanary, because
// Argo CD's errors can quote a Secret's values.
func (a argoCluster) report(t *testing.T, cluster string, status argoStatus) {
	t.Helper()
	name := "application/shop-" + cluster
	get := func(path string) string {
		return a.Kubectl(t, "", "get", "--namespace=argocd", name, "--output=jsonpath={"+path+"}")
	}
	sources := `"source": ` + get(".spec.source")
	revisions := fmt.Sprintf(`"revision": %q`, status.revisions[0])
	if len(status.revisions) > 1 {
		list, err := json.Marshal(status.revisions)
		world.Must(t, err)
		sources = `"sources": ` + get(".spec.sources")
		revisions = `"revisions": ` + string(list)
	}
	now := time.Now().UTC().Format(time.RFC3339)
	fields := []string{
		fmt.Sprintf(`"controllerNamespace": "argocd", "reconciledAt": %q`, now),
		fmt.Sprintf(`"sync": {"status": %q, %s, "comparedTo": {%s}}`, status.sync, revisions, sources),
		fmt.Sprintf(`"health": {"status": %q, "message": %q}`, status.health, secretCanary),
	}
	if status.phase != "" {
		const format = `"operationState": {"phase": %q, "message": %q, "startedAt": %q, "finishedAt": %[3]q, ` +
			`"syncResult": {%s, %s}}`
		fields = append(fields, fmt.Sprintf(format, status.phase, secretCanary, now, revisions, sources))
	}
	if status.phase == "Succeeded" {
		fields = append(fields, fmt.Sprintf(`"history": [{"deployedAt": %q, %s, %s}]`, now, revisions, sources))
	}
	patch := `{"status": {` + strings.Join(fields, ", ") + `}}`
	a.Kubectl(t, "", "patch", "--namespace=argocd", name, "--type=merge", "--patch", patch)
}

// start applies both Applications, reports them as healthy at some revisions, and starts Pawl.
func (a argoCluster) start(h *hub, revisions ...string) {
	for _, cluster := range []string{"staging", "prod"} {
		a.applySpec(h, cluster)
		a.report(h.t, cluster, syncedAt(revisions...))
	}
	h.up(observedEntry(argoHubName, a.cluster))
}

// tip returns the last commit of the hub's repository.
func (h *hub) tip() string { return h.remote.Git("rev-parse", "main") }

// awaitSubjects waits until the commits after addApplications have subjects that start with these texts.
func (h *hub) awaitSubjects(starts ...string) {
	h.t.Helper()
	world.Await(h.t, fmt.Sprintf("there are the commits %q", starts), func() bool {
		return len(h.remote.Subjects()) >= len(starts)+2
	})
	subjects := h.remote.Subjects()[2:]
	for i, subject := range subjects {
		if i >= len(starts) || !strings.HasPrefix(subject, starts[i]) {
			h.t.Fatalf("commits = %q, want %q", subjects, starts)
		}
	}
}
