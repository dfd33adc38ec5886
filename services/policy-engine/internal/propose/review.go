package propose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// notCompared starts the reason of a release whose two versions could not be compared.
const notCompared = "not compared: "

// review gathers what a reviewer is told of a group's updates besides the findings, the diffs and the release notes.
func (p *proposer) review(group *updateGroup) *pawlv1.Review {
	review := &pawlv1.Review{Windows: lists.Set(restrictionsOf(group.updates).WindowNames())}
	var remarks remarkList
	var reports []gate.WaveReport
	for _, u := range group.updates {
		review.Pins = append(review.Pins, reviewedPin(u))
		p.addUnverified(&remarks, u)
		if u.route.Planned == nil {
			continue // a rollback waits for no wave, and is itself the cause of a quarantine
		}
		p.addOtherQuarantine(&remarks, u)
		for _, m := range u.pin.Members {
			reports = append(reports, p.round.Gates.EarlierWaves(m, u.route.Planned)...)
		}
	}
	review.Remarks = remarks.all
	review.EarlierWaves = mergeWaveReports(reports)
	return review
}

func reviewedPin(u *pullRequestUpdate) *pawlv1.ReviewedPin {
	reviewed := &pawlv1.ReviewedPin{
		PinId:    u.update.GetPinId(),
		Releases: lists.Set(lists.Map(u.pin.Members, (*fleet.Member).QualifiedName)),
	}
	if u.route.Planned != nil && !u.pin.Kind.FollowsDigest() {
		reviewed.Size = u.pin.Kind.SizeOf(u.route.Planned).String()
	}
	return reviewed
}

// remarkList has each remark about a release once, with the clusters that it applies to.
type remarkList struct {
	all   []*pawlv1.Remark
	byKey map[remarkKey]*pawlv1.Remark
}

type remarkKey struct{ release, text string }

func (l *remarkList) add(kind pawlv1.RemarkKind, m *fleet.Member, text string) {
	key := remarkKey{release: m.QualifiedName(), text: text}
	remark := l.byKey[key]
	if remark == nil {
		if l.byKey == nil {
			l.byKey = map[remarkKey]*pawlv1.Remark{}
		}
		remark = &pawlv1.Remark{Kind: kind, Release: key.release, Text: text}
		l.byKey[key] = remark
		l.all = append(l.all, remark)
	}
	remark.Clusters = insertSorted(remark.GetClusters(), m.Cluster)
}

// addUnverified gives each thing that preflight could not check to the releases that it is about.
func (p *proposer) addUnverified(remarks *remarkList, u *pullRequestUpdate) {
	for _, reason := range u.route.Decision.GetUnverified() {
		isUnaffected := func(m *fleet.Member) bool { return !p.isUnverifiedFor(reason, m, u.route.Renders) }
		affected := slices.DeleteFunc(slices.Clone(u.pin.Members), isUnaffected)
		if len(affected) == 0 {
			affected = u.pin.Members
		}
		for _, m := range affected {
			remarks.add(pawlv1.RemarkKind_REMARK_KIND_UNVERIFIED, m, reason)
		}
	}
}

// isUnverifiedFor reports whether a reason comes from a member's own inputs or from its own verdict.
func (p *proposer) isUnverifiedFor(reason string, m *fleet.Member, renders []decide.RenderedRelease) bool {
	if slices.Contains(lists.Map(p.releaseOf(m).GetUnknown(), problem.String), reason) {
		return true
	}
	return slices.ContainsFunc(renders, func(render decide.RenderedRelease) bool {
		if render.Cluster != m.Cluster || render.Release != m.QualifiedName() {
			return false
		}
		why := render.Verdict.GetNotCompared()
		isNotCompared := why != "" && strings.HasPrefix(reason, notCompared+why)
		return isNotCompared || slices.Contains(render.Verdict.GetUnverified(), reason)
	})
}

// addOtherQuarantine names the newest quarantined version, because the pull request may have proposed it before.
func (p *proposer) addOtherQuarantine(remarks *remarkList, u *pullRequestUpdate) {
	if !slices.ContainsFunc(u.pin.Members, p.round.History.HasQuarantines) {
		return
	}
	for _, version := range u.pin.Kind.Newer() {
		if why := p.round.History.WhyQuarantined(u.pin, version); why != "" {
			for _, m := range u.pin.Members {
				remarks.add(pawlv1.RemarkKind_REMARK_KIND_QUARANTINE, m, why)
			}
			return
		}
	}
}

// mergeWaveReports makes one report of the clusters that have the same outcome, and puts the earliest wave first.
func mergeWaveReports(reports []gate.WaveReport) []*pawlv1.WaveReport {
	slices.SortStableFunc(reports, func(a, b gate.WaveReport) int { return cmp.Compare(a.Rank, b.Rank) })
	var all []*pawlv1.WaveReport
	byKey := map[string]*pawlv1.WaveReport{}
	for _, r := range reports {
		key := fmt.Sprintf("%q %q %q %q %d %t %t %t", r.GetWave(), r.GetRelease(), r.GetVersion(), r.GetReason(),
			r.GetOutcome(), r.GetInterrupted(), r.GetSince() == nil, r.GetUntil() == nil)
		merged := byKey[key]
		if merged == nil || !overlap(merged, r.WaveReport) {
			byKey[key] = proto.CloneOf(r.WaveReport)
			all = appendMessageOnce(all, byKey[key])
			continue
		}
		for _, cluster := range r.GetClusters() {
			merged.Clusters = insertSorted(merged.GetClusters(), cluster)
		}
		if r.GetSince().AsTime().After(merged.GetSince().AsTime()) {
			merged.Since = r.GetSince()
		}
		if r.GetUntil().AsTime().Before(merged.GetUntil().AsTime()) {
			merged.Until = r.GetUntil()
		}
	}
	return all
}

// overlap reports whether two periods have a time in common. Either both of them have ended, or neither has.
func overlap(a, b *pawlv1.WaveReport) bool {
	if a.GetUntil() == nil {
		return true
	}
	return !a.GetSince().AsTime().After(b.GetUntil().AsTime()) && !b.GetSince().AsTime().After(a.GetUntil().AsTime())
}

func appendMessageOnce[M proto.Message](messages []M, message M) []M {
	if containsMessage(messages, message) {
		return messages
	}
	return append(messages, message)
}
