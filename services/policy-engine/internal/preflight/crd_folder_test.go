package preflight_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// folderDefinition returns a definition whose kind is the singular with a capital letter in front.
func folderDefinition(singular, description string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: x%[1]ss.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: X%[1]s, plural: x%[1]ss}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: %[2]s}}}
`, singular, description)
}

func TestCRDPolicyDecidesWhatTheFolderChanges(t *testing.T) {
	current := configMapChart("a: x").with("crds/cart.yaml", folderDefinition("cart", "old"))
	candidate := current.
		with("crds/cart.yaml", folderDefinition("cart", "new")).
		with("crds/order.yaml", folderDefinition("order", "new")).
		with("Chart.yaml", "dependencies: [{name: extra, version: 1.0.0, condition: extra.enabled}]").
		with("values.yaml", "extra: {enabled: false}").
		with("charts/extra/Chart.yaml", "{apiVersion: v2, name: extra, version: 1.0.0}").
		with("charts/extra/crds/extra.yaml", folderDefinition("extra", "new"))
	const (
		changed  = "xcarts.shop.example"
		disabled = "xextras.shop.example"
		added    = "xorders.shop.example"
		create   = pawlv1.CRDPolicy_CRD_POLICY_CREATE
	)
	onClient := pawlv1.ServerSideApply_SERVER_SIDE_APPLY_DISABLED
	absent := &pawlv1.RenderInput{CrdPolicy: create, HasDefaultCrdPolicy: true}
	cases := map[string]struct {
		settings *pawlv1.RenderInput
		flux     string
		want     []string
	}{
		"Skip":                           {settings: &pawlv1.RenderInput{CrdPolicy: pawlv1.CRDPolicy_CRD_POLICY_SKIP}},
		"absent, under Flux 2.1":         {settings: absent, flux: "2.1"},
		"absent, under Flux 2.4":         {settings: absent, flux: "2.4", want: []string{disabled, added}},
		"absent, under Flux 2.7":         {settings: absent, flux: "2.7", want: []string{added}},
		"absent, with server-side apply": {settings: absent, flux: "2.8", want: []string{changed, added}},
		"Create, without server-side apply": {
			settings: &pawlv1.RenderInput{CrdPolicy: create, ServerSideApply: onClient},
			want:     []string{added},
		},
		"CreateReplace": {
			settings: &pawlv1.RenderInput{CrdPolicy: pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE},
			flux:     "2.7",
			want:     []string{changed, added},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			u := upgrade{current: current, candidate: candidate, settings: c.settings, cluster: clusterWithFlux(c.flux)}
			if got := lists.Map(u.run(t).GetDiffs(), (*pawlv1.ResourceDiff).GetName); !slices.Equal(got, c.want) {
				t.Errorf("the upgrade changes %v, want %v", got, c.want)
			}
		})
	}
}
