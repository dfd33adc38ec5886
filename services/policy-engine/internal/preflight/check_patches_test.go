package preflight_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestPatchesThatLoseTheirTarget(t *testing.T) {
	const (
		pod     = `containers: [{name: app, image: "team/app:1"}]`
		addHost = `- {op: add, path: /spec/template/spec/hostname, value: a}`
		remove  = `{$patch: delete, apiVersion: apps/v1, kind: Deployment, metadata: {name: any}}`
		mirror  = `{"name": "team/app", "newName": "mirror.example/app"}`
	)
	patch := func(name, body string) string {
		return fmt.Sprintf(`{"target": {"kind": "Deployment", "name": %q}, "patch": %q}`, name, body)
	}
	renderer := func(list string, items ...string) *pawlv1.RenderInput {
		encoded := fmt.Appendf(nil, `{%q: [%s]}`, list, strings.Join(items, ","))
		return &pawlv1.RenderInput{PostRenderers: [][]byte{encoded}}
	}
	shop := podChart("shop", pod)
	renamed := podChart("shop-web", pod)
	moved := podChart("shop", `containers: [{name: app, image: "quay.example/app:1"}]`)
	other := configMapChart("a: b")
	replacesDeleted := func(old, added string, want ...string) upgrade {
		const start = "{apiVersion: v1, kind: ConfigMap, metadata: {name: "
		deletion := `{"target": {"kind": "ConfigMap", "name": "old"}, "patch": "` +
			`{$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"}`
		return upgrade{
			current:   shop.with("templates/map.yaml", start+"old, "+old+"}"),
			candidate: shop.with("templates/map.yaml", start+"new, "+added+"}"),
			settings:  renderer("patches", deletion),
			want:      want,
		}
	}
	t.Run("a patched object that the chart drops", func(t *testing.T) {
		dropped := upgrade{
			current:   other.with("templates/pod.yaml", shop["templates/pod.yaml"]),
			candidate: other,
			settings:  renderer("patches", patch("shop", addHost)),
		}
		isOther := func(line string) bool { return !strings.Contains(line, "lost-patch") }
		expectLines(t, slices.DeleteFunc(summarize(dropped.run(t)), isOther),
			findings("note lost-patch: postRenderers[0].kustomize.patches[0] used to change Deployment shop, which"))
	})
	expectBlocks(t, map[string]upgrade{
		"a deleted object goes, and an unrelated one comes": replacesDeleted(
			"labels: {app: shop}}, data: {a: b}", "labels: {app: shop}}, data: {c: d}"),
		"a deleted object comes back with the same key": replacesDeleted(
			"labels: {}}, data: {a: b}", "labels: {}}, data: {a: c}", "lost-patch"),
		"a deleted object comes back with its own label": replacesDeleted(
			"labels: {role: board}}, data: {a: b}", "labels: {role: board}}, data: {c: d}", "lost-patch"),
		"a patched workload goes, and an unrelated one comes": {
			current:   shop,
			candidate: podChart("cache", `containers: [{name: cache, image: "cache:1"}]`),
			settings:  renderer("patches", patch("shop", addHost)),
		},
		"a patched workload becomes another kind": {
			current:   shop,
			candidate: statefulSetChart("serviceName: db,", pod),
			settings:  renderer("patches", patch("shop", addHost)),
			want:      findings("lost-patch"),
		},
		"renames the object that a post-renderer's patch targets": {
			current:   shop,
			candidate: renamed,
			settings:  renderer("patches", patch("shop", addHost)),
			want:      findings("lost-patch: postRenderers[0].kustomize.patches[0] used to change Deployment shop,"),
		},
		"a target that matches both names": {
			current:   shop,
			candidate: renamed,
			settings:  renderer("patches", patch("shop.*", addHost)),
		},
		"a second patch for the new name": {
			current:   shop,
			candidate: renamed,
			settings:  renderer("patches", patch("shop", addHost), patch("shop-web", addHost)),
		},
		"a chart that takes the change over": {
			current:   shop,
			candidate: podChart("shop-web", "hostname: a, "+pod),
			settings:  renderer("patches", patch("shop", addHost)),
		},
		"a patch that had no effect": {
			current:   podChart("shop", "hostname: a, "+pod),
			candidate: renamed,
			settings:  renderer("patches", patch("shop", addHost), patch("absent", addHost)),
		},
		"a deleted object that comes back under another name": {
			current:   other.with("templates/pod.yaml", shop["templates/pod.yaml"]),
			candidate: other.with("templates/pod.yaml", renamed["templates/pod.yaml"]),
			settings:  renderer("patches", patch("shop", remove)),
			want:      findings("lost-patch"),
		},
		"a deleted object that the chart drops": {
			current:   other.with("templates/pod.yaml", shop["templates/pod.yaml"]),
			candidate: other,
			settings:  renderer("patches", patch("shop", remove)),
		},
		"an image that moves to another registry": {
			current:   shop,
			candidate: moved,
			settings:  renderer("images", mirror),
			want:      findings("lost-patch: postRenderers[0].kustomize.images[0] used to replace the image team/app"),
		},
		"a second entry for the new image": {
			current:   shop,
			candidate: moved,
			settings:  renderer("images", mirror, `{"name": "quay.example/app", "newName": "mirror.example/new"}`),
		},
	})
}
