package journeys

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// These patterns match the rows of the two kinds of table in docs/annotations.md.
var (
	// sourceRow captures the name of a chart or image, its published versions, and the version that fails preflight.
	sourceRow = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `([\\w. -]+)` \\| (?:`([\\w.]+)` )?\\|$")
	// exampleRow captures an example's annotations, and the updates that they cause.
	exampleRow = regexp.MustCompile("(?m)\\| (`[^` ]+/[^` ]+: .*`) \\|([^|]*)\\|$")
)

// documentedChart returns a chart that runs the three images of the page's release. It fails to render with the
// versions of shop and api that failing names.
func documentedChart(failing map[string]string) world.Files {
	const template = `{{ if or (eq .Chart.Version %q) (eq .Values.image.tag %q) }}{{ fail "no" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec: {template: {spec: {containers: [
  {name: a, image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"}, ` +
		`{name: b, image: "{{ .Values.jobs.image }}"},
  {{ with .Values.proxy }}{name: c, image: "{{ .host }}/{{ .program }}:{{ .release }}"}{{ end }}]}}}
`
	return world.Files{"templates/pod.yaml": fmt.Sprintf(template, failing["shop"], failing["api"])}
}

// TestTheExamplesOfAnnotations checks the examples in docs/annotations.md. Each example gets a cluster of its own.
func TestTheExamplesOfAnnotations(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(filepath.Join(world.Root(), "docs", "annotations.md"))
	world.Must(t, err)
	page := string(content)
	charts := world.NewCharts(t)
	registry := world.NewRegistry(t)
	published := map[string][]string{}
	failing := map[string]string{}
	for _, row := range sourceRow.FindAllStringSubmatch(page, -1) {
		published[row[1]] = strings.Fields(row[2])
		failing[row[1]] = row[3]
		registry.PushImages(row[1], published[row[1]]...)
	}
	for _, version := range published["shop"] {
		charts.PublishArchive("shop", version, world.Archive(t, "shop", version, documentedChart(failing)))
	}
	_, release, _ := strings.Cut(page, "```yaml\n")
	release, _, _ = strings.Cut(release, "```")
	dir := t.TempDir()
	files := world.Files{}
	rows := exampleRow.FindAllStringSubmatch(page, -1)
	for i, row := range rows {
		annotations := "annotations:\n    " + strings.NewReplacer("`<br>`", "\n    ", "`", "").Replace(row[1])
		files[fmt.Sprintf("clusters/row%d/shop.yaml", i)] = strings.Replace(release, "annotations: {}", annotations, 1)
		files[fmt.Sprintf("clusters/row%d/charts.yaml", i)] = world.HelmRepository(charts.URL)
	}
	files.Write(t, dir)
	mirror := "registry.example=" + registry.Address
	moved := map[string][]string{}
	const monday = "2099-01-05T12:00:00Z"
	result := decodePlan(t, pawl(t, dir, 0, "plan", "--at", monday, "--mirror", mirror, "-o", "json"))
	for _, d := range result.Decisions {
		if d.State == "update" {
			moved[d.File] = append(moved[d.File], path.Base(d.Name)+" "+d.Target)
		}
	}
	for i, row := range rows {
		updates := strings.Split(strings.TrimSpace(row[2]), ", ")
		want := slices.DeleteFunc(updates, func(s string) bool { return s == "" })
		got := moved[fmt.Sprintf("clusters/row%d/shop.yaml", i)]
		if !slices.Equal(lists.Set(got), lists.Set(want)) {
			t.Errorf("%s moves %q, and the page says %q", row[1], got, want)
		}
	}
	if len(rows) < 25 {
		t.Errorf("only %d examples were found", len(rows))
	}
	pawl(t, dir, 0, "lint", "--mirror", mirror)
}
