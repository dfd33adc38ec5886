package decide

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// objectToDeclined objects to a version whose pull request a person has closed.
func objectToDeclined(pin *fleet.Pin, version *candidate.Version, route fleet.Route) objection {
	closed := findDecline(pin, version, route)
	if closed == nil {
		return objection{}
	}
	decline := &pawlv1.PullRequestRef{
		Number:  closed.PullRequest.GetNumber(),
		Url:     closed.PullRequest.GetUrl(),
		Version: pin.Kind.Label(version),
	}
	with := ""
	if to := closed.Version.GetTo(); to != pin.Kind.PinText(version) {
		with = ", which had " + to
	}
	o := declined.because("%s%s; reopen the pull request to take this version", DescribeDecline(decline), with)
	o.decline = decline
	return o
}

// DescribeDecline says which version is declined, and where.
func DescribeDecline(decline *pawlv1.PullRequestRef) string {
	return fmt.Sprintf("%s is declined in #%d (%s)", decline.GetVersion(), decline.GetNumber(), decline.GetUrl())
}

// findDecline returns the closed pull request that declines a version, or nil. A pull request also declines the older
// steps of the same size, or else closing it would only bring a pull request for the next version down.
// A fix is for one release, and says nothing about the older steps that need no fix.
func findDecline(pin *fleet.Pin, version *candidate.Version, route fleet.Route) *fleet.Proposed {
	var exact, ofNewer *fleet.Proposed
	newer := pin.Kind.Newer()
	for _, proposed := range pin.Proposed {
		isOpen := fleet.IsOpen(proposed.PullRequest) && proposed.Includes(pin)
		isDeclined := fleet.IsDeclined(proposed.PullRequest) && !proposed.IsRollback()
		isFix := fleet.IsFix(proposed.PullRequest)
		if (!isOpen && !isDeclined) || (isFix && !proposed.Includes(pin)) {
			continue
		}
		switch i := proposed.IndexAmong(pin, newer); {
		case i < 0:
		case newer[i] == version && isOpen:
			return nil // a person has opened the pull request again, or left it open
		case newer[i] == version:
			exact = proposed
		case isFix && route != fleet.ByFix:
		case isDeclined && pin.Kind.SizeOf(newer[i]) == pin.Kind.SizeOf(version) && slices.Contains(newer[i:], version):
			ofNewer = cmp.Or(ofNewer, proposed)
		}
	}
	return cmp.Or(exact, ofNewer)
}
