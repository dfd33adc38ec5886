package rollback

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// Plan is how a release is to be rolled back.
type Plan struct {
	// Version is the bad version.
	Version string
	// Reversals is empty if the repository has no such release.
	Reversals []*pawlv1.Reversal
	// Err says why the rollback cannot be made.
	Err error
	// History is what the plan depends on. The plan is not final while any of it is pending.
	History history.Queries
	// AwaitsOnlyPreflight is true if the reversals are known, and only their verdict is still to come.
	AwaitsOnlyPreflight bool
}

// NewPlan works out the previous version of a release's chart or, if the request names an image, of that image. It
// preflights the way there. Unless the request names the bad version, that is the highest version that the
// release has anywhere.
func NewPlan(f *fleet.Fleet, preflights assess.Preflights, restorer *Restorer, request *pawlv1.RollbackRequest) Plan {
	selected := selectMembers(f, request)
	if selected == nil {
		return Plan{}
	}
	b := &builder{history: history.NewReader(f.Inputs.Now), isForced: request.GetForce()}
	version, err := b.addSelected(f, selected, request)
	plan := Plan{Version: version, Reversals: lists.Map(b.reversals, toMessage), Err: err, History: b.queries}
	if err != nil || b.queries.ArePending() {
		return plan
	}

	assessor := assess.Assessor{Preflights: preflights, Renders: f.RendersOf(pinsOf(b.reversals)), History: b.history}
	assessment := restorer.assessTogether(assessor, b.reversals, b.reversals, b.isForced)
	all := assessment.All
	plan.History = append(plan.History, all.History...)
	plan.AwaitsOnlyPreflight = all.IsPending && (b.isForced || all.Refusal() == "")
	if b.isForced {
		for i, reversal := range plan.Reversals {
			reversal.Preflight, reversal.Remarks = describeForced(assessment.Results[i])
		}
	} else if refusal := all.Refusal(); refusal != "" {
		plan.Err = errors.New("the rollback is refused: " + refusal + ForceAdvice)
	}
	return plan
}

// describeForced returns the status and the remarks of a rollback that goes ahead whatever its preflight found.
func describeForced(result assess.Result) (pawlv1.Preflight, []string) {
	switch {
	case result.Objection != "":
		return result.Status, []string{"forced, although " + result.Refusal()}
	case result.Error != "":
		return pawlv1.Preflight_PREFLIGHT_UNVERIFIED, []string{"forced, although " + result.Refusal()}
	case result.IsPending:
		return pawlv1.Preflight_PREFLIGHT_UNVERIFIED, []string{"forced before its preflight had ended"}
	}
	return result.Status, append([]string{"forced"}, result.RollbackRemarks()...)
}

// selectMembers returns, for each pin, the first member that the request is about.
func selectMembers(f *fleet.Fleet, request *pawlv1.RollbackRequest) []*fleet.Member {
	selection := fleet.SelectionOf(request.GetScope())
	isSelected := func(m *fleet.Member) bool {
		if !selection.Has(m) {
			return false
		}
		if m.Image == nil {
			isParent := m.Parent != "" && m.DependencyKey == "" // Only its dependencies have versions to go back to.
			return request.GetImage() == "" && !isParent
		}
		return slices.Contains(policy.ImageNames(m.Image), request.GetImage())
	}
	var selected []*fleet.Member
	for _, pin := range f.Pins {
		if i := slices.IndexFunc(pin.Members, isSelected); i >= 0 {
			selected = append(selected, pin.Members[i])
		}
	}
	return selected
}

// addSelected adds the selected members that have the bad version, and returns that version.
func (b *builder) addSelected(
	f *fleet.Fleet, selected []*fleet.Member, request *pawlv1.RollbackRequest,
) (string, error) {
	names := lists.Set(lists.Map(selected, func(m *fleet.Member) string { return m.QualifiedName() }))
	if len(names) > 1 {
		return "", fmt.Errorf("the name matches several releases; choose %s", strings.Join(names, " or "))
	}
	bad, err := b.membersAtBadVersion(selected, request.GetFrom())
	if err != nil {
		return "", err
	}
	version := formatCurrent(bad[0])
	cluster := request.GetScope().GetCluster()
	var errs []error
	for _, m := range bad {
		for _, other := range m.Pin.Members {
			if cluster != "" && other.Cluster != cluster {
				return version, fmt.Errorf("the pin at %s also feeds %s; leave out the cluster to roll back both",
					m.Pin.Where(), other)
			}
		}
		hasPin := func(group fleet.EvaluationGroup) bool { return slices.Contains(group.Pins, m.Pin) }
		group := f.Groups[slices.IndexFunc(f.Groups, hasPin)]
		errs = append(errs, b.addWithCompanions(m, group.Pins))
	}
	return version, cmp.Or(errs...)
}

func formatCurrent(m *fleet.Member) string { return m.Pin.Kind.Format(m.Pinned()) }

// membersAtBadVersion keeps the members that have the version to roll back from. If from is "", that version is the
// highest that any of them has.
func (b *builder) membersAtBadVersion(selected []*fleet.Member, from string) ([]*fleet.Member, error) {
	highest := b.highest(selected)
	var bad []*fleet.Member
	for _, m := range selected {
		isBad := m.Pin.Kind.ID(m.Pinned()) == highest.Pin.Kind.ID(highest.Pinned())
		if from != "" {
			isBad = candidate.IsSameVersion(from, m.Version) || from == formatCurrent(m)
		}
		if isBad {
			bad = append(bad, m)
		}
	}
	if len(bad) == 0 {
		versions := lists.Set(lists.Map(selected, formatCurrent))
		return nil, fmt.Errorf("it is not at %s, but at %s", from, strings.Join(versions, " and "))
	}
	for _, m := range bad {
		// Asking twice must not go back twice.
		if from == "" && b.lastRaise(m).CameDown {
			return nil, fmt.Errorf("%s has already gone back to %s; "+
				"to go back further, name that as the version to roll back from", m, formatCurrent(m))
		}
	}
	return bad, nil
}

// highest returns the member with the highest version. Among versions that have no order, the latest raise wins.
func (b *builder) highest(members []*fleet.Member) *fleet.Member {
	highest := members[0]
	for _, m := range members {
		order := m.Pin.Kind
		raisedAt := b.lastRaise(m).Move.GetTime().AsTime()
		isLater := raisedAt.After(b.lastRaise(highest).Move.GetTime().AsTime())
		isLaterAndNoLower := isLater && !order.Outranks(highest.Pinned(), m.Pinned())
		if isLaterAndNoLower || order.Outranks(m.Pinned(), highest.Pinned()) {
			highest = m
		}
	}
	return highest
}
