package preflight_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/customkind"
)

const (
	widgetKind      = "Widget.example.com"
	widgetsInCRDs   = "crds/widgets.yaml"
	widgetsTemplate = "templates/widgets.yaml"
	widgetsID       = "CustomResourceDefinition widgets.example.com"

	anySize   = "size: {type: integer}"
	smallSize = "size: {type: integer, maximum: 5}"
)

// widgetCRD returns a CRD whose spec has some properties in each version. It stores the first version.
func widgetCRD(properties string, versions ...string) string {
	const version = "{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: " +
		"{type: object, properties: {spec: {type: object, properties: {%s} } } } } }"
	var items []string
	for i, name := range versions {
		items = append(items, fmt.Sprintf(version, name, i == 0, properties))
	}
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [` + strings.Join(items, ", ") + "]\n"
}

func operatorChart(properties string, versions ...string) chart {
	return chart{widgetsTemplate: widgetCRD(properties, versions...)}
}

func withCRDPolicy(policy pawlv1.CRDPolicy) *pawlv1.RenderInput {
	return &pawlv1.RenderInput{CrdPolicy: policy}
}

// knownDefinition returns an answer with one CRD, which comes from where source says.
func knownDefinition(t *testing.T, crd string, source *pawlv1.CustomDefinition) *pawlv1.KindsAnswer {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(crd), &content); err != nil {
		t.Fatal(err)
	}
	source.Kind = widgetKind
	source.Packed = customkind.Pack(content)
	return &pawlv1.KindsAnswer{
		Resources:  &pawlv1.CustomResources{Definitions: []*pawlv1.CustomDefinition{source}},
		IsObserved: source.GetIsObserved(),
	}
}

// widgetInGit returns an answer with one object. Its spec is JSON.
func widgetInGit(version, spec string, madeUpFields ...string) *pawlv1.KindsAnswer {
	const format = `{"apiVersion": "example.com/%s", "kind": "Widget", "metadata": {"name": "a"}, "spec": %s}`
	return &pawlv1.KindsAnswer{Resources: &pawlv1.CustomResources{Objects: []*pawlv1.CustomObject{{
		Kind:         widgetKind,
		ApiVersion:   "example.com/" + version,
		Namespace:    "web",
		Name:         "a",
		Json:         fmt.Appendf(nil, format, version, spec),
		MadeUpFields: madeUpFields,
		Location:     &pawlv1.Location{File: "widget.yaml", Line: 2},
	}}}}
}

func TestAChangedCRDMustBeAccepted(t *testing.T) {
	const dropsVersion = "crd: " + widgetsID + " drops the version v1beta1"
	oldFolder := chart{widgetsInCRDs: widgetCRD(anySize, "v1beta1")}
	newFolder := chart{widgetsInCRDs: widgetCRD(anySize, "v1")}
	stillStored := &pawlv1.CustomDefinition{IsObserved: true, StoredVersions: []string{"v1beta1", "v1"}}
	testUpgrades(t, map[string]upgrade{
		"replaces a stored v1beta1 by v1": {
			current:   operatorChart(anySize, "v1beta1"),
			candidate: operatorChart(anySize, "v1"),
			want:      findings(dropsVersion),
		},
		"stores v1 and keeps v1beta1": {
			current:   operatorChart(anySize, "v1beta1"),
			candidate: operatorChart(anySize, "v1", "v1beta1"),
		},
		"drops a version that is not known to be stored": {
			current:   operatorChart(anySize, "v1", "v1beta1"),
			candidate: operatorChart(anySize, "v1"),
			kinds:     &pawlv1.KindsAnswer{},
		},
		"drops a version that the cluster still stores": {
			current:   operatorChart(anySize, "v1", "v1beta1"),
			candidate: operatorChart(anySize, "v1"),
			kinds:     knownDefinition(t, widgetCRD(anySize, "v1", "v1beta1"), stillStored),
			want:      findings(dropsVersion),
		},
		"in a crds folder that is applied": {
			current:   oldFolder,
			candidate: newFolder,
			settings:  withCRDPolicy(pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE),
			want:      findings(dropsVersion),
		},
		"in a crds folder that is skipped": {
			current:   oldFolder,
			candidate: newFolder,
			settings:  withCRDPolicy(pawlv1.CRDPolicy_CRD_POLICY_SKIP),
		},
		"in a crds folder from which CRDs are only created": {
			current:   oldFolder,
			candidate: newFolder,
			settings:  withCRDPolicy(pawlv1.CRDPolicy_CRD_POLICY_CREATE),
			cluster:   &pawlv1.Cluster{FluxVersion: "2.7"},
		},
		"has a property without a type": {
			current:   operatorChart(anySize, "v1"),
			candidate: operatorChart("size: {}", "v1"),
			want:      findings("invalid: the API server would refuse " + widgetsID + ": spec.validation"),
		},
		"has a fault that the running CRD has too": {
			current:   operatorChart("size: {}", "v1"),
			candidate: operatorChart("size: {}, name: {type: string}", "v1"),
		},
	})
}

func TestAChangedCRDMustFitTheObjectsOfOthers(t *testing.T) {
	const misfit = widgetsID + " no longer fits Widget web/a (widget.yaml:2): "
	limiting := func(kinds *pawlv1.KindsAnswer, want ...string) upgrade {
		return upgrade{
			current:   operatorChart(anySize+", name: {type: string}", "v1"),
			candidate: operatorChart(smallSize, "v1"),
			kinds:     kinds,
			want:      want,
		}
	}
	testUpgrades(t, map[string]upgrade{
		"stops serving the version of an object in git": {
			current:   operatorChart(anySize, "v1", "v1beta1"),
			candidate: operatorChart(anySize, "v1"),
			kinds:     widgetInGit("v1beta1", "{}"),
			want:      findings("crd: " + widgetsID + " stops serving example.com/v1beta1, which Widget web/a ("),
		},
		"the object still fits":  limiting(widgetInGit("v1", `{"size": 5}`)),
		"a value is now refused": limiting(widgetInGit("v1", `{"size": 6}`), "crd: "+misfit+"spec.size: should"),
		"a field is gone":        limiting(widgetInGit("v1", `{"name": "a"}`), "crd: "+misfit+"spec.name: the schema"),
		"the object never fit":   limiting(widgetInGit("v1", `{"colour": "red"}`)),
		"the value is made up":   limiting(widgetInGit("v1", `{"size": 6}`, "spec.size"), "unverified: "+misfit),
		"a release is not known": limiting(&pawlv1.KindsAnswer{UnreadReleases: []string{"web/cart"}},
			"unverified: the changed CRDs were not checked against the objects of the releases"),
	})
}

func TestOnlyAChangeOfSubstanceAsksAboutTheCluster(t *testing.T) {
	versioned := func(crd string) chart {
		const labels = `labels: {version: "{{ .Chart.Version }}"}, `
		return chart{widgetsTemplate: strings.Replace(crd, "metadata: {", "metadata: {"+labels, 1)}
	}
	for name, c := range map[string]struct {
		upgrade
		asks bool
	}{
		"an object's labels": {upgrade: upgrade{current: widgetChart("size: 1"), candidate: widgetChart("size: 1")}},
		"an object's spec": {
			upgrade: upgrade{current: widgetChart("size: 1"), candidate: widgetChart("size: 2")},
			asks:    true,
		},
		"a CRD's labels and descriptions": {upgrade: upgrade{
			current:   versioned(widgetCRD(anySize, "v1")),
			candidate: versioned(widgetCRD("size: {type: integer, description: how many}", "v1")),
		}},
		"a property that is named description": {
			upgrade: upgrade{
				current:   operatorChart(anySize+", description: {type: string}", "v1"),
				candidate: operatorChart(anySize, "v1"),
			},
			asks: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if query := c.run(t).GetKindsQuery(); (query != nil) != c.asks {
				t.Errorf("the query is %v", query)
			}
		})
	}
}
