package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// describeOutlook says what happens to a pin now, and what would change that.
func describeOutlook(round *decide.Round, final propose.FinalPin) []string {
	pin := final.Pin
	shown := final.Shown
	reason := strings.TrimSuffix(shown.Decision.GetReason(), ".") + "."
	switch shown.Decision.GetState() {
	case pawlv1.State_STATE_UPDATE:
		if round.Fleet.Inputs.History.GetShallow() {
			return []string{"It seems to be due, but " + fleet.ShallowHistory.GetMessage() + "."}
		}
		return describeDue(pin, shown)
	case pawlv1.State_STATE_CURRENT, pawlv1.State_STATE_DECLINED:
		return []string{"Nothing is due: " + reason, describeNextChange(pin)}
	case pawlv1.State_STATE_WAITING:
		return append([]string{"It is waiting: " + reason}, adviseOnWait(pin, shown)...)
	case pawlv1.State_STATE_HELD:
		if pin.WhyHeldInGit() == "" && pin.WhyHeld() != "" {
			return []string{"It is " + reason, "It moves again when the suspension ends."}
		}
		return []string{"A person has stopped it: " + reason, "It moves again when that setting is removed from git."}
	case pawlv1.State_STATE_BLOCKED:
		return describeBlocked(round.History, pin, shown, reason)
	case pawlv1.State_STATE_ERROR:
		return []string{
			"It cannot be decided: " + reason,
			"Nothing is written until that error is fixed. A source that failed is tried again by itself.",
		}
	default:
		return []string{"Pawl does not write it: " + reason}
	}
}

func describeDue(pin *fleet.Pin, shown *decide.RouteDecision) []string {
	action := "commits it"
	if pin.IsDirect() {
		action = "patches it in the cluster"
	} else if shown.Decision.GetByRequest() {
		action = "puts it in a pull request"
	}
	sentences := []string{"The next pawl apply, or a running installation's next round, " + action + "."}
	for _, remark := range shown.Remarks {
		sentences = append(sentences, "Note: "+remark+".")
	}
	return sentences
}

func describeNextChange(pin *fleet.Pin) string {
	if pin.Kind.FollowsDigest() {
		return "That changes when another image is pushed under that tag."
	}
	return fmt.Sprintf("That changes when a newer %s that the policy allows is published, "+
		"or when the policy is widened.", pin.Kind.Noun())
}

func adviseOnWait(pin *fleet.Pin, shown *decide.RouteDecision) []string {
	decision := shown.Decision
	gates := lists.Set(lists.Map(decision.GetWaits(), (*pawlv1.Wait).GetGate))
	next := "It moves by itself when that wait ends."
	if slices.Contains(gates, pawlv1.Gate_GATE_PULL_REQUEST) {
		next = "It moves when its pull request is merged. Closing the pull request declines the version."
	} else if decision.GetNotBefore() != nil && !decision.GetByRequest() {
		next = fmt.Sprintf("A running installation commits it on %s, as does any pawl apply while its gates are open.",
			fleet.FormatTime(decision.GetNotBefore().AsTime()))
	}
	approvable := slices.DeleteFunc(gates, func(gate pawlv1.Gate) bool { return gate == pawlv1.Gate_GATE_PULL_REQUEST })
	if len(approvable) == 0 || shown.Planned == nil {
		return []string{next}
	}
	primary := pin.Primary()
	version := primary.Format.Apply(pin.Kind.Label(shown.Planned))
	gateList := strings.ReplaceAll(text.FormatGates(approvable), " ", "")
	return []string{next, fmt.Sprintf("To have an installation take it sooner: pawl approve %s %s --gate %s",
		primary.QualifiedName(), version, gateList)}
}

func describeBlocked(reader *history.Reader, pin *fleet.Pin, shown *decide.RouteDecision, reason string) []string {
	withheld := shown.Decision.GetWithheld()
	step := pin.Step
	hasNextSeries := step != nil && step.Next != step.Current
	switch {
	case len(shown.Rejected) > 0:
		summary := "It is blocked, as every newer " + pin.Kind.Noun() + " that is allowed fails preflight."
		if hasNextSeries {
			summary += fmt.Sprintf(" Nothing after %s is tried, because of %s.", step.Next, step)
		}
		return append([]string{summary}, adviseOnPreflight(pin, shown.Decision)...)
	case hasNextSeries && strings.Contains(reason, step.String()):
		return []string{"It is blocked: " + reason, adviseOnStep(pin, withheld, reason)}
	case strings.Contains(reason, withheld+" is quarantined"):
		return append([]string{"It is blocked: " + reason}, adviseOnQuarantine(reader, pin, withheld)...)
	}
	return []string{"It is blocked: " + reason, "It moves by itself once that is fixed."}
}

// adviseOnStep says what would move a pin that may take no version of its next series.
func adviseOnStep(pin *fleet.Pin, withheld, reason string) string {
	advice := fmt.Sprintf("It moves by itself once it may take a %s of %s.", pin.Kind.Noun(), pin.Step.Next)
	if strings.Contains(reason, withheld+" is quarantined") {
		accept := pin.Kind.AnnotationKey(policy.KeyAccept)
		advice += fmt.Sprintf(" To lift the quarantine, set %s: %q.", accept, withheld)
	}
	return advice + " To skip that series, write a later version by hand."
}

// adviseOnPreflight says how to get past preflight. The current version runs with any new values until the pin moves,
// so the advice must not be an edit that suits only the new version.
func adviseOnPreflight(pin *fleet.Pin, decision *pawlv1.Decision) []string {
	noun := pin.Kind.Noun()
	accept := fmt.Sprintf("set %s: %q.", pin.Kind.AnnotationKey(policy.KeyAccept), decision.GetWithheld())
	if decision.GetPreflight() == pawlv1.Preflight_PREFLIGHT_UNVERIFIED {
		return []string{fmt.Sprintf("It moves by itself once preflight has the evidence that it lacks. "+
			"To take a %s without that, %s", noun, accept)}
	}
	advice := []string{fmt.Sprintf(
		"It moves by itself when a %s that passes is published. To take a failing one anyway, %s", noun, accept)}
	blamesValue := func(finding *pawlv1.Finding) bool { return finding.GetBlocking() && finding.GetPath() != "" }
	if !pin.Kind.ReadsValues() || !slices.ContainsFunc(decision.GetFindings(), blamesValue) {
		return advice
	}
	if decision.GetFix().GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED {
		return append(advice, fmt.Sprintf("To write %s and the edit of its values into a checkout: pawl fix %s --to %s",
			decision.GetFix().GetVersion(), pin.Primary().QualifiedName(), decision.GetFix().GetVersion()))
	}
	return append(advice,
		"If the new version needs other values, change them in the same commit as the version, "+
			"and test that with pawl check.",
		fmt.Sprintf("Do not rename a key ahead of the version: %s still reads the old key. "+
			"Adding the new key beside the old one keeps both working.", decision.GetCurrent()))
}

// adviseOnQuarantine says what would move a pin whose withheld version is quarantined.
func adviseOnQuarantine(reader *history.Reader, pin *fleet.Pin, withheld string) []string {
	kind := pin.Kind
	noun := kind.Noun()
	lift := fmt.Sprintf("To lift the quarantine, set %s: %q, which frees only that %s.",
		kind.AnnotationKey(policy.KeyAccept), withheld[strings.Index(withheld, "@")+1:], noun)
	var quarantine *history.Quarantine
	for _, version := range kind.Newer() {
		if kind.PinText(version) == withheld {
			quarantine = reader.Barring(pin.Primary(), version)
			break
		}
	}
	if quarantine == nil || quarantine.Above == nil {
		return []string{fmt.Sprintf("It moves by itself when a newer %s is published. %s", noun, lift)}
	}
	bad := quarantine.Bad().GetVersion()
	advice := []string{fmt.Sprintf("It moves by itself when an allowed %s above %s is published. %s", noun, bad, lift)}
	if pin.Primary().Index.Find(bad) == nil {
		advice = append(advice, fmt.Sprintf(
			"Its source does not list %s. If that was a typing error, or a %s from another source, set %s: %q.",
			bad, noun, kind.AnnotationKey(policy.KeyIgnoreRollback), bad))
	}
	return advice
}
