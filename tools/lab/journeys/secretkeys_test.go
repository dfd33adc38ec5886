package journeys

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const keysTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: keys}
data:
  store: {{ required "no store" .Values.backend.storeName }}-{{ required "no region" .Values.backend.region }}
  {{- range $key, $role := .Values.apiKeys }}
  {{ $key }}: {{ $role }}
  {{- end }}
`

// keysFleet returns releases that read a Secret. Their charts name some of the Secret's keys, and not others.
func keysFleet(t *testing.T) world.Files {
	t.Helper()
	charts := world.NewCharts(t)
	fleet := world.Files{"clusters/prod/charts.yaml": world.HelmRepository(charts.URL)}
	fleet["clusters/prod/secret.yaml"] = `
apiVersion: v1
kind: Secret
metadata: {name: keys, namespace: web}
stringData:
  values.yaml: |
    backend: {storeName: main}
    apiKeys: {sk-CANARY-1: admin, CANARY.two: reader}
`
	current := world.Files{"templates/keys.yaml": keysTemplate}
	renamed := world.Files{"templates/keys.yaml": strings.ReplaceAll(keysTemplate, "apiKeys", "accessKeys")}
	failing := keysTemplate + `{{ range $key, $_ := .Values.apiKeys }}{{ fail (print "bad key " $key) }}{{ end }}`
	schema := `{"properties": {"apiKeys": {"additionalProperties": false}}}`
	releases := []struct {
		name, annotation string
		candidate        world.Files
	}{
		{"lost", "preflight=on", renamed},
		{"warned", "preflight=warn", renamed},
		{"failing", "preflight=on", world.Files{"templates/keys.yaml": failing}},
		{"strict", "preflight=on", world.Files{"templates/keys.yaml": keysTemplate, "values.schema.json": schema}},
		{"harmless", "delivery=pull-request", world.Files{"templates/keys.yaml": keysTemplate + "  added: x\n"}},
	}
	for _, release := range releases {
		name := release.name
		charts.PublishArchive(name, "1.4.2", world.Archive(t, name, "1.4.2", current))
		charts.PublishArchive(name, "1.4.9", world.Archive(t, name, "1.4.9", release.candidate))
		fleet["clusters/prod/"+name+".yaml"] = world.HelmRelease(name, "1.4.2", "chart=~1.4", release.annotation) +
			"  values: {backend: {region: north}}\n  valuesFrom: [{kind: Secret, name: keys}]\n"
	}
	return fleet
}

func TestKeysThatOnlyASecretHasAreMasked(t *testing.T) {
	t.Parallel()
	fleet := keysFleet(t)
	w := startLeakProbe(t, fleet)
	seen := w.collect("lost", "harmless")
	for name, content := range world.ReadFiles(t, w.data) {
		if !strings.Contains(name, "clones/") {
			seen["data directory"] += content
		}
	}
	seen.expectNoCanary(t)

	seen.expect(t, "apiKeys.pawl-key-",
		"plan", "commits", "Slack", "events", "/releases/web/lost", "diff --to 1.4.9 lost", "explain lost")
	seen.expect(t, "(clusters/prod/secret.yaml:8): it has no effect any more", "plan")
	seen.expect(t, "bad key pawl-key-", "plan")
	seen.expect(t, "schema at apiKeys.pawl-key-", "plan")
	seen.expect(t, "pawl-key-", "pull requests", "data directory")
	seen.expect(t, "apiKeys:\n  pawl-key-", "values --origins lost", "values --all lost")
	// Both versions render only if the Secret's storeName is restored and merged with the inline region.
	seen.expect(t, "added: x", "diff --to 1.4.9 harmless")
	// The chart ranges over the masked keys, so their real names might matter.
	seen.expect(t, `"preflight": "unverified"`, "diff --to 1.4.9 harmless")
	seen.expect(t, "masked names for keys that only a Secret has", "diff --to 1.4.9 harmless")

	dir := t.TempDir()
	fleet.Write(t, dir)
	shown := pawl(t, dir, 0, "values", "lost", "--show-secrets").Stdout
	if !strings.Contains(shown, "sk-CANARY-1: admin") {
		t.Errorf("--show-secrets shows:\n%s", shown)
	}
}

func TestParseErrorsQuoteNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys, namespace: web}\n"
	inValues := func(text string) string { return secret + "stringData:\n  values.yaml: |\n    " + text + "\n" }
	brokenSecrets := []string{
		secret + "stringData: {CANARY: a, CANARY: b}",
		secret + "stringData: {values.yaml: *CANARY}",
		secret + "stringData: {values.yaml: !CANARY!x a}",
		secret + "data: {values.yaml: CANARY!}",
		inValues("a: !!int CANARY"),
		inValues("a: CANARY: b"),
		inValues("a: {[CANARY]: b}"),
		inValues("CANARY"),
	}
	for _, broken := range brokenSecrets {
		dir := t.TempDir()
		world.Files{
			"charts.yaml": world.HelmRepository("http://127.0.0.1:1"),
			"secret.yaml": broken,
			"shop.yaml":   world.HelmRelease("shop", "1.4.2") + "  valuesFrom: [{kind: Secret, name: keys}]\n",
		}.Write(t, dir)
		seen := outputs{broken: combinedOutput(t, dir, "list") + combinedOutput(t, dir, "values", "shop")}
		seen.expectNoCanary(t)
		seen.expect(t, "secret.yaml:", broken)
	}
}
