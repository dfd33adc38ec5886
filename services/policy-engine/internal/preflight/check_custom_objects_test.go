package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const addsWidget = "note resource-added"

func widgetChart(spec string) chart {
	return objectChart("example.com/v1", "Widget", "spec: { "+spec+" }")
}

func TestACustomObjectMustFitItsCRD(t *testing.T) {
	const refused = "the API server would refuse Widget shop, by the CRD "
	const badLabel = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: shop, labels: {a: 1+b}}, " +
		"spec: {size: 1}}"
	const withUnknownField = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, colour: red}"
	small := widgetCRD(smallSize, "v1")
	inGit := knownDefinition(t, small, &pawlv1.CustomDefinition{Location: &pawlv1.Location{File: "crd.yaml", Line: 2}})
	testUpgrades(t, map[string]upgrade{
		"makes an object that its CRD refuses": {
			current:   widgetChart("size: 1").with(widgetsTemplate, small),
			candidate: widgetChart("size: {{ .Values.size | default 1 }}").with(widgetsTemplate, small),
			values:    "{size: 6, other: a}",
			want:      findings("invalid size: " + refused + "of the new chart: spec.size: should be less"),
		},
		"the chart's CRD gets stricter, and the object stays": {
			current:   widgetChart("size: 6").with(widgetsTemplate, widgetCRD(anySize, "v1")),
			candidate: widgetChart("size: 6").with(widgetsTemplate, small),
		},
		"only a label changes, to a text that no label may have": {
			current:   widgetChart("size: 1"),
			candidate: chart{"templates/main.yaml": badLabel},
			want:      findings("invalid: the API server would refuse Widget shop: metadata.labels: a valid label"),
		},
		"the upgrade skips a CRD that would accept it": {
			current:   widgetChart("size: 1").with(widgetsInCRDs, small),
			candidate: widgetChart("size: 6").with(widgetsInCRDs, widgetCRD(anySize, "v1")),
			settings:  withCRDPolicy(pawlv1.CRDPolicy_CRD_POLICY_CREATE),
			cluster:   &pawlv1.Cluster{FluxVersion: "2.7"},
			kinds:     &pawlv1.KindsAnswer{},
			want: findings("invalid: " + refused + "of the current chart: spec.size: should be less than or equal " +
				"to 5; to apply the newer CRD"),
		},
		"git's CRD accepts it": {current: widgetChart("size: 1"), candidate: widgetChart("size: 5"), kinds: inGit},
		"a string in place of an integer": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: large"),
			kinds:     inGit,
			want: findings("invalid: " + refused + "at crd.yaml:2: spec.size: must be of type integer, " +
				"but found a string"),
		},
		"git's CRD refuses it": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: 6"),
			kinds:     inGit,
			want:      findings("invalid: " + refused + "at crd.yaml:2: spec.size"),
		},
		"the observed CRD refuses it": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: 6"),
			kinds:     knownDefinition(t, small, &pawlv1.CustomDefinition{IsObserved: true}),
			want:      findings("invalid: " + refused + "in the cluster: spec.size"),
		},
		"an unknown field under server-side apply": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: 1, colour: red"),
			kinds:     inGit,
			want:      findings("invalid: " + refused + "at crd.yaml:2: spec.colour"),
		},
		"an unknown field before Flux 2.8": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: 1, colour: red"),
			cluster:   &pawlv1.Cluster{FluxVersion: "2.7"},
			kinds:     inGit,
		},
		"the current version has the same fault": {
			current:   widgetChart("size: 1, colour: red"),
			candidate: widgetChart("size: 2, colour: red"),
			kinds:     inGit,
			want:      findings("unverified: " + refused),
		},
		"an unknown field, where a running built-in object has one too": {
			current:   widgetChart("size: 1").with(addedFile, withUnknownField),
			candidate: widgetChart("size: 1, colour: red").with(addedFile, withUnknownField),
			kinds:     inGit,
			want:      findings("unverified: " + refused + "at crd.yaml:2: spec.colour"),
		},
		"an empty value that an unknown input may set": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: {{ if .Values.size }}1{{ else }}6{{ end }}"),
			settings:  unknownValues,
			kinds:     inGit,
			want:      findings("unverified: " + refused + "at crd.yaml:2: spec.size"),
		},
		"the chart's own fault, in a release with an unknown input": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: 6").with("values.yaml", `size: ""`),
			settings:  unknownValues,
			kinds:     inGit,
			want:      findings("invalid: " + refused + "at crd.yaml:2: spec.size"),
		},
		"a Secret's stand-in is refused": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: {{ .Values.size }}"),
			values:    "size: 123456",
			settings:  &pawlv1.RenderInput{StandIns: []string{"size"}},
			kinds:     inGit,
			want:      findings("unverified: " + refused),
		},
	})
}

func TestANewKindMustBeDefined(t *testing.T) {
	const uses = "Widget shop uses example.com/v1, "
	crd := widgetCRD(anySize, "v1")
	withFolder := widgetChart("size: 1").with(widgetsInCRDs, crd)
	skip := withCRDPolicy(pawlv1.CRDPolicy_CRD_POLICY_SKIP)
	nothing := &pawlv1.KindsAnswer{}
	testUpgrades(t, map[string]upgrade{
		"uses a kind that only its crds folder defines, where the upgrade skips those": {
			candidate: withFolder,
			settings:  skip,
			kinds:     nothing,
			want:      findings(addsWidget, "invalid: "+uses+"which only the chart's crds folder defines"),
		},
		"the upgrade creates the folder's CRD": {
			candidate: withFolder,
			settings:  withCRDPolicy(pawlv1.CRDPolicy_CRD_POLICY_CREATE),
			kinds:     nothing,
			want:      findings(addsWidget),
		},
		"the folder is skipped, and the current chart has the CRD too": {
			current:   chart{widgetsInCRDs: crd},
			candidate: withFolder,
			settings:  skip,
			kinds:     nothing,
			want:      findings(addsWidget),
		},
		"the folder is skipped, and another release has the CRD": {
			candidate: withFolder,
			settings:  skip,
			kinds:     knownDefinition(t, crd, &pawlv1.CustomDefinition{Release: "web/crds"}),
			want:      findings(addsWidget),
		},
		"a template adds the CRD in the same upgrade": {
			candidate: widgetChart("size: 1").with(widgetsTemplate, crd),
			kinds:     nothing,
			want:      findings(addsWidget, "invalid: "+uses+"which the same upgrade adds with a template"),
		},
		"nothing is known to define it": {
			candidate: widgetChart("size: 1"),
			kinds:     nothing,
			want:      findings(addsWidget, "unverified: "+uses+"and neither git nor a release"),
		},
		"an observed cluster lacks it": {
			candidate: widgetChart("size: 1"),
			kinds:     &pawlv1.KindsAnswer{IsObserved: true},
			want:      findings(addsWidget, "invalid: "+uses+"which the cluster does not serve"),
		},
		"an observed cluster serves it, and hides its CRD": {
			candidate: widgetChart("size: 1"),
			cluster:   &pawlv1.Cluster{ApiVersions: []string{"example.com/v1", "example.com/v1/Widget"}},
			kinds:     &pawlv1.KindsAnswer{IsObserved: true},
			want:      findings(addsWidget),
		},
		"the current version uses it": {
			current:   widgetChart("size: 1"),
			candidate: widgetChart("size: 2"),
			kinds:     nothing,
		},
	})
}
