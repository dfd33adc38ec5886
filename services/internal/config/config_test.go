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

func TestFaultsNameTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"version: 1\nintervall: 1m":                `config.yaml:2: unknown key "intervall"; did you mean "interval"?`,
		"mirrors:\n- {from: a, to: 'oci://u:p@b'}": "config.yaml:2: a mirror's URL cannot hold a password",
		"interval: 5":                           `config.yaml:1: interval: "5" is not a duration`,
		"policy: newest":                        `config.yaml:1: policy: "newest" is not a valid range`,
		"mirrors:\n- {from: a}":                 "config.yaml:2: a mirror needs both",
		"credentials:\n- {url: charts.example}": "config.yaml:2: a credential needs a url",
		"credentials:\n- {url: 'oci://r', token: a, password: b}":                                "config.yaml:2: a credential takes a password or a token",
		"credentials:\n- {url: 'oci://gcr.io', identity: gpc}":                                   `config.yaml:2: identity: "gpc" is not valid; did you mean "gcp"?`,
		"credentials:\n- {url: 'oci://gcr.io', identity: aws}":                                   "config.yaml:2: identity: aws is only for that cloud's own registries",
		"credentials:\n- {url: 'oci://gcr.io', identity: gcp, token: a}":                         "config.yaml:2: a credential with an identity takes no",
		"commit:\n  template: '{{.Chart}}'":                                                      "config.yaml:2: template",
		"commit:\n  signing: {key: ''}":                                                          "config.yaml:2: signing needs a key",
		"webhooks:\n- {name: a, kind: harbour, secret: s}":                                       `config.yaml:2: kind: "harbour" is not valid; did you mean "harbor"?`,
		"webhooks:\n- {name: a, kind: github, secret: ''}":                                       "config.yaml:2: a webhook needs a secret",
		"webhooks:\n- {name: a, secret: s}":                                                      "config.yaml:2: a webhook needs its kind",
		"webhooks:\n- {name: a/b, kind: github, secret: s}":                                      "config.yaml:2: a webhook needs a name",
		"webhooks:\n- {name: a, kind: forgejo, secret: s}\n- {name: a, kind: gitlab, secret: s}": "config.yaml:3: webhook a is named twice",
	} {
		if _, _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestFaultsInNotificationsNameTheLine(t *testing.T) {
	for entry, want := range map[string]string{
		"{slack: {webhook: w}}":                                                    "needs a name",
		"{name: a.b, slack: {webhook: w}}":                                         "needs a name",
		"{name: slack, slack: {webhook: w}}":                                       "destination slack is named twice",
		"{name: a}":                                                                "needs slack or webhook",
		"{name: a, slack: {webhook: w}, webhook: {url: u}}":                        "needs slack or webhook",
		"{name: a, slack: {token: t}}":                                             "a token and a channel",
		"{name: a, slack: {webhook: w, channel: c}}":                               "has a channel of its own",
		"{name: a, webhook: {url: u}}":                                             "a secret to sign with",
		"{name: a, slack: {webhook: w}, events: [commit-ted]}":                     `did you mean "committed"?`,
		"{name: a, slack: {webhook: w}, events: []}":                               "would hear nothing",
		"{name: a, slack: {webhook: w}, match: {cluster: []}}":                     "fits nothing",
		"{name: a, slack: {webhook: w}, match: {label: {env: prod}}}":              `did you mean "labels"?`,
		"{name: a, slack: {webhook: w}, digest: {timezone: UTC}}":                  "a digest needs its cron",
		"{name: a, slack: {webhook: w}, digest: {cron: '0 25 * * *'}}":             "is not a valid cron",
		"{name: a, slack: {webhook: w}, digest: {cron: '0 9 30 2 *'}}":             `cron: no day fits`,
		"{name: a, slack: {webhook: w}, digest: {cron: '@daily', timezone: Mars}}": "is not a time zone",
	} {
		_, _, err := load(t, "slack: {webhook: w}\nnotifications:\n- "+entry)
		if err == nil || !strings.Contains(err.Error(), "config.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestSlackVariableServesOnlyWhereThereIsNoDestination(t *testing.T) {
	t.Setenv(config.SlackVariable, "from the variable")
	for content, want := range map[string]string{
		"interval: 1m": "from the variable", "slack: {webhook: own}": "own", "notifications: [{name: a, slack: {webhook: named}}]": "named",
	} {
		settings, _ := mustLoad(t, content)
		all := settings.Destinations()
		if got, _ := all[0].Value.Slack.Webhook.Read(); len(all) != 1 || got != want {
			t.Errorf("%s: %d destinations, the first %q", content, len(all), got)
		}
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
