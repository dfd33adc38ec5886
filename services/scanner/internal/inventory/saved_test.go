package inventory_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := read(t, files{"charts.yaml": charts, "shop.yaml": shop}).GetPins()[0]
	for name, content := range map[string]string{
		"crlf.yaml":       strings.ReplaceAll(shop, "\n", "\r\n"),
		"bom.yaml":        "\ufeff" + shop,
		"no-newline.yaml": strings.TrimSpace(shop),
		"short.yml":       shop,
		"single.yaml":     strings.Replace(shop, "1.4.2", "'1.4.2'", 1),
		"double.yaml":     strings.Replace(shop, "version: 1.4.2", `"version": "1.4.2" # pinned`, 1),
		"accents.yaml":    "# Café — 漢字 😀\n" + shop,
		"anchor.yaml": strings.NewReplacer(
			"name: shop",
			"name: &app shop",
			"chart: shop",
			"chart: *app",
			"1.4.2",
			"&v 1.4.2",
		).Replace(
			shop,
		),
		"documents.yaml": "---\n# nothing\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n---\n" +
			shop + "---\n",
		"flow.yaml": "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, " +
			"metadata: {name: shop, namespace: web, annotations: {note: é,\n  pawl.dev/chart: ~1.4}}, " +
			"spec: {values: {é: ü}, chart: {spec: {chart: shop, version: 1.4.2, " +
			"sourceRef: {kind: HelmRepository, name: charts}}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, files{"charts.yaml": charts, name: content})
			if len(found.GetPins()) != 1 || len(found.GetProblems()) != 0 {
				t.Fatalf("found %v", found)
			}
			pin := found.GetPins()[0]
			release := found.GetReleases()[0]
			before, _, _ := strings.Cut(content, "1.4.2")
			line := 1 + strings.Count(before, "\n")
			isRightPin := pin.GetId() == clean.GetId() && int(pin.GetLocation().GetLine()) == line
			isRightRelease := release.GetChart() == "shop" && release.GetAnnotations()[0].GetValue() == "~1.4"
			if !isRightPin || !isRightRelease || pin.GetUnsafe() != "" {
				t.Errorf("pin %v of %v; want id %s at line %d", pin, release, clean.GetId(), line)
			}
			edited, err := yamldoc.Apply([]byte(content), []*pawlv1.Edit{{Span: pin.GetVersion(), Value: "1.4.10"}})
			if want := strings.Replace(content, "1.4.2", "1.4.10", 1); err != nil || string(edited) != want {
				t.Errorf("edited to %q, %v", edited, err)
			}
		})
	}
}

func TestAliasOfTheVersionIsNamed(t *testing.T) {
	found := read(
		t,
		files{
			"charts.yaml": charts,
			"shop.yaml":   strings.Replace(shop, "1.4.2", "&v 1.4.2", 1) + "  values: {job: {tag: *v}}\n",
		},
	)
	if also := found.GetPins()[0].GetAlsoSets(); len(also) != 1 || also[0] != "spec.values.job.tag" {
		t.Errorf("also sets %q", also)
	}
}

func TestBadFilesCostOnlyThemselves(t *testing.T) {
	expectInventory(
		t,
		read(t, files{
			"charts.yaml": charts, "shop.yaml": shop,
			"huge.yaml":  strings.Repeat("#", 17<<20),
			"link.yaml":  "-> /etc/passwd",
			"twice.yaml": strings.Replace(shop, "name: shop", "name: a\n  name: b", 1),
		}),
		[]string{"default web/shop 1.4.2 shop.yaml:12"},
		"huge.yaml:1: skipped: the file is above the limit of 16 MiB",
		"link.yaml:1: skipped: it leaves the repository through a symbolic link",
		`twice.yaml:5: invalid YAML: key "name" is already set at line 4`,
	)
}
