package starter

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

func TestRulesForAManagerReachOnlyItsCharts(t *testing.T) {
	inventory := &pawlv1.Inventory{}
	add := func(chart, file string, tool pawlv1.Tool) {
		at := problem.At(file, 1)
		inventory.Pins = append(inventory.Pins, &pawlv1.Pin{Id: chart, Location: at})
		inventory.Releases = append(inventory.Releases, &pawlv1.Release{
			Cluster: "prod", Name: chart, Chart: chart, PinId: chart, Version: "1.4.2",
			Pin: at, Location: at, Tool: tool,
		})
	}
	add("shop", "shop.yaml", pawlv1.Tool_TOOL_UNSPECIFIED)
	add("cart", "cart.yaml", pawlv1.Tool_TOOL_ARGO_CD)
	add("till", "till/Chart.yaml", pawlv1.Tool_TOOL_UNSPECIFIED)
	add("blog", "blog/kustomization.yaml", pawlv1.Tool_TOOL_ARGO_CD)
	for written, want := range map[string]string{
		`{"flux": {"enabled": false}}`:                                           "shop",
		`{"argocd": {"enabled": false}}`:                                         "cart",
		`{"packageRules": [{"matchManagers": ["helmv3"], "enabled": false}]}`:    "till",
		`{"packageRules": [{"matchCategories": ["helm"], "enabled": false}]}`:    "till",
		`{"packageRules": [{"matchDepTypes": ["HelmChart"], "enabled": false}]}`: "blog",
	} {
		config, err := renovate.Load(oneFile(written))
		if err != nil {
			t.Fatal(err)
		}
		d := &draft{renovate: config}
		var held []string
		for _, u := range usesOf(inventory) {
			if d.evaluate(u.dependency)[policy.Patch][policy.KeyHold].Text != "" {
				held = append(held, u.subject.Chart)
			}
		}
		if got := strings.Join(held, " "); got != want {
			t.Errorf("%s holds %q, want %q", written, got, want)
		}
	}
}
