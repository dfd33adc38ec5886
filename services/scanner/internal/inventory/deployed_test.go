package inventory_test

import (
	"strings"
	"testing"
)

func TestAnImageInAChartsOwnValuesRaisesItsVersion(t *testing.T) {
	const image = "image: {repository: quay.example/api, tag: 1.0.0}"
	const releaseFile = "clusters/prod/shop.yaml"
	withSetting := func(setting string) string {
		return strings.Replace(umbrellaRelease, "sourceRef:", setting+", sourceRef:", 1)
	}
	for name, test := range map[string]struct {
		changes files
		raises  bool
		unsafe  string
	}{
		"plain":        {raises: true},
		"two clusters": {raises: true, changes: files{"clusters/dev/shop.yaml": umbrellaRelease}},
		"by revision":  {changes: files{releaseFile: withSetting("reconcileStrategy: Revision")}},
		"the release has the tag": {changes: files{
			releaseFile: umbrellaRelease + "  values: {" + image + "}\n",
		}},
		"another release has its own tag": {unsafe: "would also upgrade dev/web/shop", changes: files{
			"clusters/dev/shop.yaml": umbrellaRelease + "  values: {" + image + "}\n",
		}},
		"a file in another folder": {unsafe: "only for a file beside Chart.yaml", changes: files{
			releaseFile:        withSetting("valuesFiles: [values/prod.yaml]"),
			"values/prod.yaml": image,
		}},
		"a shared version": {unsafe: "a YAML alias", changes: files{
			"charts/shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: &own 1.0.0\nappVersion: *own\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, union(files{
				"pawl.yaml":               "rules: [{images: patch}]",
				releaseFile:               umbrellaRelease,
				"charts/shop/Chart.yaml":  umbrellaHeader,
				"charts/shop/values.yaml": image,
			}, test.changes))
			var raises bool
			var unsafe string
			for _, p := range found.GetPins() {
				if p.GetVersion().GetValue() == "1.0.0" {
					raises = raises || p.GetVersion().GetDependency().GetRaisesVersion()
					unsafe += p.GetUnsafe()
				}
			}
			isUnsafeAsWanted := strings.Contains(unsafe, test.unsafe) && (unsafe == "") == (test.unsafe == "")
			if raises != test.raises || !isUnsafeAsWanted {
				t.Errorf("raises: %v, unsafe: %q", raises, unsafe)
			}
		})
	}
}

func TestACommitIsNoEvidenceOfAManualSync(t *testing.T) {
	const (
		automated = "{automated: {}}"
		manual    = "{}"
		packaged  = "{repoURL: 'https://charts.example', chart: cache, targetRevision: 1.0.0}"
		apps      = "{repoURL: 'https://git.example/fleet', path: apps}"
		folder    = "{repoURL: 'https://git.example/fleet', path: charts/shop}"
	)
	application := func(name, source, policy string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: " + name + "}," +
			" spec: {destination: {name: in-cluster}, source: " + source + ", syncPolicy: " + policy + "}}"
	}
	for name, test := range map[string]struct{ root, own, source, awaited string }{
		"automated":                       {automated, automated, packaged, ""},
		"manual":                          {automated, manual, packaged, "shop"},
		"turned off":                      {automated, "{automated: {enabled: false}}", folder, "shop"},
		"the root applies the version":    {manual, automated, packaged, "root"},
		"the root does not apply the pin": {manual, automated, folder, ""},
	} {
		t.Run(name, func(t *testing.T) {
			found := read(t, files{
				"pawl.yaml":              "waves: [{name: all}]",
				"root.yaml":              application("root", apps, test.root),
				"apps/shop.yaml":         application("shop", test.source, test.own),
				"charts/shop/Chart.yaml": umbrellaHeader + cacheDependency,
			})
			for _, r := range found.GetReleases() {
				if r.GetChart() != "cache" {
					continue
				}
				if got := r.GetManualSync(); got != test.awaited {
					t.Errorf("a person must sync %q", got)
				}
				return
			}
			t.Fatalf("no release has the chart; the problems are %v", found.GetProblems())
		})
	}
}
