package fleet

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fingerprint"
)

// minPinsForFreshModel is how many pins must have changed, besides a quarter of the fleet, for a new model to be
// quicker than an update of the old model.
const minPinsForFreshModel = 1000

// Resolver keeps a fleet's model from round to round, and builds again only the pins whose inputs have changed. It
// finds those by comparing pointers, as the bus gives an unchanged cluster the same messages in each inventory.
//
// An update never changes which pins there are or how they are linked. If that would be needed, or if an input that
// concerns every pin has changed, the Resolver builds a new model. The zero value is ready to use.
type Resolver struct {
	indexes *candidate.Indexes
	// builder has built the model, or is nil.
	builder *builder
	// dependents is nil until the model is first updated.
	dependents *dependents
}

// Resolve returns the same model as the function Resolve does. The model that it returned before must not be used any
// more.
//
// It also says of each of the model's groups whether anything that the group's pins and renders lead to may differ from
// the round before. That list is nil if the model is new.
func (r *Resolver) Resolve(inputs Inputs) (_ *Fleet, mayDiffer []bool) {
	// The next round is compared with these inputs, whose maps and lists the caller may have changed by then.
	inputs.Scans = maps.Clone(inputs.Scans)
	inputs.Defaults = maps.Clone(inputs.Defaults)
	inputs.Controls = slices.Clone(inputs.Controls)
	inputs.Clusters = maps.Clone(inputs.Clusters)
	inputs.MemberPullRequests = maps.Clone(inputs.MemberPullRequests)
	if r.builder != nil && r.builder.hasSameFrame(inputs) {
		if mayDiffer, isUpdated := r.update(inputs); isUpdated {
			return r.builder.fleet, mayDiffer
		}
	}
	r.indexes = candidate.NewIndexes(r.indexes)
	r.dependents = nil
	r.builder = newBuilder(inputs, r.indexes)
	return r.builder.build(), nil
}

// NewHasher returns a hasher for the model and its inputs. The types of some further examples count only by name.
func NewHasher(examples ...fmt.Stringer) *fingerprint.Hasher {
	return fingerprint.New(append(examples, &regexp.Regexp{}, &semver.Constraints{}, &time.Location{})...)
}

// hasSameFrame reports whether the inputs that concern every pin are those that the model was built on.
func (b *builder) hasSameFrame(inputs Inputs) bool {
	last := b.inputs
	hasExpired := !b.validUntil.IsZero() && !inputs.Now.Before(b.validUntil)
	if hasExpired || inputs.Now.Before(last.Now) || !haveSameFrame(last.Inventory, inputs.Inventory) {
		return false
	}
	// Pins point to these messages, and the pins of a round must point to the same ones.
	hasSameMessages := inputs.PullRequests == last.PullRequests &&
		maps.Equal(inputs.MemberPullRequests, last.MemberPullRequests) &&
		slices.Equal(inputs.Controls, last.Controls) &&
		inputs.BranchLog == last.BranchLog
	hasher := NewHasher()
	return hasSameMessages &&
		inputs.History.GetError() == last.History.GetError() &&
		hasher.Sum(otherInputs(inputs)) == hasher.Sum(otherInputs(last))
}

// otherInputs leaves out what hasSameFrame or an update compares, and what the model only passes on. So a change to an
// input that is added later leads to a new model.
func otherInputs(inputs Inputs) Inputs {
	inputs.Inventory = nil
	inputs.Scans = nil
	inputs.History = nil
	inputs.BranchLog = nil
	inputs.Controls = nil
	inputs.Clusters = nil
	inputs.PullRequests = nil
	inputs.MemberPullRequests = nil
	inputs.HeadChecks = nil
	inputs.Now = time.Time{}
	return inputs
}

func haveSameFrame(a, b *pawlv1.Inventory) bool {
	isSameMember := func(a, b *pawlv1.MountedRepository) bool {
		return a.GetName() == b.GetName() &&
			a.GetRepositoryId() == b.GetRepositoryId() &&
			(a.GetRevision() == "") == (b.GetRevision() == "") &&
			bytes.Equal(a.GetPolicyFile(), b.GetPolicyFile())
	}
	return len(a.GetClusters()) == len(b.GetClusters()) &&
		len(a.GetReleases()) == len(b.GetReleases()) &&
		len(a.GetImages()) == len(b.GetImages()) &&
		len(a.GetPins()) == len(b.GetPins()) &&
		bytes.Equal(a.GetPolicyFile(), b.GetPolicyFile()) &&
		slices.EqualFunc(a.GetMembers(), b.GetMembers(), isSameMember) &&
		proto.Equal(a.GetOmitted(), b.GetOmitted())
}

// update brings the model up to date. If it returns false, the model is left unfit for use.
func (r *Resolver) update(inputs Inputs) (mayDiffer []bool, isUpdated bool) {
	b := r.builder
	if r.dependents == nil {
		r.dependents = newDependents(b)
	}
	d := r.dependents
	last := b.inputs
	b.setInputs(inputs, candidate.NewIndexes(r.indexes))
	isStale, hasSameLinks := d.staleSets(last, inputs, b.indexes)
	if !hasSameLinks || !b.updateClusters(last.Inventory) {
		return nil, false
	}
	stale := d.selectSets(isStale, inputs.Inventory)
	if len(stale.pins) > max(len(b.fleet.Pins)/4, minPinsForFreshModel) {
		return nil, false
	}
	changedHistories := b.updatePasts()
	if !b.rebuild(stale, changedHistories) {
		return nil, false
	}
	if inputs.Inventory != last.Inventory && !b.hasSameMismatches() {
		return nil, false
	}
	r.indexes = b.indexes
	return d.groupsThatReach(isStale, changedHistories, b.fleet), true
}

// setInputs starts an update.
func (b *builder) setInputs(inputs Inputs, indexes *candidate.Indexes) {
	b.inputs = inputs
	b.fleet.Inputs = inputs
	b.indexes = indexes
	clear(b.positions)
	clear(b.windows)
}

// updateClusters reports false if a change to the clusters may concern the pins of other clusters.
func (b *builder) updateClusters(last *pawlv1.Inventory) bool {
	if b.inputs.Inventory == last {
		return true
	}
	partlyKnown := b.partlyKnown
	renamed := b.renamed
	b.indexClusters()
	b.followRenames()
	return areEqual(partlyKnown, b.partlyKnown) && maps.Equal(renamed, b.renamed)
}

// hasSameMismatches checks the matches of each pawl.yaml again, and reports whether they have the same problems.
func (b *builder) hasSameMismatches() bool {
	f := b.fleet
	before := f.Problems
	f.Problems = nil
	b.checkGuards()
	b.checkMemberGuards()
	isSame := areEqual(f.Problems, before[b.marks[len(f.Pins)].problems:])
	f.Problems = before
	return isSame
}

func areEqual[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(a, b M) bool { return proto.Equal(a, b) })
}
