package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

const secret = "s3cret+/="

// fixture is a handler with a webhook of each kind. Each webhook is named after its kind.
type fixture struct {
	handler *Handler
	config  *config.Config
	clock   *clockwork.FakeClock
	log     strings.Builder
	scans   chan string
	// failure holds the error, if any, that the next scan is to fail with.
	failure chan error
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		config:  config.Default(),
		clock:   clockwork.NewFakeClock(),
		scans:   make(chan string, 100),
		failure: make(chan error, 1),
	}
	for kind := range providers {
		f.addWebhook(config.Webhook{Name: string(kind), Kind: kind, Secret: config.Literal(secret)})
	}
	target := func(name, url, branch string) config.Target {
		return config.Target{Repository: &pawlv1.Repository{Id: name + "-id", Name: name, Url: url, Branch: branch}}
	}
	need := func(id, address string, charts ...string) *pawlv1.SourceNeed {
		kind := pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX
		if strings.HasPrefix(address, "oci:") {
			kind = pawlv1.SourceKind_SOURCE_KIND_OCI
		}
		return &pawlv1.SourceNeed{Source: &pawlv1.Source{Id: id, Address: address, Kind: kind}, Charts: charts}
	}
	api := need("api", "oci://registry.example/shop/api")
	needs := map[string][]*pawlv1.SourceNeed{
		"fleet-id": {api, need("index", "https://git.example/gitea/api/packages/shop/helm?key=hidden", "cart")},
		"edge-id":  {api, need("redis", "oci://docker.io/library/redis")},
	}
	env := server.Env{Config: f.config, Clock: f.clock, Log: slog.New(slog.NewTextHandler(&f.log, nil))}
	f.handler = NewHandler(t.Context(), env, Fleet{
		Targets: []config.Target{
			target("fleet", "git@git.internal:platform/fleet.git", ""),
			target("next", "https://git.example/gitea/platform/fleet", "next"),
			target("edge", "https://git.example/platform/edge.git", "main"),
		},
		Needs: func(id string) []*pawlv1.SourceNeed { return needs[id] },
		FetchedURL: func(s *pawlv1.Source) string {
			return strings.Replace(s.GetAddress(), "docker.io", "harbor.example/hub", 1)
		},
		StartScan: f.recordScan,
	})
	return f
}

func (f *fixture) addWebhook(webhook config.Webhook) {
	f.config.Webhooks = append(f.config.Webhooks, strictyaml.At[config.Webhook]{Value: webhook})
}

func (f *fixture) recordScan(_ context.Context, scan ScanRequest) error {
	if len(f.failure) > 0 {
		return <-f.failure
	}
	if scan.AllSources {
		scan.SourceIDs = []string{"all"}
	}
	names := lists.Map(scan.Targets, func(target config.Target) string { return target.Repository.GetName() })
	f.scans <- fmt.Sprint(names, scan.SourceIDs)
	return nil
}

// takeScans returns the scans since it was last called, each as "[repositories] [sources]".
func (f *fixture) takeScans() string {
	var scans []string
	for len(f.scans) > 0 {
		scans = append(scans, <-f.scans)
	}
	return strings.Join(scans, "; ")
}

func hexMAC(key, content string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(content))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// post sends a request to the named webhook. headers alternates between names and values.
func (f *fixture) post(name, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/hooks/"+name, strings.NewReader(body))
	response := httptest.NewRecorder()
	routes := http.NewServeMux()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	routes.Handle(Route, f.handler)
	routes.ServeHTTP(response, request)
	return response
}

// send posts an event as a sender of that kind does, with key as its secret.
func (f *fixture) send(kind, key, event, body string) *httptest.ResponseRecorder {
	switch kind {
	case "github":
		return f.post(kind, body, "X-GitHub-Event", event, "X-Hub-Signature-256", "sha256="+hexMAC(key, body))
	case "gitea":
		return f.post(kind, body, "X-Gitea-Event", event, "X-Gitea-Signature", hexMAC(key, body))
	case "gitlab":
		return f.post(kind, body, "X-Gitlab-Token", key)
	case "harbor":
		return f.post(kind, body, "Authorization", key)
	case "dockerhub":
		return f.post(kind+"?token="+key, body)
	}
	return f.post(kind, body, "Authorization", "Bearer "+key)
}
