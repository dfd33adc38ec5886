package preflight_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const refusedByKustomize = "Flux would refuse the render, which it passes through kustomize: "

func clusterWithFlux(version string) *pawlv1.Cluster {
	return &pawlv1.Cluster{FluxVersion: version}
}

// withPatch returns settings with one post-renderer, which applies a patch to every object of a kind.
func withPatch(kind, patch string) *pawlv1.RenderInput {
	renderer := fmt.Appendf(nil, `{"patches":[{"target":{"kind":%q},"patch":%q}]}`, kind, patch)
	return &pawlv1.RenderInput{PostRenderers: [][]byte{renderer}}
}

func configMapHook(name, event, data string) string {
	const format = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {helm.sh/hook: %q}}\ndata: {%s}"
	return fmt.Sprintf(format, name, event, data)
}

// diffOf returns the difference in one object, or "".
func diffOf(verdict *pawlv1.Verdict, name string) string {
	for _, diff := range verdict.GetDiffs() {
		if diff.GetName() == name {
			return diff.GetText()
		}
	}
	return ""
}

func TestEveryRenderPassesThroughKustomize(t *testing.T) {
	plain := configMapChart("a: x")
	repeatsKey := configMapChart("a: x, a: z")
	repeatsObject := plain.with("templates/again.yaml", plain["templates/main.yaml"])
	const randomName = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a{{ randAlpha 5 | lower }} }}"
	twoRandomNames := plain.with("templates/one.yaml", randomName).with("templates/two.yaml", randomName)
	addLabel := "- {op: add, path: /metadata/labels/team, value: shop}"
	testUpgrades(t, map[string]upgrade{
		"repeats a YAML key": {
			current:   plain,
			candidate: repeatsKey,
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap shop has the key data.a twice"),
		},
		"repeats a YAML key, with post-renderers": {
			current:   plain,
			candidate: repeatsKey,
			settings:  withPatch("Service", addLabel),
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap shop has the key data.a twice"),
		},
		"repeats a YAML key in an object that a post-renderer deletes": {
			current:   plain,
			candidate: repeatsKey,
			settings:  withPatch("ConfigMap", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, $patch: delete}"),
		},
		"adds a key that the values set too": {
			current:   configMapChart("{{ range $k, $v := .Values.extra }}{{ $k }}: {{ $v }}, {{ end }}"),
			candidate: configMapChart("mode: fast, {{ range $k, $v := .Values.extra }}{{ $k }}: {{ $v }}, {{ end }}"),
			values:    "extra: {level: high, mode: slow}",
			want:      findings("invalid extra.mode: " + refusedByKustomize + "ConfigMap shop has the key data.mode"),
		},
		"repeats a key that the current version repeats": {
			current:   repeatsKey,
			candidate: repeatsKey,
			want:      findings("unverified: " + refusedByKustomize),
		},
		"repeats a key under Helm Operator": {
			current:   plain,
			candidate: repeatsKey,
			settings:  &pawlv1.RenderInput{HelmOperator: true},
		},
		"has a number as a key": {
			current:   plain,
			candidate: configMapChart("a: x, 8080: web"),
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap shop has the key data.8080, which"),
		},
		"has the word on as a value, which kustomize keeps a string": {
			current:   plain,
			candidate: configMapChart("a: on"),
		},
		"repeats an object": {
			current:   plain,
			candidate: repeatsObject,
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap shop is rendered twice"),
		},
		"repeats an object, with post-renderers": {
			current:   plain,
			candidate: repeatsObject,
			settings:  withPatch("ConfigMap", addLabel),
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap shop is rendered twice"),
		},
	})

	t.Run("gives two objects random names", func(t *testing.T) {
		verdict := upgrade{current: plain, candidate: twoRandomNames}.run(t)
		if slices.ContainsFunc(verdict.GetFindings(), (*pawlv1.Finding).GetBlocking) {
			t.Errorf("it is blocked: %v", summarize(verdict))
		}
	})
}

func TestHooksPassThroughKustomizeFromFlux29(t *testing.T) {
	plain := configMapChart("a: x")
	hookTwin := plain.with("templates/hook.yaml", configMapHook("shop", "pre-upgrade", "a: x"))
	brokenTest := plain.with("templates/test.yaml", configMapHook("probe", "test", "a: x, a: z"))
	withHook := plain.with("templates/hook.yaml", configMapHook("migrate", "pre-upgrade", "b: x"))
	const leftAsTheyAre = "unverified: the current version's hooks cannot be post-rendered"
	separate := pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_SEPARATE
	testUpgrades(t, map[string]upgrade{
		"a hook has the name of an object": {
			current:   plain,
			candidate: hookTwin,
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap shop is rendered twice; it is a hook"),
		},
		"the same under Flux 2.8": {current: plain, candidate: hookTwin, cluster: clusterWithFlux("2.8")},
		"the same in separate passes": {
			current:   plain,
			candidate: hookTwin,
			settings:  &pawlv1.RenderInput{PostRenderStrategy: separate},
		},
		"the current version has that hook too": {
			current:   hookTwin,
			candidate: hookTwin,
			want:      findings(leftAsTheyAre),
		},
		"a test that never runs repeats a key": {
			current:   plain,
			candidate: brokenTest,
			want:      findings("invalid: " + refusedByKustomize + "ConfigMap probe has the key data.a twice"),
		},
		"a patch does not fit a new hook": {
			current:   plain,
			candidate: withHook,
			settings:  withPatch("ConfigMap", "- {op: remove, path: /data/a}"),
			want:      findings("render: postRenderers[0]: "),
		},
		"a patch does not fit the current version's hook": {
			current:   withHook,
			candidate: withHook,
			settings:  withPatch("ConfigMap", "- {op: remove, path: /data/a}"),
			want:      findings(leftAsTheyAre),
		},
	})
}

func TestPostRendererPatchesAHook(t *testing.T) {
	plain := configMapChart("a: x")
	withHook := plain.with("templates/hook.yaml", configMapHook("migrate", "pre-upgrade", "b: x"))
	cases := map[string]struct {
		flux      string
		strategy  pawlv1.PostRenderStrategy
		isPatched bool
	}{
		"by default under Flux 2.9": {flux: "2.9", isPatched: true},
		"in separate passes": {
			strategy:  pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_SEPARATE,
			isPatched: true,
		},
		"not with nohooks":   {strategy: pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_NO_HOOKS},
		"not under Flux 2.8": {flux: "2.8"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			settings := withPatch("ConfigMap", "- {op: add, path: /data/patched, value: here}")
			settings.PostRenderStrategy = c.strategy
			settings.CommonLabels = map[string]string{"team": "shop"}
			u := upgrade{current: plain, candidate: withHook, settings: settings, cluster: clusterWithFlux(c.flux)}
			diff := diffOf(u.run(t), "migrate")
			if !strings.Contains(diff, "b: x") {
				t.Fatalf("the hook is not in the difference:\n%s", diff)
			}
			for _, added := range []string{"patched: here", "team: shop"} {
				if strings.Contains(diff, added) != c.isPatched {
					t.Errorf("the hook has %q: want %t, got:\n%s", added, c.isPatched, diff)
				}
			}
		})
	}
}

func TestOnlyHooksThatRunAreApplied(t *testing.T) {
	plain := configMapChart("a: x")
	hookFor := func(events string) chart {
		const hook = "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a, annotations: {helm.sh/hook: %q}}}"
		return plain.with("templates/hook.yaml", fmt.Sprintf(hook, events))
	}
	removed := findings("removed-api: CronJob a uses batch/v1beta1")
	testUpgrades(t, map[string]upgrade{
		"a hook for upgrades":        {current: plain, candidate: hookFor("post-install, Post-Upgrade"), want: removed},
		"a hook for installs":        {current: plain, candidate: hookFor("pre-install")},
		"a hook that Helm drops":     {current: plain, candidate: hookFor("crd-install,pre-upgrade")},
		"a test that is not enabled": {current: plain, candidate: hookFor("test")},
		"disableHooks": {
			current:   plain,
			candidate: hookFor("pre-upgrade"),
			settings:  &pawlv1.RenderInput{DisableHooks: true},
		},
		"a test runs in spite of disableHooks": {
			current:   plain,
			candidate: hookFor("test"),
			settings:  &pawlv1.RenderInput{DisableHooks: true, Tests: true},
			want:      removed,
		},
	})
}

func TestCommonMetadataCanKeepAClaim(t *testing.T) {
	plain := configMapChart("a: x")
	keep := &pawlv1.RenderInput{CommonAnnotations: map[string]string{"helm.sh/resource-policy": "keep"}}
	for flux, wantsLoss := range map[string]bool{"2.6": true, "2.7": false} {
		u := upgrade{
			current:   plain.with("templates/claim.yaml", claim),
			candidate: plain,
			settings:  keep,
			cluster:   clusterWithFlux(flux),
		}
		lines := strings.Join(summarize(u.run(t)), "\n")
		if strings.Contains(lines, "Helm would delete") != wantsLoss {
			t.Errorf("under Flux %s:\n%s", flux, lines)
		}
	}
}
