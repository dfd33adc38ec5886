package journeys

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// shape is one way for values to spell an image, and the template that puts it together again.
type shape struct {
	spell    func(s spelling) []string
	template string
}

// spelling has an image's parts. quote spells a whole scalar.
type spelling struct {
	registry, name, tag, digest string
	quote                       func(string) string
}

func (s spelling) repository() string { return s.registry + "/" + s.name }

var shapes = []shape{
	{func(s spelling) []string { return []string{"image: " + s.quote(s.repository()+":"+s.tag)} }, "{{ .image }}"},
	{func(s spelling) []string { return []string{"image: " + s.quote(s.repository()+":"+s.tag+"@"+s.digest)} }, "{{ .image }}"},
	{func(s spelling) []string { return []string{"image: " + s.repository(), "tag: " + s.quote(s.tag)} }, "{{ .image }}:{{ .tag }}"},
	{func(s spelling) []string { return []string{"imageTag: " + s.quote(s.tag), "image: " + s.repository()} }, "{{ .image }}:{{ .imageTag }}"},
	{func(s spelling) []string {
		return []string{"image:", "  repository: " + s.repository(), "  tag: " + s.quote(s.tag+"@"+s.digest)}
	}, "{{ .image.repository }}:{{ .image.tag }}"},
	{func(s spelling) []string {
		return []string{fmt.Sprintf("image: {registry: %q, repository: %s, tag: %s}", s.registry, s.name, s.quote(s.tag))}
	}, "{{ .image.registry }}/{{ .image.repository }}:{{ .image.tag }}"},
	{func(s spelling) []string {
		return []string{"image:", "  digest: " + s.digest, "  repository: " + s.repository(), "  tag: " + s.quote(s.tag) + " # was " + s.name}
	}, "{{ .image.repository }}:{{ .image.tag }}@{{ .image.digest }}"},
}

// steps has tags before and after, and what else is published.
var steps = [][3]string{
	{"1.2.3", "1.10.0", "1.11 2.0.0 1.12.0-rc.1"}, {"v1.9", "v1.10", "1.11 v1.10.1"}, {"1.9", "1.10", "1.10.1 20270109"},
	{"5.1.0-alpine", "5.1.1-alpine", "5.2.0 5.2.0-slim"}, {"2026.01.9", "2026.02.0", "latest"},
}

// layout is one generated cluster. Its files are spelled twice, so that the result has an oracle.
type layout struct {
	number                       int
	shape                        shape
	registry, quote, home, depth string
	step                         [3]string
	isInList, isCRLF             bool
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newLayout(random *rand.Rand, number int) layout {
	return layout{
		number: number, shape: oneOf(random, shapes...), step: oneOf(random, steps...), registry: oneOf(random, "registry.example", "registry.example:8443"),
		quote: oneOf(random, "", `"`, "'"), home: oneOf(random, "inline", "map", "generator", "patch"), depth: oneOf(random, "", "a", "a.b.c"),
		isInList: random.IntN(3) == 0, isCRLF: random.IntN(4) == 0,
	}
}

func (l layout) name() string { return fmt.Sprint("app", l.number) }

func indented(lines []string, first, rest string) []string {
	out := []string{first + lines[0]}
	for _, line := range lines[1:] {
		out = append(out, rest+line)
	}
	return out
}

// values returns them as lines, and the expression by which a template reaches the image's map.
func (l layout) values(tag, digest string) (lines []string, scope string) {
	quote := func(text string) string {
		if _, err := strconv.ParseFloat(text, 64); err == nil && l.quote == "" && tag != l.step[0] {
			return `"` + text + `"`
		}
		return l.quote + text + l.quote
	}
	lines = l.shape.spell(spelling{l.registry, l.name(), tag, digest, quote})
	scope = ".Values"
	keys := strings.FieldsFunc(l.depth, func(r rune) bool { return r == '.' })
	if l.isInList {
		lines = indented(lines, "- ", "  ")
		keys = append(keys, "jobs")
	}
	for i := range keys {
		lines = append([]string{keys[len(keys)-1-i] + ":"}, indented(lines, "  ", "  ")...)
		scope = scope + "." + keys[i]
	}
	if l.isInList {
		scope = "first " + scope
	}
	return lines, scope
}

func (l layout) files(chartsURL, tag, digest string) world.Files {
	lines, _ := l.values(tag, digest)
	block := func(indent string) string { return strings.Join(indented(lines, indent, indent), "\n") + "\n" }
	const fromMap = "  valuesFrom: [{kind: ConfigMap, name: values}]\n"
	own := world.Files{"release.yaml": world.HelmRelease(l.name(), "1.0.0", "images=minor"), "charts.yaml": world.HelmRepository(chartsURL)}
	const resources = "resources: [release.yaml, charts.yaml]\n"
	switch l.home {
	case "inline":
		own["release.yaml"] += "  values:\n" + block("    ")
	case "map":
		own["release.yaml"] += fromMap + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: web}\ndata:\n  values.yaml: |\n" + block("    ")
	case "generator":
		own["release.yaml"] += fromMap
		own["values.yaml"] = "# the tag was " + l.step[0] + "\n" + block("")
		own["kustomization.yaml"] = resources + "configMapGenerator: [{name: values, namespace: web, files: [values.yaml], options: {disableNameSuffixHash: true}}]\n"
	case "patch":
		own["kustomization.yaml"] = resources + "patches:\n- target: {kind: HelmRelease}\n  patch: |\n    - op: add\n      path: /spec/values\n      value:\n" + block("        ")
	}
	files := world.Files{}
	for name, content := range own {
		if l.isCRLF {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		files[fmt.Sprintf("clusters/c%d/%s", l.number, name)] = content
	}
	return files
}

var changedImage = regexp.MustCompile(` becomes (\S+)$`)

func TestEveryWrittenReferenceParsesAndASecondRunChangesNothing(t *testing.T) {
	t.Parallel()
	const count = 120
	random := rand.New(rand.NewPCG(5, 2026)) //nolint:gosec // seeded, so that a failure can be repeated
	dir := t.TempDir()
	charts := world.NewCharts(t)
	registry := world.NewRegistry(t)
	want := world.Files{}
	for number := range count {
		l := newLayout(random, number)
		oldDigest := registry.PushImages(l.name(), l.step[0])
		newDigest := registry.PushImages(l.name(), l.step[1])
		registry.PushImages(l.name(), strings.Fields(l.step[2])...)
		_, scope := l.values("", "")
		charts.PublishArchive(l.name(), "1.0.0", world.Archive(t, l.name(), "1.0.0", world.Files{"templates/app.yaml": fmt.Sprintf(
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a, image: "{{ with %s }}%s{{ end }}"}]}}}}`, scope, l.shape.template)}))
		l.files(charts.URL, l.step[0], oldDigest).Write(t, dir)
		for name, content := range l.files(charts.URL, l.step[1], newDigest) {
			want[name] = content
		}
	}
	apply := []string{"apply", "-o", "json", "--mirror", "registry.example=" + registry.Address, "--mirror", "registry.example:8443=" + registry.Address}
	rendered := 0
	for _, d := range decodePlan(t, pawl(t, dir, 0, apply...)).Decisions {
		for _, finding := range d.Findings {
			if found := changedImage.FindStringSubmatch(finding.Message); found != nil && d.Preflight == "passed" {
				rendered++
				_, err := reference.ParseNormalizedNamed(found[1])
				world.Must(t, err)
			}
		}
	}
	if diff := cmp.Diff(want, world.ReadFiles(t, dir)); diff != "" || rendered != count {
		t.Fatalf("%d of %d references were rendered; files:\n%s", rendered, count, diff)
	}
	pawl(t, dir, 0, apply...)
	if diff := cmp.Diff(want, world.ReadFiles(t, dir)); diff != "" {
		t.Errorf("the second run changed:\n%s", diff)
	}
}
