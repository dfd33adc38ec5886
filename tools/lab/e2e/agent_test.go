//go:build e2e

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// liveSecrets has the marker in a Secret in every use, and in what Flux would have filled in from one.
func liveSecrets() (inGit world.Files, inCluster string) {
	from := "  valuesFrom:\n  - {kind: ConfigMap, name: filled}\n  - {kind: Secret, name: all, valuesKey: map}\n" +
		"  - {kind: Secret, name: all, valuesKey: scalar, targetPath: t}\n  - {kind: Secret, name: all, valuesKey: looks, targetPath: u}\n  - {kind: Secret, name: all, valuesKey: list, targetPath: w}\n"
	broken := world.HelmRelease("broken", "1.0.0") + "  valuesFrom: [{kind: Secret, name: all, valuesKey: bad}, {kind: Secret, name: all, valuesKey: pair, targetPath: v}]\n"
	shop := world.HelmRelease("shop", "1.4.2", "chart=~1.4", "preflight=strict") + "  values: {password: '${S}', image: {repository: a/b, tag: '${S}'}, a: {own: 1}, names: {b: 1, 'true': 1, filled: 1}}\n" + from
	kustomization := `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, namespace: web}, spec: {interval: 1h, prune: false, path: ./apps,
  sourceRef: {kind: GitRepository, name: flux-system}, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}}`
	inCluster = strings.Join([]string{
		kustomization, owned(strings.ReplaceAll(shop, "${S}", "@")), owned(broken), owned(world.HelmRelease("asks", "1.0.0", "delivery=cluster", "hold=@") + "  values: {a: '@'}"),
		`{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: web}, stringData: {S: "@", PAIR: "@: 1"}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: unrelated, namespace: web}, stringData: {a: "@"}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: all, namespace: web}, stringData: {map: "a: {b: [@], on: true, @: 1}", "@": x, scalar: "@", looks: "@: 1", list: "{@,1}", bad: "a: [@", pair: "x,@=1", unused: "@: 1"}}`,
		owned("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: filled\n  namespace: web\ndata: {values.yaml: 'filled: @'}"),
	}, "\n---\n")
	return world.Files{"clusters/prod/shop.yaml": kustomization, "apps/shop.yaml": shop, "apps/broken.yaml": broken}, strings.ReplaceAll(inCluster, "@", marker)
}

func (p pair) testAgent(t *testing.T) {
	prod := p.prod
	t.Setenv("HUB_PASSWORD", "for-the-hub")
	t.Setenv("PROD_PASSWORD", "for-prod")
	address := world.NewNATSWith(t, shipped+"nats-users.conf")
	listener, err := nats.Connect(address, nats.UserInfo("hub", "for-the-hub"))
	world.Must(t, err)
	defer listener.Close()
	everything, err := listener.SubscribeSync(">")
	world.Must(t, errors.Join(err, listener.Flush()))

	inGit, inCluster := liveSecrets()
	prod.apply(t, inCluster)
	prod.conclude(t, "shop", "InstallSucceeded", "1.4.2:deployed")
	i := install(t, "nats://hub:for-the-hub@"+address, "clusters: [{name: prod, agent: true, staleAfter: 2s}, {name: staging, agent: true}]\n")
	h := &hub{t: t, charts: i.charts, remote: i.remote, slack: i.slack, home: t.TempDir(), process: i.processes["notifier"]}
	h.remote.Commit("Add secrets", inGit)
	h.charts.Publish("shop", "1.4.9")
	h.pawl("scan")
	h.await("shop", "prod", "waiting", "cluster prod has not reported yet")

	world.Files{"config.yaml": fmt.Sprintf("bus: {url: %q, username: prod, password: for-prod}", address)}.Write(t, h.home)
	start := func(name string) *world.Process {
		return world.Start(t, world.Env(h.home), filepath.Join(bin, "pawl-scanner"), "--config", filepath.Join(h.home, "config.yaml"), "--cluster", name, "--kubeconfig", prod.observer)
	}
	agent := start("prod")
	impostor := start("staging")
	h.awaitCommits("Add secrets", update, update)
	world.Await(t, "the bus refuses a report for another cluster", func() bool {
		return strings.Contains(impostor.Log(), `Permissions Violation for Publish to \"pawl.observations.staging\"`)
	})
	h.await("shop", "staging", "stale")
	seen := map[string]string{"output": h.pawl("values", "shop", "--cluster=prod", "--origins")}
	if !regexp.MustCompile(`(?s)- pawl-secret-.*own: 1.*pawl-key-.*"true": true.*filled: pawl-secret-.*password: pawl-secret-.*t: pawl-secret-.*u: pawl-secret-.*- pawl-secret-.*- \d{6}`).MatchString(seen["output"]) {
		t.Errorf("values:\n%s", seen["output"])
	}
	for _, args := range [][]string{{"status", "-o", "json"}, {"list"}, {"values", "broken"}, {"explain", "shop"}, {"diff", "shop", "--to", "1.4.2"}, {"history"}} {
		seen["output"] += h.pawl(args...)
	}
	agent.Kill()
	h.await("shop", "prod", "1.4.2 stale")
	if status := h.pawl("status"); !regexp.MustCompile(`prod +agent +v1.* has a stale observation`).MatchString(status) {
		t.Errorf("status:\n%s", status)
	}

	for name, content := range world.ReadFiles(t, h.home) {
		seen["the agent's "+name] = content
	}
	seen["logs"] = agent.Log()
	i.gather(seen, listener, everything)
	expectNoMarker(t, seen, base64.StdEncoding.EncodeToString([]byte(marker)))
	secrets := slices.DeleteFunc(prod.Requests(), func(line string) bool { return !strings.Contains(line, `"resource":"secrets"`) })
	if i := slices.IndexFunc(secrets, func(line string) bool { return !regexp.MustCompile(`metadata.name%3D(all|vars)\b`).MatchString(line) }); i >= 0 || len(secrets) == 0 {
		t.Errorf("it read Secrets that nothing refers to, or none: %q", secrets)
	}
}
