package inventory_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var hexDigest = strings.Repeat("ab", 32)

const allImages = "rules: [{images: major}]"

// shopWithValues returns the release shop with the values and annotations, both in flow style without braces.
func shopWithValues(values, annotations string) files {
	return files{
		"charts.yaml": charts,
		"shop.yaml": strings.Replace(
			helmRelease("shop", "1.0.0", "values: {"+values+"}"),
			"{name:",
			"{annotations: {"+annotations+"}, name:",
			1,
		),
	}
}

// readerWithDefaults returns a reader whose charts have the defaults. If those are empty, every download fails.
func readerWithDefaults(defaults string) *inventory.Reader {
	return &inventory.Reader{
		FetchDefaults: func(*pawlv1.ArchiveRequest, helm.Engine, []string) images.WaitFunc {
			return func(context.Context) (*yamltree.Node, error) {
				if defaults == "" {
					return nil, errors.New("503")
				}
				return yamltree.FromYAML([]byte("{" + defaults + "}"))
			}
		},
	}
}

func pinOf(found *pawlv1.Inventory, image *pawlv1.Image) *pawlv1.Pin {
	i := slices.IndexFunc(found.GetPins(), func(p *pawlv1.Pin) bool { return p.GetId() == image.GetPinId() })
	return found.GetPins()[i]
}

// describeImages gives each image as "PATH REFERENCE", followed by whatever keeps it from being updated.
func describeImages(found *pawlv1.Inventory) []string {
	return lists.Map(found.GetImages(), func(image *pawlv1.Image) string {
		pin := pinOf(found, image)
		digest := strings.Replace(image.GetDigest(), hexDigest, "HEX", 1)
		reference := strings.TrimSuffix(image.GetRepository()+":"+image.GetTag()+"@"+digest, "@")
		obstacles := image.GetUnresolved().GetMessage() + pin.GetExternal() + pin.GetUnsafe()
		return strings.TrimSpace(image.GetPath() + " " + reference + " " + obstacles)
	})
}

// expectImages compares the result of describeImages. In want, "START … PART" matches any text that has both.
func expectImages(t *testing.T, found *pawlv1.Inventory, want ...string) {
	t.Helper()
	matches := func(got, want string) bool {
		if start, part, isPartial := strings.Cut(want, " … "); isPartial {
			return strings.HasPrefix(got, start+" ") && strings.Contains(got, part)
		}
		return got == want
	}
	if got := describeImages(found); !slices.EqualFunc(got, want, matches) {
		t.Errorf("images:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestImagesInValues(t *testing.T) {
	for values, want := range map[string][]string{
		`image: "reg.example:8443/shop/api:1.2.0"`:                 {"image reg.example:8443/shop/api:1.2.0"},
		`image: "reg.example:8443/shop/api"`:                       {"image reg.example:8443/shop/api:"},
		`image: traefik, imageTag: v1.7`:                           {"imageTag traefik:v1.7"},
		`image: api, tag: 1.10, registry: r.example`:               {"tag r.example/api:1.10"},
		`image: {repository: api}, imageTag: 2`:                    {"imageTag api:2"},
		`image: {registry: r.example/, repository: a/b, tag: "3"}`: {"image.tag r.example/a/b:3"},
		`image: {name: api, version: 3.0}`:                         {"image.version api:3.0"},
		`image: {repository: "api:4"}`:                             {"image.repository api:4"},
		`image: {repository: api, tag: "1@sha256:HEX"}`:            {"image.tag api:1@sha256:HEX"},
		`image: {repository: api, tag: "1", digest: "sha256:HEX"}`: {"image.tag api:1@sha256:HEX"},
		`image: {repository: api, tag: "1", sha: HEX}`:             {"image.tag api:1@HEX"},
		`image: {repository: api, tag: "1", digest: ""}`:           {"image.tag api:1"},
		`image: "api@sha256:HEX"`:                                  {"image api:@sha256:HEX … no tag to say"},
		`a: [{b: {c: [{image: "api:1"}]}}], sidecarImage: "x:2"`: {
			"a[0].b.c[0].image api:1",
			"sidecarImage x:2",
		},
		`images: {a: "a:1", b: {repository: b, tag: "2"}, c: c}`: {"images.a a:1", "images.b.tag b:2"},
		`global: {imageRegistry: g.example}, image: "a:1"`:       {"image g.example/a:1"},
		`image: {repository: api, tag: "{{ .Chart.AppVersion }}"}`: {
			"image.tag api:{{ .Chart.AppVersion }} … is a template",
		},
		`image: {repository: "${REGISTRY}/api", tag: "1"}`: {
			"image.tag ${REGISTRY}/api:1 … is not known",
		},
		`image: "api:${TAG:=1}"`: {
			"image api:${TAG:=1} … variable that git does not set",
		},
		`image: "traefik:v1.7.19", imageTag: v1.7`: {"imageTag traefik:v1.7 … has another"},
		`image: api, tag: "1", imageTag: "2"`: {
			"imageTag api:2 … ambiguous",
			"tag api:1 … ambiguous",
		},
		`repository: r.example/a, image: b, tag: "1"`:                    {"tag r.example/a:1 … each a part of it"},
		`image: logo.png, tag: prod, git: {repository: a/b, tag: v1}`:    nil,
		`repository: "https://git.example/a", tag: v1, ports: ["a:80"]`:  nil,
		`image: "fluent:1", tag: "kube.*", backgroundImage: sky, x: a:1`: {"image fluent:1"},
	} {
		t.Run(values, func(t *testing.T) {
			expectImages(t, read(t, shopWithValues(strings.ReplaceAll(values, "HEX", hexDigest), "")), want...)
		})
	}
}

func TestImagesThatTheChartCompletes(t *testing.T) {
	for _, c := range []struct{ values, defaults, want string }{
		{`image: {tag: "1"}`, `image: {registry: q.example, repository: api}`, "image.tag q.example/api:1"},
		{`imageTag: "1"`, `image: traefik`, "imageTag traefik:1"},
		{`server: {tag: "1"}`, `server: {repository: api}`, "server.tag api:1"},
		{
			`image: {repository: mine, tag: "1"}`,
			`image: {registry: q.example, repository: api}`,
			"image.tag q.example/mine:1",
		},
		{`image: {repository: r.example/mine, tag: "1"}`, `image: {registry: q.example}`, "image.tag r.example/mine:1"},
		{`image: {tag: "1"}`, `a: b`, "image.tag :1 … the chart's defaults have no repository"},
		{`image: {tag: "1"}`, "", "image.tag :1 … cannot be read: 503"},
	} {
		found := readWith(t, readerWithDefaults(c.defaults), shopWithValues(c.values, "pawl.dev/images: minor"))
		expectImages(t, found, c.want)
		if found.GetProvisional() != (c.defaults == "") {
			t.Errorf("%s: provisional is %t", c.values, found.GetProvisional())
		}
	}
}

func TestWhichAnnotationsApply(t *testing.T) {
	const values = `image: "r.example/api:1", job: {image: "r.example/shop/worker:1"}, ` +
		`deep: {er: {image: "r.example/x:1"}}, odd: {from: r.example/odd, at: "1"}`
	const pawlPaths = `pawl.dev/image-repository.o: odd.from, pawl.dev/image-tag.o: odd.at`
	const fluxV1Paths = `repository.fluxcd.io/o: odd.from, tag.fluxcd.io/o: odd.at`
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
		`pawl.dev/image.o: minor, ` + pawlPaths:                            "odd",
		`fluxcd.io/automated: "true", ` + fluxV1Paths:                      "api worker odd",
	} {
		var watched []string
		for _, image := range read(t, shopWithValues(values, annotations)).GetImages() {
			if image.GetWatched() {
				watched = append(watched, image.GetRepository()[strings.LastIndex(image.GetRepository(), "/")+1:])
			}
		}
		got := strings.Join(watched, " ")
		if !slices.Equal(lists.Set(watched), lists.Set(strings.Fields(want))) {
			t.Errorf("%s: %q have a policy, want %q", annotations, got, want)
		}
	}
}

func TestAnUnmatchedFilterDoesNotLeaveItsImageOpenToEveryTag(t *testing.T) {
	expectImages(
		t,
		read(t, shopWithValues(`image: "api:1"`, `fluxcd.io/automated: "true", fluxcd.io/tag.apy: "semver:~1"`)),
		"image api:1 … matches no image",
	)
	expectImages(
		t,
		read(
			t,
			shopWithValues(
				`image: "api:1"`,
				`fluxcd.io/automated: "true", fluxcd.io/tag.api: "semver:~1", filter.fluxcd.io/chart-image: "*"`,
			),
		),
		"image api:1 … different filters",
	)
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
