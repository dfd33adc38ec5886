package decide

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// maxInspected bounds the manifests that ordering by build time reads for one pin.
const maxInspected = 2000

type ladderKey struct {
	shelf           *shelf
	policy, current string
	order           policy.Order
}

// ladder is shared by the pins that have one tag of one image under one policy.
type ladder struct {
	*policy.Ladder
	// newer is highest first.
	newer []*published
}

func (c *pinCase) imagePolicy() policy.Setting { return c.members[0].widest()[policy.KeyImages] }

func (c *pinCase) order() policy.Order { return policy.OrderOf(c.members[0].widest()) }

func (c *pinCase) followsDigest() bool { return c.isImage() && c.imagePolicy().Image.FollowsDigest }

func (c *pinCase) writesDigest() bool { return c.pin.GetDigest() != nil || c.followsDigest() }

func (c *pinCase) openImage() {
	lead := c.members[0]
	terms := c.imagePolicy()
	if version := imagetag.Parse(lead.image.GetTag()); version != nil {
		c.current = version.Number
	}
	if lead.shelf == nil || terms.Text == "" || terms.Image.FollowsDigest {
		return
	}
	key := ladderKey{lead.shelf, terms.Text, lead.image.GetTag(), c.order()}
	if c.ladders[key] == nil {
		l := &ladder{Ladder: policy.NewLadder(terms.Image, key.order, key.current, lead.shelf.catalog.GetVersions())}
		l.newer = lists.Map(l.Newer(), func(r policy.Rung) *published {
			p := &published{Version: r.Listed, text: r.Tag()}
			if r.Parsed != nil {
				p.number = r.Parsed.Number
			}
			return p
		})
		c.ladders[key] = l
	}
	c.ladder = c.ladders[key]
	if c.ladder.Obstacle == "" {
		c.decision.Latest = c.decision.GetCurrent()
	}
	if i := slices.IndexFunc(c.ladder.newer, func(p *published) bool { return p.number == nil || p.number.Prerelease() == "" }); i >= 0 {
		c.decision.Latest = c.spell(c.ladder.newer[i])
	}
}

// conflict is for policies on one pin that do not rank tags alike.
func (c *pinCase) conflict() *pawlv1.Problem {
	kindOf := func(m *member) string {
		switch settings := m.widest(); {
		case settings[policy.KeyImages].Image.FollowsDigest:
			return "follows a digest"
		case policy.OrderOf(settings) != "":
			return "orders tags by " + string(policy.OrderOf(settings))
		}
		return "takes versions in a range"
	}
	for _, m := range c.members[1:] {
		if lead := c.members[0]; c.isImage() && m.widest() != nil && lead.widest() != nil && kindOf(m) != kindOf(lead) {
			return problem.Error(c.pin.GetLocation(), fmt.Sprintf("conflicting policies on one pin: %s %s (%s), and %s %s (%s); make them agree, or give each a tag of its own",
				lead, kindOf(lead), lead.widest()[policy.KeyImages].Origin, m, kindOf(m), m.widest()[policy.KeyImages].Origin))
		}
	}
	return nil
}

func (c *pinCase) floatingTag() string {
	image := c.members[0].image
	terms := c.imagePolicy()
	switch {
	case image.GetTag() == "":
		return fmt.Sprintf("%s has no tag in git, so the chart or the registry chooses; write one for Pawl to move", image.GetPath())
	case terms.Text != "" && !terms.Image.IsPattern() && !terms.Image.FollowsDigest && c.current == nil:
		return fmt.Sprintf("the tag %q is not a version, so policy %s cannot move it; write a version, or use glob:, regex: or digest", image.GetTag(), terms.Text)
	}
	return ""
}

// shortName is what an annotation would call the image.
func (m *member) shortName() string { return path.Base(cmp.Or(m.image.GetRepository(), "NAME")) }

func (m *member) adviseOnPolicy() string {
	name := m.shortName()
	if off := m.terms[policy.Patch].Settings[policy.KeyImages]; off.Origin != "" {
		return fmt.Sprintf("no policy: its updates are turned off (%s)", off.Origin)
	}
	for _, annotation := range m.GetAnnotations() {
		if meaning := policy.MeaningOf(annotation.GetKey()); meaning.IsLegacy && meaning.IsAboutImages() {
			return fmt.Sprintf("no policy: Flux v1's annotations do not cover it, and pawl lint says if they are meant to; add pawl.dev/image.%s", name)
		}
	}
	return fmt.Sprintf("no policy; add the annotation pawl.dev/image.%s, or a rule with images in pawl.yaml", name)
}

// canRankTags concludes the case if they cannot be ranked, or not yet.
func (c *pinCase) canRankTags() bool {
	lead := c.members[0]
	switch current := lead.shelf.byText[lead.image.GetTag()]; {
	case c.followsDigest() && current == nil:
		c.conclude(pawlv1.State_STATE_ERROR, fmt.Sprintf("%s does not list the tag %s, whose digest is to be followed", lead.source.GetAddress(), lead.image.GetTag()))
	case c.followsDigest():
		f := c.lookUp(lead, current, c)
		return c.proceeds(cmp.Or(f.err, f.objection), f.isPending, "the digest of "+current.text+" has")
	case c.ladder.Obstacle != "":
		c.conclude(pawlv1.State_STATE_BLOCKED, c.ladder.Obstacle)
	case c.order() == policy.Newest:
		return c.hasBuildTimes(current)
	default:
		return true
	}
	return false
}

func (c *pinCase) proceeds(err string, isPending bool, what string) bool {
	if err != "" {
		c.conclude(pawlv1.State_STATE_ERROR, err)
	} else if c.isPending = isPending; isPending {
		c.conclude(pawlv1.State_STATE_WAITING, what+" not been read yet")
	}
	return err == "" && !isPending
}

func (c *pinCase) hasBuildTimes(current *published) bool {
	l := c.ladder
	lead := c.members[0]
	otherOrder := fmt.Sprintf("set pawl.dev/image-order.%s to numerical, alphabetical or semver", lead.shortName())
	switch {
	case len(l.Rivals) == 0:
		return true
	case current == nil:
		c.conclude(pawlv1.State_STATE_BLOCKED, fmt.Sprintf("the registry no longer has %s, so no build can be told to be newer; write a tag that it has, or %s", l.Current.Tag(), otherOrder))
		return false
	case len(l.Rivals) > maxInspected:
		c.conclude(pawlv1.State_STATE_ERROR, fmt.Sprintf("%d tags fit %s, and Pawl reads the build times of at most %d; narrow it, or %s", len(l.Rivals), c.imagePolicy().Text, maxInspected, otherOrder))
		return false
	}
	c.wants = append(c.wants, &pawlv1.DigestRequest{SourceId: lead.source.GetId(), Tag: l.Current.Tag(), ImagePolicy: c.imagePolicy().Text})
	var err string
	var isPending bool
	for _, rung := range append([]policy.Rung{l.Current}, l.Rivals...) {
		if v := rung.Listed; !v.GetInspected() && !v.GetGone() {
			isPending = true
			if v.GetDigestError() != "" {
				err = cmp.Or(err, fmt.Sprintf("cannot read when %s was built: %s", rung.Tag(), v.GetDigestError()))
			}
		}
	}
	if !c.proceeds(err, isPending, "the build times of its tags have") {
		return false
	}
	if l.Current.Built().IsZero() {
		c.conclude(pawlv1.State_STATE_BLOCKED, fmt.Sprintf("%s does not say when it was built, so no build can be told to be newer; %s", l.Current.Tag(), otherOrder))
	}
	return !l.Current.Built().IsZero()
}

func (c *pinCase) newerTags() []*published {
	if c.ladder != nil {
		return c.ladder.newer
	}
	current := c.members[0].shelf.byText[c.members[0].image.GetTag()]
	if !c.followsDigest() || current == nil || current.GetDigest() == "" || c.spellDigest(current.GetDigest()) == c.pin.GetDigest().GetValue() {
		return nil
	}
	return []*published{current}
}

// nothingNewer also mentions a tag that a person might have expected to be taken.
func (c *pinCase) nothingNewer() string {
	switch {
	case !c.isImage():
		return "nothing newer is published"
	case c.followsDigest():
		return "the tag still has this digest"
	}
	reason := "nothing newer is published"
	if c.order() != "" {
		reason = fmt.Sprintf("no tag that fits %s comes later in %s order", c.imagePolicy().Text, c.order())
	}
	if c.order() == policy.Newest {
		reason = fmt.Sprintf("no tag that fits %s was built later", c.imagePolicy().Text)
	}
	if reasons := slices.Sorted(maps.Keys(c.ladder.Passed)); len(reasons) > 0 {
		reason += fmt.Sprintf("; passed over: %s, which has %s", slices.Max(c.ladder.Passed[reasons[0]]), reasons[0])
	}
	return reason
}

func (c *pinCase) lacksDigest() string {
	if c.followsDigest() && c.pin.GetDigest() == nil && !c.pin.GetTakesDigest() {
		return "there is no digest to move; write one once, behind the tag as TAG@sha256:… or in the chart's field for it"
	}
	return ""
}

// label tells a candidate from the version in git, even where only its digest differs.
func (c *pinCase) label(candidate *published) string {
	if c.followsDigest() {
		return text.WithDigest(c.spell(candidate), candidate.GetDigest())
	}
	return c.spell(candidate)
}

// objectAsRider is the objection of an image whose tag is the chart's version.
func (c *pinCase) objectAsRider(m *member, candidate *published) objection {
	bare := func(version string) string { return strings.TrimPrefix(version, "v") }
	terms := m.terms[c.sizeOf(candidate)].Settings
	name := c.spell(candidate)
	next := strings.Replace(m.image.GetTag(), bare(c.decision.GetCurrent()), bare(name), 1)
	switch own := terms[policy.KeyImages]; {
	case m.shelf == nil:
	case m.shelf.byText[next] == nil:
		return objection{notForAll, fmt.Sprintf("%s is not published for the image %s, whose tag is this version too", name, m.subject)}
	case own.Text == "" || !own.Image.Admits(m.image.GetTag(), next):
		return objection{notForAll, fmt.Sprintf("%s is outside the policy of the image %s, whose tag is this version too", name, m.subject)}
	}
	return objection{}
}
