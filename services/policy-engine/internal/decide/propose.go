package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// bid is an offer in the round in hand, with its own copy of the decision.
type bid struct {
	offer
	pin *pinCase
}

// bundle is the bids that go in one pull request.
type bundle struct {
	key  string
	bids []*bid
	// open is nil if it has no request yet.
	open *pawlv1.PullRequest
}

// propose bundles the pins' offers, and gives each pin its final decision. Only a judging of all pins can tell which requests to close.
func (j *judge) propose(cases []*pinCase, isWhole bool) []*pawlv1.Proposal {
	usesRequests := slices.ContainsFunc(cases, func(c *pinCase) bool { return slices.ContainsFunc(c.members, (*member).usesRequests) })
	if j.Adopt || !usesRequests && len(j.Requests.GetRequests()) == 0 {
		return nil
	}
	// Until they are read, one may be open that is no longer needed.
	if isWhole && (j.Requests == nil || j.Requests.GetError() != "") {
		j.result.Requests = true
		j.result.Incomplete = j.result.Incomplete || j.Requests == nil
	}
	bids := map[*pinCase][]*bid{}
	for _, c := range cases {
		bids[c] = lists.Map(c.offers, func(o *offer) *bid {
			own := &bid{*o, c}
			own.decision = proto.CloneOf(o.decision)
			return own
		})
	}
	proposals := j.answerAll(cases, bids, isWhole)
	for _, c := range cases {
		c.combine(bids[c])
	}
	if j.Requests.GetError() != "" {
		return nil
	}
	return proposals
}

// answerAll sees first to the open requests that nothing is due for, as closing those makes room.
func (j *judge) answerAll(cases []*pinCase, bids map[*pinCase][]*bid, isWhole bool) (proposals []*pawlv1.Proposal) {
	open := map[string]*pawlv1.PullRequest{}
	for _, request := range j.Requests.GetRequests() {
		if isOpen(request) {
			open[request.GetKey()] = request
		}
	}
	bundles := j.bundlesOf(cases, bids, open)
	watch := newWatch(j, cases)
	count := len(open)
	reviews := 0
	for _, request := range j.Requests.GetRequests() {
		// Two may share a key, once a person has reopened the older.
		i := slices.IndexFunc(bundles, func(b *bundle) bool { return b.open == request })
		if i >= 0 && bundles[i].bids[0].route == byReview {
			reviews++
		} else if i < 0 && isWhole && isOpen(request) {
			proposal := watch.keepOrWithdraw(request)
			proposals = append(proposals, proposal)
			if proposal.GetWithdrawal() != "" && open[request.GetKey()] == request {
				count--
			}
		}
	}
	for _, b := range bundles {
		rivals := count
		if b.bids[0].route == byAutoMerge {
			rivals -= reviews // or large steps that nobody looks at would stop the small ones
		}
		if proposal := j.answer(b, watch, rivals); proposal != nil {
			proposals = append(proposals, proposal)
			if b.open == nil {
				count++
			}
		}
	}
	return proposals
}

// bundlesOf puts first those that should get a place first.
func (j *judge) bundlesOf(cases []*pinCase, bids map[*pinCase][]*bid, open map[string]*pawlv1.PullRequest) (bundles []*bundle) {
	byKey := map[string][]*bid{}
	for _, c := range cases {
		for _, b := range bids[c] {
			if b.update != nil {
				byKey[b.key] = append(byKey[b.key], b)
			}
		}
	}
	for key, own := range byKey {
		parts := partsOf(key, own)
		// Once apart they stay apart, or the last would be closed and opened again when the others are merged.
		isApart := slices.ContainsFunc(parts, func(part *bundle) bool { return open[part.key] != nil })
		if whole := (&bundle{key: key, bids: own}); !isApart && (len(parts) == 1 || !j.together(j.Now, whole.gates().windows, nil).IsZero()) {
			parts = []*bundle{whole}
		}
		for _, part := range parts {
			part.open, bundles = open[part.key], append(bundles, part)
		}
	}
	slices.SortFunc(bundles, func(a, b *bundle) int {
		return cmp.Or(cmp.Compare(a.bids[0].route, b.bids[0].route), cmp.Compare(b.bids[0].waveRank, a.bids[0].waveRank), cmp.Compare(a.key, b.key))
	})
	return bundles
}

// partsOf sorts bids by their windows, keeping together what was judged together.
func partsOf(key string, bids []*bid) []*bundle {
	batches := map[string]*bundle{}
	parts := map[string]*bundle{}
	for _, b := range bids {
		batches[b.batch] = cmp.Or(batches[b.batch], &bundle{})
		batches[b.batch].bids = append(batches[b.batch].bids, b)
	}
	for _, b := range bids {
		names := lists.Set(lists.Map(batches[b.batch].gates().windows, func(w window) string { return w.name }))
		own := requestKey(key, names...)
		parts[own] = cmp.Or(parts[own], &bundle{key: own})
		parts[own].bids = append(parts[own].bids, b)
	}
	return slices.Collect(maps.Values(parts))
}

func (b *bundle) gates() *timing {
	t := &timing{}
	for _, each := range b.bids {
		t.windows = append(t.windows, distinct(each.gates.windows)...)
		t.freezes = append(t.freezes, each.gates.freezes...)
	}
	return t
}

// clearanceOf has the round judged again when the answer changes.
func (j *judge) clearanceOf(t *timing) *pawlv1.MergeStatus {
	j.findOpening(t, j.Now)
	if !t.isDue() {
		j.result.ValidUntil = schedule.Earlier(j.result.ValidUntil, t.open.Start)
		return &pawlv1.MergeStatus{Reason: "Waits " + t.describe()}
	}
	if t.open.End.IsZero() || t.open.End.Equal(never) {
		return &pawlv1.MergeStatus{Clear: true, Reason: "May be merged"}
	}
	j.result.ValidUntil = schedule.Earlier(j.result.ValidUntil, t.open.End)
	return &pawlv1.MergeStatus{Clear: true, Reason: "May be merged until " + spellTime(t.open.End)}
}

// answer settles a bundle's bids, given how many requests count against the limit. It returns nil if the forge is to hear nothing of it.
func (j *judge) answer(b *bundle, w watch, count int) *pawlv1.Proposal {
	isRollback := b.bids[0].update.GetRollback()
	limit := int(j.Requests.GetLimit())
	closed := slices.IndexFunc(j.Requests.GetRequests(), func(r *pawlv1.PullRequest) bool {
		return r.GetKey() == b.key && r.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	})
	switch doubter := w.doubter(b.open); {
	case b.open == nil && isRollback && closed >= 0:
		for _, each := range b.bids {
			each.decision.State = pawlv1.State_STATE_BLOCKED
			each.decision.Reason = fmt.Sprintf("the rollback is declined: %s was closed", nameRequest(j.Requests.GetRequests()[closed]))
		}
		return nil
	case b.open == nil && !isRollback && limit > 0 && count >= limit:
		b.wait(&timing{}, fmt.Sprintf("for a place among the pull requests, of which %d may be open (pullRequests.limit)", limit))
		return nil
	case doubter != nil:
		b.wait(&timing{}, fmt.Sprintf("for %s, which stays as it is until %s (%s) can be judged", nameRequest(b.open), doubter.decision.GetName(), doubter.where()))
		return w.keep(b.open, nil)
	}
	gates := b.gates()
	proposal := j.proposalOf(b)
	proposal.MergeStatus = j.clearanceOf(gates)
	switch {
	case b.open == nil:
		b.announce("a pull request is opened for it", j.Requests.GetCaveat())
	case b.open.GetMarker().GetEdited():
		// Its branch stays as it was, with any pins that have left the bundle since.
		proposal.MergeStatus = cmp.Or(w.objection(b.open), proposal.GetMergeStatus())
		b.wait(gates, fmt.Sprintf("for %s, which has a person's commits and is left to them", nameRequest(b.open)))
	case spellVersions(b.open.GetMarker()) != spellVersions(proposal.GetMarker()):
		b.announce(nameRequest(b.open)+" is updated with it", "")
	case proposal.GetAutoMerge():
		b.wait(gates, fmt.Sprintf("for %s to pass its checks", nameRequest(b.open)))
	default:
		b.wait(gates, fmt.Sprintf("for %s to be merged", nameRequest(b.open)))
	}
	return proposal
}

func spellVersions(marker *pawlv1.Marker) string {
	return strings.Join(lists.Map(marker.GetVersions(), func(p *pawlv1.Proposed) string { return fmt.Sprint(subjectOf(p), p.GetTo(), p.GetDigest()) }), " ")
}

// announce leaves the bids due.
func (b *bundle) announce(what, caveat string) {
	for _, each := range b.bids {
		each.decision.Reason += "; " + what
		if caveat != "" {
			each.decision.Reason += ", unless one is open or was closed: " + caveat
		}
	}
}

func (b *bundle) wait(gates *timing, reason string) {
	t := timing{waits: append([]*pawlv1.Wait{{Gate: pawlv1.Gate_GATE_PULL_REQUEST, Reason: reason}}, gates.waits...)}
	for _, each := range b.bids {
		d := each.decision
		d.State = pawlv1.State_STATE_WAITING
		d.Waits = t.waits
		d.Reason = text.Line(each.label + " waits " + t.describe())
		if !gates.isDue() && !gates.open.IsZero() {
			d.NotBefore = timestamppb.New(gates.open.Start)
		}
	}
}

// tellingStates is the order in which one route's state is shown before another's.
var tellingStates = []pawlv1.State{pawlv1.State_STATE_UPDATE, pawlv1.State_STATE_ERROR, pawlv1.State_STATE_WAITING, pawlv1.State_STATE_BLOCKED, pawlv1.State_STATE_HELD}

// combine makes one decision of the pin's routes, and has it mention the others.
func (c *pinCase) combine(bids []*bid) {
	refs := c.openRequests()
	if len(bids)+len(refs) == 0 {
		return
	}
	rank := func(s stand) int {
		return slices.Index(append(slices.Clip(tellingStates), s.decision.GetState()), s.decision.GetState())
	}
	all := append([]stand{c.stand()}, lists.Map(bids, func(b *bid) stand { return b.stand })...)
	best := slices.MinFunc(all, func(a, b stand) int { return cmp.Compare(rank(a), rank(b)) })
	judgedAt := c.decision.GetJudgedAt()
	c.resume(best)
	c.decision = proto.CloneOf(best.decision)
	c.decision.PullRequests = refs
	c.decision.JudgedAt = judgedAt
	for _, other := range all {
		d := other.decision
		if rank(other) == len(tellingStates) || strings.Contains(c.decision.GetReason(), d.GetReason()) {
			continue
		}
		c.decision.Reason += "; " + d.GetReason()
		if d.GetState() == pawlv1.State_STATE_UPDATE {
			c.decision.Reason = strings.TrimSuffix(c.decision.GetReason(), d.GetReason()) + d.GetTarget() + " goes by pull request"
		}
	}
	if failure := c.decision.GetFailure(); !strings.Contains(c.decision.GetReason(), failure) {
		c.noteFailure()
	}
	c.offers = lists.Map(bids, func(b *bid) *offer { return &b.offer })
}

func (c *pinCase) openRequests() (refs []*pawlv1.PullRequestRef) {
	for _, p := range c.proposed[c.subject()] {
		if isOpen(p.request) && p.hasPin(c) && c.lacks(p) {
			refs = append(refs, &pawlv1.PullRequestRef{Number: p.request.GetNumber(), Url: p.request.GetUrl(), Version: p.GetTo()})
		}
	}
	return refs
}
