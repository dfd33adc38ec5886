package decide

import (
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// Result is what deciding one pin comes to. The cache keeps it for later rounds, so nothing in it may be changed, and
// it does not point to the round's pins.
type Result struct {
	// Commit is the decision about what to commit.
	Commit RouteDecision
	// PullRequests has a decision for each other route that an update in the pin's evaluation group may take.
	// All pins of the group have the same routes.
	PullRequests []RouteDecision
	// Rollback is the rollback that the pin has yet to make, or nil.
	Rollback *fleet.Rollback
	// HasCandidates is true if the pin came as far as choosing among versions.
	HasCandidates bool
	// IsPending is true if a decision waits for an answer that has been requested.
	IsPending bool
	// isIdle is set only by the cache. See idle.go.
	isIdle bool
	Dependencies
}

// RouteDecision is a pin's decision on one route to git. Each route is decided separately, so that a pull request for
// a large step never delays a smaller step.
type RouteDecision struct {
	Route    fleet.Route
	Decision *pawlv1.Decision
	// Remarks qualify the target in a commit message.
	Remarks []string
	// WatchedNames are the names that a file must not come to mention, as in pawlv1.Verdict.
	WatchedNames []string
	// IsForced is true for a rollback that a person has forced.
	IsForced bool
	// Planned is the target, if that is due or waiting. It is nil for a rollback.
	Planned *candidate.Version
	// HeldBack is the version that would be due if the rest of the pin's commit group could move.
	HeldBack *candidate.Version
	// HasSupersededValues is true if the target's releases have old keys beside the keys that take their place.
	HasSupersededValues bool
	// Considered has the versions that came as far as the gates, and Rejected those that preflight turned down.
	Considered []*candidate.Version
	Rejected   []Rejection

	// MergeRestrictions and Renders are set for an update that is due by pull request.
	MergeRestrictions gate.Restrictions
	Renders           []RenderedRelease
	// RollbackKey identifies a rollback, and is "" for an upgrade. It goes into the key of the pull request, so that
	// each rollback gets a pull request of its own.
	RollbackKey string

	// Fix is set if the target is written with an edit of the values, or as a draft. Pins that are mended together
	// share it. FixKey identifies the pull request on the route of fixes, and FixSubject is the pin that it is named
	// after. The cache has no decision with these fields.
	Fix        *fix.Result
	FixKey     string
	FixSubject *fleet.Pin
	// FixPins is how many pins share the fix of a rollback.
	FixPins int
}

// IsDue reports whether the target is to be written now.
func (d RouteDecision) IsDue() bool { return d.Decision.GetState() == pawlv1.State_STATE_UPDATE }

// Rejection is a version that preflight has turned down.
type Rejection struct {
	Label string
	assess.Result
}

// RenderedRelease is what a pull request shows of one release.
type RenderedRelease struct {
	// Release is NAMESPACE/NAME.
	Cluster, Release string
	Verdict          *pawlv1.Verdict
}

// MentionFailure adds a failed upgrade to the reason of a decision that the caller owns. A pin whose rollback was
// refused needs a person, so such a pin is blocked rather than current.
func MentionFailure(decision *pawlv1.Decision) {
	switch {
	case decision.GetRollbackRefused() && decision.GetState() == pawlv1.State_STATE_CURRENT:
		decision.State = pawlv1.State_STATE_BLOCKED
		decision.Reason = text.Line(decision.GetFailure())
	case decision.GetFailure() != "" && !decision.GetRollback():
		decision.Reason += "; " + decision.GetFailure()
	}
}

// Dependencies is what a decision depends on besides the fleet and the answers of preflight, and the problems that
// were found on the way.
type Dependencies struct {
	Digests           []*pawlv1.DigestRequest
	History           history.Queries
	ReadsPullRequests bool
	// ValidUntil is when the clock alone may change the decision. It is zero for never.
	ValidUntil time.Time
	Problems   []*pawlv1.Problem
}

// and returns the union of some dependencies, and changes none of them.
func (d Dependencies) and(others ...Dependencies) Dependencies {
	d.Digests = slices.Clip(d.Digests)
	d.History = slices.Clip(d.History)
	d.Problems = slices.Clip(d.Problems)
	for _, other := range others {
		d.Digests = append(d.Digests, other.Digests...)
		d.History = append(d.History, other.History...)
		d.Problems = append(d.Problems, other.Problems...)
		d.ReadsPullRequests = d.ReadsPullRequests || other.ReadsPullRequests
		d.ValidUntil = schedule.Earlier(d.ValidUntil, other.ValidUntil)
	}
	return d
}

// Needs is what the controller must have fetched, or keep fetching, for some decisions.
type Needs struct {
	Digests   []*pawlv1.DigestRequest
	Histories []*pawlv1.ReleaseHistory
	// PullRequests is true if the decisions depend on the list of pull requests.
	PullRequests bool
	// Incomplete is true if any of those, or any preflight, is still to come.
	Incomplete bool
	// AwaitsFixes is true if a fix is still to come. The decisions hold without it.
	AwaitsFixes bool
	// AwaitsOnlyEdits is true if some pins are pending, and only for the edit of a rollback's values or for the removal
	// of old keys. The other pins' decisions hold without those.
	AwaitsOnlyEdits bool
}

// NeedsOf gathers some dependencies without duplicates.
func NeedsOf(dependencies []Dependencies, isIncomplete bool) Needs {
	type digestKey struct {
		sourceID, tag, imagePolicy string
		created, contents          bool
	}
	needs := Needs{Incomplete: isIncomplete}
	isRequested := map[digestKey]bool{}
	var queries history.Queries
	for _, depends := range dependencies {
		queries = append(queries, depends.History...)
		needs.PullRequests = needs.PullRequests || depends.ReadsPullRequests
		for _, request := range depends.Digests {
			key := digestKey{
				sourceID:    request.GetSourceId(),
				tag:         request.GetTag(),
				imagePolicy: request.GetImagePolicy(),
				created:     request.GetCreated(),
				contents:    request.GetContents(),
			}
			if !isRequested[key] {
				isRequested[key] = true
				needs.Digests = append(needs.Digests, request)
			}
		}
	}
	needs.Histories = queries.Requests()
	return needs
}
