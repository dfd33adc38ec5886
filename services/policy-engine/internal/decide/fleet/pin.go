package fleet

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// Pin is a pin of the inventory with everything that it feeds.
type Pin struct {
	Spec       *pawlv1.Pin
	Kind       candidate.Kind
	Repository *Repository

	// Members starts with the primary member, whose source the versions are taken from.
	Members []*Member
	// primaryPosition is where the primary member is among the members in the inventory.
	primaryPosition int
	// ImagesAtVersion has the images with a policy whose tag is this chart's version.
	ImagesAtVersion []*Member
	// Affected has the pins of other releases whose values change with this pin.
	Affected    []*Pin
	CommitGroup *CommitGroup
	// Unit is that of the pin's updates, unless they go in a bundle.
	Unit Unit

	// IsManaged is true if any member has a policy.
	IsManaged bool
	// External says what fixes the version instead of Pawl, or is "".
	External string
	// HiddenRevert says why a revert of the pin's release might not be seen, or is "".
	HiddenRevert string
	// Step is nil unless the setting step limits how far the pin moves at once.
	Step *Step

	// Approvals has the approvals whose scope includes a member, and Rollback is the rollback that is still to be made.
	Approvals []*pawlv1.Control
	Rollback  *Rollback
	// lostStore is the suspension that Pawl made itself after it lost its store, if that suspension holds the
	// primary member.
	lostStore *pawlv1.Control
	// Proposed has the versions that known pull requests have for the pin's topic and applications.
	Proposed []*Proposed
}

// choosePrimary moves the first suitable member to the front.
func (p *Pin) choosePrimary(canBePrimary func(*Member) bool) {
	p.primaryPosition = max(slices.IndexFunc(p.Members, canBePrimary), 0)
	p.Members[0], p.Members[p.primaryPosition] = p.Members[p.primaryPosition], p.Members[0]
}

// Primary returns the member whose source the versions are taken from.
func (p *Pin) Primary() *Member { return p.Members[0] }

// ID returns the pin's id.
func (p *Pin) ID() string { return p.Spec.GetId() }

// Name returns the chart's name or the image's repository.
func (p *Pin) Name() string { return p.Primary().Subject }

// Where returns the pin's file and line.
func (p *Pin) Where() string { return problem.Where(p.Spec.GetLocation()) }

// Current returns the text that the pin holds.
func (p *Pin) Current() string { return p.Spec.GetVersion().GetValue() }

// CurrentDigest returns the digest that moves with the pin, or "".
func (p *Pin) CurrentDigest() string { return p.Spec.GetDigest().GetValue() }

// WritesDigest reports whether an update of the pin includes a digest.
func (p *Pin) WritesDigest() bool { return p.Spec.GetDigest() != nil || p.Kind.FollowsDigest() }

// VersionEdits returns the edits that move the pin to a version. The digest is "" unless the pin writes a digest.
func (p *Pin) VersionEdits(target, digest string) []*pawlv1.Edit {
	pin := p.Spec
	edits := []*pawlv1.Edit{{Span: pin.GetVersion(), Value: target}}
	for _, follower := range pin.GetFollowers() {
		edits = append(edits, &pawlv1.Edit{Span: follower, Value: strings.TrimPrefix(target, "v")})
	}
	switch {
	case digest == "":
	case pin.GetDigest() == nil:
		edits[0].Value += "@" + digest
	default:
		edits = append(edits, &pawlv1.Edit{Span: pin.GetDigest(), Value: candidate.DigestText(pin, digest)})
	}
	return edits
}

// IsDirect reports whether the pin is in a cluster, and not in git.
func (p *Pin) IsDirect() bool { return p.Spec.GetLive() != nil }

// Refs describes the members for a decision, in the order of the inventory.
func (p *Pin) Refs() []*pawlv1.ReleaseRef {
	refs := lists.Map(p.Members, (*Member).Ref)
	refs[0], refs[p.primaryPosition] = refs[p.primaryPosition], refs[0]
	return refs
}

// Unlisted describes a version that is written as the pin holds it, whether or not the source lists the version.
func (p *Pin) Unlisted(written *pawlv1.Pinned) *candidate.Version {
	return candidate.Unlisted(p.Primary().Format, written.GetVersion(), written.GetDigest())
}

// Fed returns the members and the images at the chart's version. The caller must not change the list.
func (p *Pin) Fed() []*Member {
	return append(slices.Clip(p.Members), p.ImagesAtVersion...)
}

// Touched returns every member that changes with the pin. The caller must not change the list.
func (p *Pin) Touched() []*Member {
	touched := p.Fed()
	for _, other := range p.Affected {
		touched = append(touched, other.Members...)
	}
	return touched
}

// DescribePolicy writes the policies that govern updates of some sizes, joined with " and ".
func (p *Pin) DescribePolicy(sizes ...policy.Size) string {
	var texts []string
	for _, m := range p.Members {
		for _, size := range sizes {
			if written := m.Setting(size, m.PolicyKey).Text; written != "" && !slices.Contains(texts, written) {
				texts = append(texts, written)
			}
		}
	}
	slices.Sort(texts)
	return strings.Join(texts, " and ")
}

// Route returns the strictest route that anything which moves or changes with the pin has for a size of update.
func (p *Pin) Route(size policy.Size) Route {
	if p.IsDirect() {
		return ByCommit
	}
	return p.CommitGroup.routes[size-policy.Patch]
}

// RouteOf returns the route of an update to a candidate.
func (p *Pin) RouteOf(version *candidate.Version) Route { return p.Route(p.Kind.SizeOf(version)) }

// LastWave returns the last wave that some pins feed. If they feed none, its name is "" and its rank is -1.
func LastWave(pins ...*Pin) policy.Wave {
	last := policy.Wave{Rank: -1}
	for _, pin := range pins {
		for _, m := range pin.Members {
			if m.Wave != nil && m.Wave.Rank > last.Rank {
				last = *m.Wave
			}
		}
	}
	return last
}

// WithoutOtherClusters returns a copy of the pin that points to nothing but its own members. The members have an
// empty history, so the copy suits only a pin that never moves.
func (p *Pin) WithoutOtherClusters() *Pin {
	alone := *p
	alone.Members = make([]*Member, len(p.Members))
	alone.Affected = nil
	alone.Proposed = nil
	alone.CommitGroup = &CommitGroup{Pins: []*Pin{&alone}}
	for i, m := range p.Members {
		copied := *m
		copied.Pin = &alone
		copied.History = noHistory
		alone.Members[i] = &copied
	}
	return &alone
}

var noHistory = &ReleaseHistory{}

// MayGoByPullRequest reports whether the pin is managed, and any size of update takes a route other than a commit.
// The policy that asks for the pull request may be that of anything which moves or changes with the pin.
func (p *Pin) MayGoByPullRequest() bool {
	isByPullRequest := func(size policy.Size) bool { return p.Route(size) != ByCommit }
	return p.IsManaged && slices.ContainsFunc(policy.Sizes, isByPullRequest)
}
