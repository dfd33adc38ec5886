package decide_test

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// answerFixWork answers a search or a proof. The name is the same for the checks that must get the same answer.
func (w *world) answerFixWork(check assess.Check, name string) assess.Answer {
	answer := func(status pawlv1.FixStatus, objections ...string) assess.Answer {
		return assess.Answer{Verdict: &pawlv1.Verdict{
			FixSearch: &pawlv1.FixSearch{Status: status, Edits: []*pawlv1.ValueEdit{decidetest.Rename}},
			FixProof:  &pawlv1.FixProof{Objections: objections},
		}}
	}
	return pick(w, fmt.Sprint("fixWork ", check.FixWork, name), 30,
		answer(pawlv1.FixStatus_FIX_STATUS_PROVED),
		answer(pawlv1.FixStatus_FIX_STATUS_PARTIAL, "a field changes"),
		assess.Answer{},
		assess.Answer{Error: "timeout"},
	)
}

// worldFiles plays the scanner's part in a fix.
type worldFiles struct {
	world     *world
	inventory *pawlv1.Inventory
}

// Place changes the first requested release in every cluster.
func (f worldFiles) Place(request *pawlv1.FileEditRequest) *pawlv1.FileEditAnswer {
	name := request.GetReleases()[0].GetName()
	placed := &pawlv1.FileEditAnswer{
		Edits: []*pawlv1.Edit{{Span: &pawlv1.Span{Location: problem.At("values.yaml", 1)}}},
	}
	for _, release := range f.inventory.GetReleases() {
		if release.GetName() == name {
			placed.ChangedReleases = append(placed.ChangedReleases, proto.CloneOf(release))
		}
	}
	return pick(f.world, fmt.Sprint("placement ", name, request.GetPlacement()), 30,
		placed, nil, &pawlv1.FileEditAnswer{Obstacle: "it is in a Secret"}, &pawlv1.FileEditAnswer{Error: "timeout"})
}
