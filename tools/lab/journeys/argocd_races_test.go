package journeys

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// racedSet is an ApplicationSet whose Applications all share one pin.
const racedSet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: shop, namespace: argocd}
spec:
  generators:
  - git: {repoURL: "$REMOTE", revision: HEAD, files: [{path: "targets/*.json"}]}
  - git: {repoURL: "$REMOTE", revision: HEAD, directories: [{path: "sites/*"}], values: {name: "{{path.basename}}"}}
  - clusters: {selector: {matchLabels: {tier: web}}, values: {name: "{{name}}"}}
  template:
    metadata: {name: "shop-{{values.name}}"}
    spec:
      destination: {name: "{{values.name}}", namespace: web}
      syncPolicy: {automated: {}}
      sources:
      - {repoURL: "$REMOTE", ref: fleet}
      - repoURL: "$CHARTS"
        chart: shop
        targetRevision: 1.4.2
        helm: {valueFiles: [$fleet/values/all.yaml, $fleet/values/more.yaml], ignoreMissingValueFiles: true}
`

func racedApplication(name, folder string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: " + name + ", namespace: argocd}, " +
		"spec: {destination: {name: in-cluster}, source: {repoURL: '$REMOTE', path: " + folder + "}}}"
}

const heldRules = `rules: [{chart: patch}, {match: {cluster: "held*"}, hold: Not yet, optional: true}]`

func racedSecret(name, tier string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", namespace: argocd, " +
		"labels: {argocd.argoproj.io/secret-type: cluster, tier: " + tier + "}}, " +
		"stringData: {name: " + name + ", server: 'https://" + name + ".example'}}"
}

// Each race either gives the pin a cluster that is held, or gives it values with which the new version fails.
func TestNoWriteOnStaleInputsOfArgoCD(t *testing.T) {
	const secretAsJSON = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x", "namespace": "argocd",
		"labels": {"argocd.argoproj.io/secret-type": "cluster", "tier": "web"}},
		"stringData": {"name": "held-2", "server": "https://x.example"}}`
	races := map[string]world.Files{
		harmless:                     {"docs/notes.md": "Notes"},
		"a values file changes":      {"values/all.yaml": "legacy: true"},
		"a values file appears":      {"values/more.yaml": "legacy: true"},
		"a generator's file changes": {"targets/a.json": `{"values": {"name": "held-2"}}`},
		"a generator's file appears": {"targets/b.json": `{"values": {"name": "held-2"}}`},
		"a folder appears":           {"sites/held-2/README.md": "A site"},
		"a cluster Secret changes":   {"argocd/held.yaml": racedSecret("held-1", "web")},
		"a JSON manifest appears":    {"argocd/x.json": secretAsJSON},
	}
	runRaces(t, races, world.Files{
		"root.yaml":            racedApplication("root", "argocd"),
		"argocd/set.yaml":      racedSet,
		"argocd/held.yaml":     racedSecret("held-1", "none"),
		"targets/a.json":       `{"values": {"name": "staging"}}`,
		"sites/edge/README.md": "A site",
		"values/all.yaml":      "legacy: false",
	})
}

func TestNoWriteOnStaleInputsOfAnUmbrellaChart(t *testing.T) {
	races := map[string]world.Files{
		"an override file appears": {"web/.argocd-source-web.yaml": "helm: {valuesObject: {shop: {legacy: true}}}"},
		"a stale lock appears":     {"web/Chart.lock": "{dependencies: [], digest: 'sha256:0'}"},
		"its values appear":        {"web/values.yaml": "shop: {legacy: true}"},
		"another Application appears": {
			"other.yaml": strings.Replace(racedApplication("other", "web"), "in-cluster", "held-1", 1),
		},
	}
	runRaces(t, races, world.Files{
		"app.yaml": racedApplication("web", "web"),
		"web/Chart.yaml": "{apiVersion: v2, name: web, version: 0.1.0, " +
			"dependencies: [{name: shop, version: 1.4.2, repository: '$CHARTS'}]}",
	})
}

func TestNoWriteOnStaleValuesOfAnAppOfApps(t *testing.T) {
	const template = `{{- range .Values.clusters }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: "shop-{{ . }}", namespace: argocd}
spec:
  destination: {name: "{{ . }}", namespace: web}
  source: {repoURL: "$CHARTS", chart: shop, targetRevision: "{{ $.Values.version }}"}
{{- end }}
`
	const withValues = "apps, helm: {valueFiles: [../values/a.yaml, ../values/b.yaml], ignoreMissingValueFiles: true}"
	races := map[string]world.Files{
		"a values file changes": {"values/a.yaml": "clusters: [staging, held-1]"},
		"a values file appears": {"values/b.yaml": "clusters: [staging, held-1]"},
	}
	runRaces(t, races, world.Files{
		"root.yaml":               racedApplication("root", withValues),
		"apps/Chart.yaml":         "{apiVersion: v2, name: apps, version: 0.1.0}",
		"apps/values.yaml":        "version: 1.4.2",
		"apps/templates/all.yaml": template,
		"values/a.yaml":           "clusters: [staging]",
	})
}

// harmless names the race after which the update must still be written.
const harmless = "an unrelated file"

// runRaces commits each race to a fleet of its own, just before Pawl pushes an update of shop.
func runRaces(t *testing.T, races map[string]world.Files, fleet world.Files) {
	t.Helper()
	for name, race := range races {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			charts := world.NewCharts(t)
			charts.Publish("shop", "1.4.2")
			charts.PublishArchive("shop", "1.4.9", world.Archive(t, "shop", "1.4.9", world.Files{
				"templates/check.yaml": `{{ if .Values.legacy }}{{ fail "legacy is gone" }}{{ end }}`,
			}))
			remote := world.NewRemote(t, world.Files{"pawl.yaml": heldRules})
			addresses := strings.NewReplacer("$REMOTE", remote.Address, "$CHARTS", charts.URL)
			commit := func(subject string, templates world.Files) {
				files := world.Files{}
				for path, content := range templates {
					files[path] = addresses.Replace(content)
				}
				remote.Commit(subject, files)
			}
			commit("Add the releases", fleet)
			remote.BeforePush(func(push int) {
				if push == 1 {
					commit("Race", race)
				}
			})
			pawl(t, t.TempDir(), 0, "apply", remote.Address)
			want := []string{initialSubject, "Add the releases", "Race"}
			if name == harmless {
				want = append(want, updateSubject)
			}
			expectSubjects(t, remote, want...)
		})
	}
}
