package report

import (
	"cmp"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Decision is one pin's state, its target and the reason.
type Decision struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Source string `json:"source"`
	Location
	Current       string          `json:"current"`
	Target        string          `json:"target,omitempty"`
	Latest        string          `json:"latest,omitempty"`
	CurrentDigest string          `json:"currentDigest,omitempty"`
	TargetDigest  string          `json:"targetDigest,omitempty"`
	State         string          `json:"state"`
	Reason        string          `json:"reason"`
	Policy        string          `json:"policy,omitempty"`
	NotBefore     time.Time       `json:"notBefore,omitzero"`
	Preflight     string          `json:"preflight"`
	Releases      []PinnedRelease `json:"releases"`
	Findings      []Finding       `json:"findings"`
	Unverified    []string        `json:"unverified,omitempty"`
	// Repository is the root of the pin's fleet, and PinRepository is the repository that has the pin's file.
	Repository    string `json:"-"`
	PinRepository string `json:"repository"`
	// Gates lists the gates that a waiting pin has not passed yet.
	Gates []Gate `json:"gates,omitempty"`
	Wave  string `json:"wave,omitempty"`
	// Ungated is true if no earlier wave has the pin's release.
	Ungated  bool `json:"ungated,omitempty"`
	Rollback bool `json:"rollback,omitempty"`
	// Failure is set if a cluster reports that the upgrade to the current version has failed.
	Failure string `json:"failure,omitempty"`
	// Delivery is "pull-request" if the target is delivered by a pull request, and otherwise empty.
	Delivery     string           `json:"delivery,omitempty"`
	PullRequests []PullRequestRef `json:"pullRequests,omitempty"`
	// Declined is the closed pull request that declines a newer version.
	Declined PullRequestRef `json:"declined,omitzero"`
	// DecidedAt is when an input of the decision last changed.
	DecidedAt time.Time `json:"judgedAt,omitzero"`
	FixResult

	state pawlv1.State
}

// Gate is a condition that an update is waiting for.
type Gate struct {
	Gate   string    `json:"gate"`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
}

// PullRequestRef identifies a pull request, and the version that it has for a pin.
type PullRequestRef struct {
	Number  int    `json:"number"`
	URL     string `json:"url"`
	Version string `json:"version"`
}

// PinnedRelease is a release that a pin feeds. For an image's pin it may be a workload instead.
type PinnedRelease struct {
	ReleaseRef
	// Kind, Image and Path are set only for an image's pin.
	Kind  string `json:"kind,omitempty"`
	Image string `json:"image,omitempty"`
	Path  string `json:"path,omitempty"`
	// Running, Health and HealthReason are set only if the cluster is observed.
	Running      string `json:"running,omitempty"`
	Health       string `json:"health,omitempty"`
	HealthReason string `json:"healthReason,omitempty"`

	commonName string
}

func newDecision(decision *pawlv1.Decision, repository string) Decision {
	delivery := ""
	if decision.GetByRequest() {
		delivery = "pull-request"
	}
	return Decision{
		ID:            decision.GetId(),
		Kind:          text.Word(decision.GetKind(), "PIN_KIND_"),
		Name:          decision.GetName(),
		Source:        decision.GetSource(),
		Location:      newLocation(decision.GetLocation()),
		Current:       decision.GetCurrent(),
		Target:        decision.GetTarget(),
		Latest:        decision.GetLatest(),
		CurrentDigest: decision.GetCurrentDigest(),
		TargetDigest:  decision.GetTargetDigest(),
		State:         text.Word(decision.GetState(), "STATE_"),
		Reason:        decision.GetReason(),
		Policy:        decision.GetPolicy(),
		NotBefore:     toTime(decision.GetNotBefore()),
		Preflight:     text.Word(decision.GetPreflight(), "PREFLIGHT_"),
		Releases:      lists.Map(decision.GetReleases(), newPinnedRelease),
		Findings:      lists.Map(decision.GetFindings(), newFinding),
		Unverified:    decision.GetUnverified(),
		Repository:    repository,
		PinRepository: cmp.Or(repopath.Member(decision.GetLocation().GetFile()), repository),
		Gates:         lists.Map(decision.GetWaits(), newGate),
		Wave:          decision.GetWave(),
		Ungated:       decision.GetUngated(),
		Rollback:      decision.GetRollback(),
		Failure:       decision.GetFailure(),
		Delivery:      delivery,
		PullRequests:  lists.Map(decision.GetPullRequests(), newPullRequestRef),
		Declined:      newPullRequestRef(decision.GetDeclined()),
		DecidedAt:     toTime(decision.GetJudgedAt()),
		FixResult:     newFixResult(decision.GetFix()),
		state:         decision.GetState(),
	}
}

func newGate(wait *pawlv1.Wait) Gate {
	return Gate{
		Gate:   text.Word(wait.GetGate(), "GATE_"),
		Until:  toTime(wait.GetUntil()),
		Reason: "waits " + wait.GetReason(),
	}
}

func newPullRequestRef(ref *pawlv1.PullRequestRef) PullRequestRef {
	return PullRequestRef{Number: int(ref.GetNumber()), URL: ref.GetUrl(), Version: ref.GetVersion()}
}

func newPinnedRelease(ref *pawlv1.ReleaseRef) PinnedRelease {
	release := PinnedRelease{
		ReleaseRef: ReleaseRef{
			Cluster:   ref.GetCluster(),
			Namespace: ref.GetNamespace(),
			Name:      ref.GetName(),
			Chart:     ref.GetChart(),
			Source:    ref.GetSource(),
			Tool:      toolNames[ref.GetTool()],
		},
		commonName: ref.GetCommonName(),
		Kind:       ref.GetKind(),
		Image:      ref.GetImage(),
		Path:       ref.GetPath(),
	}
	if ref.GetHealth() != pawlv1.Health_HEALTH_UNSPECIFIED {
		release.Running = ref.GetRunning()
		release.Health = text.Word(ref.GetHealth(), "HEALTH_")
		release.HealthReason = ref.GetHealthReason()
	}
	return release
}

func (d Decision) clusters() []string {
	return lists.Set(lists.Map(d.Releases, func(release PinnedRelease) string { return release.Cluster }))
}

// displayVersions returns the current and the target version. If only the digest changes, both include their digest.
func (d Decision) displayVersions() (current, target string) {
	if d.Current != d.Target || d.TargetDigest == "" {
		return d.Current, d.Target
	}
	return text.WithDigest(d.Current, d.CurrentDigest), text.WithDigest(d.Target, d.TargetDigest)
}

// runningVersions formats the versions that the pin's observed clusters run. A version that is not healthy is followed
// by its health. The result is empty if no cluster is observed.
func (d Decision) runningVersions() string {
	var versions []string
	for _, release := range d.Releases {
		switch release.Health {
		case "":
			// The cluster is not observed.
		case "healthy":
			versions = append(versions, cmp.Or(release.Running, "?"))
		default:
			versions = append(versions, release.Running+"("+release.Health+")")
		}
	}
	return compactList(lists.Set(versions))
}

// blockingFindings returns the findings that block a version.
func (d Decision) blockingFindings(version string) []Finding {
	var blocking []Finding
	for _, finding := range d.Findings {
		if finding.Blocking && finding.Version == version {
			blocking = append(blocking, finding)
		}
	}
	return blocking
}
