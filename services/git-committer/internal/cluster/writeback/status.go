package writeback

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	yaml "go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observation"
)

const maxReasonLength = 800

// statusEntry is one decision in the status annotation, which is a YAML list. It has no timestamp, so that the
// annotation changes only when a decision changes.
type statusEntry struct {
	Name    string `yaml:"name"`
	Kind    string `yaml:"kind"`
	State   string `yaml:"state"`
	Current string `yaml:"current,omitempty"`
	Target  string `yaml:"target,omitempty"`
	Latest  string `yaml:"latest,omitempty"`
	Reason  string `yaml:"reason"`

	isWarning bool
}

func newStatusEntry(decision *pawlv1.Decision) statusEntry {
	state := decision.GetState()
	isStuck := state == pawlv1.State_STATE_ERROR || state == pawlv1.State_STATE_BLOCKED
	return statusEntry{
		Name:      decision.GetName(),
		Kind:      text.Word(decision.GetKind(), "PIN_KIND_"),
		State:     text.Word(state, "STATE_"),
		Current:   decision.GetCurrent(),
		Target:    cmp.Or(decision.GetTarget(), decision.GetWithheld()),
		Latest:    decision.GetLatest(),
		Reason:    text.Cut(decision.GetReason(), maxReasonLength),
		isWarning: isStuck || decision.GetFailure() != "",
	}
}

// String formats the entry for an Event's message.
func (e statusEntry) String() string {
	versions := cmp.Or(e.Current, "no version")
	if e.Target != "" {
		versions += " -> " + e.Target
	}
	if e.Latest != "" {
		versions += ", latest " + e.Latest
	}
	return fmt.Sprintf("%s %s (%s) is %s: %s", e.Kind, e.Name, versions, e.State, e.Reason)
}

type releaseName struct{ namespace, name string }

// writeStatuses brings each release's status annotation up to date. It waits until every repository has a round,
// because the decisions would otherwise be incomplete.
func (w writer) writeStatuses(
	ctx context.Context, client cluster.Client, targets *pawlv1.WriteBackTargets, rounds []*pawlv1.Round,
) error {
	if slices.Contains(rounds, nil) {
		return nil
	}
	entriesByRelease, err := w.collectEntries(ctx, rounds)
	if err != nil {
		return err
	}
	return writeToEach(targets.GetReleases(), func(release *pawlv1.WriteBackTarget) error {
		name := releaseName{namespace: release.GetNamespace(), name: release.GetName()}
		return w.writeStatus(ctx, client, release, entriesByRelease[name])
	})
}

// collectEntries returns the entries of each release in this cluster: an entry for its chart, and an entry for each of
// its images that has a policy.
func (w writer) collectEntries(ctx context.Context, rounds []*pawlv1.Round) (map[releaseName][]statusEntry, error) {
	entries := map[releaseName][]statusEntry{}
	for _, round := range rounds {
		decisions, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, w.bus, round.GetJudgementBlob())
		if err != nil {
			return nil, err
		}
		for _, decision := range decisions.GetDecisions() {
			if decision.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE && decision.GetPolicy() == "" {
				continue
			}
			w.addEntry(entries, decision)
		}
	}
	return entries, nil
}

// addEntry adds a decision to the entries of each of its releases that has been observed in this cluster.
func (w writer) addEntry(entries map[releaseName][]statusEntry, decision *pawlv1.Decision) {
	for _, release := range decision.GetReleases() {
		// A release that a hub deploys to another cluster has its HelmRelease in the hub.
		isInCluster := cmp.Or(release.GetHub(), release.GetCluster()) == w.cluster.Name
		isObserved := release.GetHealth() != pawlv1.Health_HEALTH_UNSPECIFIED
		if !isInCluster || !isObserved {
			continue
		}
		name := releaseName{namespace: release.GetNamespace(), name: release.GetName()}
		if entry := newStatusEntry(decision); !slices.Contains(entries[name], entry) {
			entries[name] = append(entries[name], entry)
		}
	}
}

// writeStatus sets one release's annotation and records an Event, unless the annotation is up to date.
func (w writer) writeStatus(
	ctx context.Context, client cluster.Client, release *pawlv1.WriteBackTarget, entries []statusEntry,
) error {
	if len(entries) == 0 && release.GetStatusDigest() == "" {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b statusEntry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	encoded, err := yaml.Marshal(entries)
	if err != nil {
		return err
	}
	annotation := string(encoded)
	if text.HashID(annotation) == release.GetStatusDigest() {
		return nil
	}
	ref := releaseRef(release)
	// The Event is recorded first, because once the annotation is up to date, a missing Event would not be retried.
	recordEvent := func(resourceVersion string) error {
		if len(entries) == 0 {
			return nil
		}
		return client.RecordEvent(ctx, ref, newEvent(resourceVersion+annotation, entries, w.clock.Now()))
	}
	return client.Annotate(ctx, ref, observation.StatusAnnotation, annotation, recordEvent)
}

// newEvent returns the Event for a release's entries. Its reason names the first entry's state, as in "PawlBlocked".
func newEvent(key string, entries []statusEntry, now time.Time) cluster.Event {
	state := entries[0].State
	return cluster.Event{
		Key:       key,
		Reason:    "Pawl" + strings.ToUpper(state[:1]) + state[1:],
		Message:   strings.Join(lists.Map(entries, statusEntry.String), "; "),
		IsWarning: slices.ContainsFunc(entries, func(entry statusEntry) bool { return entry.isWarning }),
		Time:      now,
	}
}
