package propose

import (
	"cmp"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// This file decides which updates get the places under the limit on open pull requests. It goes by the dates of the
// versions, and not by when Pawl first found an update due, so that a run without a store has the same order.

// firstOffered returns the oldest version that the update could have taken, or nil for a rollback. Counting from the
// target would let a project that publishes often wait for ever.
func (u *pullRequestUpdate) firstOffered() *candidate.Version {
	if considered := u.route.Considered; len(considered) > 0 {
		return considered[len(considered)-1]
	}
	return u.route.Planned
}

// waitsSince returns when the first of the group's updates became available. It is zero for a rollback.
func (g *updateGroup) waitsSince() time.Time {
	var since time.Time
	for _, update := range g.updates {
		version := update.firstOffered()
		if version == nil {
			continue
		}
		if available := gate.AvailableSince(version.Listed); since.IsZero() || available.Before(since) {
			since = available
		}
	}
	return since
}

// sortByClaim puts first the groups with the best claim to a place among the open pull requests. Drafts come last.
func sortByClaim(groups []*updateGroup) {
	since := make(map[*updateGroup]time.Time, len(groups))
	draftRank := map[*updateGroup]int{}
	for _, group := range groups {
		since[group] = group.waitsSince()
		if group.isDraft() {
			draftRank[group] = 1
		}
	}
	slices.SortFunc(groups, func(a, b *updateGroup) int {
		return cmp.Or(
			cmp.Compare(draftRank[a], draftRank[b]),
			since[a].Compare(since[b]),
			cmp.Compare(a.route(), b.route()),
			cmp.Compare(b.updates[0].waveRank, a.updates[0].waveRank),
			cmp.Compare(a.key, b.key),
		)
	})
}

// requestDates asks for the dates that a registry's list of tags lacks, if there are too few places for the groups
// that have no pull request. openCount is how many pull requests stay open.
func (p *proposer) requestDates(groups []*updateGroup, openCount int) {
	unopened := slices.DeleteFunc(slices.Clone(groups), func(group *updateGroup) bool { return group.open != nil })
	limit := int(p.listing.GetLimit())
	if p.round.IsPartial || limit == 0 || len(unopened) < 2 || openCount+len(unopened) <= limit {
		return
	}
	for _, group := range unopened {
		for _, update := range group.updates {
			p.requestDate(update)
		}
	}
}

// requestDate does not wait for a date that cannot be read. Such a version counts from the first scan.
func (p *proposer) requestDate(update *pullRequestUpdate) {
	primary := update.pin.Primary()
	version := update.firstOffered()
	if version == nil || !primary.Index.IsRegistry || !version.Listed.GetPredatesFirstScan() {
		return
	}
	lookup := update.pin.Kind.LookUpDigest(primary.Source, version)
	lookup.Request.Created = true
	p.dates = append(p.dates, lookup.Request)
	isUnreadable := lookup.Error != "" || lookup.Objection != ""
	p.awaitsDates = p.awaitsDates || (!isUnreadable && !version.Listed.GetInspected())
}
