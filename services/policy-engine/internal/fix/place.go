package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// allPlacements is in the order in which the placements are tried. The first leaves least behind.
var allPlacements = []pawlv1.Placement{
	pawlv1.Placement_PLACEMENT_IN_PLACE,
	pawlv1.Placement_PLACEMENT_BESIDE,
	pawlv1.Placement_PLACEMENT_OVERLAY,
}

// placementPhrases complete "the edit cannot be made ...".
var placementPhrases = map[pawlv1.Placement]string{
	pawlv1.Placement_PLACEMENT_IN_PLACE: "where the values are",
	pawlv1.Placement_PLACEMENT_BESIDE:   "beside the old keys",
	pawlv1.Placement_PLACEMENT_OVERLAY:  "in an overlay",
}

// refusal is why a placement was not taken.
type refusal struct {
	placement pawlv1.Placement
	reason    string
}

// placeAndProve returns the result of the first placement that the scanner can write, and whose proof holds.
func (m *Mender) placeAndProve(outcomes []Outcome, pinEdits []*pawlv1.Edit, placements []pawlv1.Placement) Result {
	if slices.ContainsFunc(outcomes, Outcome.isOutsideGit) {
		return suggest(outcomes, nil, "the release is in a cluster and not in git, where Pawl edits no values")
	}
	var refusals []refusal
	var described []*pawlv1.FixEdit
	for _, placement := range placements {
		answer := m.files.Place(newRequest(outcomes, pinEdits, placement))
		if stop := Unknown(answer == nil, answer.GetError()); stop != nil {
			return *stop
		}
		if described == nil {
			described = answer.GetDescribed()
		}
		spansRepositories := fleet.WhySpansRepositories(slices.Concat(pinEdits, answer.GetEdits()))
		if obstacle := cmp.Or(answer.GetObstacle(), spansRepositories); obstacle != "" {
			refusals = append(refusals, refusal{placement: placement, reason: obstacle})
			continue
		}
		proof := m.prove(outcomes, answer)
		if stop := Unknown(proof.isPending, proof.err); stop != nil {
			return *stop
		}
		if proof.objection == "" {
			return m.proved(answer, proof, placement)
		}
		refusals = append(refusals, refusal{placement: placement, reason: proof.objection})
	}
	return suggest(outcomes, described, describeConflict(outcomes)+describeRefusals(refusals))
}

func (o Outcome) isOutsideGit() bool {
	pin := o.Rules.Member.Pin
	return o.hasEdits() && pin != nil && pin.IsDirect()
}

func newRequest(outcomes []Outcome, pinEdits []*pawlv1.Edit, placement pawlv1.Placement) *pawlv1.FileEditRequest {
	request := &pawlv1.FileEditRequest{Placement: placement, PinEdits: pinEdits}
	for _, outcome := range outcomes {
		if outcome.hasEdits() {
			id := outcome.id()
			request.Releases = append(request.Releases, &pawlv1.ReleaseEdits{
				Cluster:   id.cluster,
				Namespace: id.namespace,
				Name:      id.name,
				Edits:     outcome.Edits,
			})
		}
	}
	return request
}

// proved returns the result for edits whose proof holds.
func (m *Mender) proved(answer *pawlv1.FileEditAnswer, proof proofOfMove, placement pawlv1.Placement) Result {
	result := Result{
		Fix: &pawlv1.Fix{
			Status: pawlv1.FixStatus_FIX_STATUS_PROVED,
			Edits:  answer.GetDescribed(),
			Diff:   answer.GetDiff(),
			Notes:  notesOn(placement, proof.staying),
		},
		Releases: proof.moving,
		Edits:    answer.GetEdits(),
		Files:    slices.Clone(answer.GetDependsOn()),
		Names:    slices.Clone(answer.GetObjectNames()),
	}
	setRemaining(result.Fix, blockingIn(proof.moving))
	for _, edit := range answer.GetEdits() {
		result.Files = append(result.Files, edit.GetSpan().GetLocation().GetFile())
	}
	// The proof for a release that stays holds only while that release keeps its version and its values.
	for _, release := range proof.staying {
		pin := m.renderOf(idOf(release)).Chart.Pin.Spec
		result.Files = append(result.Files, pin.GetLocation().GetFile(), release.GetLocation().GetFile())
		result.Files = append(result.Files, pin.GetDependsOn()...)
		result.Names = append(result.Names, pin.GetObjectNames()...)
	}
	result.Files = lists.Set(slices.DeleteFunc(result.Files, func(file string) bool { return file == "" }))
	result.Names = lists.Set(result.Names)
	return result
}

// describeRefusals gives each different reason once.
func describeRefusals(refusals []refusal) string {
	distinct := slices.CompactFunc(slices.Clone(refusals), func(a, b refusal) bool { return a.reason == b.reason })
	if len(distinct) == 1 {
		return distinct[0].reason
	}
	parts := lists.Map(distinct, func(r refusal) string {
		return fmt.Sprintf("%s, as %s", placementPhrases[r.placement], r.reason)
	})
	return "the edit cannot be made " + strings.Join(parts, "; nor ")
}

// describeConflict starts a reason if two releases need different edits of the same key. Otherwise it returns "".
func describeConflict(outcomes []Outcome) string {
	for i, first := range outcomes {
		for _, second := range outcomes[i+1:] {
			if key := conflictingKey(first.Edits, second.Edits); key != "" {
				return fmt.Sprintf("%s and %s need different edits of %s; ", first.id(), second.id(), key)
			}
		}
	}
	return ""
}

// conflictingKey returns the first key that both lists edit, and that they edit differently. It may return "".
func conflictingKey(first, second []*pawlv1.ValueEdit) string {
	for _, edit := range first {
		key := keyOf(edit).String()
		hasKey := func(other *pawlv1.ValueEdit) bool { return keyOf(other).String() == key }
		isSame := func(other *pawlv1.ValueEdit) bool { return proto.Equal(edit, other) }
		if slices.ContainsFunc(second, hasKey) && !slices.ContainsFunc(second, isSame) {
			return key
		}
	}
	return ""
}

// keyOf returns the key that an edit moves, deletes or sets.
func keyOf(edit *pawlv1.ValueEdit) valueedit.Path {
	if edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_SET {
		return valueedit.PathOf(edit.GetTarget())
	}
	return valueedit.PathOf(edit.GetSource())
}
