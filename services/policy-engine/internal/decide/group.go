package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// bond is something that pins share and that makes them move together: a group in one
// cluster, or a line that follows them.
type bond struct {
	cluster, group string
	line           string
	// version, if set, narrows it to the pins that are at that version.
	version string
	// release and party are looser bonds, by which pins are only judged or committed together.
	release *pawlv1.Release
	party   int
}

func (c *pinCase) bonds() []bond {
	if c.isImage() && !c.isManaged() {
		return nil
	}
	var bonds []bond
	for _, m := range c.members {
		for _, size := range policy.Sizes {
			if group := m.terms[size].Settings[policy.KeyGroup].Text; group != "" {
				bonds = append(bonds, bond{cluster: m.GetCluster(), group: group})
			}
		}
	}
	for _, follower := range c.pin.GetFollowers() {
		bonds = append(bonds, bond{line: fmt.Sprint(follower.GetLocation().GetFile(), ":", follower.GetOffset())})
	}
	return bonds
}

func (c *pinCase) versionBonds() []bond {
	var version string
	switch {
	case c.isImage() && !c.followsDigest():
		version = "the tag " + c.members[0].image.GetTag()
	case c.isImage() || c.current == nil:
		return nil
	default:
		version, _, _ = strings.Cut(c.current.String(), "+")
	}
	return lists.Map(c.bonds(), func(b bond) bond {
		b.version = version
		return b
	})
}

// connected sorts pins into sets, each of which is joined by bonds.
func connected(cases []*pinCase, bondsOf func(*pinCase) []bond) [][]*pinCase {
	holders := map[bond][]*pinCase{}
	for _, c := range cases {
		for _, b := range bondsOf(c) {
			holders[b] = append(holders[b], c)
		}
	}
	var sets [][]*pinCase
	placed := map[*pinCase]bool{}
	for _, first := range cases {
		var set []*pinCase
		for queue := []*pinCase{first}; len(queue) > 0; queue = queue[1:] {
			if c := queue[0]; !placed[c] {
				placed[c] = true
				set = append(set, c)
				for _, b := range bondsOf(c) {
					queue = append(queue, holders[b]...)
					holders[b] = nil
				}
			}
		}
		if set != nil {
			sets = append(sets, set)
		}
	}
	return sets
}

// decideTogether judges pins that move in one commit or not at all. Those that share a version choose as one.
func decideTogether(party []*pinCase) {
	for _, tied := range connected(party, (*pinCase).versionBonds) {
		for _, c := range tied {
			c.reopen()
			c.isTied = len(tied) > 1
		}
		free := slices.DeleteFunc(slices.Clone(tied), (*pinCase).stops)
		for _, c := range free {
			c.peers = free
		}
		for _, c := range free {
			c.choose()
			c.dropPlanUnlessDue()
		}
	}
	i := slices.IndexFunc(party, (*pinCase).holdsOthersBack)
	for _, c := range party {
		if i < 0 || c.decision.GetState() != pawlv1.State_STATE_UPDATE {
			continue
		}
		other := party[i].decision
		state := pawlv1.State_STATE_BLOCKED
		reason := fmt.Sprintf("%s is allowed, but it moves with %s (%s), which is %s: %s", c.decision.GetTarget(), other.GetName(),
			problem.Where(other.GetLocation()), text.Word(other.GetState(), "STATE_"), other.GetReason())
		if other.GetState() == pawlv1.State_STATE_WAITING {
			state = pawlv1.State_STATE_WAITING
		} else {
			c.decision.Target, c.decision.TargetDigest, c.decision.Withheld = "", "", c.decision.GetTarget()
		}
		c.conclude(state, strings.Replace(reason, "which is error", "which is in error", 1))
		c.dropPlanUnlessDue()
	}
	timeTogether(party)
}

func (c *pinCase) holdsOthersBack() bool {
	switch c.decision.GetState() {
	case pawlv1.State_STATE_UPDATE, pawlv1.State_STATE_CURRENT:
		return false
	case pawlv1.State_STATE_EXTERNAL, pawlv1.State_STATE_FLOATING, pawlv1.State_STATE_UNMANAGED:
		return c.isTied
	default:
		return true
	}
}

// objectAsPeer is a pin's objection to the version that another, tied to it, would take.
func (c *pinCase) objectAsPeer(wanted *published) objection {
	whose := fmt.Sprintf("%s (%s), which shares this version", c.decision.GetName(), problem.Where(c.pin.GetLocation()))
	own := c.equalTo(wanted)
	if own == nil {
		return objection{notForAll, fmt.Sprintf("%s is not published for %s", wanted.text, whose)}
	}
	if o := c.objectAlone(own); o.ground != 0 {
		return objection{o.ground, "for " + whose + ", " + o.reason}
	}
	return objection{}
}

// equalTo returns the pin's own spelling of a peer's candidate, or nil.
func (c *pinCase) equalTo(wanted *published) *published {
	var first *published
	for _, own := range c.newer() {
		if c.isImage() && own.text != wanted.text || !c.isImage() && !own.number.Equal(wanted.number) || c.followsDigest() && own.GetDigest() != wanted.GetDigest() {
			continue
		}
		first = cmp.Or(first, own)
		if c.objectAlone(own).ground == 0 {
			return own
		}
	}
	return first
}
