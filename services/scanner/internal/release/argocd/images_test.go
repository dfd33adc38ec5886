package argocd_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	apiValues  = "image:\n  repository: registry.example/api\n  tag: 2.1.0\n"
	imageRules = "rules: [{images: minor}]"
)

func onlyImage(t *testing.T, found *pawlv1.Inventory) (*pawlv1.Image, *pawlv1.Pin) {
	t.Helper()
	if len(found.GetImages()) != 1 {
		t.Fatalf("images: %v; problems: %v", found.GetImages(), found.GetProblems())
	}
	image := found.GetImages()[0]
	return image, pinWithID(found, image.GetPinId())
}

func TestAnImageIsPinnedWhereItsTagIsWritten(t *testing.T) {
	parameter := func(name, value string) string {
		return "helm: {valuesObject: {image: {repository: registry.example/api, tag: 1.0.0}}, " +
			"parameters: [{name: " + name + ", value: '" + value + "'}]}"
	}
	inText := shopWith(packaged + "helm:\n  values: |\n    " + indent(apiValues, 4))
	for name, repository := range map[string]files{
		"values":             inText,
		"values with CRLF":   {"apps/shop.yaml": strings.ReplaceAll(inText["apps/shop.yaml"], "\n", "\r\n")},
		"values in quotes":   shopWith(packaged + `helm: {values: "image: registry.example/api:2.1.0\n"}`),
		"valuesObject":       shopWith(packaged + "helm:\n  valuesObject:\n    " + indent(apiValues, 4)),
		"a parameter":        shopWith(packaged + parameter("image.tag", "2.1.0")),
		"a whole reference":  shopWith(packaged + parameter("image", "registry.example/api:2.1.0")),
		"after a variable":   shopWith(packaged + parameter("image", "registry.example/${ARGOCD_APP_NAME}:2.1.0")),
		"a file of a ref":    shopWith(packaged+"helm: {valueFiles: [$values/v/a.yaml]}", valuesRef),
		"an override's list": withChart(shopWith(local)),
	} {
		t.Run(name, func(t *testing.T) {
			repository.and(files{
				"pawl.yaml":                            imageRules,
				"v/a.yaml":                             apiValues,
				"charts/shop/.argocd-source-shop.yaml": parameter("image.tag", "2.1.0"),
			})
			image, pin := onlyImage(t, read(t, repository))
			expectText(t, "the obstacle", pin.GetUnsafe()+pin.GetExternal(), "")
			expectEqual(t, "whether it is watched", image.GetWatched(), true)
			before := repository[pin.GetLocation().GetFile()]
			got := edited(t, repository, &pawlv1.Edit{Span: pin.GetVersion(), Value: "2.2.0"})
			expectEqual(t, "the file", got, strings.Replace(before, "2.1.0", "2.2.0", 1))
		})
	}
}

func TestAWorkloadTakesThePolicyOfItsApplication(t *testing.T) {
	shop := app{metadata: "annotations: {pawl.dev/images: minor}"}.with("repoURL: " + fleetURL + "\npath: web")
	found := read(t, files{
		"apps/shop.yaml": shop,
		"web/api.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, " +
			"spec: {template: {spec: {containers: [{name: api, image: 'registry.example/api:2.1.0'}]}}}}",
	})
	image, _ := onlyImage(t, found)
	expectEqual(t, "whether it is watched", image.GetWatched(), true)
	expectEqual(t, "the tool", image.GetTool(), pawlv1.Tool_TOOL_ARGO_CD)
	expectText(t, "the annotations' problems", joined(found.GetAnnotationProblems()), "")
}

// updaterCase is Image Updater's settings for an Application with the image registry.example/api.
type updaterCase struct {
	// annotations lack their prefix. references is the applicationRefs of an ImageUpdater.
	annotations []string
	references  string
	// policy is "" if the image is not Image Updater's, or if there is an obstacle.
	policy, obstacle string
}

func (c updaterCase) repository(rules string) files {
	metadata := "labels: {team: retail}, annotations: {"
	for _, annotation := range c.annotations {
		metadata += "argocd-image-updater.argoproj.io/" + annotation + ", "
	}
	source := packaged + "helm:\n  valuesObject:\n    " + indent(apiValues, 4)
	return files{
		"pawl.yaml":      rules,
		"apps/shop.yaml": app{metadata: metadata + "}"}.with(source),
		"apps/updater.yaml": "{apiVersion: argocd-image-updater.argoproj.io/v1alpha1, kind: ImageUpdater, " +
			"metadata: {name: all, namespace: argocd}, spec: {applicationRefs: [" + c.references + "]}}",
	}
}

func TestImageUpdaterKeepsItsImagesUntilTheyAreTakenOver(t *testing.T) {
	const listed = "image-list: 'other=nginx, api=registry.example/api'"
	const images = "images: [{alias: api, imageName: 'registry.example/api:2.x'}]"
	for name, c := range map[string]updaterCase{
		"a range":       {annotations: []string{"image-list: 'registry.example/api:>=2.1'"}, policy: ">=2.1"},
		"no range":      {annotations: []string{listed, "api.ignore-tags: latest"}, policy: "major"},
		"digests":       {annotations: []string{listed, "update-strategy: digest"}, policy: "digest"},
		"by the path":   {annotations: []string{"image-list: a=b", "a.helm.image-tag: image.tag"}, policy: "major"},
		"another image": {annotations: []string{"image-list: nginx"}},
		"ignored tags":  {annotations: []string{listed, "api.ignore-tags: '2.2.*'"}, obstacle: "ignores some tags"},
		"a pattern": {
			annotations: []string{listed, "api.update-strategy: newest-build", "api.allow-tags: 'regexp:^2'"},
			policy:      "regex:^2 newest",
		},
		"a resource":          {references: "{namePattern: 'sh*', " + images + "}", policy: "2.x"},
		"another Application": {references: "{namePattern: cart, " + images + "}"},
		"the most specific":   {references: "{namePattern: '*', " + images + "}, {namePattern: shop, images: []}"},
		"its labels": {
			references: "{namePattern: '*', labelSelectors: {matchLabels: {team: retail}}, " + images + "}",
			policy:     "2.x",
		},
		"other labels": {references: "{namePattern: '*', labelSelectors: {matchLabels: {team: b}}, " + images + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			image, pin := onlyImage(t, read(t, c.repository(imageRules)))
			if c.policy+c.obstacle == "" {
				expectText(t, "why the pin is external", pin.GetExternal(), "")
				return
			}
			expectText(t, "why the pin is external", pin.GetExternal(), "Argo CD Image Updater's entry")
			marked := image.GetMarkedPolicy()
			expectEqual(t, "the policy", strings.TrimSpace(marked.GetPolicy()+" "+marked.GetOrder()), c.policy)

			image, pin = onlyImage(t, read(t, c.repository("rules: [{takeOver: true}]")))
			expectText(t, "why the pin is still external", pin.GetExternal(), c.obstacle)
			expectEqual(t, "whether it is watched", image.GetWatched(), c.obstacle == "")
		})
	}
}
