//go:build e2e

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// liveSecrets returns the files of a fleet, and the objects that its cluster has. The objects have secretCanary in a
// Secret for each way in which a Secret can be used, and in the fields that Flux would have filled in from a Secret.
// In the manifests below, @ is a placeholder for secretCanary.
func liveSecrets() (inGit world.Files, inCluster string) {
	shop := world.HelmRelease("shop", "1.4.2", "chart=~1.4", "preflight=strict") +
		"  values: {password: '${S}', image: {repository: a/b, tag: '${S}'}, " +
		"a: {own: 1}, names: {b: 1, 'true': 1, filled: 1}}\n" +
		"  valuesFrom:\n" +
		"  - {kind: ConfigMap, name: filled}\n" +
		"  - {kind: Secret, name: all, valuesKey: map}\n" +
		"  - {kind: Secret, name: all, valuesKey: scalar, targetPath: t}\n" +
		"  - {kind: Secret, name: all, valuesKey: looks, targetPath: u}\n" +
		"  - {kind: Secret, name: all, valuesKey: list, targetPath: w}\n"
	broken := world.HelmRelease("broken", "1.0.0") +
		"  valuesFrom: [{kind: Secret, name: all, valuesKey: bad}, " +
		"{kind: Secret, name: all, valuesKey: pair, targetPath: v}]\n"
	kustomization := "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, " +
		"metadata: {name: apps, namespace: web}, spec: {interval: 1h, prune: false, path: ./apps,\n" +
		"  sourceRef: {kind: GitRepository, name: flux-system}, " +
		"postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}}"
	inGit = world.Files{"clusters/prod/shop.yaml": kustomization, "apps/shop.yaml": shop, "apps/broken.yaml": broken}

	objects := []string{
		kustomization,
		withFluxLabels(strings.ReplaceAll(shop, "${S}", "@")),
		withFluxLabels(broken),
		withFluxLabels(world.HelmRelease("asks", "1.0.0", "delivery=cluster", "hold=@") + "  values: {a: '@'}"),
		`{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: web}, stringData: {S: "@", PAIR: "@: 1"}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: unrelated, namespace: web}, stringData: {a: "@"}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: all, namespace: web}, stringData: {` +
			`map: "a: {b: [@], on: true, @: 1}", "@": x, scalar: "@", looks: "@: 1", list: "{@,1}", ` +
			`bad: "a: [@", pair: "x,@=1", unused: "@: 1"}}`,
		withFluxLabels("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: filled\n  namespace: web\n" +
			"data: {values.yaml: 'filled: @'}"),
	}
	return inGit, strings.ReplaceAll(strings.Join(objects, "\n---\n"), "@", secretCanary)
}

func (p clusterPair) testAgent(t *testing.T) {
	prod := p.prod
	t.Setenv("HUB_PASSWORD", "for-the-hub")
	t.Setenv("PROD_PASSWORD", "for-prod")
	address := world.NewNATSWith(t, clusterManifestsDir+"nats-users.conf")
	listener, err := nats.Connect(address, nats.UserInfo("hub", "for-the-hub"))
	world.Must(t, err)
	defer listener.Close()
	everything, err := listener.SubscribeSync(">")
	world.Must(t, errors.Join(err, listener.Flush()))

	inGit, inCluster := liveSecrets()
	prod.apply(t, inCluster)
	prod.setReleaseStatus(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	i := install(t, "nats://hub:for-the-hub@"+address,
		"clusters: [{name: prod, agent: true, staleAfter: 2s}, {name: staging, agent: true}]\n")
	h := &hub{
		t:       t,
		charts:  i.charts,
		remote:  i.remote,
		slack:   i.slack,
		home:    t.TempDir(),
		process: i.processes["notifier"],
	}
	h.remote.Commit("Add secrets", inGit)
	h.charts.Publish("shop", "1.4.9")
	h.pawl("scan")
	h.awaitDecision("shop", "prod", "waiting", "cluster prod has not reported yet")

	// Both agents log in as prod, so the bus must refuse the agent that reports as staging.
	config := writeConfigFile(t, h.home, fmt.Sprintf("bus: {url: %q, username: prod, password: for-prod}", address))
	startAgent := func(clusterName string) *world.Process {
		return world.Start(t, world.Env(h.home), serviceBinary("scanner"),
			"--config", config, "--cluster", clusterName, "--kubeconfig", prod.observerKubeconfig)
	}
	agent := startAgent("prod")
	impostor := startAgent("staging")
	h.awaitCommits("Add secrets", updateSubject, updateSubject)
	world.Await(t, "the bus refuses a report for another cluster", func() bool {
		return strings.Contains(impostor.Log(), `Permissions Violation for Publish to \"pawl.observations.staging\"`)
	})
	h.awaitDecision("shop", "staging", "stale")

	seen := map[string]string{"output": h.pawl("values", "shop", "--cluster=prod", "--origins")}
	const standIns = `(?s)- pawl-secret-.*own: 1.*pawl-key-.*"true": true.*filled: pawl-secret-.*` +
		`password: pawl-secret-.*t: pawl-secret-.*u: pawl-secret-.*- pawl-secret-.*- \d{6}`
	if !matches(standIns, seen["output"]) {
		t.Errorf("values:\n%s", seen["output"])
	}
	for _, args := range [][]string{
		{"status", "-o", "json"},
		{"list"},
		{"values", "broken"},
		{"explain", "shop"},
		{"diff", "shop", "--to", "1.4.2"},
		{"history"},
	} {
		seen["output"] += h.pawl(args...)
	}
	agent.Kill()
	h.awaitDecision("shop", "prod", "1.4.2 stale")
	if status := h.pawl("status"); !matches(`prod +agent +v1.* has a stale observation`, status) {
		t.Errorf("status:\n%s", status)
	}

	for name, content := range world.ReadFiles(t, h.home) {
		seen["the agent's "+name] = content
	}
	seen["logs"] = agent.Log()
	i.collectSentData(seen, listener, everything)
	expectNoCanary(t, seen, base64.StdEncoding.EncodeToString([]byte(secretCanary)))

	secretReads := prod.requestsMatching(`"resource":"secrets"`)
	isUnreferenced := func(request string) bool { return !matches(`metadata.name%3D(all|vars)\b`, request) }
	if len(secretReads) == 0 || slices.ContainsFunc(secretReads, isUnreferenced) {
		t.Errorf("the agent read no Secret, or a Secret that nothing refers to: %q", secretReads)
	}
}
