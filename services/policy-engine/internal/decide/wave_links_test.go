package decide_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestALineThatFollowsTwoWavesIsNamed(t *testing.T) {
	f := decidetest.Shop("chart=patch").
		AddPin("staging", "shop", "1.4.2", "chart=patch").
		PolicyFile("waves: [{name: first, match: {cluster: staging}}, {name: last}]")
	line := &pawlv1.Span{Text: "1.4.2", Value: "1.4.2", Location: &pawlv1.Location{File: "crds.yaml", Line: 3}}
	for _, pin := range f.Inventory.GetPins() {
		pin.Followers = []*pawlv1.Span{line}
	}
	const want = "because of the line at crds.yaml:3, so that commit would update waves first (staging) and last (prod)"
	for _, decision := range f.Plan().Decisions {
		if decision.GetState() != pawlv1.State_STATE_BLOCKED || !strings.Contains(decision.GetReason(), want) {
			t.Errorf("got %s: %s", decision.GetState(), decision.GetReason())
		}
	}
}
