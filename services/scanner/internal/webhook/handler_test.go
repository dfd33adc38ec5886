package webhook

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/config"
)

func hubPayload(project, ref string) string {
	return fmt.Sprintf(`{"ref": %q, "repository": {"full_name": %q, "default_branch": "main"}}`, ref, project)
}

func gitLabPayload(kind, project, ref string) string {
	return fmt.Sprintf(
		`{"object_kind": %q, "ref": %q, "project": {"path_with_namespace": %q, "default_branch": "main"}}`,
		kind, ref, project)
}

func gitHubPackage(key, action, kind, name string) string {
	return fmt.Sprintf(
		`{"action": %q, %q: {"name": %q, "package_type": %q, "owner": {"login": "Shop"}}}`,
		action, key, name, kind)
}

func giteaPackage(action, kind, name, version string) string {
	return fmt.Sprintf(
		`{"action": %q, "package": {"type": %q, "name": %q, "version": %q, `+
			`"owner": {"login": "shop"}, "repository": null}}`,
		action, kind, name, version)
}

// forgejoRun returns Forgejo's ActionPayload, which names the repository only inside the run.
func forgejoRun(action, project string) string {
	return fmt.Sprintf(
		`{"action": %q, "run": {"id": 7, "repository": {"full_name": %q}}, "prior_status": "running"}`,
		action, project)
}

func harborPayload(kind, key, path, tag string) string {
	return fmt.Sprintf(
		`{"type": %q, %q: {"resources": [{"tag": %q}], "repository": {"repo_full_name": %q}}}`,
		kind, key, tag, path)
}

func registryPayload(action, tag string, paths ...string) string {
	var events []string
	for _, path := range paths {
		event := fmt.Sprintf(`{"action": %q, "target": {"repository": %q, "tag": %q}}`, action, path, tag)
		events = append(events, event)
	}
	return `{"events": [` + strings.Join(events, ",") + `]}`
}

const (
	mainRef    = "refs/heads/main"
	scannedAPI = "[fleet edge] [api]"
)

func TestWhatEachEventSelects(t *testing.T) {
	for _, c := range []struct{ kind, event, body, want string }{
		{"github", "ping", `{"zen": "", "hook_id": 1}`, ""},
		{"github", "push", hubPayload("Platform/Fleet", mainRef), "[fleet] []"},
		{"github", "push", "payload=" + url.QueryEscape(hubPayload("platform/fleet", mainRef)), "[fleet] []"},
		{"github", "push", hubPayload("platform/fleet", "refs/heads/next"), "[next] []"},
		{"github", "push", hubPayload("platform/fleet", "refs/heads/pawl/shop"), ""},
		{"github", "push", hubPayload("platform/fleet", "refs/tags/main"), ""},
		{"github", "push", hubPayload("form/fleet", mainRef), ""},
		{"github", "pull_request", hubPayload("platform/fleet", ""), "[fleet next] []"},
		{"github", "status", hubPayload("platform/edge", ""), "[edge] []"},
		{"github", "check_run", hubPayload("platform/edge", ""), "[edge] []"},
		{"github", "merge_group", hubPayload("platform/edge", ""), "[edge] []"},
		{"github", "check_suite", hubPayload("platform/other", ""), ""},
		{"github", "issues", hubPayload("platform/edge", ""), ""},
		{"github", "package", gitHubPackage("package", "published", "CONTAINER", "api"), scannedAPI},
		{"github", "registry_package", gitHubPackage("registry_package", "updated", "container", "api"), scannedAPI},
		{"github", "package", gitHubPackage("package", "published", "npm", "api"), ""},
		{"gitea", "push", hubPayload("platform/fleet", "refs/heads/next"), "[next] []"},
		{"gitea", "push", hubPayload("platform/other", mainRef), ""},
		{"gitea", "pull_request", hubPayload("platform/edge", ""), "[edge] []"},
		{"gitea", "status", hubPayload("platform/edge", ""), "[edge] []"},
		{"gitea", "action_run_success", forgejoRun("success", "platform/edge"), "[edge] []"},
		{"gitea", "action_run_failure", forgejoRun("failure", "platform/edge"), "[edge] []"},
		{"gitea", "action_run_recover", forgejoRun("recover", "platform/fleet"), "[fleet next] []"},
		{"gitea", "action_run_success", forgejoRun("success", "platform/other"), ""},
		{"gitea", "package", giteaPackage("created", "container", "api", "1.1.0"), scannedAPI},
		{"gitea", "package", giteaPackage("created", "container", "api", "sha256:0a"), ""},
		{"gitea", "package", giteaPackage("deleted", "container", "api", "1.1.0"), ""},
		{"gitea", "package", giteaPackage("created", "helm", "cart", "1.1.0"), "[fleet] [index]"},
		{"gitea", "package", giteaPackage("created", "helm", "unused", "1.1.0"), ""},
		{"gitlab", "", gitLabPayload("push", "platform/fleet", mainRef), "[fleet] []"},
		{"gitlab", "", gitLabPayload("push", "platform/other", mainRef), ""},
		{"gitlab", "", gitLabPayload("tag_push", "platform/fleet", "refs/tags/v1"), ""},
		{"gitlab", "", gitLabPayload("merge_request", "platform/edge", ""), "[edge] []"},
		{"gitlab", "", gitLabPayload("pipeline", "platform/edge", ""), "[edge] []"},
		{"harbor", "", harborPayload("PUSH_ARTIFACT", "event_data", "shop/api", "1.1.0"), scannedAPI},
		{"harbor", "", harborPayload("harbor.artifact.pushed", "data", "hub/library/redis", "8"), "[edge] [redis]"},
		{"harbor", "", harborPayload("PUSH_ARTIFACT", "event_data", "shop/api", "sha256:0a"), ""},
		{"harbor", "", harborPayload("PUSH_ARTIFACT", "event_data", "shop/other", "1.1.0"), ""},
		{"harbor", "", harborPayload("PULL_ARTIFACT", "event_data", "shop/api", "1.1.0"), ""},
		{"dockerhub", "", `{"repository": {"repo_name": "library/redis"}}`, "[edge] [redis]"},
		{"dockerhub", "", `{"repository": {"repo_name": "other/redis"}}`, ""},
		{
			"registry", "",
			registryPayload("push", "1.1.0", "shop/api", "other", "library/redis"),
			"[fleet edge] [api redis]",
		},
		{"registry", "", registryPayload("push", "1.1.0", "api"), ""},
		{"registry", "", registryPayload("push", "", "shop/api"), ""},
		{"registry", "", registryPayload("pull", "1.1.0", "shop/api"), ""},
		{"generic", "", "", "[fleet next edge] [all]"},
		{"generic", "", `{"repository": "edge"}`, "[edge] [all]"},
		{"generic", "", `{"repository": "edge", "sources": ["api", "cart"]}`, "[edge] [api]"},
		{"generic", "", `{"sources": ["cart"]}`, "[fleet] [index]"},
		{"generic", "", `{"sources": ["oci://registry.example/shop"]}`, scannedAPI},
		{"generic", "", `{"sources": ["https://unknown.example", ""]}`, ""},
		{"generic", "", `{"repository": "unknown"}`, ""},
	} {
		t.Run(c.kind+" "+c.event, func(t *testing.T) {
			f := newFixture(t)
			wantCode := http.StatusAccepted
			if c.want == "" {
				wantCode = http.StatusOK
			}
			response := f.send(c.kind, secret, c.event, c.body)
			if got := f.takeScans(); got != c.want || response.Code != wantCode {
				t.Errorf("%s: scanned %q, want %q; answered %d %s", c.body, got, c.want, response.Code, response.Body)
			}
		})
	}
}

func TestEveryKindRefusesWhatItMust(t *testing.T) {
	good := map[config.WebhookKind]string{
		"github":    hubPayload("platform/fleet", mainRef),
		"gitea":     hubPayload("platform/fleet", mainRef),
		"gitlab":    gitLabPayload("push", "platform/fleet", mainRef),
		"harbor":    harborPayload("PUSH_ARTIFACT", "event_data", "shop/api", "1"),
		"dockerhub": `{"repository": {"repo_name": "shop/api"}}`,
		"registry":  registryPayload("push", "1", "shop/api"),
		"generic":   "{}",
	}
	for kind := range providers {
		f := newFixture(t)
		name := string(kind)
		body := good[kind]
		replyToUnknownName := f.post("nonesuch", body).Body.String()
		expect := func(what string, want int, response *httptest.ResponseRecorder) {
			revealsName := want == http.StatusUnauthorized && response.Body.String() != replyToUnknownName
			hasScanned := f.takeScans() != ""
			wantScan := want == http.StatusAccepted
			if response.Code != want || revealsName || hasScanned != wantScan {
				t.Errorf("%s, %s: got %d %s, want %d", kind, what, response.Code, response.Body, want)
			}
		}
		unsigned := f.post(name, body, "X-GitHub-Event", "push", "X-Gitea-Event", "push")
		expect("no credential", http.StatusUnauthorized, unsigned)
		for _, wrong := range []string{"", "wrong", secret[:3], secret + "x"} {
			expect("credential "+wrong, http.StatusUnauthorized, f.send(name, wrong, "push", body))
		}
		padded := body + strings.Repeat(" ", maxBodyBytes)
		expect("too large", http.StatusRequestEntityTooLarge, f.send(name, secret, "push", padded))
		for _, malformed := range []string{body[:len(body)-1], body + "{}", "[]", `{"of": "another kind"}`} {
			expect(malformed, http.StatusBadRequest, f.send(name, secret, "", malformed))
		}
		expect("good", http.StatusAccepted, f.send(name, secret, "push", body))
		if strings.Contains(f.log.String(), "s3cret") {
			t.Errorf("%s: the secret was logged:\n%s", kind, &f.log)
		}

		file := filepath.Join(t.TempDir(), "secret")
		f.config.Webhooks = nil
		f.addWebhook(config.Webhook{Name: name, Kind: kind, Secret: config.Secret{File: file}})
		expect("unreadable secret", http.StatusServiceUnavailable, f.send(name, "", "push", body))
		if err := os.WriteFile(file, []byte("\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		expect("empty secret", http.StatusUnauthorized, f.send(name, "", "push", body))
	}
}

func TestOtherFormsOfCredential(t *testing.T) {
	push := hubPayload("platform/fleet", mainRef)
	pushAsForm := "payload=" + url.QueryEscape(push)
	tokenQuery := "?token=" + url.QueryEscape(secret)
	for name, test := range map[string]struct {
		target, body string
		headers      []string
		want         int
	}{
		"Forgejo's headers": {
			target:  "gitea",
			body:    push,
			headers: []string{"X-Forgejo-Event", "push", "X-Forgejo-Signature", hexMAC(secret, push)},
			want:    http.StatusAccepted,
		},
		"Gitea signs only the JSON of a form": {
			target:  "gitea",
			body:    pushAsForm,
			headers: []string{"X-Gitea-Event", "push", "X-Gitea-Signature", hexMAC(secret, push)},
			want:    http.StatusAccepted,
		},
		"an escaped token in the URL": {
			target: "dockerhub" + tokenQuery,
			body:   `{"repository": {"repo_name": "shop/api"}}`,
			want:   http.StatusAccepted,
		},
		"a generic signature": {
			target:  "generic",
			body:    "{}",
			headers: []string{"X-Signature", "sha256=" + hexMAC(secret, "{}")},
			want:    http.StatusAccepted,
		},
		"the signature of another body": {
			target:  "generic",
			body:    "{}",
			headers: []string{"X-Signature", "sha256=" + hexMAC(secret, "another body")},
			want:    http.StatusUnauthorized,
		},
		"a generic webhook takes no token in the URL": {
			target: "generic" + tokenQuery,
			want:   http.StatusUnauthorized,
		},
		"GitHub takes no bearer token": {
			target:  "github",
			body:    push,
			headers: []string{"X-GitHub-Event", "push", "Authorization", "Bearer " + secret},
			want:    http.StatusUnauthorized,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if response := newFixture(t).post(test.target, test.body, test.headers...); response.Code != test.want {
				t.Errorf("got %d %s, want %d", response.Code, response.Body, test.want)
			}
		})
	}
}

func TestReplySaysWhatWasSelected(t *testing.T) {
	got := newFixture(t).send("generic", secret, "", `{"sources": ["cart", "redis", "typo"]}`).Body.String()
	want := `{"repositories":["edge","fleet"],` +
		`"sources":["https://git.example/gitea/api/packages/shop/helm","oci://docker.io/library/redis"],` +
		`"unknown":["typo"]}` + "\n"
	if got != want {
		t.Errorf("got %swant %s", got, want)
	}
}
