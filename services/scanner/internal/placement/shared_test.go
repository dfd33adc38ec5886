package placement_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestInPlaceListsEveryReleaseThatChanges(t *testing.T) {
	t.Parallel()
	f := fleet(files{baseFile: shop(inline("a: 1\nold: 1\n"))})
	asked := request(inPlace, staging, move("old", "new"))
	asked.PinEdits = []*pawlv1.Edit{{Span: read(t, f).GetPins()[0].GetVersion(), Value: "2.0.0"}}
	edited, answer := edit(t, f, asked)

	expect(t, "file", edited[baseFile], strings.Replace(shop(inline("a: 1\nnew: 1\n")), "1.0.0", "2.0.0", 1))
	changed := answer.GetChangedReleases()
	expect(t, "releases", valuesByCluster(t, changed), []string{`prod {"a":1,"new":1}`, `staging {"a":1,"new":1}`})
	expect(t, "version", changed[0].GetVersion(), "2.0.0")
	expect(t, "described", described(answer), []string{"base/shop.yaml:14 MOVE old new"})
	expect(t, "diff", answer.GetDiff(),
		"--- a/base/shop.yaml\n+++ b/base/shop.yaml\n@@ -13,2 +13,2 @@\n     a: 1\n-    old: 1\n+    new: 1\n")
	if !slices.Contains(answer.GetDependsOn(), baseFile) || !slices.Contains(answer.GetObjectNames(), "shop") {
		t.Errorf("the answer depends on %v and %v", answer.GetDependsOn(), answer.GetObjectNames())
	}
}

func TestBesideKeepsEveryOverride(t *testing.T) {
	t.Parallel()
	f := fleet(files{
		baseFile:    shop(inline("old: 1\n")),
		stagingFile: usesBase + patches(mergePatch("old: 2\n")),
		prodFile:    usesBase + patches("- op: replace\n  path: /spec/values/old\n  value: 3\n"),
	})
	f, answer := edit(t, f, request(beside, staging, move("old", "new")))
	expectValues(t, f, `{"new":3,"old":3}`, `{"new":2,"old":1}`)
	expect(t, "staging's overlay", f[stagingFile], usesBase+patches(mergePatch("new: 2\n")))
	expect(t, "described", described(answer), []string{
		prodFile + ":7 COPY old new", stagingFile + ":13 MOVE old new", baseFile + ":13 COPY old new",
	})

	f, _ = edit(t, f, request(inPlace, prod, removeOld()))
	expectValues(t, f, `{"new":3}`, `{"new":2}`)
}

func TestBesideRepeatsATargetPath(t *testing.T) {
	t.Parallel()
	const input = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\ndata: {size: big}\n"
	f := fleet(files{baseFile: shop(fromConfigMap+"      valuesKey: size\n      targetPath: old\n") + input})
	f, _ = edit(t, f, request(beside, staging, move("old", "db.new")))
	const withBoth = `{"db":{"new":"big"},"old":"big"}`
	expectValues(t, f, withBoth, withBoth)

	f, _ = edit(t, f, request(inPlace, both, removeOld()))
	expect(t, "file", f[baseFile], shop(fromConfigMap+"      valuesKey: size\n      targetPath: db.new\n")+input)
}

func TestANewValueAvoidsTheReleasesThatStay(t *testing.T) {
	t.Parallel()
	f := fleet(files{baseFile: shop(inline("a: 1\n")), stagingFile: usesBase + patches(mergePatch("a: 2\n"))})
	f, answer := edit(t, f, request(inPlace, staging, set("b", "true")))
	expectValues(t, f, `{"a":1}`, `{"a":2,"b":true}`)
	expect(t, "changed releases", len(answer.GetChangedReleases()), 1)
}

func TestOverlayStillBuildsAfterTheLastWave(t *testing.T) {
	t.Parallel()
	const base = "db:\n  old: ${HOST}\nmetrics: true\n"
	const prodBefore = `{"db":{"old":"p.example"},"metrics":true}`
	renamed := func(host string) string { return `{"metrics":true,"new":"` + host + `"}` }
	reshaped := func(host string) string { return `{"db":{"old":"` + host + `"},"metrics":{"enabled":true}}` }
	const listsLabel = "patches:\n  - path: patches/l.yaml\n    target: {name: shop}\n"
	const label = "- {op: add, path: /metadata/labels, value: {a: b}}\n"
	cases := map[string]struct {
		overlays files
		edit     *pawlv1.ValueEdit
		values   func(host string) string
		// file is to have text.
		file, text string
	}{
		"a new inline patch": {
			edit: move("db.old", "new"), values: renamed, file: stagingFile, text: "new: ${HOST}\n",
		},
		"the existing patch": {
			overlays: files{stagingFile: usesBase + patches(mergePatch("metrics: true\n"))},
			edit:     move("db.old", "new"), values: renamed,
			file: stagingFile, text: patches(mergePatch("metrics: true\ndb: null\nnew: ${HOST}\n")),
		},
		"a new file beside the other patches": {
			overlays: files{
				stagingFile:                   usesBase + listsLabel,
				"apps/staging/patches/l.yaml": label,
			},
			edit: move("db.old", "new"), values: renamed,
			file: "apps/staging/patches/shop-patch.yaml", text: mergePatch("db: null\nnew: ${HOST}\n"),
		},
		"the Flux Kustomization, when the folder is shared": {
			overlays: files{
				"clusters/staging/apps.yaml": fluxKustomization("apps/prod", setsHost("s.example")),
			},
			edit: move("db.old", "new"), values: renamed, file: "clusters/staging/apps.yaml", text: "new: ${HOST}\n",
		},
		"a new shape": {
			overlays: files{stagingFile: usesBase + patches(mergePatch("metrics: true\n"))},
			edit:     move("metrics", "metrics.enabled"), values: reshaped, file: stagingFile, text: "op: add\n",
		},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			f := fleet(test.overlays)
			f[baseFile] = shop(inline(base))
			f, answer := edit(t, f, request(inOverlay, staging, test.edit))
			expectValues(t, f, prodBefore, test.values("s.example"))
			expect(t, "changed releases", len(answer.GetChangedReleases()), 1)
			if !strings.Contains(f[test.file], test.text) || f[baseFile] != shop(inline(base)) {
				t.Errorf("got the diff\n%s", answer.GetDiff())
			}

			f, _ = edit(t, f, request(inPlace, prod, test.edit))
			expectValues(t, f, test.values("p.example"), test.values("s.example"))
		})
	}
}

func TestOverlayCarriesAnOverrideAlong(t *testing.T) {
	t.Parallel()
	for name, patch := range map[string]string{
		"merge patch": mergePatch("old:\n  b: 2\n"),
		"JSON patch":  "- op: replace\n  path: /spec/values/old/b\n  value: 2\n",
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet(files{baseFile: shop(inline("old:\n  a: 1\n  b: 1\n")), stagingFile: usesBase + patches(patch)})
			f, _ = edit(t, f, request(inOverlay, staging, move("old", "new")))
			expectValues(t, f, `{"old":{"a":1,"b":1}}`, `{"new":{"a":1,"b":2}}`)

			f, _ = edit(t, f, request(inPlace, prod, move("old", "new")))
			expectValues(t, f, `{"new":{"a":1,"b":1}}`, `{"new":{"a":1,"b":2}}`)
		})
	}
}

func TestAnOverlaysNullFollowsTheKey(t *testing.T) {
	t.Parallel()
	f := fleet(files{baseFile: shop(inline("a: 1\nold: 1\n")), prodFile: usesBase + patches(mergePatch("old: null\n"))})
	f, _ = edit(t, f, request(inPlace, staging, move("old", "new")))
	expectValues(t, f, `{"a":1}`, `{"a":1,"new":1}`)
}

func TestAVersionMayChangeInsideTheMovedValues(t *testing.T) {
	t.Parallel()
	const image = "image:\n  repository: ghcr.io/acme/shop\n  tag: 1.2.3\n"
	const updated = `{"repository":"ghcr.io/acme/shop","tag":"1.2.4"}`
	cases := map[string]struct {
		request *pawlv1.FileEditRequest
		// Either values or obstacle is set.
		values, obstacle string
	}{
		"a renamed parent": {request: request(inPlace, both, move("image", "web")), values: `{"web":` + updated + `}`},
		"a new parent": {
			request: request(inPlace, both, move("image", "web.image")),
			values:  `{"web":{"image":` + updated + `}}`,
		},
		"a copy, which would keep the old tag": {
			request:  request(beside, staging, move("image", "web")),
			obstacle: "web",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleet(files{baseFile: annotated(`pawl.dev/image.shop: "~1"`, shop(inline(image)))})
			for _, pin := range read(t, f).GetPins() {
				if pin.GetVersion().GetValue() == "1.2.3" {
					c.request.PinEdits = []*pawlv1.Edit{{Span: pin.GetVersion(), Value: "1.2.4"}}
				}
			}
			if c.obstacle == "" {
				edited, _ := edit(t, f, c.request)
				expectValues(t, edited, c.values, c.values)
			} else if got := ask(t, f, c.request).GetObstacle(); !strings.Contains(got, c.obstacle) {
				t.Errorf("got the obstacle %q, want %q", got, c.obstacle)
			}
		})
	}
}
