package argocd_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

func TestEachValueHasItsLine(t *testing.T) {
	repository := shopWith(packaged+`helm:
  valueFiles: [$values/v/a.yaml]
  values: |
    # a comment
    inText: 1
  parameters:
    - name: asParameter
      value: x`, valuesRef).and(files{"v/a.yaml": "\ninFile: 1\ninText: 0\n"})
	origins := map[string]string{}
	for _, origin := range shownValues(t, repository, &pawlv1.GetValuesRequest{Release: "shop"}).GetOrigins() {
		origins[origin.GetPath()[0]] = problem.Where(origin.GetLocation())
	}
	expectEqual(t, "the origins", origins, map[string]string{
		"inFile":      "v/a.yaml:2",
		"inText":      "apps/shop.yaml:15",
		"asParameter": "apps/shop.yaml:18",
	})
}

func TestValuesBesideAChartInAnotherRepositoryAreFetchedOnRequest(t *testing.T) {
	repository := shopWith("repoURL: https://git.example/other\npath: charts/shop\nhelm: {valueFiles: [prod.yaml]}")
	expectText(t, "what is unknown", joined(named(t, read(t, repository), "shop").GetUnknown()), "only pawl values")
	shown := shownValues(t, repository, &pawlv1.GetValuesRequest{Release: "shop"})
	expectText(t, "the values", string(shown.GetJson()), `"from":"prod"`)
	expectText(t, "what is unknown", joined(shown.GetUnknown()), "")
}

func TestBadValuesBlockOnlyTheirOwnRelease(t *testing.T) {
	for settings, want := range map[string]string{
		"valueFiles: [$values/v/none.yaml]":            "apps/shop.yaml:11: the values file v/none.yaml does not exist",
		"valueFiles: ['$values/v/*.yml']":              "apps/shop.yaml:11: no values file matches v/*.yml",
		"valueFiles: [$values/v/broken.yaml]":          "v/broken.yaml:2: in the values file v/broken.yaml",
		"valueFiles: [$values/v]":                      "is a folder",
		"valueFiles: [$values/../v/a.yaml]":            "is outside the repository",
		"valueFiles: [../a.yaml]":                      "is outside the repository or the chart",
		"valueFiles: [$vales/v/a.yaml]":                "needs a source with ref: vales",
		"valueFiles: $values/v/a.yaml":                 "helm.valueFiles must be a list",
		"values: {a: 1}":                               "helm.values must be a string; for a map, use valuesObject",
		"values: '[a]'":                                "in helm.values: values must be a YAML map",
		"valuesObject: text":                           "helm.valuesObject must be a map",
		"parameters: [{value: x}]":                     "a parameter needs a name",
		"parameters: [{name: 'a[', value: x}]":         "the parameter a[ cannot be set",
		"parameters: [{name: 'a[99999]', value: x}]":   "more than the limit",
		"fileParameters: [{name: a, path: $values/x}]": "x does not exist",
	} {
		t.Run(settings, func(t *testing.T) {
			found := read(t, shopWith(packaged+"helm: {"+settings+"}", valuesRef).and(files{
				"apps/cart.yaml": app{name: "cart"}.with(packaged),
				"v/a.yaml":       "a: 1",
				"v/broken.yaml":  "a: 1\n  b: 2\n",
			}))
			expectText(t, "the problems", joined(found.GetProblems()), want)
			unsafe := pinWithID(found, named(t, found, "shop").GetPinId()).GetUnsafe()
			expectText(t, "why the pin is unsafe", unsafe, "Argo CD cannot work out the values")
			other := pinWithID(found, named(t, found, "cart").GetPinId())
			expectText(t, "why the other pin is unsafe", other.GetUnsafe(), "")
		})
	}
}

func TestValuesThatCannotBeReadAreUnknown(t *testing.T) {
	const fromRef = "$values/v/a.yaml"
	// With this source, the repository's own URL is known.
	const fleetRef = "repoURL: " + fleetURL + "\nref: fleet"
	for name, c := range map[string]struct{ file, ref, want string }{
		"a URL":              {"https://me:hunter2@values.example/a.yaml?token=hunter2", valuesRef, "never fetches"},
		"helm-secrets":       {"secrets://v/a.yaml", valuesRef, "never fetches"},
		"another repository": {fromRef, "{repoURL: 'https://git.example/other', ref: values}", "another repository"},
		"a tag":              {fromRef, valuesRef + "targetRevision: v1.0.0", "follows a tag or a commit"},
		"the revision":       {"$values/v/$ARGOCD_APP_REVISION.yaml", valuesRef, "a variable or a parameter"},
		"a parameter":        {"$values/{{env}}/a.yaml", valuesRef, "a variable or a parameter"},
		"two documents":      {"$values/v/two.yaml", valuesRef, "several YAML documents"},
	} {
		t.Run(name, func(t *testing.T) {
			source := packaged + "helm: {ignoreMissingValueFiles: true, valueFiles: ['" + c.file + "']}"
			repository := shopWith(source, c.ref, fleetRef)
			found := read(t, repository.and(files{"v/a.yaml": "a: 1", "v/two.yaml": "{}\n---\nb: 1"}))
			shop := named(t, found, "shop")
			expectText(t, "what is unknown", joined(shop.GetUnknown()), c.want)
			expectText(t, "why the pin is unsafe", pinWithID(found, shop.GetPinId()).GetUnsafe(), "")
			input := renderInputOf(t, shop)
			if !input.GetHasUnknownValues() || string(input.GetValues()) != "{}" {
				t.Errorf("the render input is %v", input)
			}
			if strings.Contains(found.String(), "hunter2") {
				t.Error("the inventory has the URL's password")
			}
		})
	}
}

func TestARefThatIsOnlyAssumedToBeThisRepositoryIsReported(t *testing.T) {
	source := packaged + "helm: {valueFiles: [$values/v/a.yaml]}"
	repository := shopWith(source, "{repoURL: 'https://git.example/upstream', ref: values}")
	found := read(t, repository.and(files{"v/a.yaml": "a: 1"}))
	expectText(t, "the problems", joined(found.GetProblems()), "the source $values is assumed to be this repository")
	expectEqual(t, "the values", string(renderInputOf(t, named(t, found, "shop")).GetValues()), `{"a":1}`)
}

func TestAPinDependsOnTheValuesFilesThatExistOrMightExist(t *testing.T) {
	source := packaged + "helm: {ignoreMissingValueFiles: true, valueFiles: " +
		"[$values/v/a.yaml, $values/v/later.yaml, '$values/more/*.yaml']}"
	found := read(t, shopWith(source, valuesRef).and(files{"v/a.yaml": "a: 1"}))
	dependsOn := pinWithID(found, named(t, found, "shop").GetPinId()).GetDependsOn()
	for _, want := range []string{"apps/shop.yaml", "v/a.yaml", "v/later.yaml", "more/**"} {
		if !slices.Contains(dependsOn, want) {
			t.Errorf("the pin depends on %v, and not on %s", dependsOn, want)
		}
	}
}

func TestAMadeUpRevisionIsAStandIn(t *testing.T) {
	found := read(t, shopWith(packaged+"helm: {parameters: [{name: commit, value: $ARGOCD_APP_REVISION}]}"))
	expectEqual(t, "the stand-ins", renderInputOf(t, named(t, found, "shop")).GetStandIns(), []string{"commit"})
}

func TestAParameterThatNoClusterSuppliesIsAStandIn(t *testing.T) {
	repository := applicationSet("", "1.4.2")
	repository["apps/set.yaml"] = strings.Replace(repository["apps/set.yaml"], "chart: shop,",
		`chart: shop, helm: {values: "zone: {{metadata.labels.zone}}\nregion: {{region}}"},`, 1)
	found := read(t, repository)
	north := named(t, found, "shop-north")
	expectEqual(t, "the stand-ins", renderInputOf(t, north).GetStandIns(), []string{"zone"})
	expectText(t, "the values", string(renderInputOf(t, north).GetValues()), `"region":"north"`)
	expectText(t, "why the pin is unsafe", pinWithID(found, north.GetPinId()).GetUnsafe(), "")
}

func TestAReaderThatKeepsItsResultsSeesEachChangeOfAValuesFile(t *testing.T) {
	source := packaged + "helm: {ignoreMissingValueFiles: true, valueFiles: [$values/v/a.yaml, '$values/more/*.yaml']}"
	repository := shopWith(source, valuesRef)
	reader := &inventory.Reader{URL: fleetURL, KeepsTraced: true}
	for _, step := range []struct{ file, content, want string }{
		{"README.md", "", `{}`},
		{"v/a.yaml", "a: 1", `{"a":1}`},
		{"v/a.yaml", "a: 2", `{"a":2}`},
		{"more/b.yaml", "b: 3", `{"a":2,"b":3}`},
	} {
		repository[step.file] = step.content
		found, err := reader.Read(t.Context(), repository.tree())
		must(t, err)
		expectEqual(t, "the values", string(renderInputOf(t, named(t, found, "shop")).GetValues()), step.want)
	}
}
