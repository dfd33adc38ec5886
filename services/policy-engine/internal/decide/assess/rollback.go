package assess

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// Reversal is one pin's part in a rollback.
type Reversal struct {
	Pin *fleet.Pin
	// To is written as the pin would hold it.
	To *pawlv1.Pinned
}

// rollbackTargets has the version that each pin of one rollback goes back to.
type rollbackTargets map[*fleet.Pin]*candidate.Version

// Rollback preflights some reversals that are made together, on today's values. It returns a result for each.
func (a Assessor) Rollback(reversals []Reversal) []Result {
	targets := targetsOf(reversals)
	return lists.Map(reversals, func(reversal Reversal) Result { return a.rollBackPin(reversal.Pin, targets) })
}

func targetsOf(reversals []Reversal) rollbackTargets {
	targets := rollbackTargets{}
	for _, reversal := range reversals {
		targets[reversal.Pin] = reversal.Pin.Unlisted(reversal.To)
	}
	return targets
}

// RollbackRelease is the way back for one release whose chart is rolled back.
type RollbackRelease struct {
	Check Check
	// Rules are strict: even under the mode warn, and even for a lost value, they object to every blocking finding.
	Rules Rules
}

// RollbackReleases returns the releases whose charts some reversals take back, and that preflight renders.
func (a Assessor) RollbackReleases(reversals []Reversal) []RollbackRelease {
	targets := targetsOf(reversals)
	var releases []RollbackRelease
	for _, reversal := range reversals {
		pin := reversal.Pin
		size := candidate.SizeBetween(pin.Kind.PinText(targets[pin]), pin.Current())
		mode := ModeOf(size, pin.Members...)
		if mode == Off || !pin.Kind.ReadsValues() {
			continue
		}
		for _, m := range pin.Members {
			render := a.Renders.For(m)
			if m != render.Chart || m.Index == nil || CheckRenderable(render.Release) != nil {
				continue
			}
			rules := a.rollbackRules(m, targets[pin], max(mode, On))
			releases = append(releases, RollbackRelease{Check: rollbackCheck(render, targets), Rules: rules})
		}
	}
	return releases
}

func (a Assessor) rollbackRules(m *fleet.Member, target *candidate.Version, mode Mode) Rules {
	return Rules{
		Member:     m,
		Release:    a.Renders.For(m).Release,
		Version:    m.TextFor(target),
		Size:       candidate.SizeBetween(m.Pin.Kind.PinText(target), m.Pin.Current()),
		Mode:       mode,
		IsRollback: true,
	}
}

// rollBackPin checks the way back for a pin's members, under the mode of the upgrade that the rollback undoes.
func (a Assessor) rollBackPin(pin *fleet.Pin, targets rollbackTargets) Result {
	skipped := Result{Status: pawlv1.Preflight_PREFLIGHT_SKIPPED}
	if a.Preflights == nil {
		return skipped
	}
	target := targets[pin]
	size := candidate.SizeBetween(pin.Kind.PinText(target), pin.Current())
	mode := ModeOf(size, pin.Members...)
	// No mode lets a rollback go to a version that the cluster could not fetch.
	if mode < On {
		published := Join(lists.Map(pin.Members, func(m *fleet.Member) Result {
			return a.rollbackRules(m, target, On).Apply(a.lookUpTarget(m, target))
		})...)
		if !published.isClear() {
			return published
		}
	}
	if mode == Off {
		return skipped
	}
	return Join(lists.Map(pin.Members, func(m *fleet.Member) Result {
		answer, queries := a.askAboutRollback(m, targets)
		result := a.rollbackRules(m, target, mode).Apply(answer)
		result.History = queries
		return result
	})...)
}

// lookUpTarget asks whether a member's source still has the chart or the image.
func (a Assessor) lookUpTarget(m *fleet.Member, target *candidate.Version) Answer {
	if m.Index == nil {
		return Answer{Error: cmp.Or(m.Pin.WhyUnreadable(m), "the versions of "+m.Subject+" are not known")}
	}
	check := inputOf(m.Pin).lookUp(m, target)
	// The release and its cluster say which signature a chart needs.
	render := a.Renders.For(m)
	check.After = render.Release
	check.Cluster = render.Cluster
	return a.Preflights.Ask(check)
}

func (a Assessor) askAboutRollback(m *fleet.Member, targets rollbackTargets) (Answer, history.Queries) {
	if m.Index == nil || !inputOf(m.Pin).isFetchedByRender() {
		found := a.lookUpTarget(m, targets[m.Pin])
		if found.Verdict == nil || len(found.Verdict.GetFindings()) > 0 || !m.IsRendered {
			return found, nil
		}
	}
	render := a.Renders.For(m)
	if err := CheckRenderable(render.Release); err != nil {
		return NotCompared(err.Error()), nil
	}
	check := rollbackCheck(render, targets)
	answer := a.Preflights.Ask(check)
	var queries history.Queries
	if why := whyNeverApplied(render, answer); why != "" && check.To != check.From {
		answer, queries = a.compareWithPrevious(render.Chart, check, answer, why)
	}
	answer = withoutOtherPins(answer, m.Pin)
	answer.Verdict = proto.CloneOf(answer.Verdict)
	// A value or a patch that fits only the newer chart had no effect before the upgrade either. Package rollback sees
	// to a value that the older chart reads under another name.
	for _, finding := range answer.Verdict.GetFindings() {
		isLostPatch := finding.GetCheck() == string(preflight.LostPatch)
		finding.Blocking = finding.GetBlocking() && !isLostValue(finding) && !isLostPatch
	}
	return answer, queries
}

// rollbackCheck compares a release with what all the pins that go back would make of it.
func rollbackCheck(render *fleet.Render, targets rollbackTargets) Check {
	check := newCheck(render)
	check.From = RunningArchive(render.Chart, render.Release)
	check.To = check.From
	for _, input := range render.InputPins {
		target := targets[input]
		if target == nil || input.Primary().Index == nil {
			continue
		}
		addMove(&check, render, input, target)
		if input == render.Chart.Pin {
			check.To = freshArchive(render.Chart, input.Kind.PinText(target), target.Digest())
		}
	}
	return check
}

// BlamesValues reports whether a finding says that a chart does not read the values, or does not accept them.
func BlamesValues(finding *pawlv1.Finding) bool {
	checks := []string{string(preflight.LostValue), string(preflight.Schema), string(preflight.Render)}
	return finding.GetBlocking() && slices.Contains(checks, finding.GetCheck())
}

func isLostValue(finding *pawlv1.Finding) bool {
	return finding.GetCheck() == string(preflight.LostValue)
}

// whyNeverApplied says why the cluster cannot have applied the chart version that git has for a release, given the
// answer to a comparison with that version. It returns "" if the version may be running.
func whyNeverApplied(render *fleet.Render, answer Answer) string {
	chart := render.Chart
	if answer.Verdict.GetNotCompared() == "" || hasRunCurrentVersion(chart) {
		return ""
	}
	hasStaleValues := render.Release.GetHasLiveValues() && chart.StaleReason() != ""
	if failure := answer.Verdict.GetBrokenCurrent(); failure != "" && !chart.HasUnknownValues && !hasStaleValues {
		return fmt.Sprintf("it does not render (%s)", failure)
	}
	// A version that is listed, or that the cluster has tried, was published once.
	wasTried := candidate.IsSameVersion(chart.Attempted().GetVersion(), chart.Version)
	if answer.IsCurrentMissing && !wasTried && chart.Index != nil && listedArchive(chart, chart.Version, "") == nil {
		return "its source does not have it"
	}
	return ""
}

// hasRunCurrentVersion reports whether the cluster has ever reported the chart version in git as deployed.
func hasRunCurrentVersion(chart *fleet.Member) bool {
	if candidate.IsSameVersion(chart.Running(), chart.Version) {
		return true
	}
	return slices.ContainsFunc(chart.Health().GetHealthyPeriods(), func(period *pawlv1.HealthyPeriod) bool {
		return period.GetField() == "" && candidate.IsSameVersion(period.GetVersion().GetVersion(), chart.Version)
	})
}

// compareWithPrevious repeats the check of a rollback from a chart version that was never applied. The cluster still
// runs the version before that, so the target is compared with that version. If there is none, the first answer stands.
func (a Assessor) compareWithPrevious(
	chart *fleet.Member, check Check, first Answer, why string,
) (Answer, history.Queries) {
	raise, queries := a.History.LastRaise(chart)
	if queries.ArePending() {
		return Answer{}, queries
	}
	// After a step down, the cluster may still run the higher version.
	if raise.Move == nil || raise.CameDown {
		return first, queries
	}
	previous := chart.Pin.Unlisted(chart.AsWritten(raise.Move.GetFrom()))
	check.From = freshArchive(chart, chart.Pin.Kind.PinText(previous), previous.Digest())
	answer := a.Preflights.Ask(check)
	if answer.Verdict == nil {
		return answer, queries
	}
	note := fmt.Sprintf("%s cannot have been applied, as %s, so the cluster is assumed to run %s",
		chart.Version, why, raise.Move.GetFrom().GetVersion())
	answer.Verdict = proto.CloneOf(answer.Verdict)
	answer.Verdict.Unverified = slices.Insert(answer.Verdict.GetUnverified(), 0, note)
	return answer, queries
}

// Refusal says why a rollback must not go ahead unless it is forced, or returns "".
func (r Result) Refusal() string {
	if r.Objection == "" && r.Error != "" {
		return "its preflight could not be made: " + r.Error
	}
	return r.Objection
}

// RollbackRemarks are what the commit of a rollback says of its preflight.
func (r Result) RollbackRemarks() []string {
	var unread []string
	for _, finding := range r.Findings {
		if isLostValue(finding) {
			unread = append(unread, finding.GetPath())
		}
	}
	if len(unread) == 0 {
		return r.Remarks()
	}
	return append(r.Remarks(), "the older chart does not read "+text.List(lists.Set(unread), 5))
}
