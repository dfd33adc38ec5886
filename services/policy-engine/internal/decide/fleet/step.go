package fleet

import (
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// Step is how far the setting step lets a pin move at once: within its current series, or into the next series.
// A nil Step allows any move.
type Step struct {
	Pin *Pin
	// Setting is the strictest step of anything that the pin feeds, for any size of update.
	Setting policy.Setting
	// Current is the series of the version in git. Next is the lowest later series that is published, and is Current
	// if there is no such series.
	Current, Next policy.Series
}

// newStep returns nil if the pin has no step, or if the version in git belongs to no series.
func newStep(pin *Pin) *Step {
	setting := strictestStep(pin)
	if policy.StepOf(setting) == 0 || !pin.IsManaged {
		return nil
	}
	step := &Step{Pin: pin, Setting: setting}
	current, hasSeries := step.SeriesOf(pin.Unlisted(&pawlv1.Pinned{Version: pin.Current()}))
	if !hasSeries {
		return nil
	}
	step.Current = current
	step.Next = current
	isRead := map[*candidate.Index]bool{}
	for _, m := range pin.Members {
		if !isRead[m.Index] {
			isRead[m.Index] = true
			step.lowerNext(pin.Kind.PublishedIn(m.Index))
		}
	}
	return step
}

// strictestStep does not go by the size of an update, because a large update would then be a way around the steps of
// the smaller updates.
func strictestStep(pin *Pin) policy.Setting {
	var strictest policy.Setting
	for _, m := range pin.Fed() {
		for _, size := range policy.Sizes {
			if setting := m.Setting(size, policy.KeyStep); isStricterStep(setting, strictest) {
				strictest = setting
			}
		}
	}
	return strictest
}

func isStricterStep(a, b policy.Setting) bool {
	return policy.StepOf(a) != 0 && (policy.StepOf(b) == 0 || policy.StepOf(a) < policy.StepOf(b))
}

// StrictestStep returns the strictest step of some pins that share a version, or nil.
func StrictestStep(pins []*Pin) *Step {
	var strictest *Step
	for _, pin := range pins {
		if pin.Step != nil && (strictest == nil || isStricterStep(pin.Step.Setting, strictest.Setting)) {
			strictest = pin.Step
		}
	}
	return strictest
}

// lowerNext makes Next the lowest series after Current that it or any of some versions is in.
func (s *Step) lowerNext(published []*candidate.Version) {
	for _, version := range published {
		series, hasSeries := s.SeriesOf(version)
		if !hasSeries || !series.IsAfter(s.Current) {
			continue
		}
		isLowest := s.Next == s.Current || s.Next.IsAfter(series)
		if isLowest && !s.isUnwantedPreRelease(version) {
			s.Next = series
		}
	}
}

// isUnwantedPreRelease is true for a version that does not make its series count as published.
func (s *Step) isUnwantedPreRelease(version *candidate.Version) bool {
	kind := s.Pin.Kind
	if kind.SeriesNumber(version).Prerelease() == "" {
		return false
	}
	primary := s.Pin.Primary()
	setting := primary.Setting(kind.SizeOf(version), primary.PolicyKey)
	return setting.Text == "" || !kind.Admits(setting, primary.Version, version.Text, version)
}

// SeriesOf returns the series of a version. It reports false for a tag that is in no series.
func (s *Step) SeriesOf(version *candidate.Version) (_ policy.Series, hasSeries bool) {
	number := s.Pin.Kind.SeriesNumber(version)
	if number == nil {
		return policy.Series{}, false
	}
	return policy.SeriesOf(number, policy.StepOf(s.Setting)), true
}

// LeavesSeries reports whether a version is in a later series than the version in git.
func (s *Step) LeavesSeries(version *candidate.Version) bool {
	if s == nil {
		return false
	}
	series, hasSeries := s.SeriesOf(version)
	return hasSeries && series.IsAfter(s.Current)
}

// IsInNextSeries reports whether a version would be the pin's next step.
func (s *Step) IsInNextSeries(version *candidate.Version) bool {
	series, _ := s.SeriesOf(version)
	return s.LeavesSeries(version) && series == s.Next
}

// WhyTooFar says why a version would skip a series, or returns "".
func (s *Step) WhyTooFar(version *candidate.Version) string {
	if s == nil {
		return ""
	}
	name := s.Pin.Kind.PinText(version)
	series, hasSeries := s.SeriesOf(version)
	switch {
	case !hasSeries:
		return fmt.Sprintf("%s is not a version, so it might skip a series, which %s forbids", name, s)
	case s.Next != s.Current && series.IsAfter(s.Next):
		return fmt.Sprintf("%s is for a later step, as %s must first pass through %s", name, s, s.Next)
	}
	return ""
}

// String returns the setting and where it is made, as in "step: minor (shop.yaml:6)".
func (s *Step) String() string { return fmt.Sprintf("step: %s (%s)", s.Setting.Text, s.Setting.Origin) }
