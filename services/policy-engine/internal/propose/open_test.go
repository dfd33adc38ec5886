package propose_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestExistingPullRequests(t *testing.T) {
	breakLastRelease := func(f *decidetest.Fixture) { f.LastRelease().Unresolved = &pawlv1.Problem{} }
	misspellAnnotation := func(f *decidetest.Fixture) {
		release := f.LastRelease()
		release.Annotations = append(release.Annotations, &pawlv1.Annotation{Key: "pawl.dev/hodl", Value: "Audit"})
	}
	removeReleases := func(f *decidetest.Fixture) { f.Inventory = &pawlv1.Inventory{} }
	hidePins := func(f *decidetest.Fixture) {
		f.Inventory = &pawlv1.Inventory{Problems: []*pawlv1.Problem{{HidesPins: true}}}
	}
	// addSuccessor opens a second pull request with the key of the first.
	addSuccessor := func(f *decidetest.Fixture) {
		f.PullRequests.Requests = append(f.PullRequests.Requests, &pawlv1.PullRequest{
			Number: 2,
			Key:    f.PullRequests.GetRequests()[0].GetKey(),
			State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
		})
	}
	requestRollback := func(f *decidetest.Fixture) { f.RequestRollback(f.Pin.GetId(), "1.4.2", "1.4.1") }
	expireControls := func(f *decidetest.Fixture) { f.Controls = nil }

	runRoundCases(t, roundCases{
		"edited, and a pin is then held": {
			fixture: twoClusters(noEffect, noEffect).
				EditPullRequest().
				Rules("{match: {cluster: staging}, hold: Audit}"),
			want:   "waiting, held, review 1.4.9 in 1 failing",
			reason: "Pawl no longer updates it",
		},
		"a pin is in error and another pin is held": {
			fixture: twoClusters(noEffect, noEffect).
				AddPin("test", "shop", "1.4.2", "chart=~1.4", decidetest.ByPullRequest).
				OpenPullRequests().
				Rules("{match: {cluster: staging}, hold: Audit}").
				With(breakLastRelease),
			want: "waiting, held, error, keep in 1 failing",
		},
		"reopened beside its successor": {
			fixture: patches(saturday).EditPullRequest().With(addSuccessor),
			want:    "update, withdraw in 1 failing, review 1.4.9 in 2 failing",
		},
		"declining covers the older patches": {
			fixture: patches().DeclinePullRequest(),
			want:    "declined",
			reason:  "1.4.9 is declined in #1",
		},
		"declining does not cover a smaller step": {
			fixture: decidetest.Shop("chart=*", decidetest.ByPullRequest).WithForge().DeclinePullRequest(),
			want:    "update, review 1.5.0",
			reason:  "2.0.0 is declined",
		},
		"declining does not cover a newer version": {
			fixture: patches().Rules("{skip: 1.4.9}").DeclinePullRequest().Rules(""),
			want:    "update, review 1.4.9",
		},
		"merged by hand": {
			fixture: patches().OpenPullRequests().SetVersion("1.4.9"),
			want:    "current, withdraw in 1 failing",
		},
		"no longer allowed": {
			fixture: patches().OpenPullRequests().Rules("{skip: '>1.4.2'}"),
			want:    "current, withdraw in 1 failing",
		},
		"no longer by pull request": {
			fixture: decidetest.Shop("chart=~1.4").
				Rules("{delivery: pull-request}").
				WithForge().
				OpenPullRequests().
				Rules(""),
			want: "update, commit 1.4.9, withdraw in 1 failing",
		},
		"held": {
			fixture: patches().OpenPullRequests().Rules("{hold: Audit}"),
			want:    "held, keep in 1 failing",
		},
		"an outage": {
			fixture: patches().OpenPullRequests().FailScan("down"),
			want:    "error, keep in 1",
		},
		"an outage as the window closes": {
			fixture: patches(saturday).OpenPullRequests().FailScan("down"),
			want:    "error, keep in 1 failing",
		},
		"a broken pawl.yaml": {
			fixture: patches().OpenPullRequests().Rules("{chrat: 1}"),
			want:    "error, keep in 1 failing",
		},
		"a guard that matches nothing": {
			fixture: patches().OpenPullRequests().Rules("{match: {cluster: Prod}, hold: Audit}"),
			want:    "error, keep in 1 failing",
			reason:  "no cluster",
		},
		"a misspelt annotation": {
			fixture: patches().OpenPullRequests().With(misspellAnnotation),
			want:    "error, keep in 1 failing",
			reason:  "hodl",
		},
		"a pin is in error": {
			fixture: twoClusters(noEffect, noEffect).OpenPullRequests().With(breakLastRelease),
			want:    "waiting, error, keep in 1",
			reason:  "stays as it is",
		},
		"a file that hides its pins": {
			fixture: patches().OpenPullRequests().With(hidePins),
			want:    "keep in 1",
		},
		"its releases are gone": {
			fixture: patches().OpenPullRequests().With(removeReleases),
			want:    "withdraw in 1 failing",
		},
		"a rollback": {
			fixture: patches(saturday).With(requestRollback),
			want:    "update, review 1.4.1",
			reason:  "rolled back",
		},
		"a rollback outlives its control": {
			fixture: patches(saturday).
				With(requestRollback).
				OpenPullRequests().
				With(expireControls).
				Rules("{skip: '>1.4.2'}"),
			want: "current, keep in 1",
		},
		"a rollback outlives its control and is held": {
			fixture: patches().With(requestRollback).OpenPullRequests().With(expireControls).Rules("{hold: Audit}"),
			want:    "held, keep in 1 failing",
		},
	})
}
