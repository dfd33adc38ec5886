package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func deployment(image string) string {
	return fmt.Sprintf(
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: web}, "+
			"spec: {template: {spec: {containers: [{name: c, image: %q}]}}}}\n",
		image,
	)
}

func deploymentWithVariable(image, postBuild string) files {
	tree := withVariable("1.0.0", postBuild)
	tree["base/shop.yaml"] = deployment(image)
	return tree
}

// expectPin checks that the first image's pin is in a file, and that an edit of the pin changes just the tag.
func expectPin(t *testing.T, tree files, file, wantTag string) *pawlv1.Pin {
	t.Helper()
	tree["pawl.yaml"] = allImages
	found := read(t, tree)
	if len(found.GetImages()) == 0 {
		t.Fatalf("no images; problems %v", found.GetProblems())
	}
	pin := pinOf(found, found.GetImages()[0])
	if pin.GetLocation().GetFile() != file || pin.GetUnsafe()+pin.GetExternal() != "" {
		t.Fatalf("the pin is %v, want one in %s", pin, file)
	}
	before := found.GetImages()[0]
	after := read(t, applyEdits(t, tree, &pawlv1.Edit{Span: pin.GetVersion(), Value: "7.7.7"})).GetImages()[0]
	isSameImage := after.GetRepository() == before.GetRepository() && after.GetPinId() == before.GetPinId()
	if after.GetTag() != wantTag || !isSameImage {
		t.Errorf("%v becomes %v, want the tag %s", before, after, wantTag)
	}
	return pin
}

func TestThePinOfAnImage(t *testing.T) {
	const own = "clusters/a/kustomization.yaml"
	fromMap := "valuesFrom: [{kind: ConfigMap, name: v}]"
	for name, c := range map[string]struct {
		files     files
		file, tag string
	}{
		"a workload": {
			overlay("namePrefix: x-", files{"base/shop.yaml": deployment("api:1.0")}),
			"base/shop.yaml",
			"7.7.7",
		},
		"images": {
			overlay("images: [{name: api, newTag: '2.0'}]", files{"base/shop.yaml": deployment("api:1.0")}),
			own,
			"7.7.7",
		},
		"images, with no tag": {
			overlay(
				"images: [{name: api, newName: r.example/b, newTag: '2.0'}]",
				files{"base/shop.yaml": deployment("api")},
			),
			own,
			"7.7.7",
		},
		"images, only renaming": {
			overlay("images: [{name: api, newName: r.example/b}]", files{"base/shop.yaml": deployment("api:1.0")}),
			"base/shop.yaml",
			"7.7.7",
		},
		"images, with a digest": {
			overlay(
				"images: [{name: api, newTag: '2.0', digest: 'sha256:"+hexDigest+"'}]",
				files{"base/shop.yaml": deployment("api:1.0")},
			),
			own,
			"7.7.7",
		},
		"a transformer": {
			overlay(
				"transformers: [t.yaml]",
				files{
					"base/shop.yaml": deployment("api"),
					"clusters/a/t.yaml": "{apiVersion: builtin, kind: ImageTagTransformer, metadata: {name: t}, " +
						"imageTag: {name: api, newTag: v2}}",
				},
			),
			"clusters/a/t.yaml",
			"7.7.7",
		},
		"a patch": {
			overlay(
				"patches: [{path: p.yaml}]",
				files{
					"base/shop.yaml":    deployment("api:1.0"),
					"clusters/a/p.yaml": deployment("api:2.0"),
				},
			),
			"clusters/a/p.yaml",
			"7.7.7",
		},
		"a variable": {
			deploymentWithVariable("api:${V}", "substitute: {V: '1.0'}"),
			"clusters/a/ks.yaml",
			"7.7.7",
		},
		"a variable, with more": {
			deploymentWithVariable("api:v${V}-alpine", "substitute: {V: '1.0'}"),
			"clusters/a/ks.yaml",
			"v7.7.7-alpine",
		},
		"a whole one": {
			deploymentWithVariable("${V}", "substitute: {V: 'api:1.0'}"),
			"clusters/a/ks.yaml",
			"7.7.7",
		},
		"behind a variable": {
			deploymentWithVariable("${V}/api:1.0", "substitute: {V: r.example}"),
			"base/shop.yaml",
			"7.7.7",
		},
		"before a variable": {
			deploymentWithVariable("api:1.0@${V}", "substitute: {V: 'sha256:"+hexDigest+"'}"),
			"base/shop.yaml",
			"7.7.7",
		},
		"a default": {
			deploymentWithVariable("api:${V:=1.0}", "substitute: {W: x}"),
			"base/shop.yaml",
			"7.7.7",
		},
		"a ConfigMap": {
			files{
				"c.yaml": charts,
				"a.yaml": helmRelease("shop", "1.0.0", fromMap),
				"m.yaml": configMap("web", "v", `values.yaml: "image: api:1.0"`),
			},
			"m.yaml",
			"7.7.7",
		},
		"a post-renderer": {
			files{
				"c.yaml": charts,
				"a.yaml": helmRelease(
					"shop",
					"1.0.0",
					"postRenderers: [{kustomize: {images: [{name: api, newTag: v2}]}}]",
				),
			},
			"a.yaml",
			"7.7.7",
		},
		"a tag within a registry": {files{"a.yaml": deployment("r1.0.example/api1.0:1.0")}, "a.yaml", "7.7.7"},
	} {
		t.Run(name, func(t *testing.T) { expectPin(t, c.files, c.file, c.tag) })
	}
}

func TestAnAnchorFeedsTwoImages(t *testing.T) {
	pin := expectPin(t, shopWithValues(`job: &img {image: api, tag: 1.0.0}, web: *img`, ""), "shop.yaml", "7.7.7")
	if diff := cmp.Diff([]string{"web.tag"}, pin.GetAlsoSets()); diff != "" {
		t.Error(diff)
	}
}

func TestTagsThatPawlMustNotWrite(t *testing.T) {
	marked := files{
		"a.yaml":    strings.Replace(deployment("api:1.0"), `"}]`, `" # {"$imagepolicy": "flux:api"}`+"\n}]", 1),
		"pawl.yaml": allImages,
	}
	expectImages(t, read(t, marked), "spec.template.spec.containers[0].image api:1.0 … $imagepolicy")
	marked["pawl.yaml"] = "rules: [{images: major}, {match: {image: api}, takeOver: true}]"
	expectImages(t, read(t, marked), "spec.template.spec.containers[0].image api:1.0")

	parts := deploymentWithVariable("api:${A}.${B}", "substitute: {A: '1', B: '2'}")
	expectImages(t, read(t, parts), "spec.template.spec.containers[0].image api:1.2 … put together from parts")

	both := withVariable(`"${V}"`, "substitute: {V: 1.0.0}")
	both["base/shop.yaml"] = helmRelease("shop", `"${V}"`, `values: {image: "api:v${V}"}`)
	found := read(t, both)
	if len(found.GetPins()) != 1 || found.GetImages()[0].GetPinId() != found.GetReleases()[0].GetPinId() {
		t.Errorf("a tag that is the chart's version has a pin of its own: %v", found.GetPins())
	}
}
