package decide

import (
	"cmp"
	"fmt"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// maxYoungTags bounds the tags, too young to be taken, whose digests are watched for one pin.
const maxYoungTags = 20

// checkReadiness returns the versions that go on to the gates. It returns a choice instead if no version is left, if
// the pin cannot be edited safely, or if something must be known first.
func checkReadiness(in pinInput, allowed allowedVersions) (allowedVersions, *choice, Dependencies) {
	pin := in.pin
	if len(allowed.versions) == 0 {
		return allowed, new(withoutAllowedVersion(pin, allowed)), Dependencies{}
	}
	allowed, refusal := requireSafeEdit(pin, allowed)
	if refusal != nil {
		return allowed, refusal, Dependencies{}
	}
	newest := pin.Kind.Label(allowed.versions[0])
	if awaited := awaitedFromClusters(pin); awaited != "" {
		reason := fmt.Sprintf("%s waits for %s", newest, awaited)
		return allowed, new(newChoice(pin, pawlv1.State_STATE_WAITING, reason)), Dependencies{}
	}
	byPullRequest := in.filter().route != fleet.ByCommit
	depends := Dependencies{ReadsPullRequests: byPullRequest || gate.SoaksAfterMerge(pin)}
	if byPullRequest && in.forge.obstacle != "" {
		return allowed, new(in.forge.block(newChoice(pin, pawlv1.State_STATE_BLOCKED, ""), newest)), depends
	}
	if obstacle := in.forge.whyUnknown(); obstacle != nil && depends.ReadsPullRequests {
		return allowed, new(stoppedBy(pin, obstacle)), depends
	}
	watched, isPending := watchYoungTags(in, allowed.versions)
	depends = depends.and(watched)
	if isPending {
		obstacle := candidate.Pending("the digests of its newest tags have not been read yet")
		return allowed, new(stoppedBy(pin, obstacle)), depends
	}
	return allowed, nil, depends
}

func withoutAllowedVersion(pin *fleet.Pin, allowed allowedVersions) choice {
	switch reason := allowed.excluded.reason; allowed.excluded.cause {
	case noObjection:
		return newChoice(pin, pawlv1.State_STATE_CURRENT, pin.Kind.WhyNothingNewer())
	case onHold:
		return newChoice(pin, pawlv1.State_STATE_HELD, reason)
	case undeliverable, quarantined, impassable:
		blocked := newChoice(pin, pawlv1.State_STATE_BLOCKED, reason)
		blocked.withheld = pin.Kind.PinText(allowed.excludedVersion)
		blocked.quarantined = allowed.barredVersion(pin)
		return blocked
	default:
		return newChoice(pin, pawlv1.State_STATE_CURRENT, reason)
	}
}

// requireSafeEdit drops the versions whose commit would change several waves at once. It returns a blocked choice if
// no version is left, or if the pin must not be edited at all.
func requireSafeEdit(pin *fleet.Pin, allowed allowedVersions) (allowedVersions, *choice) {
	spansWaves := map[policy.Size]string{}
	for _, size := range policy.Sizes {
		spansWaves[size] = gate.WhySpansWaves(pin.CommitGroup.Pins, size)
	}
	whySpansWaves := func(version *candidate.Version) string { return spansWaves[pin.Kind.SizeOf(version)] }
	newest := allowed.versions[0]
	label := pin.Kind.Label(newest)
	safe := allowed.without(func(version *candidate.Version) bool { return whySpansWaves(version) != "" })
	if unsafe := pin.WhyUnsafe(); unsafe != "" || len(safe.versions) == 0 {
		reason := fmt.Sprintf("%s is allowed, but %s", label, cmp.Or(unsafe, whySpansWaves(newest)))
		blocked := newChoice(pin, pawlv1.State_STATE_BLOCKED, reason)
		blocked.withheld = label
		return safe, &blocked
	}
	if safe.versions[0] != newest {
		safe.excluded = undeliverable.because("%s is allowed, but %s", label, whySpansWaves(newest))
		safe.excludedVersion = newest
	}
	return safe, nil
}

// awaitedFromClusters completes "1.2.3 waits for ...", or returns "".
func awaitedFromClusters(pin *fleet.Pin) string {
	for _, m := range pin.Members {
		if values := m.AwaitedValues(); values != "" {
			return values
		}
	}
	for _, m := range pin.Members {
		if recovery := history.AwaitedRecovery(m); recovery != "" {
			return recovery
		}
	}
	return ""
}

// watchYoungTags requests the digests of tags that are too young, so that a tag that is replaced while it ages is
// noticed.
func watchYoungTags(in pinInput, versions []*candidate.Version) (depends Dependencies, isPending bool) {
	watched := 0
	for _, version := range versions {
		update := in.update(in.pin, version)
		until := in.gates.TooYoungUntil(update)
		if until.IsZero() || watched == maxYoungTags {
			continue
		}
		watched++
		result := in.assessor.ReadAges(update)
		depends.Digests = append(depends.Digests, result.Digests...)
		if result.IsPending {
			isPending = true
			depends.ValidUntil = schedule.Earlier(depends.ValidUntil, until)
		}
	}
	return depends, isPending
}

// forgeStatus is what is known of the list of pull requests. The zero value is a list that has not been read.
type forgeStatus struct {
	isRead bool
	// err says why the list could not be read, and obstacle why no pull request can be opened until a person acts.
	err, obstacle string
}

// whyUnknown returns an obstacle unless the list has been read.
func (f forgeStatus) whyUnknown() *candidate.Obstacle {
	switch {
	case !f.isRead:
		return candidate.Pending("the pull requests have not been read yet")
	case f.err != "":
		return candidate.Failed("cannot read the pull requests: " + f.err)
	}
	return nil
}

// block returns a choice with a version withheld, because no pull request can be opened for the version.
func (f forgeStatus) block(c choice, version string) choice {
	c.target = ""
	c.withheld = version
	reason := fmt.Sprintf("%s is allowed, but it goes by pull request, and %s", version, f.obstacle)
	return c.withState(pawlv1.State_STATE_BLOCKED, reason)
}
