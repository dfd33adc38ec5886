package decide

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// name tells freezes apart, and the zones of one.
func (f freeze) name() string { return problem.Where(f.At) + " " + f.zone.String() }

// layout gives windows as they are written, not their openings, so that an idle fleet's judgement stays the same blob.
func (j *judge) layout(cases []*pinCase) *pawlv1.Layout {
	layout := &pawlv1.Layout{Clusters: lists.Map(slices.Sorted(maps.Keys(j.clusters)), func(name string) *pawlv1.ClusterLayout {
		return &pawlv1.ClusterLayout{Name: name, Labels: j.clusters[name].GetLabels()}
	})}
	if j.policy == nil {
		return layout
	}
	layout.Waves = lists.Map(j.policy.Waves, func(w *policy.Wave) *pawlv1.WaveLayout {
		return &pawlv1.WaveLayout{Name: w.Name, Soak: durationpb.New(w.Soak)}
	})
	all := gates{map[*schedule.Calendar]*pawlv1.WindowLayout{}, map[zonedFreeze]*pawlv1.FreezeLayout{}}
	for _, c := range cases {
		for _, m := range c.members {
			if m.managed {
				all.add(m)
			}
		}
	}
	layout.Windows = slices.SortedFunc(maps.Values(all.windows), func(a, b *pawlv1.WindowLayout) int { return cmp.Compare(a.GetName(), b.GetName()) })
	layout.Freezes = slices.SortedFunc(maps.Values(all.freezes), func(a, b *pawlv1.FreezeLayout) int {
		return cmp.Or(a.GetStart().AsTime().Compare(b.GetStart().AsTime()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return layout
}

// gates collects the windows and freezes in use, with their clusters.
type gates struct {
	windows map[*schedule.Calendar]*pawlv1.WindowLayout
	freezes map[zonedFreeze]*pawlv1.FreezeLayout
}

type zonedFreeze struct {
	*policy.Freeze
	zone string
}

func (g gates) add(m *member) {
	for _, terms := range m.terms {
		if w := terms.window; w.Calendar != nil {
			if g.windows[w.Calendar] == nil {
				spec := w.Spec()
				g.windows[w.Calendar] = &pawlv1.WindowLayout{Name: w.name, Cron: spec.Cron, Duration: spec.Duration, Margin: spec.Margin, Zone: spec.Zone}
			}
			include(&g.windows[w.Calendar].Clusters, m.GetCluster())
		}
		for _, f := range terms.freezes {
			key := zonedFreeze{f.Freeze, f.zone.String()}
			if g.freezes[key] == nil {
				g.freezes[key] = &pawlv1.FreezeLayout{Name: f.name(), Reason: f.Reason, Start: timestamppb.New(f.span.Start), End: timestamppb.New(f.span.End), Zone: key.zone}
			}
			include(&g.freezes[key].Clusters, m.GetCluster())
		}
	}
}

func include(sorted *[]string, item string) {
	if i, has := slices.BinarySearch(*sorted, item); !has {
		*sorted = slices.Insert(*sorted, i, item)
	}
}
