package matrix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Pin is the decision about a chart or an image, as it applies to one release.
type Pin struct {
	// ID is the decision's id.
	ID      string `json:"decision"`
	Image   string `json:"image,omitempty"`
	Version string `json:"version"`
	// Digest is the digest in git, if there is one.
	Digest string `json:"digest,omitempty"`
	// Label is the version as people are shown it. It has a short digest if the version alone does not say what runs.
	Label string `json:"-"`
	// Target is the version that is due, waits, is blocked or is declined.
	Target string `json:"target,omitempty"`
	State  State  `json:"state"`
	// IsStuck is true if time alone will not move the pin.
	IsStuck bool `json:"stuck,omitempty"`
	// Cause says what an update that is waiting or due is stuck behind, unless the decision's reason says so.
	Cause string `json:"cause,omitempty"`

	Decision *pawlv1.Decision `json:"-"`
	release  *pawlv1.ReleaseRef
}

// namedVersion is a version of a chart or an image.
type namedVersion struct{ name, version string }

// pinMaker makes the pins of one round.
type pinMaker struct {
	stuck *stuckFinder
	// hasSeveralDigests is true for a version that not all pins give the same digest.
	hasSeveralDigests map[namedVersion]bool
}

func newPinMaker(repository string, decisions []*pawlv1.Decision, failures []WriteFailure) pinMaker {
	maker := pinMaker{
		stuck:             newStuckFinder(repository, decisions, failures),
		hasSeveralDigests: map[namedVersion]bool{},
	}
	lastDigests := map[namedVersion]string{}
	for _, decision := range decisions {
		key := namedVersion{name: decision.GetName(), version: decision.GetCurrent()}
		if last, isSeen := lastDigests[key]; isSeen && last != decision.GetCurrentDigest() {
			maker.hasSeveralDigests[key] = true
		}
		lastDigests[key] = decision.GetCurrentDigest()
	}
	return maker
}

func (m pinMaker) newPin(decision *pawlv1.Decision, release *pawlv1.ReleaseRef) Pin {
	found := m.stuck.progressOf(decision)
	pin := Pin{
		ID:       decision.GetId(),
		Image:    release.GetImage(),
		Version:  decision.GetCurrent(),
		Digest:   decision.GetCurrentDigest(),
		Label:    decision.GetCurrent(),
		Target:   cmp.Or(decision.GetTarget(), decision.GetWithheld()),
		State:    StateOf(decision),
		IsStuck:  found.isStuck,
		Cause:    found.cause,
		Decision: decision,
		release:  release,
	}
	if pin.State == Declined && pin.Target == "" {
		pin.Target = decision.GetDeclined().GetVersion()
	}
	keepsTag := pin.Target == pin.Version
	if keepsTag {
		pin.Target = text.WithDigest(pin.Target, decision.GetTargetDigest())
	}
	isMovingTag := !strings.ContainsAny(pin.Version, "0123456789")
	if keepsTag || isMovingTag || m.hasSeveralDigests[namedVersion{name: decision.GetName(), version: pin.Version}] {
		pin.Label = text.WithDigest(pin.Version, pin.Digest)
	}
	return pin
}

// NeedsAttention reports whether the pin has an update that is due or waiting, or is stuck.
func (p Pin) NeedsAttention() bool { return compareUrgency(p.State, Update) <= 0 }

// Urgency returns Stuck for an update that is waiting or due but cannot go on. Otherwise it returns the pin's state.
func (p Pin) Urgency() State {
	if p.IsStuck && (p.State == Waiting || p.State == Update) {
		return Stuck
	}
	return p.State
}

// Reason returns the decision's reason, followed by what the update is stuck behind.
func (p Pin) Reason() string {
	switch {
	case p.Urgency() != Stuck:
		return p.Decision.GetReason()
	case p.Cause == "":
		return p.Decision.GetReason() + "; stuck until a person acts"
	}
	return p.Decision.GetReason() + "; stuck, as " + p.Cause
}

// Objections returns what stands against the pin's newer versions, apart from preflight's findings.
func (p Pin) Objections() []string {
	var objections []string
	hasBlockingFinding := slices.ContainsFunc(p.Decision.GetFindings(), (*pawlv1.Finding).GetBlocking)
	isExplainedByFindings := p.State == Blocked && hasBlockingFinding
	if p.IsStuck && !isExplainedByFindings {
		objections = append(objections, p.Reason())
	}
	for _, other := range []string{p.Decision.GetQuarantined().GetReason(), p.Decision.GetFailure()} {
		if !strings.Contains(strings.Join(objections, " "), other) {
			objections = append(objections, other)
		}
	}
	return objections
}

// NewerVersions returns the versions that the decision names, other than the version in git: the target first, then
// those that are blocked, quarantined or declined, and then the latest.
func (p Pin) NewerVersions() []string {
	named := []string{p.Decision.GetTarget(), p.Decision.GetWithheld(), p.Decision.GetFix().GetVersion()}
	for _, finding := range p.Decision.GetFindings() {
		named = append(named, finding.GetVersion())
	}
	named = append(named,
		p.Decision.GetQuarantined().GetVersion(), p.Decision.GetDeclined().GetVersion(), p.Decision.GetLatest())
	var versions []string
	for _, version := range named {
		if version != "" && version != p.Version && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return versions
}
