package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
)

// adoptAll decides which exact version each floating pin is to get, for pawl adopt. It leaves out all other pins.
func adoptAll(f *fleet.Fleet) *Round {
	round := newRound(f)
	round.IsAdoption = true
	floating := slices.DeleteFunc(slices.Clone(f.Pins), func(pin *fleet.Pin) bool {
		return pin.Spec.GetAdoption() == nil || pin.Kind.WhyFloating() == ""
	})
	for _, pins := range f.GroupPins(floating) {
		round.addGroup(fleet.EvaluationGroup{Pins: pins}, lists.Map(pins, adopt))
	}
	round.Pins = round.inOrderOf(floating)
	return round
}

func adopt(pin *fleet.Pin) Result {
	c := chooseAdoption(pin)
	c.policy = pin.Spec.GetAdoption().GetRange()
	decision := c.finish(pin, fleet.ByCommit, rollback.Failure{})
	// Waves do not apply to an adoption.
	decision.Decision.Wave = ""
	decision.Decision.Ungated = false
	return Result{Commit: decision, Rollback: pin.Rollback}
}

func chooseAdoption(pin *fleet.Pin) choice {
	if invalid := pin.Repository.PolicyError; invalid != nil {
		return newChoice(pin, pawlv1.State_STATE_ERROR, problem.String(invalid))
	}
	for _, m := range pin.Members {
		if unreadable := pin.WhyUnreadable(m); unreadable != "" {
			return newChoice(pin, pawlv1.State_STATE_ERROR, unreadable)
		}
	}
	if hold := pin.WhyHeld(); hold != "" {
		return newChoice(pin, pawlv1.State_STATE_HELD, hold)
	}
	adoption := pin.Spec.GetAdoption()
	edits := append(slices.Clone(adoption.GetEdits()), adoption.GetVersion())
	if obstacle := cmp.Or(adoption.GetObstacle(), fleet.WhySpansRepositories(edits)); obstacle != "" {
		return newChoice(pin, pawlv1.State_STATE_BLOCKED, obstacle)
	}
	return adoptCommonVersion(pin)
}

// adoptCommonVersion takes the version that all of a pin's members have in effect.
func adoptCommonVersion(pin *fleet.Pin) choice {
	target := ""
	reason := fmt.Sprintf("the version that a cluster would choose now for %s, as no cluster is observed",
		pin.Spec.GetAdoption().GetRange())
	for _, m := range pin.Members {
		version, obstacle := versionInEffect(m)
		if obstacle != nil {
			return stoppedBy(pin, obstacle)
		}
		if pin.Spec.GetField() != pawlv1.PinField_PIN_FIELD_RANGE {
			version = strings.ReplaceAll(version, "_", "+")
		}
		target = cmp.Or(target, version)
		if target != version {
			return newChoice(pin, pawlv1.State_STATE_BLOCKED, fmt.Sprintf(
				"the range gives %s for %s and %s for %s, so they need a version each",
				target, pin.Primary(), version, m))
		}
		if m.LockedVersion != "" {
			reason = "the version in the chart's lock file"
		} else if m.Running() != "" {
			reason = "the version that is observed in " + m.Cluster
		}
	}
	c := newChoice(pin, pawlv1.State_STATE_UPDATE, reason)
	c.target = target
	return c
}

// versionInEffect goes by what runs, if that is known, because Flux may not have got to the newest version or may
// have failed on it. Otherwise it returns the version that Flux would choose.
func versionInEffect(m *fleet.Member) (string, *candidate.Obstacle) {
	if m.LockedVersion != "" {
		return m.LockedVersion, nil
	}
	if m.Index == nil {
		return "", candidate.Blocked(fmt.Sprintf(
			"%s has no source that lists versions, so Pawl cannot choose a version; write an exact version by hand", m))
	}
	if stale := m.StaleReason(); stale != "" && m.Observation.Watch == pawlv1.Watch_WATCH_DIRECT {
		return "", candidate.Failed("the version that runs is not known, as " + stale)
	}
	if running := m.Running(); running != "" {
		if published := m.Index.FindComplete(running); published != nil {
			return published.Listed.GetVersion(), nil
		}
		return running, nil
	}
	chosen := source.FluxChoice(m.Source, m.Index.Catalog, m.Pin.Spec.GetField(), m.Version)
	if chosen == nil {
		return "", candidate.Blocked(fmt.Sprintf("there is no version of %s within %s",
			m.Chart, m.Pin.Spec.GetAdoption().GetRange()))
	}
	return chosen.GetVersion(), nil
}
