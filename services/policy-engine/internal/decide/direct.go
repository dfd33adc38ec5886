package decide

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// isDirect reports whether the pin is in a cluster, and not in git.
func (c *pinCase) isDirect() bool { return c.pin.GetLive() != nil }

// leaveUnlessAsked makes such a pin external until its policy says that it may be patched.
func (c *pinCase) leaveUnlessAsked() {
	asks := func(m *member) bool {
		return slices.ContainsFunc(policy.Sizes, func(size policy.Size) bool {
			return m.terms[size].Settings[policy.KeyDelivery].Text == policy.DeliveryCluster
		})
	}
	if c.isDirect() && c.pin.GetExternal() == "" && !slices.ContainsFunc(c.members, asks) {
		c.pin = proto.CloneOf(c.pin)
		c.pin.External = "it is in the cluster and not in git; with delivery: cluster Pawl patches it there"
	}
}

// whyUndeliverable completes "it is allowed, but ...", or returns "".
func (c *pinCase) whyUndeliverable(m *member, delivery policy.Setting) string {
	switch {
	case delivery.Text == policy.DeliveryCluster && !c.isDirect():
		return fmt.Sprintf("delivery: cluster (%s) is for releases that are not in git, and a Flux Kustomization would revert a patch to this one, which is at %s",
			delivery.Origin, problem.Where(c.pin.GetLocation()))
	case delivery.Text != policy.DeliveryCluster && c.isDirect():
		return fmt.Sprintf("%s is not in git, and lacks delivery: cluster for this update", m)
	}
	return ""
}

// straddles says why the pin cannot move together with its group, or returns "".
func (c *pinCase) straddles() string {
	for _, other := range c.party {
		if other.isDirect() != c.isDirect() && other.isFree() {
			return fmt.Sprintf("it moves with %s (%s), and a commit and a direct update cannot be made as one; give them separate groups",
				other.decision.GetName(), problem.Where(other.pin.GetLocation()))
		}
	}
	return ""
}

// moves returns git's, and then those that were made in clusters.
func (l *lineage) moves() []*pawlv1.Move {
	moves := slices.Clip(l.past.GetMoves())
	for _, m := range l.members {
		for _, shift := range m.course().GetVersionChanges() {
			if m.of.isDirect() && shift.GetField() == m.image.GetField() {
				moves = append(moves, &pawlv1.Move{Cluster: m.GetCluster(), From: shift.GetFrom(), To: shift.GetTo(), Time: shift.GetTime(), Direct: true})
			}
		}
	}
	return moves
}

func (c *pinCase) addDirect(update *pawlv1.Update) {
	if !c.isDirect() {
		return
	}
	update.Live = c.pin.GetLive()
	update.LiveCluster = c.pin.GetLiveCluster()
	for _, m := range c.members {
		to := &pawlv1.Pinned{Version: m.prefix + update.GetTo() + m.suffix, Digest: c.spellDigest(update.GetDigest())}
		update.VersionChanges = append(update.VersionChanges, &pawlv1.VersionChange{Field: m.image.GetField(), From: m.pinned(), To: to})
	}
}
