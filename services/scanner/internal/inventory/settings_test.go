package inventory_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const instanceWithGate = `apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata: {name: flux, namespace: flux-system}
spec:
  kustomize:
    patches:
    - target: {kind: Deployment, name: helm-controller}
      patch: |
        - op: add
          path: /spec/template/spec/containers/0/args/-
          value: --feature-gates=UseHelm3Defaults=true
`

func readRenderInput(t *testing.T, f files) *pawlv1.RenderInput {
	t.Helper()
	detail := &pawlv1.ReleaseDetail{}
	if err := proto.Unmarshal(read(t, f).GetReleases()[0].GetDetail(), detail); err != nil {
		t.Fatal(err)
	}
	return detail.GetRenderInput()
}

func TestServerSideApplyAndHookStrategyFollowTheReleaseAndTheGates(t *testing.T) {
	const (
		enabled  = pawlv1.ServerSideApply_SERVER_SIDE_APPLY_ENABLED
		disabled = pawlv1.ServerSideApply_SERVER_SIDE_APPLY_DISABLED
		noHooks  = pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_NO_HOOKS
	)
	cases := map[string]struct {
		spec         string
		hasGate      bool
		wantApply    pawlv1.ServerSideApply
		wantStrategy pawlv1.PostRenderStrategy
	}{
		"nothing is set":          {spec: "upgrade: {}"},
		"installed on the client": {spec: "install: {serverSideApply: false}", wantApply: disabled},
		"upgraded on the client":  {spec: "upgrade: {serverSideApply: disabled}", wantApply: disabled},
		"hooks are left out":      {spec: "postRenderStrategy: nohooks", wantStrategy: noHooks},
		"upgrades have moved to the server": {
			spec:      "install: {serverSideApply: false}, upgrade: {serverSideApply: enabled}",
			wantApply: enabled,
		},
		"the gate sets both": {spec: "upgrade: {}", hasGate: true, wantApply: disabled, wantStrategy: noHooks},
		"the release overrides the gate": {
			spec:         "install: {serverSideApply: true}, postRenderStrategy: combined",
			hasGate:      true,
			wantStrategy: pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_COMBINED,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			fleet := shopWithSpec(c.spec)
			if c.hasGate {
				fleet["flux.yaml"] = instanceWithGate
			}
			input := readRenderInput(t, fleet)
			if input.GetServerSideApply() != c.wantApply || input.GetPostRenderStrategy() != c.wantStrategy {
				t.Errorf("got %v and %v", input.GetServerSideApply(), input.GetPostRenderStrategy())
			}
		})
	}
}

func TestCommonMetadataIsRead(t *testing.T) {
	input := readRenderInput(t, shopWithSpec("commonMetadata: {labels: {team: shop}, annotations: {owner: web}}"))
	if input.GetCommonLabels()["team"] != "shop" || input.GetCommonAnnotations()["owner"] != "web" {
		t.Errorf("got %v and %v", input.GetCommonLabels(), input.GetCommonAnnotations())
	}
}

func TestAPinDependsOnTheFileThatSetsAGate(t *testing.T) {
	fleet := shopWithSpec("upgrade: {}")
	fleet["flux.yaml"] = instanceWithGate
	if got := read(t, fleet).GetPins()[0].GetDependsOn(); !slices.Contains(got, "flux.yaml") {
		t.Errorf("the pin depends on %v", got)
	}
}
