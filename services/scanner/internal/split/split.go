// Package split gives waves or clusters their own pins in place of a pin that they share, at the present version.
//
// The releases and images that a pin feeds are its members, and the members that are to share no pin with the others
// are a group. The steps are:
//
//  1. Select the shared pins, and divide the members of each into groups (selection.go).
//  2. For each group but one, list the edits that might give a member a new pin, from best to worst (attempts.go,
//     variables.go, values.go, patches.go, generators.go). A fleet that uses variables may get a new one for all
//     groups at once (style.go).
//  3. Build the fleet with each of those edits in turn, until one is proved (proof.go, compare.go).
//  4. Describe the result, and turn the edits into a change (response.go).
package split

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Planner plans the splits of one fleet.
type Planner struct {
	Fleet *gitops.Fleet
	// Trace returns the pins of Fleet or of an edited copy, with their ids, and the problems of that fleet.
	Trace func(context.Context, *gitops.Fleet) ([]*pin.Pin, []*pawlv1.Problem, error)
	// Resolve returns only the releases of an edited copy.
	Resolve func(*gitops.Fleet, *release.Report) []*release.Release
	// Splitters edit the generators whose objects share a pin.
	Splitters map[gitops.Kind]release.Splitter
	// HasDefaultPolicy is true if the configuration gives every chart a policy.
	HasDefaultPolicy bool
	// Member names the one repository of the fleet that may be edited. It is "" for the root.
	Member string
}

// errUnreadable marks an error that says nothing about an edit. Every other error of an attempt is an obstacle, and its
// message is shown to people.
var errUnreadable = errors.New("the edited files cannot be built")

// Plan returns the edits for a request, or the obstacles to them. An error means that the request selects something
// that the fleet lacks, or that the fleet could not be built.
func (p Planner) Plan(ctx context.Context, request *pawlv1.PlanSplitRequest) (*pawlv1.PlanSplitResponse, error) {
	if why := p.Fleet.Repository().Members.WhyUnwritable(repopath.Folder(p.Member)); why != "" {
		return nil, errors.New(why)
	}
	original, err := p.read(ctx, p.Fleet, draft.New(p.Fleet.Repository().Snapshot))
	if err != nil {
		return nil, err
	}
	selected, err := selectPins(original, request)
	if err != nil {
		return nil, err
	}
	current := original
	for _, shared := range selected {
		if shared.obstacle != nil {
			continue
		}
		next, err := p.splitPin(ctx, current, shared)
		switch {
		case errors.Is(err, errUnreadable):
			return nil, err
		case err != nil:
			shared.obstacle = p.withHintAtOtherRepositories(err)
		default:
			current = next
		}
	}
	return newResponse(original, current, selected)
}

// withHintAtOtherRepositories adds to an obstacle that the place for the edit may be in another repository.
func (p Planner) withHintAtOtherRepositories(obstacle error) error {
	if len(p.Fleet.Repository().Members.Named()) == 0 {
		return obstacle
	}
	return fmt.Errorf("%w; if another repository has the clusters' own files, run pawl split there", obstacle)
}

// splitPin returns a state in which no two groups share a pin. One group keeps the shared pin: the first group that
// cannot leave it, or else the last group.
func (p Planner) splitPin(ctx context.Context, s *state, shared *sharedPin) (*state, error) {
	if a, isPossible := introduceVariable(s, shared); isPossible {
		next, err := p.try(ctx, s, shared, a, shared.memberIDs())
		if err == nil || errors.Is(err, errUnreadable) {
			return next, err
		}
	}
	var firstObstacle error
	for _, g := range shared.groups {
		next, err := p.moveGroup(ctx, s, shared, g)
		switch {
		case errors.Is(err, errUnreadable):
			return nil, err
		case err != nil && firstObstacle != nil:
			return nil, firstObstacle
		case err != nil:
			firstObstacle = fmt.Errorf("%s cannot get a pin of its own: %w", g.title, err)
		default:
			s = next
		}
	}
	return s, nil
}

// moveGroup returns a state in which no member of a group shares its pin with another group.
func (p Planner) moveGroup(ctx context.Context, s *state, shared *sharedPin, g *group) (*state, error) {
	// A member on a line that follows another release moves with that release, so it comes last.
	follows := func(id string) bool { return s.members[id].follows() }
	leaders := slices.DeleteFunc(slices.Clone(g.memberIDs), follows)
	for _, id := range slices.Concat(leaders, g.memberIDs) {
		if shared.rivalOf(s, id) == nil {
			continue
		}
		next, err := p.moveMember(ctx, s, shared, s.members[id])
		if err != nil {
			return nil, err
		}
		s = next
	}
	return s, nil
}

// moveMember returns the result of the first attempt that is proved. If none is, it says why the best one failed.
func (p Planner) moveMember(ctx context.Context, s *state, shared *sharedPin, m *member) (*state, error) {
	var firstObstacle error
	search := newSearch(s, shared, m)
	byParameter, refusal := search.parameterAttempts(p.Splitters)
	for _, a := range append(search.attempts(), byParameter...) {
		next, err := p.try(ctx, s, shared, a, []string{m.id})
		if err == nil || errors.Is(err, errUnreadable) {
			return next, err
		}
		if firstObstacle == nil {
			firstObstacle = fmt.Errorf("with an edit of %s, %w", a.file, err)
		}
	}
	return nil, cmp.Or(refusal, firstObstacle, search.explainNoAttempt())
}

// explainNoAttempt says what a person must do for a member that has no attempt.
func (s search) explainNoAttempt() error {
	m := s.member
	for _, h := range s.holders() {
		if h.release != nil && hasIndex([]field{{path: s.pathToPin(h.release.AllValues)}}) {
			return fmt.Errorf("the version is inside a list of the values of %s, which an override would replace "+
				"as a whole; give each wave its own copy of that list", h.release.FullName())
		}
		if len(h.files) > 0 || h.unit != nil {
			return fmt.Errorf("cluster %s has no values of its own in this repository that can set the version "+
				"of %s; give the cluster a values file", m.cluster, m.name)
		}
	}
	if o := m.object(); o.Generator != nil {
		return fmt.Errorf("cluster %s has no input of its own for %s that can set the version of %s; make the version "+
			"a parameter, and set that for each wave", m.cluster, o.Generator.ID, m.name)
	}
	return fmt.Errorf("cluster %s has no kustomization or variables of its own in this repository that can set the "+
		"version of %s; give the cluster an overlay", m.cluster, m.name)
}

// try makes an attempt, and returns the new state if that is proved to give some members pins of their own.
func (p Planner) try(ctx context.Context, s *state, shared *sharedPin, a attempt, movedIDs []string) (*state, error) {
	edited := s.draft.Clone()
	if err := a.write(edited); err != nil {
		return nil, err
	}
	if err := s.checkFiles(edited); err != nil {
		return nil, err
	}
	next, err := p.buildSame(ctx, s, shared, edited)
	if err != nil {
		return nil, err
	}
	marked, err := copyMarkers(s, next, movedIDs)
	if err == nil && marked != nil {
		next, err = p.buildSame(ctx, s, shared, marked)
	}
	if err != nil {
		return nil, err
	}
	if err := p.prove(ctx, s, next, shared, movedIDs); err != nil {
		return nil, err
	}
	maps.Copy(next.methods, s.methods)
	if a.movesAll {
		movedIDs = lists.Map(s.withSamePins(movedIDs), func(m *member) string { return m.id })
	}
	for _, m := range next.withSamePins(movedIDs) {
		next.methods[m.id] = a.method
	}
	return next, nil
}

// buildSame returns the state of a draft, provided that the clusters get the same as in an earlier state.
func (p Planner) buildSame(ctx context.Context, s *state, shared *sharedPin, edited *draft.Draft) (*state, error) {
	if err := edited.Check(); err != nil {
		return nil, err
	}
	fleet, err := p.Fleet.Rebuild(ctx, edited.Snapshot())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	next, err := p.read(ctx, fleet, edited)
	if err != nil {
		return nil, err
	}
	return next, checkSameFleet(s, next, shared)
}
