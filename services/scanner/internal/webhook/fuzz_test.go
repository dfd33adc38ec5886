package webhook

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/config"
)

func FuzzAPayloadSelectsOnlyWhatTheFleetUses(f *testing.F) {
	for event, body := range map[string]string{
		"push": `{"ref": "refs/heads/main", "repository": {"full_name": "platform/edge", "repo_name": "library/redis"},
			"object_kind": "push", "project": {"path_with_namespace": "platform/fleet"}}`,
		"package": `{"action": "created", "package": {"name": "cart", "type": "helm", "owner": {"login": "shop"}}}`,
		"status": `{"type": "PUSH_ARTIFACT",
			"event_data": {"repository": {"repo_full_name": "shop/api"}, "resources": [{"tag": "1"}]}}`,
		"registry": `{"events": [{"action": "push", "target": {"repository": "shop/api", "tag": "1"}}]}`,
		"generic":  `{"repository": "fleet", "sources": ["cart", "oci://other.example/a"]}`,
	} {
		f.Add(event, body)
	}
	f.Fuzz(func(t *testing.T, event, body string) {
		fleet := newFixture(t).handler.fleet
		header := http.Header{"X-Github-Event": {event}, "X-Gitea-Event": {event}}
		used := map[string][]string{"fleet-id": {"", "api", "index"}, "next-id": {""}, "edge-id": {"", "api", "redis"}}
		for kind, sender := range providers {
			got, err := sender.read(fleet, delivery{header: header, body: []byte(body)})
			isUnused := func(s subject) bool { return !slices.Contains(used[s.repositoryID], s.sourceID) }
			selectsDespiteError := err != nil && len(got.subjects) > 0
			if selectsDespiteError || slices.ContainsFunc(got.subjects, isUnused) {
				t.Errorf("%s: got %v, %v", kind, got, err)
			}
			if kind == config.FromAnything || strings.HasPrefix(body, "payload=") {
				continue
			}
			form := delivery{header: header, body: []byte("payload=" + url.QueryEscape(body))}
			if asForm, _ := sender.read(fleet, form); !reflect.DeepEqual(asForm, got) {
				t.Errorf("%s: got %v, and as a form %v", kind, got, asForm)
			}
		}
	})
}
