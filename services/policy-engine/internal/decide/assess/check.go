// Package assess is the link between deciding and preflight. It turns an upgrade or a rollback into checks, asks for
// their verdicts, and applies each release's preflight and accept settings to the answers.
//
// It renders nothing itself. The checks that produce findings are in package preflight, and package preflight/dispatch
// schedules them.
package assess

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Check asks how one release fares in an upgrade.
type Check struct {
	// Before and After are the same, unless it is git that has changed. Before is nil for a release that is new.
	Before, After *pawlv1.Release
	Cluster       *pawlv1.Cluster
	// From and To are the two charts. From is nil if there is no current chart to be had.
	From, To *pawlv1.ArchiveRequest
	// Dependencies has the other dependencies of an umbrella chart that move too, by their keys.
	Dependencies map[string]*pawlv1.ArchiveRequest
	// RaisesVersion is true if the update of an image raises the version of the chart in git that has its tag.
	RaisesVersion bool
	WithDiff      bool
	// IsDeferred is true if the update is not due, so it does not matter yet whether the source still serves the chart.
	IsDeferred bool
	// IsLookUp is true if the check asks only whether the source serves the chart in To, with the signature that
	// After demands. Nothing is rendered.
	IsLookUp bool
	// IsRemoval is true if the check asks only what uninstalling the release deletes. Both sides are the same.
	IsRemoval bool
	// Moves has the new text of each pin that changes the release's values, by the pin's token.
	Moves map[string]string
	// Images must be in the candidate's render.
	Images []*pawlv1.IntendedImage
	// FixWork makes the check a search for an edit of the values, or the proof of an edit. For a proof, Before has the
	// present values and After the edited values.
	FixWork pawlv1.FixWork
}

// Answer has a verdict, a transient error, or as yet neither.
type Answer struct {
	Verdict *pawlv1.Verdict
	Error   string
	// IsCurrentMissing is true if the source says that it lacks the current chart, and Pawl has kept no copy.
	IsCurrentMissing bool
}

// IsPending reports whether the answer is still to come.
func (a Answer) IsPending() bool { return a == Answer{} }

// NotCompared returns the answer for two versions that could not be compared.
func NotCompared(reason string) Answer { return Answer{Verdict: &pawlv1.Verdict{NotCompared: reason}} }

// Preflights answers a check at once with what it knows, and starts whatever work the full answer needs.
type Preflights interface{ Ask(check Check) Answer }

// DetailOf decodes a release's detail.
func DetailOf(release *pawlv1.Release) *pawlv1.ReleaseDetail {
	detail := &pawlv1.ReleaseDetail{}
	_ = proto.Unmarshal(release.GetDetail(), detail) // the scanner has encoded it
	return detail
}

// CheckRenderable returns an error if Pawl cannot render a release.
func CheckRenderable(release *pawlv1.Release) error {
	switch {
	case release.GetUnresolved() != nil:
		return errors.New(problem.String(release.GetUnresolved()))
	case release.GetSource() == nil && release.GetChartBlob() == "":
		return fmt.Errorf("the chart of %s is not from a chart repository, a registry or this repository, "+
			"and Pawl renders only those", release.GetName())
	case release.GetPin() == nil && release.GetVersion() != "":
		return fmt.Errorf("the version of %s is unknown", release.GetName())
	}
	return nil
}
