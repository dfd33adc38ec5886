package guards_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/guards"
)

// fleetFor returns a fleet that has web/shop, web/cart and flux-system/grafana in staging, prod and prod-eu.
func fleetFor(file *policy.File) guards.Fleet {
	inventory := &pawlv1.Inventory{
		Files:   []*pawlv1.FileState{{Path: "clusters/prod/apps.yaml", Blob: "1"}},
		Omitted: &pawlv1.Omitted{Clusters: []*pawlv1.Cluster{{Name: "retired"}}, Patterns: []string{"shoe"}},
	}
	fleet := guards.Fleet{Inventory: inventory}
	for _, name := range []string{"staging", "prod", "prod-eu"} {
		cluster := &pawlv1.Cluster{Name: name, Labels: map[string]string{}}
		for _, entry := range file.ClusterEntries(name) {
			maps.Copy(cluster.Labels, entry.Labels)
		}
		inventory.Clusters = append(inventory.Clusters, cluster)
		for _, r := range []*pawlv1.Release{
			{Namespace: "web", Name: "shop", Chart: "storefront", TargetNamespace: "web", HelmName: "shop"},
			{Namespace: "web", Name: "cart", Chart: "cart", TargetNamespace: "web", HelmName: "cart"},
			{
				Namespace:       "flux-system",
				Name:            "grafana",
				Chart:           "grafana",
				TargetNamespace: "metrics",
				HelmName:        "metrics-grafana",
			},
		} {
			inventory.Releases = append(inventory.Releases, r)
			subject := policy.Subject{
				Cluster:   name,
				Labels:    cluster.GetLabels(),
				Namespace: r.GetNamespace(),
				Release:   r.GetName(),
				Chart:     r.GetChart(),
				Files:     []string{"apps/" + r.GetName() + "/release.yaml", "overlays/" + name + "/patch.yaml"},
			}
			fleet.Subjects = append(fleet.Subjects, subject)
			subject.Image = policy.ImageNames(&pawlv1.Image{Repository: "registry.example/team/api"})
			fleet.Subjects = append(fleet.Subjects, subject)
		}
	}
	return fleet
}

// finding is the severity of a file's first problem, and a part of the problems' text. The zero value is no problem.
type finding struct{ severity, part string }

// expect checks a pawl.yaml against the fleet.
func expect(t *testing.T, content string, want finding) {
	t.Helper()
	file, problems := policy.ParseFile([]byte(content))
	if file == nil {
		t.Fatalf("%s: %v", content, problems)
	}
	found := guards.Check(file, nil, fleetFor(file), time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC))
	got := strings.Join(lists.Map(found, func(m guards.Mismatch) string {
		return text.Word(m.GetSeverity(), "SEVERITY_") + ": " + m.GetMessage()
	}), "\n")
	isUnexpected := want.severity == "" && got != ""
	if isUnexpected || !strings.HasPrefix(got, want.severity) || !strings.Contains(got, want.part) {
		t.Errorf("%s\n got %s\nwant %s: %s", content, got, want.severity, want.part)
	}
}

func TestTheMatchOfARestriction(t *testing.T) {
	for match, want := range map[string]finding{
		"cluster: prod, release: web/shop, path: apps/shop/, image: team/api": {},
		"cluster: retired":                      {},
		"release: shoe":                         {},
		"update: major":                         {},
		"cluster: Prod":                         {"error", `did you mean "prod"?`},
		"cluster: production":                   {"error", `did you mean "prod"?`},
		"cluster: [prod, prod-ue]":              {"error", `did you mean "prod-eu"?`},
		"cluster: live":                         {"error", "the clusters are prod, prod-eu, retired, staging"},
		"cluster: []":                           {"error", "selects no cluster"},
		"labels: {env: prod}":                   {"error", "no cluster has labels"},
		"release: [cart, shpo]":                 {"error", `did you mean "shop"?`},
		"release: 'shpo*'":                      {"error", `did you mean "shop"?`},
		"release: 'shop-*'":                     {"error", `did you mean "shop"?`},
		"release: default/shop":                 {"error", `did you mean "web/shop"?`},
		"release: shop cart":                    {"error", "as a list"},
		"release: storefront":                   {"error", `that is a chart; did you mean "shop"?`},
		"release: metrics-grafana":              {"error", `did you mean "grafana"?`},
		"chart: shop":                           {"error", `that is a release; did you mean "storefront"?`},
		"chart: store-front":                    {"error", `did you mean "storefront"?`},
		"namespace: wbe":                        {"error", `did you mean "web"?`},
		"namespace: metrics":                    {"error", `did you mean "flux-system"?`},
		"namespace: web, release: grafana":      {"error", `did you mean "flux-system"?`},
		"image: team/apy":                       {"error", `did you mean "team/api"?`},
		"image: 'api:1.2'":                      {"error", `/api"?`},
		"path: apps/shpo":                       {"error", `did you mean "apps/shop"?`},
		"path: 'app/shop/**'":                   {"error", `did you mean "apps/shop"?`},
		"path: shop":                            {"error", `did you mean "apps/shop"?`},
		"path: clusters/prod":                   {"error", "the path exists"},
		"namespace: prod":                       {"error", `did you mean "cluster: prod"?`},
		"release: staging":                      {"error", `did you mean "cluster: staging"?`},
		"namespace: shop":                       {"error", `did you mean "release: shop"?`},
		"release: web":                          {"error", `did you mean "namespace: web"?`},
		"chart: flux-system":                    {"error", `did you mean "namespace: flux-system"?`},
		"release: web-shop":                     {"error", `did you mean "web/shop"?`},
		"release: shop.web":                     {"error", `did you mean "web/shop"?`},
		"path: clusters/production":             {"error", "clusters/prod exists, but no release"},
		"path: overlays/stage":                  {"error", `did you mean "overlays/staging"?`},
		"path: 'overlays/production/*.yaml'":    {"error", `did you mean "overlays/prod/*.yaml"?`},
		"cluster: prod, path: overlays/staging": {"error", "is for cluster staging"},
		"path: overlays/edge":                   {"warning", "matches nothing"},
		"path: apps/grafite-exporter":           {"warning", "matches nothing"},
		"release: [shop, shop2]":                {"warning", `"shop2"`},
		"release: blog":                         {"warning", `"blog"`},
		"namespace: db":                         {"warning", `"db"`},
		"path: apps/payments/release.yaml":      {"warning", "matches nothing"},
		"namespace: flux-system, chart: cart":   {"warning", "matches no release"},
	} {
		t.Run(match, func(t *testing.T) {
			expect(t, "rules: [{hold: Audit, match: {"+match+"}}]", want)
			expect(t, "rules: [{hold: Audit, optional: true, match: {"+match+"}}]", finding{})
		})
	}
}

func TestWhichRulesRestrict(t *testing.T) {
	for settings, severity := range map[string]string{
		"skip: 1.0.0": "error", "minAge: 3d": "error", "window: '* 1 * * *'": "error", "group: a": "error",
		"preflight: strict": "error", "delivery: pull-request": "error", "autoMerge: false": "error",
		"autoRollback: true": "error", "waves: true": "error", "images: 'off'": "error",
		"chart: patch": "error", "chart: '~1.4'": "error", "images: minor, enforce: true": "error",
		"chart: minor": "warning", "chart: major, enforce: true": "warning", "images: patch": "warning",
		"window: always": "warning", "minAge: 0s": "warning", "accept: 1.0.0": "warning", "waves: false": "warning",
		"preflight: warn": "warning", "autoMerge: true": "warning",
		"step: minor": "error", "step: major": "error", "stepPause: 1d": "error", "step: off": "warning",
	} {
		t.Run(settings, func(t *testing.T) {
			content := "rules: [{chart: minor}, {match: {cluster: Prod}, " + settings + "}]"
			expect(t, content, finding{severity, `did you mean "prod"?`})
		})
	}
}

func TestLabelsAndClusterEntries(t *testing.T) {
	const rule = "\nrules: [{match: {labels: {env: prod}}, hold: Audit}]"
	const prod = "{name: prod, labels: {env: prod}}, "
	for entries, want := range map[string]finding{
		prod + "{name: staging, labels: {env: preprod}}":        {},
		prod + "{name: prod-ue, timezone: UTC, optional: true}": {},
		"{name: prod, labels: {env: production}}": {
			"error", `did you mean "production"?`,
		},
		"{name: prod, labels: {evn: prod}}": {
			"error", `did you mean "evn"?`,
		},
		prod + "{name: prod-eu, labels: {env: prdo}}": {
			"error", `did you mean "env: prod"?`,
		},
		prod + "{name: prod-eu, labels: {Env: prod}}": {
			"error", `did you mean "env: prod"?`,
		},
		prod + "{name: prod-ue, labels: {env: prod}}": {
			"error", `did you mean "prod-eu"?`,
		},
		prod + "{name: prod-ue, timezone: Europe/Berlin}": {
			"error", `did you mean "prod-eu"?`,
		},
		prod + "{name: stagign, kubeVersion: '1.33'}": {
			"error", `did you mean "staging"?`,
		},
		prod + "{name: Staging, ignore: true}": {
			"error", `did you mean "staging"?`,
		},
		prod + "{name: stagign, labels: {team: web}}": {
			"warning", `did you mean "staging"?`,
		},
		"{name: 'prod*', labels: {env: prod}}, {name: prod-us, labels: {env: prod}}": {
			"warning", `"prod-us" matches no cluster`,
		},
	} {
		t.Run(entries, func(t *testing.T) {
			expect(t, "clusters: ["+entries+"]"+rule, want)
		})
	}
}

func TestALabelThatDiffersOnPurposeIsNoTypo(t *testing.T) {
	const content = "clusters: [{name: prod, labels: {env: '%[1]s'}}, {name: staging, labels: {env: '%[2]s'}}]\n" +
		"rules: [{match: {labels: {env: '%[1]s'}}, hold: Audit}]"
	for _, pair := range [][2]string{
		{"prod", "nprod"}, {"prod", "pprod"}, {"prod", "preprod"}, {"prod", "nonprod"}, {"prod", "prodb"},
		{"eu-prod", "eu-nprod"}, {"eu1", "eu2"}, {"prod-a", "prod-b"}, {"1", "2"}, {"east", "west"},
	} {
		t.Run(pair[0]+" and "+pair[1], func(t *testing.T) {
			expect(t, fmt.Sprintf(content, pair[0], pair[1]), finding{})
			expect(t, fmt.Sprintf(content, pair[1], pair[0]), finding{})
		})
	}
	for _, typo := range []string{"prd", "prood", "prodd", "Prod"} {
		t.Run(typo+" is a typo", func(t *testing.T) {
			expect(t, fmt.Sprintf(content, "prod", typo), finding{"error", `did you mean "env: prod"?`})
		})
	}
}

func TestAWaveThatSelectsNoRelease(t *testing.T) {
	for match, severity := range map[string]string{
		"namespace: canary":                   "error",
		"path: canary":                        "error",
		"namespace: flux-system, chart: cart": "error",
		"namespace: [web, canary]":            "warning",
		"release: shoe":                       "",
	} {
		t.Run(match, func(t *testing.T) {
			expect(t, "waves: [{name: first, match: {"+match+"}}, {name: rest}]", finding{severity: severity})
			expect(t, "waves: [{name: first, optional: true, match: {"+match+"}}, {name: rest}]", finding{})
		})
	}
}

func TestWavesAndFreezes(t *testing.T) {
	for content, want := range map[string]finding{
		"waves: [{name: a, match: {cluster: '*'}}, {name: rest}]": {},
		"waves: [{name: a, match: {cluster: stage}}, {name: rest}]": {
			"error", `did you mean "staging"?`,
		},
		"waves: [{name: a}, {name: b, match: {cluster: prod}}]": {
			"error", "narrow the match of wave a",
		},
		"waves: [{name: a, match: {cluster: prod}}, {name: b, match: {cluster: 'pro?'}}]": {
			"warning", "wave b is empty",
		},
		"freezes: [{from: 2027-01-01, until: 2027-01-03, match: {cluster: pord}}]": {
			"error", `did you mean "prod"?`,
		},
		"freezes: [{from: 2027-01-01, until: 2027-01-02, match: {cluster: pord}}]": {},
	} {
		t.Run(content, func(t *testing.T) {
			expect(t, content, want)
		})
	}
}
