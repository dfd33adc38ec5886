package placement_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const fromSecret = "  valuesFrom:\n    - kind: Secret\n      name: shop\n"

func secretWith(written string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: shop\nstringData:\n  values.yaml: |\n" +
		indent(4, written)
}

func annotated(annotation, release string) string {
	return strings.Replace(release, "metadata:\n", "metadata:\n  annotations: {"+annotation+"}\n", 1)
}

func TestObstacles(t *testing.T) {
	t.Parallel()
	const (
		sops       = "sops:\n  mac: ENC[AES256_GCM,data:x]\n"
		onlyHidden = sops + "  mac_only_encrypted: true\n  encrypted_regex: ^password$\n"
		deployment = "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: job}\n" +
			"spec: {template: {spec: {volumes: [{name: v, configMap: {name: shop}}]}}}\n"
		image = "old:\n  repository: r.example/shop\n  tag: 1.0.0\n"
	)
	rename := move("old", "new")
	cases := map[string]struct {
		files   files
		request *pawlv1.FileEditRequest
		want    string
	}{
		"a Secret": {
			files: files{baseFile: shop(fromSecret) + secretWith("old:\n  privateKeyName: hunter2\n")},
			want:  "old is set at base/shop.yaml:23, in a Secret, which Pawl never edits; move it to new there",
		},
		"a ResourceSet's template": {
			files: files{baseFile: "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\n" +
				"metadata: {name: apps}\nspec:\n  resourcesTemplate: |\n" + indent(4, shop(inline("old: 1\n")))},
			want: "old is set at base/shop.yaml:18, in a form that Pawl cannot edit; move it to new there",
		},
		"a Secret that the release overrides": {
			files: files{baseFile: shop(fromSecret+inline("old: 1\n")) + secretWith("old: hunter2\n")},
			want:  "in a Secret, which Pawl never edits; move it to new there",
		},
		"a generated Secret": {
			files: files{
				baseFile: shop(fromSecret),
				"base/kustomization.yaml": listsShop + "generatorOptions: {disableNameSuffixHash: true}\n" +
					"secretGenerator: [{name: shop, files: [values.yaml]}]\n",
				"base/values.yaml": "old: hunter2\n",
			},
			want: "old is set at base/values.yaml:1, in a Secret",
		},
		"a Secret without stand-ins": {
			files: files{baseFile: shop(fromSecret) + annotated(`pawl.dev/plain: "true"`, secretWith("old: 1\n"))},
			want:  "in a Secret, which Pawl never edits",
		},
		"SOPS's MAC": {
			files: files{baseFile: shop(inline("old: 1\n")) + sops},
			want:  "SOPS's MAC covers base/shop.yaml:13",
		},
		"a value that SOPS has encrypted": {
			files: files{baseFile: shop(inline("old:\n  password: ENC[AES256_GCM,data:x]\n")) + onlyHidden},
			want:  "SOPS may encrypt the values at base/shop.yaml:13",
		},
		"a Secret that git lacks": {
			files: files{baseFile: shop(fromSecret)},
			want:  "do not set old; move it to new where it is set",
		},
		"the chart's values files": {
			files: files{baseFile: shop("      valuesFiles: [values-prod.yaml]\n")},
			want:  "the chart's own values files (values-prod.yaml)",
		},
		"a quoted ConfigMap entry": {
			files: files{baseFile: shop(fromConfigMap) + strings.Replace(configMap(""), "|\n", `"old: 1\n"`, 1)},
			want:  "move it to new by hand",
		},
		"an anchor that feeds another key": {
			files:   files{baseFile: shop(inline("a: &x\n  old: 1\nb: *x\n"))},
			request: request(inPlace, both, move("a.old", "a.new")),
			want:    " b.",
		},
		"an anchor that feeds another field": {
			files: files{baseFile: shop("  values: &x\n    old: a\n  commonMetadata:\n    labels: *x\n")},
			want:  "would also change HelmRelease web/shop",
		},
		"a ConfigMap that a Deployment mounts": {
			files: files{baseFile: shop(fromConfigMap) + configMap("old: 1\n") + deployment},
			want:  "would also change Deployment.apps web/job",
		},
		"an ignored cluster": {
			files: files{
				baseFile:    shop(inline("old: 1\n")),
				"pawl.yaml": "clusters:\n  - {name: prod, ignore: true}\n",
			},
			request: request(inPlace, staging, rename),
			want:    "would also change HelmRelease web/shop in cluster prod",
		},
		"an image that an annotation names by its path": {
			files: files{baseFile: annotated(
				`pawl.dev/image.app: "~1", pawl.dev/image-tag.app: old.tag, `+
					`pawl.dev/image-repository.app: old.repository`,
				shop(inline(image)),
			)},
			want: "the image at old.tag of web/shop would lose its policy at new.tag",
		},
		"a shared key that only goes": {
			files:   files{baseFile: shop(inline("old: 1\n"))},
			request: request(beside, staging, removeOld()),
			want:    "nothing is left to edit",
		},
		"a new shape beside the old one": {
			files:   files{baseFile: shop(inline("old: true\n"))},
			request: request(beside, staging, move("old", "old.enabled")),
			want:    "old",
		},
		"an overlay above a shared ConfigMap": {
			files:   files{baseFile: shop(fromConfigMap) + configMap("old: 1\n")},
			request: request(inOverlay, staging, rename),
			want:    "old comes through valuesFrom from base/shop.yaml:22, which other releases read too",
		},
		"an override that cannot be edited, in a cluster that stays": {
			files: files{
				baseFile: shop(inline("old: 1\n")),
				prodFile: usesBase + "patches:\n  - target: {name: shop}\n" +
					"    patch: '- {op: add, path: /spec/values/old, value: 2}'\n",
			},
			request: request(beside, staging, rename),
			want:    "old cannot be edited: apps/prod/kustomization.yaml:5",
		},
		"a cluster that reads the file and cannot be built": {
			files:   files{baseFile: shop(inline("old: 1\n")), prodFile: usesBase + "kind: Unknown\n"},
			request: request(beside, staging, rename),
			want:    "base/shop.yaml may also feed a release that cannot be built",
		},
		"an unknown release": {
			files:   files{baseFile: shop("")},
			request: request(inPlace, []string{"test"}, rename),
			want:    "cluster test has no release web/shop",
		},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			if test.request == nil {
				test.request = request(inPlace, both, rename)
			}
			answer := ask(t, fleet(test.files), test.request)
			if !strings.Contains(answer.GetObstacle(), test.want) || len(answer.GetEdits()) > 0 {
				t.Errorf("got the obstacle %q and the diff\n%s", answer.GetObstacle(), answer.GetDiff())
			}
			shown := answer.String()
			if strings.Contains(shown, "hunter2") || strings.Contains(shown, "privateKeyName") {
				t.Errorf("the answer shows a Secret: %s", shown)
			}
		})
	}
}

func TestAnObstacleSaysWhatToEditInEachFile(t *testing.T) {
	t.Parallel()
	f := fleet(files{
		baseFile:                  shop(fromSecret + inline("old:\n  user: a\n")),
		"base/secret.yaml":        secretWith("old:\n  password: hunter2\n"),
		"base/kustomization.yaml": strings.Replace(listsShop, "shop.yaml", "shop.yaml, secret.yaml", 1),
	})
	answer := ask(t, f, request(inPlace, both, move("old", "new")))
	want := []string{"base/secret.yaml:9 MOVE old new", "base/shop.yaml:16 MOVE old new"}
	expect(t, "described", described(answer), want)
}

func TestAValueOnlyInTheClusterIsNotEdited(t *testing.T) {
	t.Parallel()
	f := fleet(files{baseFile: shop(fromConfigMap)})
	reader := newReader()
	reader.Observe(observedConfigMap("staging", "old: 1\n"))
	found, err := reader.Read(t.Context(), f.tree())
	if err != nil {
		t.Fatal(err)
	}
	answer, err := reader.EditFiles(t.Context(), f.tree(), found, request(inPlace, staging, move("old", "new")))
	if err != nil || !strings.Contains(answer.GetObstacle(), "in the cluster and not in git; move it to new there") {
		t.Errorf("got %v and the error %v", answer, err)
	}
}

func TestTheDiffShowsNothingOfASecret(t *testing.T) {
	t.Parallel()
	const generator = "secretGenerator:\n  - name: db\n    literals: [password=hunter2]\n"
	f := fleet(files{baseFile: shop(inline("old: 1\n")), stagingFile: usesBase + generator})
	_, answer := edit(t, f, request(inOverlay, staging, move("old", "new")))
	if diff := answer.GetDiff(); strings.Contains(answer.String(), "hunter2") || !strings.Contains(diff, "new: 1") {
		t.Errorf("got the diff\n%s", diff)
	}
}

func TestClearValuesBesideEncryptedOnesAreEdited(t *testing.T) {
	t.Parallel()
	const sops = "sops:\n  mac: ENC[AES256_GCM,data:x]\n  mac_only_encrypted: true\n  encrypted_regex: ^password$\n"
	f, _ := edit(t, fleet(files{baseFile: shop(inline("old: 1\n")) + sops}), request(inPlace, both, move("old", "new")))
	expect(t, "file", f[baseFile], shop(inline("new: 1\n"))+sops)
}

func TestAMovedImageKeepsItsPolicy(t *testing.T) {
	t.Parallel()
	release := shop(inline("image:\n  repository: r.example/shop\n  tag: 1.0.0\n"))
	f := fleet(files{baseFile: annotated(`pawl.dev/image.shop: "~1"`, release)})
	f, _ = edit(t, f, request(inPlace, both, move("image", "web.image")))
	image := read(t, f).GetImages()[0]
	if image.GetPath() != "web.image.tag" || !image.GetWatched() {
		t.Errorf("got the image %v", image)
	}
}

func TestChangedFilesAreAnError(t *testing.T) {
	t.Parallel()
	found := read(t, fleet(files{baseFile: shop(inline("old: 1\n"))}))
	changed := fleet(files{baseFile: shop(inline("# why\nold: 1\n"))})
	_, err := newReader().EditFiles(t.Context(), changed.tree(), found, request(inPlace, both, move("old", "new")))
	if err == nil || !strings.Contains(err.Error(), "base/shop.yaml has changed") {
		t.Errorf("got the error %v", err)
	}
}
