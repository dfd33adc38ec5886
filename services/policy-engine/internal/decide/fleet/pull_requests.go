package fleet

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// Topic is what the versions in a pull request are matched to pins by, because the ids of pins change with the fleet.
type Topic struct {
	Kind       pawlv1.PinKind
	Name, Wave string
}

// TopicOf returns the topic of a version in a pull request's marker.
func TopicOf(version *pawlv1.Proposed) Topic {
	return Topic{Kind: version.GetKind(), Name: version.GetName(), Wave: version.GetWave()}
}

// Topic returns the topic of the pin's pull requests.
func (p *Pin) Topic() Topic {
	return Topic{Kind: p.Spec.GetKind(), Name: p.Name(), Wave: LastWave(p).Name}
}

// Proposed is one version in a known pull request.
type Proposed struct {
	Version     *pawlv1.Proposed
	PullRequest *pawlv1.PullRequest
}

func (b *builder) addPullRequests() {
	for _, repository := range b.fleet.Repositories {
		b.addPullRequestsOf(repository)
	}
}

// proposedIn returns the versions in a repository's pull requests, by topic.
func (b *builder) proposedIn(repository *Repository) map[Topic][]*Proposed {
	if known := b.proposed[repository]; known != nil {
		return known
	}
	byTopic := map[Topic][]*Proposed{}
	for _, pullRequest := range b.fleet.PullRequestsOf(repository).GetRequests() {
		for _, version := range pullRequest.GetMarker().GetVersions() {
			topic := TopicOf(version)
			byTopic[topic] = append(byTopic[topic], &Proposed{Version: version, PullRequest: pullRequest})
		}
	}
	b.proposed[repository] = byTopic
	return byTopic
}

// addPullRequestsOf gives a repository's pull requests to the pins in that repository.
func (b *builder) addPullRequestsOf(repository *Repository) {
	byTopic := b.proposedIn(repository)
	if len(byTopic) == 0 {
		return
	}
	for _, pin := range b.fleet.Pins {
		for _, proposed := range byTopic[pin.Topic()] {
			if pin.Repository == repository && proposed.Concerns(pin) {
				pin.Proposed = append(pin.Proposed, proposed)
			}
		}
	}
}

// IsOpen reports whether a pull request is open.
func IsOpen(pullRequest *pawlv1.PullRequest) bool {
	return pullRequest.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN
}

// IsDeclined reports whether a person has closed a pull request without merging it.
func IsDeclined(pullRequest *pawlv1.PullRequest) bool {
	return pullRequest.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
}

// NamePullRequest names a pull request for people.
func NamePullRequest(pullRequest *pawlv1.PullRequest) string {
	return fmt.Sprintf("pull request %d (%s)", pullRequest.GetNumber(), pullRequest.GetUrl())
}

// shortIDLength is how much of a pin's id a pull request records.
const shortIDLength = 6

// ShortID returns the pin's id as a pull request's marker has it.
func (p *Pin) ShortID() string { return p.ID()[:min(len(p.ID()), shortIDLength)] }

// IsRollback reports whether the pull request is for a rollback.
func (p *Proposed) IsRollback() bool { return p.PullRequest.GetMarker().GetRollback() }

// Includes reports whether the pull request moves a pin. A marker that had no room for ids includes every pin.
func (p *Proposed) Includes(pin *Pin) bool {
	ids := p.Version.GetPins()
	return len(ids) == 0 || slices.Contains(ids, pin.ShortID())
}

// Concerns reports whether the version is for one of the applications of a pin that has the same topic. Unlike the
// pin's id, its applications stay the same when the wave gets another cluster.
func (p *Proposed) Concerns(pin *Pin) bool {
	names := p.Version.GetApplications()
	if len(names) == 0 || slices.Contains(p.Version.GetPins(), pin.ShortID()) {
		return true
	}
	return slices.ContainsFunc(pin.Members, func(m *Member) bool {
		return slices.Contains(names, m.Application) || slices.Contains(names, m.QualifiedName())
	})
}

// Gives reports whether a member with that version format would get, or has got, a version from the pull request.
func (p *Proposed) Gives(format candidate.VersionFormat, version *pawlv1.Pinned) bool {
	if digest := p.Version.GetDigest(); digest != "" {
		return digest == candidate.BareDigest(version.GetDigest())
	}
	return format.Apply(p.Version.GetTo()) == version.GetVersion()
}

// IndexAmong returns the position of the proposed version among a pin's candidates, or -1.
func (p *Proposed) IndexAmong(pin *Pin, candidates []*candidate.Version) int {
	primary := pin.Primary()
	return slices.IndexFunc(candidates, func(version *candidate.Version) bool {
		return p.Gives(primary.Format, primary.PinnedFor(version))
	})
}

// WouldMove reports whether the proposed version would still move a pin.
func (p *Proposed) WouldMove(pin *Pin) bool {
	primary := pin.Primary()
	if p.Gives(primary.Format, primary.Pinned()) {
		return false
	}
	if p.IsRollback() {
		return slices.Contains(p.Version.GetFrom(), pin.Current())
	}
	return !pin.Kind.Outranks(primary.Pinned(), &pawlv1.Pinned{Version: primary.Format.Apply(p.Version.GetTo())})
}

// IsOpenFor reports whether the pull request is open, includes a pin, and would still move the pin.
func (p *Proposed) IsOpenFor(pin *Pin) bool {
	return IsOpen(p.PullRequest) && p.Includes(pin) && p.WouldMove(pin)
}

// IsFix reports whether a pull request took the route of fixes.
func IsFix(pullRequest *pawlv1.PullRequest) bool {
	marker := pullRequest.GetMarker()
	return (marker.GetFix() || marker.GetDraft()) && !marker.GetRollback()
}

// OpenFixRequest returns the version that an open pull request on the route of fixes has for the pin, or nil.
func (p *Pin) OpenFixRequest() *Proposed {
	for _, proposed := range p.Proposed {
		if IsFix(proposed.PullRequest) && proposed.IsOpenFor(p) {
			return proposed
		}
	}
	return nil
}
