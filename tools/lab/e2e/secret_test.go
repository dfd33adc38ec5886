//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const marker = "Xq7marker9Zk"

// plantedSecrets has the marker wherever a Secret can be used, or can be the cause of a message.
func plantedSecrets() world.Files {
	secret := func(namespace, name, data string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, %s}\n---\n", name, namespace, strings.ReplaceAll(data, "@", marker))
	}
	kustomization := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: flux-system}, spec: {%s, "+
			"sourceRef: {kind: GitRepository, name: flux-system}, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}}\n---\n", name, spec)
	}
	from := func(key, more string) string {
		return fmt.Sprintf("  - {kind: Secret, name: all, valuesKey: %s, %s}\n", key, more)
	}
	return world.Files{
		"clusters/prod/secrets.yaml": secret("flux-system", "vars", `stringData: {S: @, LOOKS: "{@}", PAIR: "@: 1"}`) +
			secret("web", "all", `data: {coded: `+base64.StdEncoding.EncodeToString([]byte("coded: "+marker))+`, notcoded: "@!"}, stringData: {`+
				`map: "a: {b: [@]}", scalar: @, bad: "a: [@", alias: "a: *@", tag: "a: !!int @", twice: "a: @\na: @", comma: "x,@", pair: "x,@=1"}`) +
			kustomization("apps", "path: ./apps") + kustomization("broken", "path: ./broken") + kustomization("generated", "path: ./generated"),
		"apps/a.yaml": world.HelmRelease("values", "1.0.0", "hold=${S}") + "  values: {s: 'x${S}', looks: '${LOOKS}', pair: '${PAIR}', '${S}': key}\n  valuesFrom:\n" +
			from("coded", "") + from("notcoded", "") + from("map", "") + from("scalar", "") + from("bad", "") + from("alias", "") + from("tag", "") + from("twice", "") +
			from("scalar", "targetPath: t") + from("comma", "targetPath: u") + from("pair", "targetPath: v"),
		"apps/b.yaml": world.HelmRelease("version", "${S}") + "---\n" + world.HelmRelease("${S}", "1.0.0") + "---\n" + kustomization("path", "path: './${S}'") +
			secret("web", "variables", `stringData: {a: "${@}"}`) + secret("web", "syntax", `stringData: {a: "${@-x}"}`),
		"broken/kustomization.yaml":    "resources: [s.yaml, unparsed.yaml]\npatches: [{target: {kind: Secret}, patch: '- {op: test, path: /stringData/a, value: " + marker + "x}'}]",
		"broken/s.yaml":                secret("web", "patched", "stringData: {a: @}"),
		"broken/unparsed.yaml":         "kind: Secret\nstringData: {a: *" + marker + "}",
		"generated/kustomization.yaml": "secretGenerator: [{name: g, literals: [" + marker + ", a=" + marker + ", a=" + marker + "]}]",
	}
}

func TestSecretValuesNeverLeaveTheScanner(t *testing.T) {
	address := world.NewNATS(t)
	conn, err := nats.Connect(address)
	world.Must(t, err)
	defer conn.Close()
	everything, err := conn.SubscribeSync(">")
	world.Must(t, err)
	world.Must(t, conn.Flush())
	seen := map[string]string{}

	i := install(t, address)
	i.remote.Commit("Add secrets", plantedSecrets())
	i.charts.Publish("shop", "1.4.9")
	home := t.TempDir()
	for _, target := range [][]string{{"--server", i.processes["notifier"].Address(t, "api")}, {"--data-dir", home, "--verbose"}} {
		for _, args := range [][]string{{"apply"}, {"list"}, {"plan", "-o", "json"}, {"values", "values", "--origins", "--repo"}, {"values", "version", "--all", "--repo"}} {
			result := world.Run(t, bin, filepath.Join(bin, "pawl"), append(append(args, i.remote.Address), target...)...)
			seen["output"] += result.Stdout + result.Stderr
		}
	}
	up := world.Start(t, world.Env(home), filepath.Join(bin, "pawl"), "up", i.remote.Address, "--listen", "127.0.0.1:0")
	seen["output"] += world.Run(t, bin, filepath.Join(bin, "pawl"), "scan", "--wait", "--server", up.Address(t, "api")).Stdout
	up.Stop()
	seen["logs"] = up.Log()
	for name, content := range world.ReadFiles(t, home) {
		if !strings.Contains(name, "/clones/") {
			seen["stored files"] += content
		}
	}
	if !strings.Contains(seen["stored files"], "pawl-secret-") {
		t.Error("there is no stand-in in the stored files")
	}
	i.gather(seen, conn, everything)
	expectNoMarker(t, seen, base64.StdEncoding.EncodeToString([]byte("coded: "+marker)))
}

// gather adds all that an installation has sent anywhere.
func (i *installation) gather(seen map[string]string, conn *nats.Conn, everything *nats.Subscription) {
	for _, process := range i.processes {
		seen["logs"] += process.Log()
	}
	world.Await(i.t, "Slack has a message", func() bool { return len(i.slack.Messages()) > 0 })
	seen["Slack"], seen["commit messages"] = strings.Join(i.slack.Messages(), ""), i.remote.Git("log", "--format=%B")
	world.Must(i.t, conn.Flush())
	var traffic strings.Builder
	pending, _, _ := everything.Pending()
	for range pending {
		message, err := everything.NextMsgWithContext(i.t.Context())
		world.Must(i.t, err)
		traffic.Write(message.Data)
	}
	seen["the bus"] = traffic.String()
}

func expectNoMarker(t *testing.T, seen map[string]string, encoded string) {
	t.Helper()
	// The search means nothing unless it can see what stands in for the marker.
	for _, place := range []string{"output", "the bus"} {
		if !strings.Contains(seen[place], "pawl-secret-") {
			t.Errorf("there is no stand-in in %s", place)
		}
	}
	for place, content := range seen {
		for _, spelling := range []string{marker, encoded} {
			if at := strings.Index(content, spelling); at >= 0 {
				t.Errorf("the marker is in %s: %q", place, content[max(at-200, 0):at+len(spelling)])
			}
		}
	}
}
