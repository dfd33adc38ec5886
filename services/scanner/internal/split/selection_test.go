package split_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

func named(releases ...string) *pawlv1.PlanSplitRequest {
	return &pawlv1.PlanSplitRequest{Releases: releases}
}

func describeParts(response *pawlv1.PlanSplitResponse) []string {
	var described []string
	for _, pin := range response.GetPins() {
		for _, part := range pin.GetParts() {
			method := text.Word(part.GetMethod(), "SPLIT_METHOD_")
			described = append(described, fmt.Sprint(pin.GetReleases(), part.GetClusters(), " ", method, " ",
				problem.Where(part.GetLocation())))
		}
	}
	return described
}

func TestWhichPinsAreSplit(t *testing.T) {
	t.Parallel()
	three := files{
		baseFile:                 helmRelease("shop", "1.0.0") + helmRelease("cart", "2.0.0"),
		"clusters/lab/apps.yaml": fluxKustomization("base", ""),
	}
	shop := []string{"[shop] [staging] patch " + stagingOverlay + ":7", "[shop] [lab prod] kept base/shop.yaml:10"}
	policyOf := func(content string) files { return files{"pawl.yaml": content} }
	for name, c := range map[string]struct {
		fleet   files
		request *pawlv1.PlanSplitRequest
		want    []string
	}{
		"one release":             {fleet(three), named("web/shop"), shop},
		"a release has no policy": {fleet(three, policyOf(waves)), named("shop"), shop},
		"all with a policy": {
			fleet(three, policyOf(waves+"rules:\n  - {match: {release: shop}, chart: patch}\n")), named(), shop,
		},
		"all that obey the waves": {
			fleet(three, policyOf(waves+rules+"  - {match: {release: cart}, waves: false}\n")), named(), shop,
		},
		"several releases": {fleet(three), named("shop", "cart"), append(shop[:2:2],
			"[cart] [staging] patch "+stagingOverlay+":14", "[cart] [lab prod] kept base/shop.yaml:21")},
		"a cluster, without waves": {
			fleet(three, policyOf(rules)),
			&pawlv1.PlanSplitRequest{Releases: []string{"shop"}, Clusters: []string{"prod"}},
			[]string{"[shop] [prod] patch " + prodOverlay + ":7", "[shop] [lab staging] kept base/shop.yaml:10"},
		},
		"three waves": {
			fleet(three, policyOf("waves:\n  - {name: a, match: {cluster: lab}}\n"+waves[len("waves:\n"):]+rules)),
			named("shop"),
			[]string{"[shop] [lab] patch clusters/lab/apps.yaml:11", shop[0], "[shop] [prod] kept base/shop.yaml:10"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			response := c.fleet.plan(t, c.request)
			if diff := cmp.Diff(c.want, describeParts(response)); diff != "" {
				t.Errorf("%s\n%v", diff, response.GetPins())
			}
		})
	}
}

func TestAPinThatCannotBeSplitChangesNothing(t *testing.T) {
	t.Parallel()
	const readsSecret = "postBuild:\n  substituteFrom: [{kind: Secret, name: absent}]\n"
	anchored := helmRelease("shop", "&version 1.0.0")
	for name, c := range map[string]struct {
		fleet files
		want  string
	}{
		"no file of its own": {
			fleet(files{stagingFlux: sealed("base"), prodFlux: sealed("base")}),
			"wave first cannot get a pin of its own: cluster staging has no kustomization",
		},
		"a range":         {fleet(files{baseFile: helmRelease("shop", "1.x")}), "run pawl adopt first"},
		"another updater": {fleet(files{baseFile: helmRelease("shop", "1.0.0 "+marker)}), "image automation"},
		"a default that an unknown input may override": {
			fleet(direct(readsSecret), files{baseFile: helmRelease("shop", "${SHOP:=1.0.0}")}), "may override it",
		},
		"an alias takes the version into the values": {
			fleet(files{baseFile: anchored + "  values:\n    label: *version\n"}),
			"the values of staging/web/shop would still change with the shared pin",
		},
		"an alias takes the version to an image": {
			fleet(files{baseFile: anchored + "  values:\n    image: {repository: a.example/shop, tag: *version}\n"}),
			"would no longer share one version",
		},
		"a line follows the pin": {
			fleet(files{"install.sh": "VERSION=1.0.0 # pawl: follows shop\n"}),
			"the line at install.sh:1 would follow both pins",
		},
		"a rule matches the pin's file": {
			fleet(files{"pawl.yaml": waves + rules + "  - {match: {path: \"{apps,clusters}/**\"}, chart: major}\n"}),
			"another policy or wave",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			response := c.fleet.plan(t, named("shop"))
			pins := response.GetPins()
			if len(pins) != 1 || !strings.Contains(pins[0].GetObstacle(), c.want) || response.GetChange() != nil {
				t.Errorf("want %q in %v\n%s", c.want, pins, response.GetDiff())
			}
		})
	}
}

func TestOneObstacleStopsEveryEdit(t *testing.T) {
	t.Parallel()
	f := fleet(files{baseFile: helmRelease("shop", "1.0.0") + helmRelease("cart", "2.x")})
	if response := f.plan(t, named("shop", "cart")); len(response.GetPins()) != 2 || response.GetChange() != nil {
		t.Error(response)
	}
}

func TestARequestForWhatIsMissingIsAnError(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		policy  string
		request *pawlv1.PlanSplitRequest
	}{
		`there is no release "shpo"`:       {waves, named("shpo")},
		`cluster "qa" has none of these`:   {waves, &pawlv1.PlanSplitRequest{Clusters: []string{"qa"}}},
		"there are no waves; add them":     {rules, named("shop")},
		"pawl.yaml:1: a wave needs a name": {"waves: [{soak: 1d}]\n", named("shop")},
	} {
		tree := fleet(files{"pawl.yaml": c.policy}).tree()
		_, err := newReader().PlanSplit(t.Context(), tree, c.request, inventory.SplitOptions{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
