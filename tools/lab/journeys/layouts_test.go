package journeys

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// imageFormat is one way to write an image in values, and the template that assembles the reference from them.
type imageFormat struct {
	values   func(p imageParts) []string
	template string
}

// imageParts holds the parts of an image reference. quote formats a whole YAML scalar.
type imageParts struct {
	registry, name, tag, digest string
	quote                       func(string) string
}

func (p imageParts) repository() string { return p.registry + "/" + p.name }

var imageFormats = []imageFormat{
	{
		values:   func(p imageParts) []string { return []string{"image: " + p.quote(p.repository()+":"+p.tag)} },
		template: "{{ .image }}",
	},
	{
		values: func(p imageParts) []string {
			return []string{"image: " + p.quote(p.repository()+":"+p.tag+"@"+p.digest)}
		},
		template: "{{ .image }}",
	},
	{
		values:   func(p imageParts) []string { return []string{"image: " + p.repository(), "tag: " + p.quote(p.tag)} },
		template: "{{ .image }}:{{ .tag }}",
	},
	{
		values: func(p imageParts) []string {
			return []string{"imageTag: " + p.quote(p.tag), "image: " + p.repository()}
		},
		template: "{{ .image }}:{{ .imageTag }}",
	},
	{
		values: func(p imageParts) []string {
			return []string{"image:", "  repository: " + p.repository(), "  tag: " + p.quote(p.tag+"@"+p.digest)}
		},
		template: "{{ .image.repository }}:{{ .image.tag }}",
	},
	{
		values: func(p imageParts) []string {
			const format = "image: {registry: %q, repository: %s, tag: %s}"
			return []string{fmt.Sprintf(format, p.registry, p.name, p.quote(p.tag))}
		},
		template: "{{ .image.registry }}/{{ .image.repository }}:{{ .image.tag }}",
	},
	{
		values: func(p imageParts) []string {
			return []string{
				"image:",
				"  digest: " + p.digest,
				"  repository: " + p.repository(),
				"  tag: " + p.quote(p.tag) + " # was " + p.name,
			}
		},
		template: "{{ .image.repository }}:{{ .image.tag }}@{{ .image.digest }}",
	},
}

// tagUpdate is an expected update, and the other published tags, which Pawl must not choose.
type tagUpdate struct {
	from, to string
	others   []string
}

var tagUpdates = []tagUpdate{
	{from: "1.2.3", to: "1.10.0", others: []string{"1.11", "2.0.0", "1.12.0-rc.1"}},
	{from: "v1.9", to: "v1.10", others: []string{"1.11", "v1.10.1"}},
	{from: "1.9", to: "1.10", others: []string{"1.10.1", "20270109"}},
	{from: "5.1.0-alpine", to: "5.1.1-alpine", others: []string{"5.2.0", "5.2.0-slim"}},
	{from: "2026.01.9", to: "2026.02.0", others: []string{"latest"}},
}

// valuesLocation is where a release's values are written.
type valuesLocation int

const (
	inRelease valuesLocation = iota
	inConfigMap
	inGenerator
	inPatch
)

// layout is one generated cluster. Its files are generated with the old tag as Pawl's input, and with the new tag as
// the expected result.
type layout struct {
	number   int
	format   imageFormat
	update   tagUpdate
	registry string
	// quote is the quotation mark around the tag, if any.
	quote    string
	location valuesLocation
	// parentKeys is the dotted path of the keys above the image.
	parentKeys string
	isInList   bool
	isCRLF     bool
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newLayout(random *rand.Rand, number int) layout {
	return layout{
		number:     number,
		format:     oneOf(random, imageFormats...),
		update:     oneOf(random, tagUpdates...),
		registry:   oneOf(random, "registry.example", "registry.example:8443"),
		quote:      oneOf(random, "", `"`, "'"),
		location:   oneOf(random, inRelease, inConfigMap, inGenerator, inPatch),
		parentKeys: oneOf(random, "", "a", "a.b.c"),
		isInList:   random.IntN(3) == 0,
		isCRLF:     random.IntN(4) == 0,
	}
}

func (l layout) name() string { return fmt.Sprint("app", l.number) }

// indented puts first before the first line, and rest before every other line.
func indented(lines []string, first, rest string) []string {
	out := []string{first + lines[0]}
	for _, line := range lines[1:] {
		out = append(out, rest+line)
	}
	return out
}

// values returns the release's values as lines, and the template expression for the map that holds the image.
func (l layout) values(tag, digest string) (lines []string, scope string) {
	quote := func(text string) string {
		// Pawl adds quotes to a new tag that YAML would read as a number.
		if isNumber(text) && l.quote == "" && tag != l.update.from {
			return `"` + text + `"`
		}
		return l.quote + text + l.quote
	}
	lines = l.format.values(imageParts{registry: l.registry, name: l.name(), tag: tag, digest: digest, quote: quote})
	keys := strings.FieldsFunc(l.parentKeys, func(r rune) bool { return r == '.' })
	if l.isInList {
		lines = indented(lines, "- ", "  ")
		keys = append(keys, "jobs")
	}
	for _, key := range slices.Backward(keys) {
		lines = append([]string{key + ":"}, indented(lines, "  ", "  ")...)
	}
	scope = strings.Join(append([]string{".Values"}, keys...), ".")
	if l.isInList {
		scope = "first " + scope
	}
	return lines, scope
}

// chart returns a chart that runs the image that the layout's values name.
func (l layout) chart() world.Files {
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, ` +
		`spec: {template: {spec: {containers: [{name: a, image: "{{ with %s }}%s{{ end }}"}]}}}}`
	_, scope := l.values("", "")
	return world.Files{"templates/app.yaml": fmt.Sprintf(deployment, scope, l.format.template)}
}

// files returns the cluster's files, with the image at that tag and digest.
func (l layout) files(chartsURL, tag, digest string) world.Files {
	const (
		valuesFrom = "  valuesFrom: [{kind: ConfigMap, name: values}]\n"
		configMap  = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: web}\n" +
			"data:\n  values.yaml: |\n"
		resources = "resources: [release.yaml, charts.yaml]\n"
		generator = "configMapGenerator: [{name: values, namespace: web, files: [values.yaml], " +
			"options: {disableNameSuffixHash: true}}]\n"
		patch = "patches:\n- target: {kind: HelmRelease}\n  patch: |\n" +
			"    - op: add\n      path: /spec/values\n      value:\n"
	)
	lines, _ := l.values(tag, digest)
	block := func(indent string) string { return strings.Join(indented(lines, indent, indent), "\n") + "\n" }
	cluster := world.Files{
		"release.yaml": world.HelmRelease(l.name(), "1.0.0", "images=minor"),
		"charts.yaml":  world.HelmRepository(chartsURL),
	}
	switch l.location {
	case inRelease:
		cluster["release.yaml"] += "  values:\n" + block("    ")
	case inConfigMap:
		cluster["release.yaml"] += valuesFrom + configMap + block("    ")
	case inGenerator:
		cluster["release.yaml"] += valuesFrom
		cluster["values.yaml"] = "# the tag was " + l.update.from + "\n" + block("")
		cluster["kustomization.yaml"] = resources + generator
	case inPatch:
		cluster["kustomization.yaml"] = resources + patch + block("        ")
	}
	files := world.Files{}
	for name, content := range cluster {
		if l.isCRLF {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		files[fmt.Sprintf("clusters/c%d/%s", l.number, name)] = content
	}
	return files
}

// changedImage captures the new reference in a finding about a changed image.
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
		oldDigest := registry.PushImages(l.name(), l.update.from)
		newDigest := registry.PushImages(l.name(), l.update.to)
		registry.PushImages(l.name(), l.update.others...)
		charts.PublishArchive(l.name(), "1.0.0", world.Archive(t, l.name(), "1.0.0", l.chart()))
		l.files(charts.URL, l.update.from, oldDigest).Write(t, dir)
		maps.Copy(want, l.files(charts.URL, l.update.to, newDigest))
	}
	apply := []string{
		"apply", "-o", "json",
		"--mirror", "registry.example=" + registry.Address,
		"--mirror", "registry.example:8443=" + registry.Address,
	}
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
