package decide

import (
	"fmt"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// maxYoung bounds the tags, too young to be taken, whose digests are watched for one pin.
const maxYoung = 20

// aging is a version that a member has a minimum age for.
type aging struct {
	*member
	version *published
	setting policy.Setting
}

func (c *pinCase) agings(candidate *published) (all []aging) {
	for _, m := range c.members {
		if setting := m.terms[c.sizeOf(candidate)].Settings[policy.KeyMinAge]; setting.Age > 0 && !c.isApproved(m, candidate, pawlv1.Gate_GATE_MIN_AGE) {
			all = append(all, aging{m, m.shelf.byText[m.given(c.spell(candidate))], setting})
		}
	}
	return all
}

// lacksDate is true for a tag whose publisher's date would count, and has not been looked for.
func (a aging) lacksDate(now time.Time) bool {
	v := a.version
	return a.shelf.isTags && v.GetPredatesFirstScan() && !v.GetInspected() && v.GetFirstSeen().AsTime().Add(a.setting.Age).After(now)
}

func (a aging) since() (_ time.Time, why string) {
	v := a.version
	switch seen, created := v.GetFirstSeen().AsTime(), v.GetCreated().AsTime(); {
	case !v.GetPredatesFirstScan():
		return seen, "first seen"
	case created.Year() < 2000:
		return seen, "its publisher gives no date, so it counts from the first scan"
	case created.Before(seen):
		return created, "published"
	default:
		return seen, "first seen"
	}
}

// addAge takes a tag whose date has yet to be read for old enough: that is read before it is taken.
func (c *pinCase) addAge(t *timing, candidate *published) {
	var last time.Time
	var reason string
	for _, a := range c.agings(candidate) {
		since, why := a.since()
		if until := since.Add(a.setting.Age); until.After(schedule.Later(c.Now, last)) && !a.lacksDate(c.Now) {
			last = until
			reason = fmt.Sprintf("for the minimum age of %s (%s) until %s (%s on %s)", a.setting.Text, a.setting.Origin, spellTime(until), why, spellTime(since))
		}
	}
	if reason != "" {
		t.wait(pawlv1.Gate_GATE_MIN_AGE, last, reason)
	}
}

// readAge asks for a tag's digest, as a replaced tag starts again, and for its date if that counts.
func (c *pinCase) readAge(candidate *published, asker *pinCase) (f flight) {
	for _, a := range c.agings(candidate) {
		if !a.shelf.isTags {
			continue
		}
		own := c.lookUp(a.member, a.version, asker)
		asker.wants[len(asker.wants)-1].Created = a.lacksDate(c.Now)
		if a.lacksDate(c.Now) && own.err == "" && own.objection == "" {
			own.isPending = true
		}
		f.join(own)
	}
	return f
}

// watchYoung has the digests of tags read while they age. It returns false while that is pending.
func (c *pinCase) watchYoung(allowed []*published) bool {
	isPending := false
	count := 0
	for _, candidate := range allowed {
		var t timing
		c.addAge(&t, candidate)
		if !t.isDue() && count < maxYoung {
			isPending = c.readAge(candidate, c).isPending || isPending
			count = count + 1
		}
	}
	return c.proceeds("", isPending, "the digests of its newest tags have")
}
