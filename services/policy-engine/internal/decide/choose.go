package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// ground is a kind of objection. Of several, the later kind is the one worth telling.
type ground int

const (
	preRelease ground = iota + 1
	outOfRange
	// From here on, the version is one that the policy allows.
	notForAll
	skipped
	declined
	gated
	quarantined
	onHold
)

// objection is why one version is not taken. The zero value is none.
type objection struct {
	ground ground
	reason string
}

// choose takes the newest version that nothing objects to, and that passes preflight.
func (c *pinCase) choose() {
	c.chose = true
	if c.isImage() && !c.canRankTags() {
		return
	}
	defer c.awaitHistory()
	var telling objection
	var named string
	var allowed []*published
	for _, candidate := range c.newer() {
		if candidate == c.floor {
			break
		}
		// Most are out of range, and only the newest of those is worth telling of.
		if telling.ground >= outOfRange && c.isOutOfRange(candidate) {
			continue
		}
		o := c.object(candidate)
		if (o.ground == 0 || o.ground >= gated) && !c.isOnRoute(candidate) {
			continue
		}
		if o.ground == 0 || o.ground == quarantined {
			c.consultFor(candidate)
		}
		switch {
		case o.ground == 0 && (allowed == nil || c.isImage() || !candidate.number.Equal(allowed[len(allowed)-1].number)):
			allowed = append(allowed, candidate)
		case o.ground > telling.ground && allowed == nil:
			telling = o
			named = c.spell(candidate)
		}
	}
	if allowed != nil {
		c.chooseAmong(allowed, telling)
		return
	}
	switch telling.ground {
	case 0:
		c.conclude(pawlv1.State_STATE_CURRENT, c.nothingNewer())
	case onHold:
		c.conclude(pawlv1.State_STATE_HELD, telling.reason)
	case gated, quarantined:
		c.decision.Withheld = named
		c.conclude(pawlv1.State_STATE_BLOCKED, telling.reason)
	default:
		c.conclude(pawlv1.State_STATE_CURRENT, telling.reason)
	}
}

func (c *pinCase) consultFor(candidate *published) {
	for _, m := range c.members {
		c.consult(m, c.offered(m, candidate))
		if c.soaks(m) {
			c.consult(m, m.pinned())
		}
	}
}

// newer returns the versions that outrank the one in git, newest first. The list must not be changed.
func (c *pinCase) newer() []*published {
	shelf := c.members[0].shelf
	if shelf == nil || c.current == nil && !c.isImage() {
		return nil
	}
	if c.isImage() {
		return c.newerTags()
	}
	return shelf.newerThan(c.current, c.currentParts())
}

// object returns the most basic objection that the pin or a peer has.
func (c *pinCase) object(candidate *published) objection {
	first := c.objectAlone(candidate)
	for _, peer := range c.peers {
		if peer != c {
			first = moreBasic(first, peer.objectAsPeer(candidate))
		}
	}
	return first
}

func (c *pinCase) objectAlone(candidate *published) objection {
	var first objection
	switch name := c.spell(candidate); {
	case c.members[0].given(name) != candidate.text:
		first = objection{notForAll, fmt.Sprintf("%s cannot be written: %s", candidate.text, c.members[0].describeAffixes())}
	case strings.HasPrefix(name, "_"):
		first = objection{notForAll, name + " cannot be written: Pawl writes only what starts with a letter or a digit"}
	case c.pin.GetField() == pawlv1.PinField_PIN_FIELD_MIXED && strings.Contains(name, "+"):
		first = objection{notForAll, name + " cannot be written: the pin is also a tag, which spells it otherwise"}
	case c.pin.GetUnquotable() && !yamldoc.StaysString(name):
		first = objection{gated, name + " cannot be written: it would become a number, and quotes would not help here; write it by hand where it can be quoted"}
	}
	for _, m := range c.members {
		first = moreBasic(first, c.objectFor(m, candidate))
	}
	for _, rider := range c.riders {
		first = moreBasic(first, c.objectAsRider(rider, candidate))
	}
	if first.ground == 0 {
		return cmp.Or(c.objectToDeclined(candidate), c.objectToReturn(candidate))
	}
	return first
}

func moreBasic(a, b objection) objection {
	if b.ground != 0 && (a.ground == 0 || b.ground < a.ground) {
		return b
	}
	return a
}

func (c *pinCase) objectFor(m *member, candidate *published) objection {
	terms := m.terms[c.sizeOf(candidate)]
	name := c.spell(candidate)
	own := terms.Settings[m.key]
	skip := terms.Settings[policy.KeySkip]
	hold := terms.Settings[policy.KeyHold]
	delivery := terms.Settings[policy.KeyDelivery]
	switch {
	case m.image == nil && m.GetFollows() && !m.managed:
	case !m.managed:
		return objection{notForAll, fmt.Sprintf("%s is not taken: this pin also feeds %s, which has no policy", name, m)}
	case own.Text == "":
		return objection{outOfRange, fmt.Sprintf("no policy covers a step as large as %s", name)}
	case m.image != nil && !own.Image.Admits(m.image.GetTag(), m.given(name)), m.image == nil && !c.allows(own, candidate):
		if candidate.number != nil && candidate.number.Prerelease() != "" {
			return objection{preRelease, fmt.Sprintf("%s is a pre-release that policy %s does not ask for", name, own.Text)}
		}
		return objection{outOfRange, name + " is outside policy " + own.Text + c.whose(m)}
	}
	switch {
	case m.shelf.byText[m.given(name)] == nil:
		return objection{notForAll, fmt.Sprintf("%s is not published for %s, which this pin also feeds", name, m.subject)}
	case skip.Skip.Has(m.given(name), candidate.number):
		return objection{skipped, fmt.Sprintf("%s is skipped (%s)", name, skip.Origin)}
	case hold.Text != "":
		return objection{onHold, fmt.Sprintf("%s is held: %s", name, describeHold(hold))}
	}
	if why := c.whyUndeliverable(m, delivery); why != "" {
		return objection{gated, fmt.Sprintf("%s is allowed, but %s", name, why)}
	}
	return objection{}
}

// isOutOfRange spares the wording of an objection. It may miss some.
func (c *pinCase) isOutOfRange(candidate *published) bool {
	m := c.members[0]
	if c.isImage() || !m.managed {
		return false
	}
	own := m.terms[c.sizeOf(candidate)].Settings[m.key]
	return own.Text == "" || !c.allows(own, candidate)
}

// allows remembers what a written range says of a version, as the pins of all clusters ask the same.
func (c *pinCase) allows(own policy.Setting, candidate *published) bool {
	if !own.Range.IsWritten() {
		return own.Range.Allows(c.current, candidate.number)
	}
	isAllowed, isKnown := candidate.inRange[own.Text]
	if !isKnown {
		if candidate.inRange == nil {
			candidate.inRange = map[string]bool{}
		}
		isAllowed = own.Range.Allows(c.current, candidate.number)
		candidate.inRange[own.Text] = isAllowed
	}
	return isAllowed
}

// whose names a release, if the pin's releases do not all have the same policy.
func (c *pinCase) whose(m *member) string {
	if !strings.Contains(c.decision.GetPolicy(), " and ") || len(c.members) == 1 {
		return ""
	}
	return " of " + m.String()
}

// unsafe says why the pin must not be edited, whatever the version.
func (c *pinCase) unsafe() string {
	for _, id := range c.pin.GetAffectedPins() {
		if other := c.cases[id]; other != c && other.hold() != "" {
			return fmt.Sprintf("the values of %s change with it, and that is held: %s", other.members[0], other.hold())
		}
	}
	return cmp.Or(c.pin.GetUnsafe(), c.lacksDigest(), c.straddles())
}

func (c *pinCase) chooseAmong(allowed []*published, telling objection) {
	newest := allowed[0]
	spanning := map[policy.Size]string{}
	for _, size := range policy.Sizes {
		spanning[size] = c.spansWaves(size)
	}
	allowed = slices.DeleteFunc(allowed, func(p *published) bool { return spanning[c.sizeOf(p)] != "" })
	if unsafe := c.unsafe(); unsafe != "" || len(allowed) == 0 {
		c.decision.Withheld = c.label(newest)
		c.conclude(pawlv1.State_STATE_BLOCKED, fmt.Sprintf("%s is allowed, but %s", c.decision.GetWithheld(), cmp.Or(unsafe, spanning[c.sizeOf(newest)])))
		return
	}
	if allowed[0] != newest {
		telling = objection{gated, fmt.Sprintf("%s is allowed, but %s", c.label(newest), spanning[c.sizeOf(newest)])}
	}
	if awaited := cmp.Or(c.unheard(), c.recovering()); awaited != "" {
		c.conclude(pawlv1.State_STATE_WAITING, fmt.Sprintf("%s waits for %s", c.label(allowed[0]), awaited))
	} else if c.knowsRequests(allowed[0]) && c.watchYoung(allowed) {
		c.search(allowed, telling)
	}
}
