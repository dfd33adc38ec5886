package decidetest

import (
	"strings"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// This file plays the parts of git's history, the forge, the controls and preflight.

// AddHistory records the versions that a cluster has had, a day apart. The last version came the day before Monday.
// The version "-" is a commit without the release, "none" is a commit without a version, and TAG@DIGEST has a digest.
//
// It also gives each release the version of its pin, because the history is compared with that version.
func (f *Fixture) AddHistory(cluster, versions string) *Fixture {
	if f.History == nil {
		f.History = &pawlv1.History{Answered: &pawlv1.HistoryRequest{Releases: []*pawlv1.ReleaseHistory{{}}}}
	}
	current := map[string]string{}
	for _, pin := range f.Inventory.GetPins() {
		current[pin.GetId()] = pin.GetVersion().GetValue()
	}
	for _, release := range f.Inventory.GetReleases() {
		release.Version = current[release.GetPinId()]
	}
	past := f.History.GetAnswered().GetReleases()[0]
	words := strings.Fields(versions)
	var from *pawlv1.Pinned
	for i, word := range words {
		to := parsePastVersion(word)
		past.Moves = append(past.Moves, &pawlv1.Move{
			Cluster: cluster,
			From:    from,
			To:      to,
			Commit:  "c",
			Time:    DaysAgo(len(words) - i),
		})
		from = to
	}
	return f
}

func parsePastVersion(word string) *pawlv1.Pinned {
	if word == "-" {
		return nil
	}
	version, digest, _ := strings.Cut(strings.TrimPrefix(word, "none"), "@")
	return &pawlv1.Pinned{Version: version, Digest: digest}
}

// RequestRollback replaces the controls with a rollback of one pin.
func (f *Fixture) RequestRollback(pinID, from, to string) *Fixture {
	f.Controls = []*pawlv1.Control{{
		Action:    pawlv1.Action_ACTION_ROLLBACK,
		Reversals: []*pawlv1.Reversal{{PinId: pinID, From: Pinned(from), To: Pinned(to)}},
	}}
	return f
}

// WithForge gives the repository a forge that has no pull requests.
func (f *Fixture) WithForge() *Fixture {
	f.PullRequests = &pawlv1.PullRequests{Limit: 10}
	return f
}

// OpenPullRequests opens the new pull requests that a round proposes, as git-committer would.
func (f *Fixture) OpenPullRequests() *Fixture {
	for _, proposal := range f.Plan().Proposals {
		if proposal.GetNumber() != 0 {
			continue
		}
		number := len(f.PullRequests.GetRequests()) + 1
		f.PullRequests.Requests = append(f.PullRequests.Requests, &pawlv1.PullRequest{
			Number: int32(number),
			Key:    proposal.GetKey(),
			Marker: proposal.GetMarker(),
			State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
		})
	}
	return f
}

// DeclinePullRequest opens the proposed pull requests, and closes the last pull request without merging it.
func (f *Fixture) DeclinePullRequest() *Fixture {
	all := f.OpenPullRequests().PullRequests.GetRequests()
	all[len(all)-1].State = pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	return f
}

// PersonsCommit is the head of the pull request that EditPullRequest edits.
const PersonsCommit = "c0ffee"

// EditPullRequest opens the proposed pull requests, and gives the first pull request a person's commit,
// whose head check finds nothing.
func (f *Fixture) EditPullRequest() *Fixture {
	all := f.OpenPullRequests().PullRequests.GetRequests()
	all[0].Marker.Edited = true
	all[0].Commit = PersonsCommit
	f.HeadChecks = map[string]*pawlv1.HeadCheckResult{PersonsCommit: {}}
	return f
}

// Preflights answers each check by calling a function.
type Preflights func(assess.Check) assess.Answer

// Ask implements assess.Preflights.
func (p Preflights) Ask(check assess.Check) assess.Answer { return p(check) }

var (
	// Passes is the answer of a preflight that finds nothing.
	Passes = assess.Answer{Verdict: &pawlv1.Verdict{}}
	// Fails is the answer of a preflight that finds that the value "a" is lost.
	Fails = assess.Answer{Verdict: &pawlv1.Verdict{
		Findings: []*pawlv1.Finding{{Check: "lost-value", Blocking: true, Path: "a", Message: "it is lost"}},
	}}
)

// Answer makes preflight give an answer for a range of chart versions in one cluster. All other checks pass.
func (f *Fixture) Answer(answer assess.Answer, cluster, versionRange string) *Fixture {
	constraints, err := semver.NewConstraint(versionRange)
	if err != nil {
		panic(err)
	}
	f.Preflights = Preflights(func(check assess.Check) assess.Answer {
		if check.After.GetCluster() == cluster && constraints.Check(semver.MustParse(check.To.GetVersion())) {
			return answer
		}
		return Passes
	})
	return f
}
