package writeback

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observation"
)

// entry is one decision in the annotation, which is a YAML list. It has no time, so that it changes only when the decision does.
type entry struct {
	Name    string `yaml:"name"`
	Kind    string `yaml:"kind"`
	State   string `yaml:"state"`
	Current string `yaml:"current,omitempty"`
	Target  string `yaml:"target,omitempty"`
	Latest  string `yaml:"latest,omitempty"`
	Reason  string `yaml:"reason"`

	isWarning bool
}

func entryOf(d *pawlv1.Decision) entry {
	return entry{
		Name: d.GetName(), Kind: text.Word(d.GetKind(), "PIN_KIND_"), State: text.Word(d.GetState(), "STATE_"),
		Current: d.GetCurrent(), Target: cmp.Or(d.GetTarget(), d.GetWithheld()), Latest: d.GetLatest(), Reason: text.Cut(d.GetReason(), 800),
		isWarning: d.GetState() == pawlv1.State_STATE_ERROR || d.GetState() == pawlv1.State_STATE_BLOCKED || d.GetFailure() != "",
	}
}

func (e entry) String() string {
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

// entries returns each release's chart, and those of its images that have a policy.
func (t tender) entries(ctx context.Context, rounds []*pawlv1.Round) (map[releaseName][]entry, error) {
	all := map[releaseName][]entry{}
	for _, round := range rounds {
		judgement, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, t.Bus, round.GetJudgementBlob())
		if err != nil {
			return nil, err
		}
		for _, d := range judgement.GetDecisions() {
			if d.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE && d.GetPolicy() == "" {
				continue
			}
			for _, r := range d.GetReleases() {
				name := releaseName{r.GetNamespace(), r.GetName()}
				if cmp.Or(r.GetHub(), r.GetCluster()) == t.cluster.Name && r.GetHealth() != pawlv1.Health_HEALTH_UNSPECIFIED && !slices.Contains(all[name], entryOf(d)) {
					all[name] = append(all[name], entryOf(d))
				}
			}
		}
	}
	return all, nil
}

func (t tender) reportDecisions(ctx context.Context, conn cluster.Cluster, upkeep *pawlv1.WriteBackTargets, rounds []*pawlv1.Round) error {
	if slices.Contains(rounds, nil) {
		return nil
	}
	all, err := t.entries(ctx, rounds)
	if err != nil {
		return err
	}
	return forEach(upkeep.GetReleases(), func(r *pawlv1.WriteBackTarget, ref cluster.Ref) error {
		entries := all[releaseName{r.GetNamespace(), r.GetName()}]
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
		spelled, err := yaml.Marshal(entries)
		if err != nil || entries == nil && r.GetStatusDigest() == "" || text.HashID(string(spelled)) == r.GetStatusDigest() {
			return err
		}
		// The Event goes first: once the annotation is there, nothing would bring Pawl back for it.
		return conn.Annotate(ctx, ref, observation.StatusAnnotation, string(spelled), func(resourceVersion string) error {
			if entries == nil {
				return nil
			}
			return conn.Record(ctx, ref, cluster.Event{
				Key: resourceVersion + string(spelled), Reason: "Pawl" + strings.ToUpper(entries[0].State[:1]) + entries[0].State[1:], Time: t.Clock.Now(),
				Message: strings.Join(lists.Map(entries, entry.String), "; "), IsWarning: slices.ContainsFunc(entries, func(e entry) bool { return e.isWarning }),
			})
		})
	})
}
