package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// load writes content to a file named config.yaml and loads it. It also returns the file's directory.
func load(t *testing.T, content string) (*config.Config, string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	settings, err := config.Load(file)
	return settings, filepath.Dir(file), err
}

func mustLoad(t *testing.T, content string) (*config.Config, string) {
	t.Helper()
	settings, dir, err := load(t, content)
	if err != nil {
		t.Fatal(err)
	}
	return settings, dir
}

func wantErrorContaining(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	tests := []struct{ name, content, want string }{
		{
			"unknown key",
			"version: 1\nintervall: 1m",
			`config.yaml:2: unknown key "intervall"; did you mean "interval"?`,
		},
		{
			"password in a mirror",
			"mirrors:\n- {from: a, to: 'oci://u:p@b'}",
			"config.yaml:2: a mirror's URL cannot hold a password",
		},
		{"duration without a unit", "interval: 5", `config.yaml:1: interval: "5" is not a duration`},
		{"invalid policy", "policy: newest", `config.yaml:1: policy: "newest" is not a valid range`},
		{
			"two trusted roots",
			"sigstore: {trustedRootFile: a, tufMirror: 'https://b'}",
			"config.yaml:1: sigstore takes either",
		},
		{"TUF root without a mirror", "sigstore: {tufRootFile: a}", "config.yaml:1: tufRootFile needs a tufMirror"},
		{"incomplete mirror", "mirrors:\n- {from: a}", "config.yaml:2: a mirror needs both"},
		{
			"credential without a scheme",
			"credentials:\n- {url: charts.example}",
			"config.yaml:2: a credential needs a url",
		},
		{
			"password and token",
			"credentials:\n- {url: 'oci://r', token: a, password: b}",
			"config.yaml:2: a credential takes a password or a token",
		},
		{
			"unknown cloud",
			"credentials:\n- {url: 'oci://gcr.io', identity: gpc}",
			`config.yaml:2: identity: "gpc" is not valid; did you mean "gcp"?`,
		},
		{
			"identity of another cloud",
			"credentials:\n- {url: 'oci://gcr.io', identity: aws}",
			"config.yaml:2: identity: aws is only for that cloud's own registries",
		},
		{
			"identity and token",
			"credentials:\n- {url: 'oci://gcr.io', identity: gcp, token: a}",
			"config.yaml:2: a credential with an identity takes no",
		},
		{"invalid template", "commit:\n  template: '{{.Chart}}'", "config.yaml:2: template"},
		{"empty signing key", "commit:\n  signing: {key: ''}", "config.yaml:2: signing needs a key"},
		{
			"unknown kind of webhook",
			"webhooks:\n- {name: a, kind: harbour, secret: s}",
			`config.yaml:2: kind: "harbour" is not valid; did you mean "harbor"?`,
		},
		{
			"empty webhook secret",
			"webhooks:\n- {name: a, kind: github, secret: ''}",
			"config.yaml:2: a webhook needs a secret",
		},
		{"webhook without a kind", "webhooks:\n- {name: a, secret: s}", "config.yaml:2: a webhook needs its kind"},
		{
			"slash in a webhook name",
			"webhooks:\n- {name: a/b, kind: github, secret: s}",
			"config.yaml:2: a webhook needs a name",
		},
		{
			"duplicate webhook",
			"webhooks:\n- {name: a, kind: forgejo, secret: s}\n- {name: a, kind: gitlab, secret: s}",
			"config.yaml:3: webhook a is named twice",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, _, err := load(t, test.content)
			wantErrorContaining(t, err, test.want)
		})
	}
}

func TestErrorsInDestinationsNameTheLine(t *testing.T) {
	tests := []struct{ name, entry, want string }{
		{"no name", "{slack: {webhook: w}}", "needs a name"},
		{"dot in the name", "{name: a.b, slack: {webhook: w}}", "needs a name"},
		{
			"name of the top-level destination",
			"{name: slack, slack: {webhook: w}}",
			"destination slack is named twice",
		},
		{"no channel", "{name: a}", "needs slack or webhook"},
		{"two channels", "{name: a, slack: {webhook: w}, webhook: {url: u}}", "needs slack or webhook"},
		{"token without a channel", "{name: a, slack: {token: t}}", "a token and a channel"},
		{"incoming webhook with a channel", "{name: a, slack: {webhook: w, channel: c}}", "has a channel of its own"},
		{"webhook without a secret", "{name: a, webhook: {url: u}}", "a secret to sign with"},
		{"unknown event", "{name: a, slack: {webhook: w}, events: [commit-ted]}", `did you mean "committed"?`},
		{"no events", "{name: a, slack: {webhook: w}, events: []}", "would receive nothing"},
		{"empty list in match", "{name: a, slack: {webhook: w}, match: {cluster: []}}", "selects no release"},
		{
			"unknown key in match",
			"{name: a, slack: {webhook: w}, match: {label: {env: prod}}}",
			`did you mean "labels"?`,
		},
		{
			"digest without a cron",
			"{name: a, slack: {webhook: w}, digest: {timezone: UTC}}",
			"a digest needs its cron",
		},
		{"invalid cron", "{name: a, slack: {webhook: w}, digest: {cron: '0 25 * * *'}}", "is not a valid cron"},
		{"cron that never fires", "{name: a, slack: {webhook: w}, digest: {cron: '0 9 30 2 *'}}", `cron: no day fits`},
		{
			"unknown time zone",
			"{name: a, slack: {webhook: w}, digest: {cron: '@daily', timezone: Mars}}",
			"is not a time zone",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, _, err := load(t, "slack: {webhook: w}\nnotifications:\n- "+test.entry)
			wantErrorContaining(t, err, "config.yaml:3: ")
			wantErrorContaining(t, err, test.want)
		})
	}
}

func TestSlackVariableIsUsedOnlyWithoutADestination(t *testing.T) {
	t.Setenv(config.SlackVariable, "from the variable")
	tests := []struct{ name, content, want string }{
		{"no destination", "interval: 1m", "from the variable"},
		{"top-level slack", "slack: {webhook: own}", "own"},
		{"named destination", "notifications: [{name: a, slack: {webhook: named}}]", "named"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			settings, _ := mustLoad(t, test.content)
			destinations := settings.Destinations()
			if len(destinations) != 1 {
				t.Fatalf("got %d destinations, want 1", len(destinations))
			}
			if got, _ := destinations[0].Value.Slack.Webhook.Read(); got != test.want {
				t.Errorf("got webhook %q, want %q", got, test.want)
			}
		})
	}
}

func TestMirrored(t *testing.T) {
	settings, _ := mustLoad(t, `mirrors:
- {from: "https://charts.example", to: "http://127.0.0.1:1/all"}
- {from: "https://charts.example/stable/", to: "http://127.0.0.1:2"}
- {from: registry.example, to: "127.0.0.1:3"}`)
	for address, want := range map[string]string{
		"https://charts.example":         "http://127.0.0.1:1/all",
		"https://charts.example/beta":    "http://127.0.0.1:1/all/beta",
		"https://charts.example/stable":  "http://127.0.0.1:2",
		"oci://registry.example/a/shop":  "oci://127.0.0.1:3/a/shop",
		"https://other.example/charts.e": "https://other.example/charts.e",
	} {
		if got := settings.Mirrored(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestCredentialGoesOnlyToItsOrigin(t *testing.T) {
	settings, _ := mustLoad(t, `credentials:
- {url: "https://charts.example", username: host}
- {url: "https://charts.example/team", username: team}
- {url: "ssh://git.example", username: git}`)
	for address, want := range map[string]string{
		"https://charts.example/stable":        "host",
		"https://CHARTS.example:443/team/a":    "team",
		"https://charts.example/teammate":      "host",
		"https://charts.example/team/../x":     "host",
		"git@git.example:platform/fleet.git":   "git",
		"http://charts.example":                "",
		"https://charts.example:8443":          "",
		"https://charts.example.other.example": "",
	} {
		target, err := weburl.Parse(address)
		if got := settings.CredentialFor(target).Username; err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestSecretIsReadAfreshAndNeverPrinted(t *testing.T) {
	settings, dir := mustLoad(t, "slack: {webhook: {file: hook}}\nnetwork: {proxy: 'http://user:hunter2@proxy'}")
	for _, want := range []string{"first", "rotated"} {
		if err := os.WriteFile(filepath.Join(dir, "hook"), []byte(want+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := settings.Slack.Value.Webhook.Read(); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if printed := fmt.Sprintf("%+v", settings); strings.Contains(printed, "hunter2") {
		t.Errorf("printed: %s", printed)
	}
}
