//go:build e2e

package e2e

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	// agentValues installs an agent for the cluster prod.
	agentValues = `mode: agent
agent: {cluster: prod, url: 'tls://nats.example:4222', secret: hub}
rbac: {secretNamespaces: [web]}
`
	// richValues names a Secret in each value that can name a Secret.
	richValues = `
repositories:
  - {url: "https://git.example/fleet.git", secret: fleet-write, readSecret: fleet-read}
  - {url: "git@git.example:team/apps.git", secret: apps-key}
config:
  credentials:
    - {url: "oci://git.example", token: {file: /secrets/registry/token}}
    - {url: "https://git.example/charts", token: {file: /secrets/charts/token}}
    - {url: "https://forge.example", caFile: /configmaps/forge-ca/ca.crt}
  forges: [{url: "https://forge.example", kind: gitea, token: {file: /secrets/forge/token}}]
  commit: {signing: {key: {file: /secrets/signing/key}}}
  webhooks: [{name: ci, kind: generic, secret: {file: /secrets/hooks/ci}}]
  slack: {webhook: {file: /secrets/slack/webhook}}
  notifications:
    - name: audit
      webhook: {url: "https://audit.example", secret: {file: /secrets/audit/key}}
      match: {labels: {key: a}}
  api: {tokens: [{name: on-call, role: admin, token: {file: /secrets/on-call/token}}]}
  clusters:
    - {name: hub, inCluster: true, write: {status: true}}
    - {name: prod.eu, agent: true}
    - {name: edge, kubeconfig: /secrets/edge-read/config}
    - {name: lab, kubeconfig: /secrets/lab-read/config, write: {kubeconfig: /secrets/lab-write/config, updates: true}}
rbac: {secretNamespaces: [web], writeNamespaces: [web]}
monitoring: {dashboard: {enabled: true}}
otlp: {endpoint: "http://collector.example:4318"}
networkPolicy: {to: {otlp: [{ports: [{port: 4318}]}]}}
scanner:
  serviceAccount: {annotations: {identity.example/role: reader}, labels: {identity.example/use: "true"}}
  podLabels: {identity.example/use: "true"}
  tolerations: [{key: tools, operator: Exists}]
  env: [{name: OTEL_SERVICE_NAME, value: scanner}]
`
)

func TestEachServiceMountsOnlyItsOwnSecrets(t *testing.T) {
	m := render(t, richValues)
	for service, secrets := range map[string][]string{
		"scanner": {
			"apps-key", "charts", "edge-read", "fleet-read", "hooks", "lab-read", "pawl-stand-in", "registry",
		},
		"policy-engine": nil,
		"git-committer": {"apps-key", "fleet-write", "forge", "lab-write", "signing"},
		"notifier":      {"audit", "on-call", "pawl-api", "slack"},
	} {
		spec := m.workloads["pawl-"+service].Spec.Template.Spec
		var got []string
		for _, volume := range spec.Volumes {
			if volume.Secret != nil {
				got = append(got, volume.Secret.SecretName)
			}
		}
		want := slices.Concat(secrets, []string{"pawl-bus-" + service, "pawl-" + service + "-tls", "pawl-metrics"})
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%s mounts %q, want %q", service, got, want)
		}
		wantToken := service == "scanner" || service == "git-committer"
		if hasToken := *spec.AutomountServiceAccountToken; hasToken != wantToken {
			t.Errorf("%s has a service account's token: %v", service, hasToken)
		}
	}
	config := m.configMaps["pawl-git-committer"].Data["config.yaml"]
	if !strings.Contains(config, "/configmaps/forge-ca/") {
		t.Errorf("git-committer lacks the forge's CA:\n%s", config)
	}
}

func TestPawlReadsEachRenderedConfiguration(t *testing.T) {
	m := render(t, richValues)
	dir := t.TempDir()
	world.Shop("https://charts.example").Write(t, filepath.Join(dir, "fleet"))
	for _, service := range []string{"scanner", "policy-engine", "git-committer", "notifier"} {
		world.Files(m.configMaps["pawl-"+service].Data).Write(t, dir)
		mustSucceed(t, runPawl(t, dir, "list", "fleet", "--config=config.yaml"))
	}
}

func TestThePolicyEngineReachesOnlyTheBusAndTheCollector(t *testing.T) {
	m := render(t, richValues)
	pods := map[string]labels.Set{"elsewhere": {"app": "other"}}
	for name, workload := range m.workloads {
		pods[name] = workload.Spec.Template.Labels
	}
	engine := pods["pawl-policy-engine"]
	for name, other := range pods {
		for _, port := range []int{443, 4222, 6222, 7420, 7480, 8222} {
			isBus := name == "pawl-nats" && port == 4222
			if got := m.mayReach(engine, other, port); got != isBus {
				t.Errorf("the policy-engine may reach %s:%d: %v", name, port, got)
			}
		}
		isNotifier := name == "pawl-notifier"
		if got := m.mayReach(other, engine, 7420); got != isNotifier {
			t.Errorf("%s may reach the policy-engine's API: %v", name, got)
		}
	}
	if !m.mayReach(engine, pods["elsewhere"], 4318) {
		t.Error("the policy-engine cannot reach the collector")
	}
	if !m.mayReach(pods["pawl-scanner"], pods["elsewhere"], 443) {
		t.Error("the scanner cannot reach other hosts")
	}
}

func TestTheChartMatchesTheShippedRolesAndTheTestedNATS(t *testing.T) {
	m := render(t, richValues, "rbac: {argoCDNamespaces: [argocd]}")
	for _, role := range []string{"observer", "argocd", "secrets", "writer"} {
		want := parseManifests(t, world.ReadFiles(t, clusterManifestsDir)[role+".yaml"]).roles["pawl-"+role].Rules
		if got := m.roles["pawl-"+role+"-pawl"].Rules; got == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the rules %v, and in deploy/clusters %v", role, got, want)
		}
	}
	image := m.workloads["pawl-nats"].Spec.Template.Spec.Containers[0].Image
	if image != "nats:"+server.VERSION+"-alpine" {
		t.Errorf("the chart runs %s, and the tests %s", image, server.VERSION)
	}
}

func TestAnAgentIsNotAlertedForTheHubsServices(t *testing.T) {
	text := render(t, agentValues, "monitoring: {prometheusRule: {enabled: true}}").text
	if !strings.Contains(text, "PawlBusUnreachable") || strings.Contains(text, "PawlServiceMissing") {
		t.Errorf("got:\n%s", text)
	}
}

func TestWithoutGeneratedSecretsEveryRenderIsTheSame(t *testing.T) {
	for _, source := range []string{"existing", "cert-manager"} {
		values := "secrets: {generate: false}\ntls: {source: " + source + "}"
		if first := render(t, values); first.text != render(t, values).text || len(first.secrets) > 0 {
			t.Errorf("with %s, two renders differ or there are Secrets", source)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"scaner: {}":                         "scaner",
		"nats: {replicas: 2}":                "/nats/replicas",
		"policyEngine: {serviceAccount: {}}": "serviceAccount",
		"repositories: [{url: 'https://me:pw@git.example/a.git'}]":        "/repositories/0/url",
		"config: {credentials: [{url: 'https://a.example', token: abc}]}": "/config/credentials/0/token",
		"config: {slack: {webhook: {file: webhook}}}":                     "/config/slack/webhook/file",
		"config: {bus: {url: 'nats://a.example'}}":                        "/config/bus",
		"config: {intervall: 1m}":                                         "config.intervall is not a key",
		"config: {shutdownGrace: 1m}":                                     "must be above config.shutdownGrace",
		"repositories: []":                                                "repositories must list at least one",
		"image: {repository: ''}":                                         "image.repository must say",
		"mode: agent":                                                     "needs agent.cluster",
		"mode: single\nconfig: {clusters: [{name: a, agent: true}]}":      "needs mode: services",
		"nats: {existing: {url: 'tls://nats.example'}}":                   "networkPolicy.to.nats needs",
		"otlp: {endpoint: 'http://collector.example'}":                    "networkPolicy.to.otlp needs",
		"fullnameOverride: 1pawl":                                         "must start with a letter",
	} {
		result := helm(t, "template pawl --kube-version=1.34", values)
		if result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s gave %q, want %q", values, result.Stderr, want)
		}
	}
}
