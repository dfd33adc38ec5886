package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// pinCase is the judging of one pin.
type pinCase struct {
	*judge
	verdict
	pin *pawlv1.Pin
	// members starts with the one whose source the versions are taken from.
	members []*member
	// riders are images with a policy whose tag is this chart's version.
	riders []*member
	// current is nil when the field does not hold one version.
	current *semver.Version
	// ladder is set for an image whose tags are known.
	ladder *ladder
	// peers must take the same version. isTied also counts those that cannot take any.
	peers  []*pinCase
	isTied bool
	// party has the pins that it moves in one commit with, itself too.
	party []*pinCase
	// planned is what the other pins of its releases take it to be moving to, and plannedAt when; zero is now.
	planned   *published
	plannedAt time.Time
	timings   map[*published]*timing
	// lacksHistory is true if some that it has consulted is still to come.
	lacksHistory bool
	// automatic is the rollback that a failed upgrade has called for, if any.
	automatic *pawlv1.Control
	routing
	// failed has the versions that preflight has turned down.
	failed []failure
}

func (j *judge) open(pin *pawlv1.Pin, releases []*pawlv1.Release, images []*pawlv1.Image) *pinCase {
	c := &pinCase{judge: j, pin: pin, members: lists.Map(images, j.imageMember)}
	if !c.isImage() {
		c.riders = slices.DeleteFunc(c.members, func(m *member) bool { return !m.managed })
		c.members = lists.Map(releases, func(r *pawlv1.Release) *member { return j.member(r, pin) })
	}
	c.leaveUnlessAsked()
	refs := lists.Map(c.members, (*member).ref)
	lead := max(slices.IndexFunc(c.members, func(m *member) bool { return !c.isImage() && !m.GetFollows() || c.isImage() && m.managed }), 0)
	c.members[0], c.members[lead] = c.members[lead], c.members[0]
	first := c.members[0]
	c.decision = &pawlv1.Decision{
		Id: pin.GetId(), Kind: pin.GetKind(), Name: first.subject, Source: first.source.GetUrl(), Location: pin.GetLocation(),
		Current: pin.GetVersion().GetValue(), CurrentDigest: pin.GetDigest().GetValue(), Releases: refs,
	}
	c.reopen()
	if c.isImage() {
		c.openImage()
	} else if c.current = c.exactVersion(); first.shelf != nil {
		if latest := first.shelf.latest(c.currentParts()); latest != nil {
			c.decision.Latest = c.spell(latest)
		}
	}
	for _, m := range c.members {
		m.of, m.lineage = c, j.lineage(cmp.Or(m.image.GetLineage(), m.GetLineage()))
		m.lineage.members = append(m.lineage.members, m)
		if m.image == nil {
			j.charts[m.Release] = m
		}
		if m.isRendered() && c.isManaged() && !slices.Contains(j.feeders[m.Release], c) {
			j.feeders[m.Release] = append(j.feeders[m.Release], c)
		}
	}
	return c
}

// reopen undoes a decision. What was asked on the way to it stays on record.
func (c *pinCase) reopen() {
	d := c.decision
	d.Target = ""
	d.TargetDigest = ""
	d.Withheld = ""
	d.Findings = nil
	d.Unverified = nil
	d.Preflight = pawlv1.Preflight_PREFLIGHT_SKIPPED
	d.Policy = c.policies(policy.Sizes...)
	d.Waits = nil
	d.NotBefore = nil
	c.remarks = nil
	c.isPending = false
	c.failed = nil
	c.timings = map[*published]*timing{}
}

func (c *pinCase) isImage() bool { return c.pin.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE }

// sizeOf takes a step between tags that are no versions for a large one.
func (c *pinCase) sizeOf(candidate *published) policy.Size {
	switch {
	case c.followsDigest():
		return policy.Patch
	case c.current == nil || candidate.number == nil:
		return policy.Major
	}
	return policy.SizeOf(c.current, candidate.number)
}

// exactVersion reads the field as Flux does. There 1.2 is a range, unless it is a tag
// or an index has an entry spelled just so.
func (c *pinCase) exactVersion() *semver.Version {
	version, err := policy.ParseVersion(c.members[0].prefix + c.decision.GetCurrent())
	if err != nil || c.pin.GetField() == pawlv1.PinField_PIN_FIELD_RANGE {
		return nil
	}
	shelf := c.members[0].shelf
	if parts(version.Original()) == 3 || c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG ||
		shelf != nil && !shelf.isTags && shelf.byText[version.Original()] != nil {
		return version
	}
	return nil
}

func (c *pinCase) currentParts() int {
	if c.current == nil {
		return 3
	}
	return parts(c.current.Original())
}

// spell returns the text that the pin would hold.
func (c *pinCase) spell(version *published) string {
	spelled := version.text
	if c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
		spelled = version.GetVersion()
	}
	return strings.TrimSuffix(strings.TrimPrefix(spelled, c.members[0].prefix), c.members[0].suffix)
}

// policies spells the policies that govern updates of those sizes.
func (c *pinCase) policies(sizes ...policy.Size) string {
	var texts []string
	for _, m := range c.members {
		for _, size := range sizes {
			if written := m.terms[size].Settings[m.key].Text; written != "" {
				texts = append(texts, written)
			}
		}
	}
	return strings.Join(lists.Set(texts), " and ")
}

func (c *pinCase) isManaged() bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.managed })
}

func (c *pinCase) conclude(state pawlv1.State, reason string) {
	c.decision.State = state
	c.decision.Reason = text.Line(reason)
}

// isFree reports whether the pin would come as far as choosing a version.
func (c *pinCase) isFree() bool {
	return c.isManaged() && cmp.Or(c.hold(), c.pin.GetExternal(), c.floating(), c.unusable()) == ""
}

// stops gives the pin the first state that fits, if one does before a version is chosen.
func (c *pinCase) stops() bool {
	for _, step := range []struct {
		state  pawlv1.State
		reason func() string
	}{
		{pawlv1.State_STATE_WAITING, c.awaitedChart},
		{pawlv1.State_STATE_ERROR, c.fault},
		{pawlv1.State_STATE_HELD, c.hold},
		{pawlv1.State_STATE_EXTERNAL, c.pin.GetExternal},
		{pawlv1.State_STATE_FLOATING, c.floating},
		{pawlv1.State_STATE_UNMANAGED, c.unmanaged},
	} {
		if reason := step.reason(); reason != "" {
			c.conclude(step.state, reason)
			return true
		}
	}
	return false
}

// awaitedChart says which image's registry is not known yet, if that is what makes the pin unusable.
func (c *pinCase) awaitedChart() string {
	for _, m := range slices.Concat(c.members, c.riders) {
		if reason := m.image.GetAwaitsChart(); reason != "" && reason == c.unusable() {
			return reason
		}
	}
	return ""
}

func (c *pinCase) fault() string {
	if reason := c.unusable(); reason != "" || !c.isManaged() {
		return reason
	}
	if fault := c.windowFault(); fault != nil {
		return c.reportFault(fault)
	}
	return ""
}

func (c *pinCase) reportFault(fault *pawlv1.Problem) string {
	c.faults = append(c.faults, fault)
	return problem.String(fault)
}

// unusable says what is wrong with the pin's policy or its source, or returns "".
func (c *pinCase) unusable() string {
	if c.policyFault != nil {
		return problem.String(c.policyFault)
	}
	if !c.isManaged() {
		return ""
	}
	for _, m := range slices.Concat(c.members, c.riders) {
		if m.fault != nil {
			return problem.String(m.fault)
		}
		if reason := c.unreadable(m); reason != "" {
			return reason
		}
	}
	if conflict := c.conflict(); conflict != nil {
		return problem.String(conflict)
	}
	return ""
}

// unreadable says why a member's versions cannot be relied on, or returns "".
func (c *pinCase) unreadable(m *member) string {
	if m.unresolved != nil && (m.image == nil || c.pin.GetExternal() == "") {
		return problem.String(m.unresolved)
	}
	if reason := m.image.GetAwaitsChart(); reason != "" && c.pin.GetExternal() == "" {
		return reason
	}
	if c.isDirect() && c.pin.GetExternal() == "" && m.doubt() != "" {
		return m.doubt()
	}
	if m.source == nil || m.image != nil && !m.image.GetWatched() {
		return ""
	}
	address := m.source.GetAddress()
	kept := ""
	if m.shelf != nil && len(m.shelf.byText) > 0 {
		kept = "; the versions it last listed are kept"
	}
	switch scan := c.Scans[m.source.GetId()]; {
	case scan.Error != "":
		return fmt.Sprintf("cannot read %s: %s%s", address, scan.Error, kept)
	case m.shelf == nil:
		return address + " has not answered yet"
	case m.shelf.catalog.GetMissing():
		return fmt.Sprintf("%s lists no version of %s%s", address, m.subject, kept)
	}
	return ""
}

func (c *pinCase) hold() string {
	reason := c.holdInGit()
	for i := 0; reason == "" && i < len(c.members) && c.isManaged(); i++ {
		reason = c.suspension(c.members[i])
	}
	return reason
}

func (c *pinCase) holdInGit() string {
	for _, m := range c.members {
		if m.suspendedAt() != nil {
			return fmt.Sprintf("spec.suspend is set (%s)", problem.Where(m.suspendedAt()))
		}
		isFree := func(size policy.Size) bool { return m.terms[size].Settings[policy.KeyHold].Text == "" }
		if !slices.ContainsFunc(policy.Sizes, isFree) {
			return describeHold(m.terms[policy.Patch].Settings[policy.KeyHold])
		}
	}
	return ""
}

func describeHold(hold policy.Setting) string { return fmt.Sprintf("%s (%s)", hold.Text, hold.Origin) }

func (c *pinCase) floating() string {
	written := c.decision.GetCurrent()
	switch {
	case c.isImage():
		return c.floatingTag()
	case c.current != nil, c.pin.GetField() == pawlv1.PinField_PIN_FIELD_UNSPECIFIED:
		return ""
	case written == "":
		return "no version is set, so Flux takes the newest; pawl adopt writes an exact one for Pawl to move"
	case c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG:
		return fmt.Sprintf("the tag %q is not a version; write an exact one for Pawl to move", written)
	case c.pin.GetField() == pawlv1.PinField_PIN_FIELD_RANGE:
		return fmt.Sprintf("ref.semver holds the range %q, which Flux follows by itself; pawl adopt turns it into a ref.tag that Pawl can move", written)
	}
	return fmt.Sprintf("%q is not an exact version, so Flux chooses by itself; pawl adopt writes one, and puts the range in pawl.dev/chart", written)
}

func (c *pinCase) unmanaged() string {
	if c.isManaged() {
		return ""
	}
	reason := "no policy; add the annotation pawl.dev/chart, or a rule in pawl.yaml"
	if c.isImage() {
		reason = c.members[0].adviseOnPolicy()
	}
	if m := c.members[0]; m.fault != nil {
		reason = "no policy: " + problem.String(m.fault)
	} else if unreadable := c.unreadable(m); unreadable != "" {
		reason = "no policy, and " + unreadable
	}
	return reason
}

// checkCatalogs warns of what is odd about a managed pin's sources.
func (c *pinCase) checkCatalogs() {
	for _, m := range c.members {
		at := cmp.Or(m.pinAt(), c.pin.GetLocation())
		address := m.source.GetAddress()
		if m.image != nil && m.shelf.byText[m.image.GetTag()] == nil || m.image == nil && !m.shelf.lists(c.current) {
			c.report(problem.Warning(at, fmt.Sprintf("%s does not list %s %s, the version in git", address, m.subject, cmp.Or(m.image.GetTag(), c.decision.GetCurrent()))))
		}
		if invalid := int(m.shelf.catalog.GetInvalidEntries()); invalid > 0 && !c.reported[m.shelf] {
			c.reported[m.shelf] = true
			c.report(problem.Warning(at, fmt.Sprintf("%s has %s for %s, passed over", address, text.Count(invalid, "invalid entry"), m.GetChart())))
		}
	}
}
