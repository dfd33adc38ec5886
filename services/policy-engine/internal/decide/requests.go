package decide

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// subject is what a version in a pull request is matched to pins by, as their ids change with the fleet.
type subject struct {
	kind       pawlv1.PinKind
	name, wave string
}

// proposed is one version in a known pull request.
type proposed struct {
	*pawlv1.Proposed
	request *pawlv1.PullRequest
}

func subjectOf(p *pawlv1.Proposed) subject { return subject{p.GetKind(), p.GetName(), p.GetWave()} }

func (c *pinCase) subject() subject {
	return subject{c.pin.GetKind(), c.members[0].subject, lastWave(c).Name}
}

func (j *judge) indexRequests() {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(j.Requests) // it came off the bus
	j.proposed, j.requestsHash = map[subject][]proposed{}, sha256.Sum256(fmt.Append(encoded, j.Requests == nil))
	for _, request := range j.Requests.GetRequests() {
		for _, version := range request.GetMarker().GetVersions() {
			j.proposed[subjectOf(version)] = append(j.proposed[subjectOf(version)], proposed{version, request})
		}
	}
}

// is reports whether a member would get, or has got, a version from it.
func (p proposed) is(m *member, version *pawlv1.Pinned) bool {
	if p.GetDigest() != "" {
		return p.GetDigest() == bareDigest(version.GetDigest())
	}
	return m.given(p.GetTo()) == version.GetVersion()
}

// find returns its place among the versions that outrank the pin's, or -1.
func (p proposed) find(c *pinCase, newer []*published) int {
	return slices.IndexFunc(newer, func(candidate *published) bool { return p.is(c.members[0], c.offered(c.members[0], candidate)) })
}

// objectToDeclined also passes over the older steps of the same size, or each closing would bring the next one down.
func (c *pinCase) objectToDeclined(candidate *published) objection {
	if c.routeOf(c.sizeOf(candidate)) == byCommit && !c.mayRide {
		return objection{}
	}
	c.readsRequests = true
	if c.declines == nil {
		c.findDeclines()
	}
	p, isDeclined := c.declines[candidate]
	if !isDeclined {
		return objection{}
	}
	how := fmt.Sprintf("%s is declined: %s was closed", c.label(candidate), nameRequest(p.request))
	if p.GetTo() != c.spell(candidate) {
		how += " with " + p.GetTo()
	}
	return objection{declined, how + "; reopen that to take it"}
}

func (c *pinCase) findDeclines() {
	c.declines = map[*published]proposed{}
	newer := c.newer()
	for _, p := range c.proposed[c.subject()] {
		i := p.find(c, newer)
		if i < 0 || p.request.GetState() != pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED || p.request.GetMarker().GetRollback() {
			continue
		}
		for _, older := range newer[i:] {
			if _, isKnown := c.declines[older]; older == newer[i] || !isKnown && c.sizeOf(older) == c.sizeOf(newer[i]) {
				c.declines[older] = p
			}
		}
	}
	// What a person has opened again, or left open, is not declined.
	for _, p := range c.proposed[c.subject()] {
		if i := p.find(c, newer); i >= 0 && isOpen(p.request) && p.hasPin(c) {
			delete(c.declines, newer[i])
		}
	}
}

// pinMark is how much of a pin's id a request records.
const pinMark = 6

func (c *pinCase) mark() string { return c.pin.GetId()[:min(len(c.pin.GetId()), pinMark)] }

func (p proposed) hasPin(c *pinCase) bool {
	return len(p.GetPins()) == 0 || slices.Contains(p.GetPins(), c.mark())
}

func isOpen(request *pawlv1.PullRequest) bool {
	return request.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN
}

func nameRequest(request *pawlv1.PullRequest) string {
	return fmt.Sprintf("pull request %d (%s)", request.GetNumber(), request.GetUrl())
}

// knowsRequests concludes that the pin goes no further, if it rests on pull requests that are not known.
func (c *pinCase) knowsRequests(newest *published) bool {
	if c.route != byCommit {
		return c.canRequest(c.label(newest))
	}
	return !c.soaksAfterMerge() || c.hasListing()
}

func (c *pinCase) hasListing() bool {
	c.readsRequests = true
	switch {
	case c.Requests == nil:
		c.isPending = true
		c.conclude(pawlv1.State_STATE_WAITING, "the pull requests have not been read yet")
	case c.Requests.GetError() != "":
		c.conclude(pawlv1.State_STATE_ERROR, "cannot read the pull requests: "+c.Requests.GetError())
	default:
		return true
	}
	return false
}

func (c *pinCase) canRequest(version string) bool {
	if obstacle := c.Requests.GetObstacle(); obstacle != "" {
		c.readsRequests = true
		c.decision.Target = ""
		c.decision.Withheld = version
		c.conclude(pawlv1.State_STATE_BLOCKED, fmt.Sprintf("%s is allowed, but it goes by pull request, and %s", version, obstacle))
		return false
	}
	return c.hasListing()
}

// soaksAfterMerge reports whether the pin may wait for a soak that began with a merge.
func (c *pinCase) soaksAfterMerge() bool {
	return slices.ContainsFunc(c.members, func(m *member) bool {
		return m.keepsOrder(policy.Sizes...) && slices.ContainsFunc(m.kin(-1), func(earlier *member) bool {
			return earlier.wave.Soak > 0 && !earlier.isObserved() && earlier.usesRequests()
		})
	})
}

func (c *pinCase) mayRestOnRequests() bool {
	return slices.ContainsFunc(c.touched(), func(m *member) bool {
		return m.usesRequests() || m.lineage != nil && slices.ContainsFunc(m.lineage.everywhere(), (*member).usesRequests)
	})
}

// landing returns when a move reached the branch. A fast-forward keeps the date on which the request's commit was made.
func (j *judge) landing(l *lineage, move *pawlv1.Move) time.Time {
	at := cmp.Or(move.GetLanded(), move.GetTime()).AsTime()
	if len(j.proposed) == 0 {
		return at
	}
	i := slices.IndexFunc(l.members, func(m *member) bool { return m.GetCluster() == move.GetCluster() })
	if i < 0 {
		return at
	}
	for _, p := range j.proposed[l.members[i].of.subject()] {
		switch request := p.request; {
		case !p.is(l.members[i], move.GetTo()) || len(p.GetClusters()) > 0 && !slices.Contains(p.GetClusters(), move.GetCluster()):
		case request.GetMergedAt() != nil:
			at = schedule.Later(at, request.GetMergedAt().AsTime())
		case isOpen(request) && request.GetCommit() == move.GetCommit():
			at = j.Now // git has been read since the forge was
		}
	}
	return at
}
