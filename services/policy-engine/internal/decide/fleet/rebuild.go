package fleet

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// This file has the part of a Resolver's update that builds some pins again, and puts them in the place of the old.

// historySet is a set of release histories.
type historySet map[*ReleaseHistory]bool

// updatePasts gives each history its new past, and returns the histories that this has changed.
func (b *builder) updatePasts() historySet {
	pasts := b.pastsByKey()
	changed := historySet{}
	for history, members := range b.fleet.members {
		past := pasts[history.Key]
		isSame := proto.Equal(past, history.Past)
		history.Past = past
		if !isSame {
			changed[history] = true
			history.Deployments = deploymentsOf(members, past != nil)
		}
	}
	return changed
}

// rebuild builds whole sets of pins as a fleet of their own, and moves them into the model. It adds to changed the
// histories that differ as a result. It reports false if the new pins cannot take the places of the old pins.
func (b *builder) rebuild(stale pinInputs, changed historySet) bool {
	if len(stale.pins) == 0 {
		return true
	}
	f := b.fleet
	part := b.forPart()
	part.addPins(stale)
	part.addControls()
	replaced := map[*Member]*Member{}
	for i, pin := range part.fleet.Pins {
		position := stale.positions[i]
		old := f.Pins[position]
		if !pinsAreLinkedAlike(old, pin) || !areEqual(b.problemsOf(position), part.problemsOf(i)) {
			return false
		}
		copy(b.subjects[b.marks[position].subjects:], part.subjects[part.marks[i].subjects:part.marks[i+1].subjects])
		pin.Unit = old.Unit
		pin.HiddenRevert = old.HiddenRevert
		for j, m := range pin.Members {
			m.Application = old.Members[j].Application
			m.History = old.Members[j].History
			b.translateCommits(m)
			replaced[old.Members[j]] = m
		}
	}
	part.addPullRequests()
	part.addGroups()

	// A history leads to its own members, so it counts only by its key here.
	hasher := NewHasher(&ReleaseHistory{})
	hasOtherMember := historySet{}
	for i, pin := range part.fleet.Pins {
		old := f.Pins[stale.positions[i]]
		if old.CommitGroup.routes != pin.CommitGroup.routes {
			return false
		}
		differs := hasher.Sum(old) != hasher.Sum(pin)
		for _, m := range pin.Members {
			hasOtherMember[m.History] = hasOtherMember[m.History] || differs
		}
		f.replacePin(stale.positions[i], part.fleet, i)
	}
	f.replaceMembers(replaced, hasOtherMember, changed)
	f.HasCalendar = part.fleet.HasCalendar
	b.validUntil = part.validUntil
	return true
}

// forPart returns a builder for a fleet that has this model's policy and repositories, and no pins yet.
func (b *builder) forPart() *builder {
	part := *b
	part.subjects = nil
	part.marks = nil
	part.fleet = &Fleet{
		Inputs:       b.inputs,
		Policy:       b.fleet.Policy,
		Repository:   b.fleet.Repository,
		Repositories: b.fleet.Repositories,
		HasCalendar:  b.fleet.HasCalendar,
	}
	return &part
}

// problemsOf returns the problems that were found while the pin at a position was built.
func (b *builder) problemsOf(position int) []*pawlv1.Problem {
	return b.fleet.Problems[b.marks[position].problems:b.marks[position+1].problems]
}

// pinsAreLinkedAlike reports whether two pins would get the same groups, unit, applications and histories.
func pinsAreLinkedAlike(a, b *Pin) bool {
	return a.IsManaged == b.IsManaged &&
		a.Spec.GetLocation().GetFile() == b.Spec.GetLocation().GetFile() &&
		slices.Equal(a.commitLinks(), b.commitLinks()) &&
		slices.EqualFunc(a.Members, b.Members, func(a, b *Member) bool { return a.identity() == b.identity() })
}

// identity is as much of a member as decides how the member is linked with the members of other pins.
type identity struct {
	owner                                   Owner
	subject, kind, field, image, imageKey   string
	wave                                    *policy.Wave
	isImage, isRendered, isObservedByCommit bool
}

func (m *Member) identity() identity {
	owner := m.Owner
	owner.Location = nil
	owner.ChartVersion = ""
	owner.LockedVersion = ""
	return identity{
		owner:              owner,
		subject:            m.Subject,
		kind:               m.Image.GetKind(),
		field:              m.Field(),
		image:              m.Image.GetRepository(),
		imageKey:           m.Image.GetLineage(),
		wave:               m.Wave,
		isImage:            m.Image != nil,
		isRendered:         m.IsRendered,
		isObservedByCommit: m.IsObservedByCommit(),
	}
}

// replacePin puts a pin of another fleet at a position, with that pin's renders and its group.
func (f *Fleet) replacePin(position int, other *Fleet, otherPosition int) {
	for _, m := range f.Pins[position].Fed() {
		delete(f.renders, m)
	}
	pin := other.Pins[otherPosition]
	for _, m := range pin.Fed() {
		f.renders[m] = other.renders[m]
	}
	f.Pins[position] = pin
	f.pinsByID[pin.ID()] = pin
	f.Groups[f.Places[position].Group] = other.Groups[other.Places[otherPosition].Group]
}

// replaceMembers makes the histories point to new members. hasOtherMember has the histories of the new members, and is
// true for a history if such a member's pin differs from the old pin.
func (f *Fleet) replaceMembers(replaced map[*Member]*Member, hasOtherMember, changed historySet) {
	replaceIn := func(members []*Member) {
		for i, m := range members {
			if successor := replaced[m]; successor != nil {
				members[i] = successor
			}
		}
	}
	hasNewMember := func(history *ReleaseHistory) bool {
		_, isListed := hasOtherMember[history]
		return isListed
	}
	hasher := NewHasher()
	for history, members := range f.members {
		if hasNewMember(history) {
			replaceIn(members)
		}
		if hasNewMember(history) || slices.ContainsFunc(history.Linked, hasNewMember) {
			replaceIn(history.Counterparts)
		}
		if !hasOtherMember[history] {
			continue
		}
		before := history.Deployments
		history.Deployments = deploymentsOf(members, history.Past != nil)
		if len(history.Counterparts) > 0 || hasher.Sum(before) != hasher.Sum(history.Deployments) {
			changed[history] = true
		}
	}
}
