package split

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// checkSameFleet checks that an edit has left every cluster with the same objects, releases and images.
func checkSameFleet(before, after *state, shared *sharedPin) error {
	if added := firstNewProblem(before.problems, after.problems); added != nil {
		return fmt.Errorf("the build would have a new problem: %s", problem.String(added))
	}
	for _, loss := range before.fleet.Losses() {
		name := loss.File.Path
		if after.draft.IsEdited(name) {
			return fmt.Errorf("%s may also feed a release that cannot be built: %s", name, problem.String(loss.Cause))
		}
	}
	if len(before.members) != len(after.members) {
		return errors.New("the clusters would have other releases or images")
	}
	for _, id := range slices.Sorted(maps.Keys(before.members)) {
		old := before.members[id]
		now := after.members[id]
		if now == nil || now.version != old.version {
			return fmt.Errorf("%s would no longer have the version %s", id, old.version)
		}
		if old.release != nil && !haveSameValues(old.release, before.fleet, now.release, after.fleet) {
			return fmt.Errorf("the values of %s would change", old.release.FullName())
		}
	}
	return newComparison(before, shared).compareFleets(after.fleet, func(string) bool { return true })
}

// haveSameValues reports whether a release's values have the same effect in an edited fleet, apart from their effect on
// the fleet's own objects.
func haveSameValues(r *release.Release, fleet *gitops.Fleet, edited *release.Release, editedFleet *gitops.Fleet) bool {
	return r.Message.GetValuesDigest() == edited.Message.GetValuesDigest() || r.OnlyPassesOn(fleet, edited, editedFleet)
}

var lineNumber = regexp.MustCompile(`:\d+`)

// firstNewProblem compares problems without their lines, which an edit may move.
func firstNewProblem(before, after []*pawlv1.Problem) *pawlv1.Problem {
	message := func(p *pawlv1.Problem) string { return lineNumber.ReplaceAllString(p.GetMessage(), "") }
	known := lists.Map(before, message)
	for _, p := range after {
		if !slices.Contains(known, message(p)) {
			return p
		}
	}
	return nil
}

// prove checks that an edit has given some members pins of their own, and has had no other effect.
func (p Planner) prove(ctx context.Context, before, after *state, shared *sharedPin, movedIDs []string) error {
	for _, id := range movedIDs {
		if err := checkOwnPin(after, shared, after.members[id]); err != nil {
			return err
		}
		// An edit in another group's overlay also leaves the member alone with its pin.
		file := after.members[id].pinFile()
		old, _ := before.draft.Read(file)
		if now, _ := after.draft.Read(file); bytes.Equal(old, now) {
			return fmt.Errorf("%s would not get its version from there", id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(before.members)) {
		if err := checkMember(before.members[id], after.members[id], shared); err != nil {
			return err
		}
	}
	if err := checkTies(before, after, shared); err != nil {
		return err
	}
	return p.checkIndependent(ctx, after, shared, movedIDs)
}

// checkOwnPin checks that nothing ties a member's pin to the pins of other groups.
func checkOwnPin(s *state, shared *sharedPin, m *member) error {
	if rival := shared.rivalOf(s, m.id); rival != nil {
		return fmt.Errorf("%s would still share its pin with %s", m.id, rival.id)
	}
	for _, id := range shared.memberIDs() {
		if shared.groupOf[id] == shared.groupOf[m.id] {
			continue
		}
		for _, line := range s.members[id].pin.Message.GetFollowers() {
			isSameLine := func(own *pawlv1.Span) bool {
				return problem.CompareLocations(own.GetLocation(), line.GetLocation()) == 0
			}
			if slices.ContainsFunc(m.pin.Message.GetFollowers(), isSameLine) {
				return fmt.Errorf("the line at %s would follow both pins, so they would still move together",
					problem.Where(line.GetLocation()))
			}
		}
	}
	return nil
}

// checkMember checks that Pawl would treat a member as before. A rule or a wave can match the file of a pin.
func checkMember(old, now *member, shared *sharedPin) error {
	if old.wave != now.wave || old.settings != now.settings {
		return fmt.Errorf("%s would get another policy or wave, because pawl.yaml matches it by path", now.id)
	}
	if shared.groupOf[old.id] == nil && old.pin.Message.GetId() != now.pin.Message.GetId() {
		return fmt.Errorf("the pin of %s would change too", now.id)
	}
	if err := checkEditable(now); err != nil && checkEditable(old) == nil {
		return fmt.Errorf("the pin of %s could not be edited: %w", now.id, err)
	}
	return nil
}

// checkTies checks that members which a variable or an alias keeps at one version within a cluster stay together.
func checkTies(before, after *state, shared *sharedPin) error {
	for _, g := range shared.groups {
		for i, first := range g.memberIDs {
			for _, second := range g.memberIDs[:i] {
				a := before.members[first]
				b := before.members[second]
				areTied := a.pin == b.pin && a.cluster == b.cluster && a.definition() != b.definition()
				if areTied && after.members[first].pin != after.members[second].pin {
					return fmt.Errorf("%s and %s would no longer share one version; set it with a variable",
						second, first)
				}
			}
		}
	}
	return nil
}

// trialVersion is what checkIndependent writes into a pin.
const trialVersion = "9999.0.1"

// checkIndependent updates the pins of the other groups in memory, and checks that the clusters of the moved members
// stay as they are. An alias or a variable may take the shared version to more than the members.
func (p Planner) checkIndependent(ctx context.Context, s *state, shared *sharedPin, movedIDs []string) error {
	own := shared.groupOf[movedIDs[0]]
	isLeft := map[string]bool{}
	for _, m := range s.withSamePins(movedIDs[:1]) {
		isLeft[m.cluster] = true
	}
	var otherIDs []string
	for _, id := range shared.memberIDs() {
		if shared.groupOf[id] != own {
			otherIDs = append(otherIDs, id)
		}
	}
	edits := map[string][]*pawlv1.Edit{}
	for _, m := range s.withSamePins(otherIDs) {
		delete(isLeft, m.cluster)
		if m == s.membersOf[m.pin][0] {
			edits[m.pinFile()] = append(edits[m.pinFile()], trialEdit(m))
		}
	}
	if len(isLeft) == 0 {
		return nil
	}
	contents := map[string][]byte{}
	for name, inFile := range edits {
		content, err := yamldoc.Apply(s.snapshot().Lookup(name).Content, inFile)
		if err != nil {
			return fmt.Errorf("%s could not be edited: %w", name, err)
		}
		contents[name] = content
	}
	fleet, err := s.fleet.Rebuild(ctx, s.snapshot().Edited(contents))
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	for _, r := range p.Resolve(fleet, &release.Report{}) {
		m := s.members[r.FullName()]
		if m != nil && isLeft[m.cluster] && !haveSameValues(m.release, s.fleet, r, fleet) {
			return fmt.Errorf("the values of %s would still change with the shared pin", m.id)
		}
	}
	c := newComparison(s, shared)
	c.ignoresValuesInputs = true
	if err := c.compareFleets(fleet, func(cluster string) bool { return isLeft[cluster] }); err != nil {
		return fmt.Errorf("%w with the shared pin", err)
	}
	return nil
}

func trialEdit(m *member) *pawlv1.Edit {
	span := m.pin.Message.GetVersion()
	if strings.HasPrefix(span.GetValue(), "v") {
		return &pawlv1.Edit{Span: span, Value: "v" + trialVersion}
	}
	return &pawlv1.Edit{Span: span, Value: trialVersion}
}
