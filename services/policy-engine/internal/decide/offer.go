package decide

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// offer is what one pin has for a pull request. It is remembered between rounds, so it is never changed.
type offer struct {
	stand
	// The rest is set if it is due. key is that of its request.
	key string
	// batch is the same for the pins that were judged together.
	batch    string
	waveRank int
	update   *pawlv1.Update
	// label is its target as people know it, and digest is set if only that moves.
	label, digest string
	// gates has the windows and freezes that its merge must keep to.
	gates   timing
	renders []rendering
}

type rendering struct {
	cluster, release string
	verdict          *pawlv1.Verdict
}

// recordOffers keeps what a household has come to on a route. occasion sets a rollback's request apart from any other.
func recordOffers(household []*pinCase, occasion string) {
	for _, c := range household {
		c.decision.ByRequest = c.decision.GetTarget() != ""
		c.offers = append(c.offers, &offer{stand: c.stand()})
	}
	for _, batch := range batchesOf(household) {
		updates := updatesIn(batch)
		wave := lastWave(batch...)
		lead := slices.MinFunc(updates, func(a, b *pawlv1.Update) int {
			return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
		})
		name := lead.GetName()
		kind := lead.GetKind().String()
		if lead.GetGroup() != "" {
			name = lead.GetGroup()
			kind = "group"
		}
		key := requestKey(path.Base(name)+"-"+wave.Name, name, kind, wave.Name, fmt.Sprint(batch[0].route), occasion)
		for i, c := range batch {
			o := c.offers[len(c.offers)-1]
			o.key = key
			o.batch = lead.GetPinId()
			o.waveRank = wave.Rank
			o.update = updates[i]
			c.fill(o)
		}
	}
}

var notInBranch = regexp.MustCompile(`[^a-z0-9]+`)

// requestKey is readable, and has a hash of the parts to keep it apart from those that read alike.
func requestKey(readable string, parts ...string) string {
	readable = notInBranch.ReplaceAllString(strings.ToLower(readable), "-")
	return strings.TrimPrefix(strings.Trim(readable[:min(len(readable), 60)], "-")+"-"+text.HashID(parts...)[:6], "-")
}

func (c *pinCase) fill(o *offer) {
	o.label = c.decision.GetTarget()
	if c.followsDigest() {
		o.digest = bareDigest(c.decision.GetTargetDigest())
	}
	if c.planned == nil {
		return // a rollback passes every gate
	}
	o.label = c.label(c.planned)
	c.addWindows(&o.gates, c.planned)
	for _, m := range c.members {
		if m.isRendered() && c.decision.GetPreflight() != pawlv1.Preflight_PREFLIGHT_SKIPPED {
			verdict := c.render(m, c.planned, c).Verdict
			if m.GetHasClusterText() {
				verdict = withoutDiffTexts(verdict)
			}
			o.renders = append(o.renders, rendering{m.GetCluster(), m.GetNamespace() + "/" + m.GetName(), verdict})
		}
	}
}

// offerRollback has a rollback go the way that the bad version came, as the branch may take no other.
func offerRollback(household []*pinCase) {
	strictest := byCommit
	occasions := []string(nil)
	for _, c := range household {
		if d := c.decision; d.GetRollback() {
			control, _ := c.rollback()
			strictest = max(strictest, c.routeOf(sizeBetween(&pawlv1.Release{Version: d.GetTarget()}, &pawlv1.Release{Version: d.GetCurrent()})))
			occasions = append(occasions, "rollback "+cmp.Or(control.GetId(), d.GetCurrent()+d.GetCurrentDigest()))
		}
	}
	if strictest == byCommit {
		return
	}
	for _, c := range household {
		c.route = strictest
		if c.decision.GetRollback() {
			c.canRequest(c.decision.GetTarget())
		}
	}
	recordOffers(household, strings.Join(lists.Set(occasions), " "))
	for _, c := range household {
		c.route, c.decision = byCommit, proto.CloneOf(c.decision)
		if c.decision.GetRollback() {
			c.conclude(pawlv1.State_STATE_CURRENT, "")
		}
	}
}

// offerOf returns the one that has a candidate as its target, or nil.
func (c *pinCase) offerOf(candidate *published) *offer {
	for _, o := range c.offers {
		if o.planned == candidate {
			return o
		}
	}
	return nil
}
