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
	agentValues = "mode: agent\nagent: {cluster: prod, url: 'tls://nats.example:4222', secret: hub}\nrbac: {secretNamespaces: [web]}\n"
	// richValues names a Secret in each place that can have one.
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
  notifications: [{name: audit, webhook: {url: "https://audit.example", secret: {file: /secrets/audit/key}}, match: {labels: {key: a}}}]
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
	r := render(t, richValues)
	for service, own := range map[string][]string{
		"scanner":       {"apps-key", "charts", "edge-read", "fleet-read", "hooks", "lab-read", "pawl-stand-in", "registry"},
		"policy-engine": nil,
		"git-committer": {"apps-key", "fleet-write", "forge", "lab-write", "signing"},
		"notifier":      {"audit", "on-call", "pawl-api", "slack"},
	} {
		spec := r.workloads["pawl-"+service].Spec.Template.Spec
		var got []string
		for _, volume := range spec.Volumes {
			if volume.Secret != nil {
				got = append(got, volume.Secret.SecretName)
			}
		}
		want := slices.Concat(own, []string{"pawl-bus-" + service, "pawl-" + service + "-tls", "pawl-metrics"})
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%s mounts %q, want %q", service, got, want)
		}
		if hasToken := *spec.AutomountServiceAccountToken; hasToken != (service == "scanner" || service == "git-committer") {
			t.Errorf("%s has a service account's token: %v", service, hasToken)
		}
	}
	if config := r.configMaps["pawl-git-committer"].Data["config.yaml"]; !strings.Contains(config, "/configmaps/forge-ca/") {
		t.Errorf("git-committer lacks the forge's CA:\n%s", config)
	}
}

func TestPawlReadsEachRenderedConfiguration(t *testing.T) {
	r := render(t, richValues)
	dir := t.TempDir()
	world.Shop("https://charts.example").Write(t, filepath.Join(dir, "fleet"))
	for _, service := range []string{"scanner", "policy-engine", "git-committer", "notifier"} {
		world.Files(r.configMaps["pawl-"+service].Data).Write(t, dir)
		succeeded(t, world.Run(t, dir, filepath.Join(bin, "pawl"), "list", "fleet", "--config=config.yaml"))
	}
}

func TestThePolicyEngineReachesOnlyTheBusAndTheCollector(t *testing.T) {
	r := render(t, richValues)
	pods := map[string]labels.Set{"elsewhere": {"app": "other"}}
	for name, workload := range r.workloads {
		pods[name] = workload.Spec.Template.Labels
	}
	for name, other := range pods {
		for _, port := range []int{443, 4222, 6222, 7420, 7480, 8222} {
			if got := r.mayReach(pods["pawl-policy-engine"], other, port); got != (name == "pawl-nats" && port == 4222) {
				t.Errorf("it may reach %s:%d: %v", name, port, got)
			}
		}
		if got := r.mayReach(other, pods["pawl-policy-engine"], 7420); got != (name == "pawl-notifier") {
			t.Errorf("%s may reach its API: %v", name, got)
		}
	}
	if !r.mayReach(pods["pawl-policy-engine"], pods["elsewhere"], 4318) || !r.mayReach(pods["pawl-scanner"], pods["elsewhere"], 443) {
		t.Error("the collector, or for the scanner the outside, is out of reach")
	}
}

func TestTheChartKeepsInStep(t *testing.T) {
	r := render(t, richValues)
	for _, role := range []string{"observer", "secrets", "writer"} {
		want := parseManifests(t, world.ReadFiles(t, shipped)[role+".yaml"]).roles["pawl-"+role].Rules
		if got := r.roles["pawl-"+role+"-pawl"].Rules; got == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the rules %v, and in deploy/clusters %v", role, got, want)
		}
	}
	if image := r.workloads["pawl-nats"].Spec.Template.Spec.Containers[0].Image; image != "nats:"+server.VERSION+"-alpine" {
		t.Errorf("the chart runs %s, and the tests %s", image, server.VERSION)
	}
}

func TestAnAgentIsNotAlertedForTheHubsServices(t *testing.T) {
	text := succeeded(t, helm(t, "template pawl --kube-version=1.34", agentValues, "monitoring: {prometheusRule: {enabled: true}}"))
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
		if result := helm(t, "template pawl --kube-version=1.34", values); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s gave %q, want %q", values, result.Stderr, want)
		}
	}
}
