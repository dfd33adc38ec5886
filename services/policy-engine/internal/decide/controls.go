package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// SelectionOf returns the releases that a control is for, within a repository.
func SelectionOf(scope *pawlv1.Scope) Selection {
	return Selection{Release: scope.GetRelease(), Cluster: scope.GetCluster()}
}

func (j *judge) controlFor(m *member, action pawlv1.Action, fits func(*pawlv1.Control) bool) *pawlv1.Control {
	for _, control := range j.Controls {
		if control.GetAction() == action && SelectionOf(control.GetScope()).has(m.Release) && fits(control) {
			return control
		}
	}
	return nil
}

// suspension describes the one that holds a member, or returns "".
func (j *judge) suspension(m *member) string {
	control := j.controlFor(m, pawlv1.Action_ACTION_SUSPEND, func(*pawlv1.Control) bool { return true })
	if control == nil {
		return j.movedSuspension(m)
	}
	return describeSuspension(control)
}

func describeSuspension(control *pawlv1.Control) string {
	until := "pawl resume"
	if control.GetExpires() != nil {
		until = spellTime(control.GetExpires().AsTime())
	}
	return fmt.Sprintf("suspended by %s until %s: %s", control.GetAuthor().GetName(), until, control.GetAuthor().GetReason())
}

func (c *pinCase) isApproved(m *member, candidate *published, gate pawlv1.Gate) bool {
	// Whoever approves a release's version does so for what changes with it in that cluster.
	if m.of != c {
		return slices.ContainsFunc(c.members, func(own *member) bool {
			return own.GetCluster() == m.GetCluster() && c.isApproved(own, candidate, gate)
		})
	}
	return c.controlFor(m, pawlv1.Action_ACTION_APPROVE, func(control *pawlv1.Control) bool {
		return slices.Contains(control.GetGates(), gate) && c.isNamed(m, candidate, control.GetVersion())
	}) != nil
}

// isNamed reports whether a person has meant a candidate. One that is only a new digest goes by the start of that.
func (c *pinCase) isNamed(m *member, candidate *published, written string) bool {
	if c.followsDigest() {
		start := bareDigest(written[strings.Index(written, "@")+1:])
		return len(start) >= len(text.ShortDigest(candidate.GetDigest())) && strings.HasPrefix(bareDigest(candidate.GetDigest()), start)
	}
	return isSameVersion(written, m.given(c.spell(candidate)))
}

func isSameVersion(written, version string) bool {
	a, aErr := policy.ParseVersion(written)
	b, bErr := policy.ParseVersion(version)
	return written != "" && written == version || aErr == nil && bErr == nil && a.Equal(b)
}

// Survey is what a repository has within a selection, for checking a control before it is recorded.
type Survey struct {
	// Found is true if there is any release or workload.
	Found bool
	// Releases and Clusters name all that there are.
	Releases, Clusters []string
	// Offers is true if the version is newer than some pin's, and Newer has those that are.
	Offers bool
	Newer  []string
}

// Add takes in a repository.
func (s *Survey) Add(inputs Inputs, selection Selection, version string) {
	j := newJudge(inputs)
	s.Clusters = lists.Set(append(s.Clusters, lists.Map(j.Inventory.GetClusters(), (*pawlv1.Cluster).GetName)...))
	s.Found = s.Found || selection.Release == "" && slices.Contains(s.Clusters, selection.Cluster)
	for _, c := range j.openAll() {
		for _, m := range c.members {
			s.Releases = append(s.Releases, m.GetName())
			if !selection.has(m.Release) {
				continue
			}
			s.Found = true
			for _, candidate := range c.newer() {
				s.Offers = s.Offers || c.isNamed(m, candidate, version)
				s.Newer = append(s.Newer, c.label(candidate))
			}
		}
	}
	s.Releases, s.Newer = lists.Set(s.Releases), lists.Set(s.Newer)
}

// approvals says who has let a version past which gates.
func (c *pinCase) approvals(candidate *published) (remarks []string) {
	for _, control := range c.Controls {
		isFor := func(m *member) bool {
			return SelectionOf(control.GetScope()).has(m.Release) && c.isNamed(m, candidate, control.GetVersion())
		}
		if control.GetAction() == pawlv1.Action_ACTION_APPROVE && slices.ContainsFunc(c.members, isFor) {
			remarks = append(remarks, fmt.Sprintf("approved past %s by %s: %s", text.FormatGates(control.GetGates()), control.GetAuthor().GetName(), control.GetAuthor().GetReason()))
		}
	}
	return remarks
}

func (j *judge) expireWithControls() {
	for _, control := range j.Controls {
		if control.GetExpires() != nil {
			expires := control.GetExpires().AsTime()
			j.result.ValidUntil, j.result.DueUntil = schedule.Earlier(j.result.ValidUntil, expires), schedule.Earlier(j.result.DueUntil, expires)
		}
	}
}
