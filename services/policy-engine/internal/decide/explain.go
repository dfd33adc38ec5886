package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	versionsShown = 20
	maxFates      = 60
)

// Explanations is the answer to a request.
type Explanations struct {
	Each []*pawlv1.Explanation
	// Sources are those that they rest on.
	Sources []*pawlv1.Source
	Needs
}

// Explain judges the pins of one release or workload, as a round would.
func Explain(inputs Inputs, selection Selection) (all Explanations) {
	j := newJudge(inputs)
	isAsked := func(c *pinCase) bool {
		return slices.ContainsFunc(c.members, func(m *member) bool { return selection.has(m.Release) })
	}
	cases := j.openAll()
	var judged []*pinCase
	for _, household := range households(cases) {
		if slices.ContainsFunc(household, isAsked) {
			decideHousehold(household)
			judged = append(judged, household...)
		}
	}
	j.propose(judged, false)
	for _, c := range judged {
		j.record(c)
		all.Sources = append(all.Sources, lists.Map(slices.Concat(c.members, c.riders), func(m *member) *pawlv1.Source { return m.source })...)
	}
	cases = slices.DeleteFunc(cases, func(c *pinCase) bool { return !isAsked(c) })
	rank := func(c *pinCase) int { return slices.Index([]bool{!c.isImage(), c.isManaged(), true}, true) }
	slices.SortStableFunc(cases, func(a, b *pinCase) int { return cmp.Compare(rank(a), rank(b)) })
	all.Each = lists.Map(cases, (*pinCase).explain)
	all.Needs = j.needs()
	return all
}

func (c *pinCase) explain() *pawlv1.Explanation {
	return &pawlv1.Explanation{Decision: c.decision, Origin: c.explainOrigin(), Policy: c.explainPolicy(), Candidates: c.explainCandidates(), Outlook: c.explainOutlook()}
}

func (c *pinCase) noun() string {
	if c.isImage() {
		return "tag"
	}
	return "version"
}

func (c *pinCase) explainOrigin() []string {
	lead := c.members[0]
	where := problem.Where(c.pin.GetLocation())
	origin := []string{fmt.Sprintf("The %s is written at %s.", c.noun(), where)}
	switch {
	case c.pin.GetVersion().GetText() == "":
		origin[0] = fmt.Sprintf("No line that Pawl could edit holds the %s; see %s.", c.noun(), where)
	case c.pin.GetLocation().GetFile() != lead.GetLocation().GetFile():
		origin[0] += fmt.Sprintf(" It reaches %s, which is defined at %s, through a patch, a variable or a reference.", lead.GetName(), problem.Where(lead.GetLocation()))
	}
	if c.isImage() {
		origin = append(origin, fmt.Sprintf("The %s %s has it in %s.", lead.image.GetKind(), lead.GetName(), lead.image.GetPath()))
	}
	if len(c.members) > 1 {
		origin = append(origin, fmt.Sprintf("That one line feeds %s, so it moves only to what suits them all.", text.List(lists.Map(c.members, (*member).String), 10)))
	}
	if c.pin.GetDigest() != nil {
		origin = append(origin, fmt.Sprintf("The digest at %s moves with it.", problem.Where(c.pin.GetDigest().GetLocation())))
	}
	if also := append(lists.Map(c.pin.GetFollowers(), func(s *pawlv1.Span) string { return problem.Where(s.GetLocation()) }), c.pin.GetAlsoSets()...); len(also) > 0 {
		origin = append(origin, fmt.Sprintf("Moving it also changes %s.", text.List(also, 10)))
	}
	for _, m := range c.members {
		if ref := m.ref(); ref.GetHealth() == pawlv1.Health_HEALTH_STALE {
			origin = append(origin, "What runs is not known, as "+m.doubt()+".")
		} else if ref.GetRunning() != "" {
			origin = append(origin, fmt.Sprintf("%s runs %s, and is %s.", m, ref.GetRunning(), strings.ReplaceAll(text.Word(ref.GetHealth(), "HEALTH_"), "-", " ")))
		}
	}
	if lead.source != nil && (lead.image == nil || lead.image.GetWatched()) {
		origin = append(origin, fmt.Sprintf("New %ss are looked for in %s.", c.noun(), lead.source.GetAddress()))
	}
	return origin
}

var explainedKeys = []policy.Key{
	policy.KeySkip, policy.KeyHold, policy.KeyGroup, policy.KeyPreflight, policy.KeyAccept, policy.KeyWindow, policy.KeyMinAge, policy.KeyWaves, policy.KeyDelivery,
	policy.KeyAutoMerge, policy.KeyAutoRollback, policy.KeyIgnoreRollback,
}

// explainPolicy says each setting once, with the clusters and sizes that it is for unless it is for all.
func (c *pinCase) explainPolicy() (sentences []string) {
	clusters := map[string][]string{}
	sizes := map[string][]string{}
	for _, key := range append([]policy.Key{c.members[0].key}, explainedKeys...) {
		for _, m := range c.members {
			for _, size := range policy.Sizes {
				sentence := describeSetting(key, m.terms[size].Settings)
				if sentence != "" && clusters[sentence] == nil {
					sentences = append(sentences, sentence)
				}
				clusters[sentence] = append(clusters[sentence], m.GetCluster())
				sizes[sentence] = append(sizes[sentence], size.String())
			}
		}
	}
	everywhere := lists.Set(lists.Map(c.members, (*member).GetCluster))
	for i, sentence := range sentences {
		if own := lists.Set(clusters[sentence]); len(own) < len(everywhere) {
			sentences[i] += fmt.Sprintf(" This is for %s.", text.List(own, 10))
		}
		if own := lists.Set(sizes[sentence]); len(own) < len(policy.Sizes) {
			sentences[i] += fmt.Sprintf(" This is for %s updates.", strings.Join(own, " and "))
		}
	}
	sentences = append(sentences, c.explainGates()...)
	if !c.isManaged() {
		sentences = append([]string{"None says how it may be updated, so Pawl never writes it."}, sentences...)
	}
	return sentences
}

// explainGates is for what is no setting: the waves and freezes that it is in, and annotations that enforce overrides.
func (c *pinCase) explainGates() (sentences []string) {
	for _, m := range c.members {
		if wave := m.wave; wave != nil {
			sentence := fmt.Sprintf("%s is in the wave %s (%s)", m.GetCluster(), wave.Name, problem.Where(wave.At))
			if wave.Soak > 0 {
				sentence += ", where a version soaks for " + schedule.SpellDuration(wave.Soak)
			}
			sentences = append(sentences, sentence+".")
		}
		for _, size := range policy.Sizes {
			for _, f := range m.terms[size].freezes {
				sentences = append(sentences, fmt.Sprintf("The freeze at %s lasts from %s to %s.", problem.Where(f.At), spellTimeIn(f.span.Start, f.zone), spellTimeIn(f.span.End, f.zone)))
			}
		}
		sentences = append(sentences, lists.Map(m.overridden, func(p *pawlv1.Problem) string { return problem.String(p) + "." })...)
	}
	return lists.Set(sentences)
}

func describeSetting(key policy.Key, settings policy.Settings) string {
	setting := settings[key]
	if setting.Text == "" {
		return ""
	}
	from := fmt.Sprintf("The rule at %s says %s: %s", setting.Origin, key, setting.Text)
	if setting.Annotation != "" {
		from = fmt.Sprintf("The annotation %s at %s says %s", setting.Annotation, setting.Origin, setting.Text)
	} else if setting.At == nil {
		from = "With nothing in git, --policy says " + setting.Text
	}
	if meaning := policy.Describe(key, settings); meaning != "" {
		return from + ", so " + meaning + "."
	}
	return from + "."
}

// explainCandidates folds neighbours whose reasons differ only in their name.
func (c *pinCase) explainCandidates() (fates []*pawlv1.Candidates) {
	add := func(version, reason string, isTaken bool) {
		if n := len(fates); n == 0 || fates[n-1].GetReason() != reason {
			fates = append(fates, &pawlv1.Candidates{Reason: reason, Taken: isTaken})
		}
		last := fates[len(fates)-1]
		last.Count++
		if last.GetCount() <= versionsShown {
			last.Versions = append(last.Versions, version)
		}
	}
	if !c.chose || c.isImage() && !c.followsDigest() && c.ladder == nil {
		return nil
	}
	isBelowTarget := false
	for _, candidate := range c.newer() {
		isTarget := c.decision.GetTarget() == c.spell(candidate)
		add(c.label(candidate), c.fateOf(candidate, isTarget, isBelowTarget), isTarget && c.decision.GetState() == pawlv1.State_STATE_UPDATE)
		isBelowTarget = isBelowTarget || isTarget
	}
	fates = fates[:min(len(fates), maxFates)]
	if c.ladder != nil {
		for _, reason := range slices.Sorted(maps.Keys(c.ladder.Passed)) {
			for _, passed := range slices.Backward(c.ladder.Passed[reason]) {
				add(passed, "it is no candidate, as it has "+reason, false)
			}
		}
	}
	return fates
}

func (c *pinCase) fateOf(candidate *published, isTarget, isBelowTarget bool) string {
	name := c.spell(candidate)
	failed := slices.IndexFunc(c.failed, func(f failure) bool { return f.version == c.label(candidate) })
	reason := c.object(candidate).reason
	switch {
	case reason != "":
	case failed >= 0:
		reason = c.failed[failed].objection
	case isTarget && c.decision.GetState() == pawlv1.State_STATE_UPDATE:
		return "it is taken, as the newest that nothing stands in the way of" + map[pawlv1.Preflight]string{
			pawlv1.Preflight_PREFLIGHT_PASSED: "; preflight passed", pawlv1.Preflight_PREFLIGHT_SKIPPED: "; preflight is off",
			pawlv1.Preflight_PREFLIGHT_UNVERIFIED: "; preflight could not check all of it", pawlv1.Preflight_PREFLIGHT_FAILED: "; its findings are overridden",
		}[c.decision.GetPreflight()]
	case !isTarget && c.offerOf(candidate) != nil:
		reason = c.offerOf(candidate).decision.GetReason()
	case isTarget && c.decision.GetByRequest() && c.timingOf(candidate).isDue():
		return "it is next, and goes by pull request"
	case isTarget && c.decision.GetWaits() != nil && !c.timingOf(candidate).isDue():
		return "it is next, and waits " + c.timingOf(candidate).describe()
	case isTarget:
		return "it is next, and has to wait"
	case !isBelowTarget && c.planned != nil && c.timings[candidate] != nil && (!c.timingOf(candidate).isDue() || c.failed == nil):
		return "it " + c.whyLater(candidate)
	case isBelowTarget:
		return "it is allowed, but " + c.decision.GetTarget() + " is newer"
	default:
		return "it is allowed, but was not tried"
	}
	return strings.Replace(strings.Replace(reason, name+" is", "it is", 1), name+" fails", "it fails", 1)
}

func (c *pinCase) explainOutlook() []string {
	d := c.decision
	reason := strings.TrimSuffix(d.GetReason(), ".") + "."
	if c.History.GetShallow() && d.GetState() == pawlv1.State_STATE_UPDATE {
		return []string{"It seems to be due, but " + Shallow.GetMessage() + "."}
	}
	switch d.GetState() {
	case pawlv1.State_STATE_UPDATE:
		verb := "commits it"
		if c.isDirect() {
			verb = "patches it in the cluster"
		} else if d.GetByRequest() {
			verb = "puts it in a pull request"
		}
		return append([]string{"The next pawl apply, or a running installation's next round, " + verb + "."}, lists.Map(c.remarks, func(remark string) string { return "Note: " + remark + "." })...)
	case pawlv1.State_STATE_CURRENT:
		if c.followsDigest() {
			return []string{"Nothing is due: " + reason, "That changes when another image is pushed under that tag."}
		}
		return []string{"Nothing is due: " + reason, fmt.Sprintf("That changes when a newer %s that the policy allows is published, or when the policy is widened.", c.noun())}
	case pawlv1.State_STATE_WAITING:
		return append([]string{"It is waiting: " + reason}, c.explainWait()...)
	case pawlv1.State_STATE_HELD:
		if c.holdInGit() == "" && c.hold() != "" {
			return []string{"It is " + reason, "It moves again when the suspension ends."}
		}
		return []string{"A person has stopped it: " + reason, "It moves again when that is taken out of git."}
	case pawlv1.State_STATE_BLOCKED:
		if len(c.failed) == 0 && strings.Contains(reason, d.GetWithheld()+" is quarantined") {
			return append([]string{"It is blocked: " + reason}, c.adviseOnQuarantine()...)
		}
		if len(c.failed) == 0 {
			return []string{"It is blocked: " + reason, "It moves by itself once that is mended."}
		}
		summary := "It is blocked, as every newer " + c.noun() + " that is allowed fails preflight."
		return append([]string{summary}, c.adviseOnFailure()...)
	case pawlv1.State_STATE_ERROR:
		return []string{"It cannot be judged: " + reason, "Nothing is written until that is mended. A source that failed is tried again by itself."}
	default:
		return []string{"Pawl does not write it: " + reason}
	}
}

func (c *pinCase) explainWait() []string {
	d := c.decision
	outlook := []string{"It moves by itself if that comes to pass."}
	if d.GetNotBefore() != nil && !d.GetByRequest() {
		outlook[0] = fmt.Sprintf("A running installation commits it on %s, as does any pawl apply while its gates are open.", spellTime(d.GetNotBefore().AsTime()))
	}
	gates := lists.Set(lists.Map(d.GetWaits(), (*pawlv1.Wait).GetGate))
	if slices.Contains(gates, pawlv1.Gate_GATE_PULL_REQUEST) {
		outlook[0] = "It moves when its pull request is merged. Closing that declines the version."
	}
	gates = slices.DeleteFunc(gates, func(gate pawlv1.Gate) bool { return gate == pawlv1.Gate_GATE_PULL_REQUEST })
	if len(gates) > 0 && c.planned != nil {
		lead := c.members[0]
		outlook = append(outlook, fmt.Sprintf("To have an installation take it sooner: pawl approve %s/%s %s --gate %s",
			lead.GetNamespace(), lead.GetName(), lead.given(c.label(c.planned)), strings.ReplaceAll(text.FormatGates(gates), " ", "")))
	}
	return outlook
}

func (c *pinCase) acceptKey() string {
	if c.isImage() {
		return policy.Meaning{Key: policy.KeyAccept, Image: c.members[0].shortName()}.Spell()
	}
	return policy.Meaning{Key: policy.KeyAccept}.Spell()
}
