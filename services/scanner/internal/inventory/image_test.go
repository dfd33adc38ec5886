package inventory_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var hexDigest = strings.Repeat("ab", 32)

const allImages = "rules: [{images: major}]"

// valued is a release with those values and annotations, both in flow style without their braces.
func valued(values, annotations string) files {
	return files{
		"charts.yaml": charts,
		"shop.yaml":   strings.Replace(release("shop", "1.0.0", "values: {"+values+"}"), "{name:", "{annotations: {"+annotations+"}, name:", 1),
	}
}

// withDefaults reads with a chart that has those defaults.
func withDefaults(defaults string) *inventory.Reader {
	return &inventory.Reader{Defaults: func(*pawlv1.ArchiveRequest, []string) func(context.Context) (*yamltree.Node, error) {
		return func(context.Context) (*yamltree.Node, error) {
			if defaults == "" {
				return nil, errors.New("503")
			}
			return yamltree.FromYAML([]byte("{" + defaults + "}"))
		}
	}}
}

// describeImages gives each as "PATH REFERENCE", and whatever keeps it from being moved.
func describeImages(found *pawlv1.Inventory) []string {
	return lists.Map(found.GetImages(), func(i *pawlv1.Image) string {
		pin := found.GetPins()[slices.IndexFunc(found.GetPins(), func(p *pawlv1.Pin) bool { return p.GetId() == i.GetPinId() })]
		reference := strings.TrimSuffix(i.GetRepository()+":"+i.GetTag()+"@"+strings.Replace(i.GetDigest(), hexDigest, "HEX", 1), "@")
		return strings.TrimSpace(fmt.Sprint(i.GetPath(), " ", reference, " ", i.GetUnresolved().GetMessage(), pin.GetExternal(), pin.GetUnsafe()))
	})
}

func expectImages(t *testing.T, found *pawlv1.Inventory, want ...string) {
	t.Helper()
	matches := func(got, want string) bool {
		start, part, isPartial := strings.Cut(want, " … ")
		return got == want || isPartial && strings.HasPrefix(got, start+" ") && strings.Contains(got, part)
	}
	if got := describeImages(found); !slices.EqualFunc(got, want, matches) {
		t.Errorf("images:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestImagesInValues(t *testing.T) {
	for values, want := range map[string][]string{
		`image: "reg.example:8443/shop/api:1.2.0"`:                       {"image reg.example:8443/shop/api:1.2.0"},
		`image: "reg.example:8443/shop/api"`:                             {"image reg.example:8443/shop/api:"},
		`image: traefik, imageTag: v1.7`:                                 {"imageTag traefik:v1.7"},
		`image: api, tag: 1.10, registry: r.example`:                     {"tag r.example/api:1.10"},
		`image: {repository: api}, imageTag: 2`:                          {"imageTag api:2"},
		`image: {registry: r.example/, repository: a/b, tag: "3"}`:       {"image.tag r.example/a/b:3"},
		`image: {name: api, version: 3.0}`:                               {"image.version api:3.0"},
		`image: {repository: "api:4"}`:                                   {"image.repository api:4"},
		`image: {repository: api, tag: "1@sha256:HEX"}`:                  {"image.tag api:1@sha256:HEX"},
		`image: {repository: api, tag: "1", digest: "sha256:HEX"}`:       {"image.tag api:1@sha256:HEX"},
		`image: {repository: api, tag: "1", sha: HEX}`:                   {"image.tag api:1@HEX"},
		`image: {repository: api, tag: "1", digest: ""}`:                 {"image.tag api:1"},
		`image: "api@sha256:HEX"`:                                        {"image api:@sha256:HEX … no tag to say"},
		`a: [{b: {c: [{image: "api:1"}]}}], sidecarImage: "x:2"`:         {"a[0].b.c[0].image api:1", "sidecarImage x:2"},
		`images: {a: "a:1", b: {repository: b, tag: "2"}, c: c}`:         {"images.a a:1", "images.b.tag b:2"},
		`global: {imageRegistry: g.example}, image: "a:1"`:               {"image g.example/a:1"},
		`image: {repository: api, tag: "{{ .Chart.AppVersion }}"}`:       {"image.tag api:{{ .Chart.AppVersion }} … is a template"},
		`image: {repository: "${REGISTRY}/api", tag: "1"}`:               {"image.tag ${REGISTRY}/api:1 … is not known"},
		`image: "api:${TAG:=1}"`:                                         {"image api:${TAG:=1} … variable that git does not set"},
		`image: "traefik:v1.7.19", imageTag: v1.7`:                       {"imageTag traefik:v1.7 … has another"},
		`image: api, tag: "1", imageTag: "2"`:                            {"imageTag api:2 … ambiguous", "tag api:1 … ambiguous"},
		`repository: r.example/a, image: b, tag: "1"`:                    {"tag r.example/a:1 … each a part of it"},
		`image: logo.png, tag: prod, git: {repository: a/b, tag: v1}`:    nil,
		`repository: "https://git.example/a", tag: v1, ports: ["a:80"]`:  nil,
		`image: "fluent:1", tag: "kube.*", backgroundImage: sky, x: a:1`: {"image fluent:1"},
	} {
		t.Run(values, func(t *testing.T) {
			expectImages(t, read(t, valued(strings.ReplaceAll(values, "HEX", hexDigest), "")), want...)
		})
	}
}

func TestImagesThatTheChartCompletes(t *testing.T) {
	for _, c := range []struct{ values, defaults, want string }{
		{`image: {tag: "1"}`, `image: {registry: q.example, repository: api}`, "image.tag q.example/api:1"},
		{`imageTag: "1"`, `image: traefik`, "imageTag traefik:1"},
		{`server: {tag: "1"}`, `server: {repository: api}`, "server.tag api:1"},
		{`image: {repository: mine, tag: "1"}`, `image: {registry: q.example, repository: api}`, "image.tag q.example/mine:1"},
		{`image: {repository: r.example/mine, tag: "1"}`, `image: {registry: q.example}`, "image.tag r.example/mine:1"},
		{`image: {tag: "1"}`, `a: b`, "image.tag :1 … the chart's defaults have none"},
		{`image: {tag: "1"}`, "", "image.tag :1 … cannot be read: 503"},
	} {
		found := readWith(t, withDefaults(c.defaults), valued(c.values, "pawl.dev/images: minor"))
		expectImages(t, found, c.want)
		if found.GetProvisional() != (c.defaults == "") {
			t.Errorf("%s: provisional is %t", c.values, found.GetProvisional())
		}
	}
}

func TestWhichAnnotationsApply(t *testing.T) {
	const values = `image: "r.example/api:1", job: {image: "r.example/shop/worker:1"}, deep: {er: {image: "r.example/x:1"}}, odd: {from: r.example/odd, at: "1"}`
	for annotations, want := range map[string]string{
		`pawl.dev/image.api: minor`:                                        "api",
		`pawl.dev/image.shop.worker: minor`:                                "worker",
		`pawl.dev/image.job: minor`:                                        "worker",
		`pawl.dev/images: minor, pawl.dev/image.api: "off"`:                "x worker",
		`pawl.dev/chart: minor`:                                            "",
		`fluxcd.io/automated: "true"`:                                      "api worker",
		`fluxcd.io/automated: "true", fluxcd.io/tag.x: "semver:*"`:         "x api worker",
		`fluxcd.io/tag.job: "glob:*"`:                                      "",
		`fluxcd.io/automated: "true", flux.weave.works/automated: "false"`: "",
		`pawl.dev/image.o: minor, pawl.dev/image-repository.o: odd.from, pawl.dev/image-tag.o: odd.at`: "odd",
		`fluxcd.io/automated: "true", repository.fluxcd.io/o: odd.from, tag.fluxcd.io/o: odd.at`:       "api worker odd",
	} {
		var watched []string
		for _, image := range read(t, valued(values, annotations)).GetImages() {
			if image.GetWatched() {
				watched = append(watched, image.GetRepository()[strings.LastIndex(image.GetRepository(), "/")+1:])
			}
		}
		if got := strings.Join(watched, " "); !slices.Equal(lists.Set(watched), lists.Set(strings.Fields(want))) {
			t.Errorf("%s: %q have a policy, want %q", annotations, got, want)
		}
	}
}

func TestAStrayFilterDoesNotLeaveItsImageOpenToEveryTag(t *testing.T) {
	expectImages(t, read(t, valued(`image: "api:1"`, `fluxcd.io/automated: "true", fluxcd.io/tag.apy: "semver:~1"`)), "image api:1 … matches no image")
	expectImages(t, read(t, valued(`image: "api:1"`, `fluxcd.io/automated: "true", fluxcd.io/tag.api: "semver:~1", filter.fluxcd.io/chart-image: "*"`)), "image api:1 … different filters")
}

func pod(image string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: web}, spec: {template: {spec: {containers: [{name: c, image: %q}]}}}}\n", image)
}

func podWithVariable(image, postBuild string) files {
	tree := withVariable("1.0.0", postBuild)
	tree["base/shop.yaml"] = pod(image)
	return tree
}

// expectPin edits the first image's pin, and checks that just that file changes, and the tag with it.
func expectPin(t *testing.T, tree files, file, wantTag string) *pawlv1.Pin {
	t.Helper()
	tree["pawl.yaml"] = allImages
	found := read(t, tree)
	if len(found.GetImages()) == 0 {
		t.Fatalf("no images; problems %v", found.GetProblems())
	}
	pin := found.GetPins()[slices.IndexFunc(found.GetPins(), func(p *pawlv1.Pin) bool { return p.GetId() == found.GetImages()[0].GetPinId() })]
	if pin.GetLocation().GetFile() != file || pin.GetUnsafe()+pin.GetExternal() != "" {
		t.Fatalf("the pin is %v, want one in %s", pin, file)
	}
	before := found.GetImages()[0]
	after := read(t, edited(t, tree, &pawlv1.Edit{Span: pin.GetVersion(), Value: "7.7.7"})).GetImages()[0]
	if after.GetTag() != wantTag || after.GetRepository() != before.GetRepository() || after.GetPinId() != before.GetPinId() {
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
		"a workload":              {overlay("namePrefix: x-", "base/shop.yaml", pod("api:1.0")), "base/shop.yaml", "7.7.7"},
		"images":                  {overlay("images: [{name: api, newTag: '2.0'}]", "base/shop.yaml", pod("api:1.0")), own, "7.7.7"},
		"images, with no tag":     {overlay("images: [{name: api, newName: r.example/b, newTag: '2.0'}]", "base/shop.yaml", pod("api")), own, "7.7.7"},
		"images, only renaming":   {overlay("images: [{name: api, newName: r.example/b}]", "base/shop.yaml", pod("api:1.0")), "base/shop.yaml", "7.7.7"},
		"images, with a digest":   {overlay("images: [{name: api, newTag: '2.0', digest: 'sha256:"+hexDigest+"'}]", "base/shop.yaml", pod("api:1.0")), own, "7.7.7"},
		"a transformer":           {overlay("transformers: [t.yaml]", "base/shop.yaml", pod("api"), "clusters/a/t.yaml", "{apiVersion: builtin, kind: ImageTagTransformer, metadata: {name: t}, imageTag: {name: api, newTag: v2}}"), "clusters/a/t.yaml", "7.7.7"},
		"a patch":                 {overlay("patches: [{path: p.yaml}]", "base/shop.yaml", pod("api:1.0"), "clusters/a/p.yaml", pod("api:2.0")), "clusters/a/p.yaml", "7.7.7"},
		"a variable":              {podWithVariable("api:${V}", "substitute: {V: '1.0'}"), "clusters/a/ks.yaml", "7.7.7"},
		"a variable, with more":   {podWithVariable("api:v${V}-alpine", "substitute: {V: '1.0'}"), "clusters/a/ks.yaml", "v7.7.7-alpine"},
		"a whole one":             {podWithVariable("${V}", "substitute: {V: 'api:1.0'}"), "clusters/a/ks.yaml", "7.7.7"},
		"behind a variable":       {podWithVariable("${V}/api:1.0", "substitute: {V: r.example}"), "base/shop.yaml", "7.7.7"},
		"before a variable":       {podWithVariable("api:1.0@${V}", "substitute: {V: 'sha256:"+hexDigest+"'}"), "base/shop.yaml", "7.7.7"},
		"a default":               {podWithVariable("api:${V:=1.0}", "substitute: {W: x}"), "base/shop.yaml", "7.7.7"},
		"a ConfigMap":             {files{"c.yaml": charts, "a.yaml": release("shop", "1.0.0", fromMap), "m.yaml": configMap("web", "v", `values.yaml: "image: api:1.0"`)}, "m.yaml", "7.7.7"},
		"a post-renderer":         {files{"c.yaml": charts, "a.yaml": release("shop", "1.0.0", "postRenderers: [{kustomize: {images: [{name: api, newTag: v2}]}}]")}, "a.yaml", "7.7.7"},
		"a tag within a registry": {files{"a.yaml": pod("r1.0.example/api1.0:1.0")}, "a.yaml", "7.7.7"},
	} {
		t.Run(name, func(t *testing.T) { expectPin(t, c.files, c.file, c.tag) })
	}
}

func TestAnAnchorFeedsTwoImages(t *testing.T) {
	pin := expectPin(t, valued(`job: &img {image: api, tag: 1.0.0}, web: *img`, ""), "shop.yaml", "7.7.7")
	if diff := cmp.Diff([]string{"web.tag"}, pin.GetAlsoSets()); diff != "" {
		t.Error(diff)
	}
}

func TestTagsThatPawlMustNotWrite(t *testing.T) {
	marked := files{"a.yaml": strings.Replace(pod("api:1.0"), `"}]`, `" # {"$imagepolicy": "flux:api"}`+"\n}]", 1), "pawl.yaml": allImages}
	expectImages(t, read(t, marked), "spec.template.spec.containers[0].image api:1.0 … $imagepolicy")
	marked["pawl.yaml"] = "rules: [{images: major}, {match: {image: api}, takeOver: true}]"
	expectImages(t, read(t, marked), "spec.template.spec.containers[0].image api:1.0")

	parts := podWithVariable("api:${A}.${B}", "substitute: {A: '1', B: '2'}")
	expectImages(t, read(t, parts), "spec.template.spec.containers[0].image api:1.2 … put together from parts")

	both := withVariable(`"${V}"`, "substitute: {V: 1.0.0}")
	both["base/shop.yaml"] = release("shop", `"${V}"`, `values: {image: "api:v${V}"}`)
	if found := read(t, both); len(found.GetPins()) != 1 || found.GetImages()[0].GetPinId() != found.GetReleases()[0].GetPinId() {
		t.Errorf("a tag that is the chart's version has a pin of its own: %v", found.GetPins())
	}
}

func TestImagesOfRealFleets(t *testing.T) {
	for name, want := range map[string]int{"home-ops": 55, "radix": 29} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tree := realFleet(t, name)
			tree["pawl.yaml"] = "rules: [{images: major, takeOver: true}]"
			watched := 0
			for _, pin := range read(t, tree).GetPins() {
				if pin.GetUnsafe() != "" {
					t.Errorf("%s is unsafe: %s", problem.Where(pin.GetLocation()), pin.GetUnsafe())
				}
				if pin.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE && pin.GetToken() != "" {
					watched++
				}
			}
			if watched != want {
				t.Errorf("%d pins of images can be moved, want %d", watched, want)
			}
		})
	}
}
