//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// secretCanary is put into the values of Secrets. It must never appear in what Pawl prints, stores or sends.
const secretCanary = "Xq7marker9Zk"

// plantedSecrets returns files that have secretCanary wherever a Secret can be used or can cause an error message.
// In a Secret's data, @ is a placeholder for secretCanary.
func plantedSecrets() world.Files {
	secret := func(namespace, name, data string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, %s}\n---\n",
			name, namespace, strings.ReplaceAll(data, "@", secretCanary))
	}
	kustomization := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, "+
			"metadata: {name: %s, namespace: flux-system}, spec: {%s, "+
			"sourceRef: {kind: GitRepository, name: flux-system}, "+
			"postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}}\n---\n", name, spec)
	}
	from := func(key, more string) string {
		return fmt.Sprintf("  - {kind: Secret, name: all, valuesKey: %s, %s}\n", key, more)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte("coded: " + secretCanary))
	allData := `data: {coded: ` + encoded + `, notcoded: "@!"}, stringData: {` +
		`map: "a: {b: [@]}", scalar: @, bad: "a: [@", alias: "a: *@", tag: "a: !!int @", ` +
		`twice: "a: @\na: @", comma: "x,@", pair: "x,@=1"}`
	return world.Files{
		"clusters/prod/secrets.yaml": secret("flux-system", "vars", `stringData: {S: @, LOOKS: "{@}", PAIR: "@: 1"}`) +
			secret("web", "all", allData) +
			kustomization("apps", "path: ./apps") +
			kustomization("broken", "path: ./broken") +
			kustomization("generated", "path: ./generated"),
		"apps/a.yaml": world.HelmRelease("values", "1.0.0", "hold=${S}") +
			"  values: {s: 'x${S}', looks: '${LOOKS}', pair: '${PAIR}', '${S}': key}\n  valuesFrom:\n" +
			from("coded", "") + from("notcoded", "") + from("map", "") + from("scalar", "") +
			from("bad", "") + from("alias", "") + from("tag", "") + from("twice", "") +
			from("scalar", "targetPath: t") + from("comma", "targetPath: u") + from("pair", "targetPath: v"),
		"apps/b.yaml": world.HelmRelease("version", "${S}") + "---\n" +
			world.HelmRelease("${S}", "1.0.0") + "---\n" +
			kustomization("path", "path: './${S}'") +
			secret("web", "variables", `stringData: {a: "${@}"}`) +
			secret("web", "syntax", `stringData: {a: "${@-x}"}`),
		"broken/kustomization.yaml": "resources: [s.yaml, unparsed.yaml]\n" +
			"patches: [{target: {kind: Secret}, " +
			"patch: '- {op: test, path: /stringData/a, value: " + secretCanary + "x}'}]",
		"broken/s.yaml":        secret("web", "patched", "stringData: {a: @}"),
		"broken/unparsed.yaml": "kind: Secret\nstringData: {a: *" + secretCanary + "}",
		"generated/kustomization.yaml": "secretGenerator: [{name: g, literals: [" +
			secretCanary + ", a=" + secretCanary + ", a=" + secretCanary + "]}]",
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
	commands := [][]string{
		{"apply"},
		{"list"},
		{"plan", "-o", "json"},
		{"values", "values", "--origins", "--repo"},
		{"values", "version", "--all", "--repo"},
	}
	onTheServer := []string{"--server", i.processes["notifier"].Address(t, "api")}
	inProcess := []string{"--data-dir", home, "--verbose"}
	for _, flags := range [][]string{onTheServer, inProcess} {
		for _, command := range commands {
			result := runPawl(t, binDir, slices.Concat(command, []string{i.remote.Address}, flags)...)
			seen["output"] += result.Stdout + result.Stderr
		}
	}
	up := startPawlUp(t, home, i.remote.Address, "--listen", anyPort)
	seen["output"] += runClient(t, up.Address(t, "api"), "scan", "--wait").Stdout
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
	i.collectSentData(seen, conn, everything)
	expectNoCanary(t, seen, base64.StdEncoding.EncodeToString([]byte("coded: "+secretCanary)))
}

// collectSentData adds to seen everything that the installation has sent: its logs, Slack messages, commit messages
// and bus messages. everything is a subscription on conn to all subjects.
func (i *installation) collectSentData(seen map[string]string, conn *nats.Conn, everything *nats.Subscription) {
	for _, process := range i.processes {
		seen["logs"] += process.Log()
	}
	world.Await(i.t, "Slack has a message", func() bool { return len(i.slack.Messages()) > 0 })
	seen["Slack"] = strings.Join(i.slack.Messages(), "")
	seen["commit messages"] = i.remote.Git("log", "--format=%B")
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

// expectNoCanary checks that no text in seen contains secretCanary, or encoded, which is the canary's base64 form.
func expectNoCanary(t *testing.T, seen map[string]string, encoded string) {
	t.Helper()
	// The search proves nothing unless the texts have the stand-ins that replace the canary.
	for _, place := range []string{"output", "the bus"} {
		if !strings.Contains(seen[place], "pawl-secret-") {
			t.Errorf("there is no stand-in in %s", place)
		}
	}
	for place, content := range seen {
		for _, form := range []string{secretCanary, encoded} {
			if at := strings.Index(content, form); at >= 0 {
				t.Errorf("the canary is in %s: %q", place, content[max(at-200, 0):at+len(form)])
			}
		}
	}
}
