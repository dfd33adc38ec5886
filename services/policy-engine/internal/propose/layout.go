package propose

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// layoutOf describes the fleet's clusters, waves, windows and freezes. It gives windows as they are written, and not
// their openings, so that the stored decisions of an idle fleet stay the same blob.
func layoutOf(round *decide.Round) *pawlv1.Layout {
	clusters := map[string]*pawlv1.ClusterLayout{}
	for _, cluster := range round.Fleet.Inputs.Inventory.GetClusters() {
		described := &pawlv1.ClusterLayout{Name: cluster.GetName(), Labels: cluster.GetLabels()}
		if incomplete := cluster.GetIncomplete(); incomplete != nil {
			described.Incomplete = problem.String(incomplete)
		}
		clusters[cluster.GetName()] = described
	}
	layout := &pawlv1.Layout{Clusters: sortedByName(clusters)}
	if invalid := round.Fleet.Repository.PolicyError; invalid != nil {
		layout.PolicyError = problem.String(invalid)
	}
	if round.Fleet.Policy == nil {
		return layout
	}
	for _, wave := range round.Fleet.Policy.Waves {
		layout.Waves = append(layout.Waves, &pawlv1.WaveLayout{Name: wave.Name, Soak: durationpb.New(wave.Soak)})
	}
	if !round.Fleet.HasCalendar {
		return layout
	}
	inUse := restrictionsInUse{
		windows: map[string]*pawlv1.WindowLayout{},
		freezes: map[zonedFreeze]*pawlv1.FreezeLayout{},

		windowSizes: map[*pawlv1.WindowLayout]coveredSizes{},
		freezeSizes: map[*pawlv1.FreezeLayout]coveredSizes{},
	}
	managed := managedMembers{}
	for _, decided := range round.Pins {
		for _, m := range decided.Pin.Members {
			if m.IsManaged {
				inUse.add(m)
				managed[m.Cluster] = append(managed[m.Cluster], m)
			}
		}
	}
	for window, covered := range inUse.windowSizes {
		window.Parts = managed.parts(window.GetClusters(), covered)
	}
	for freeze, covered := range inUse.freezeSizes {
		freeze.Parts = managed.parts(freeze.GetClusters(), covered)
	}
	layout.Windows = sortedByName(inUse.windows)
	layout.Freezes = slices.SortedFunc(maps.Values(inUse.freezes), func(a, b *pawlv1.FreezeLayout) int {
		return cmp.Or(
			a.GetStart().AsTime().Compare(b.GetStart().AsTime()),
			cmp.Compare(a.GetName(), b.GetName()),
			cmp.Compare(a.GetZone(), b.GetZone()),
		)
	})
	return layout
}

func sortedByName[T interface{ GetName() string }](byName map[string]T) []T {
	return slices.SortedFunc(maps.Values(byName), func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// restrictionsInUse collects windows and freezes with their clusters.
type restrictionsInUse struct {
	windows map[string]*pawlv1.WindowLayout
	freezes map[zonedFreeze]*pawlv1.FreezeLayout

	windowSizes map[*pawlv1.WindowLayout]coveredSizes
	freezeSizes map[*pawlv1.FreezeLayout]coveredSizes
}

type zonedFreeze struct {
	freeze *policy.Freeze
	zone   string
}

func (r restrictionsInUse) add(m *fleet.Member) {
	for _, size := range policy.Sizes {
		sizePolicy := m.PolicyFor(size)
		for _, own := range sizePolicy.Windows {
			window := r.window(own)
			window.Clusters = insertSorted(window.GetClusters(), m.Cluster)
			r.windowSizes[window] = r.windowSizes[window].with(m, size)
		}
		for _, f := range sizePolicy.Freezes {
			freeze := r.freeze(f)
			freeze.Clusters = insertSorted(freeze.GetClusters(), m.Cluster)
			r.freezeSizes[freeze] = r.freezeSizes[freeze].with(m, size)
		}
	}
}

func (r restrictionsInUse) window(window *fleet.Window) *pawlv1.WindowLayout {
	if r.windows[window.Name] == nil {
		r.windows[window.Name] = &pawlv1.WindowLayout{
			Name:     window.Name,
			Cron:     window.Spec.Cron,
			Duration: window.Spec.Duration,
			Margin:   window.Spec.Margin,
			Zone:     window.Spec.Zone,
		}
	}
	return r.windows[window.Name]
}

func (r restrictionsInUse) freeze(freeze fleet.Freeze) *pawlv1.FreezeLayout {
	key := zonedFreeze{freeze: freeze.Freeze, zone: freeze.Zone.String()}
	if r.freezes[key] == nil {
		r.freezes[key] = &pawlv1.FreezeLayout{
			Name:   freeze.Name(),
			Reason: freeze.Reason,
			Start:  timestamppb.New(freeze.Span.Start),
			End:    timestamppb.New(freeze.Span.End),
			Zone:   key.zone,
		}
	}
	return r.freezes[key]
}

// insertSorted adds an item to a sorted list, unless the list has the item.
func insertSorted(sorted []string, item string) []string {
	if i, isPresent := slices.BinarySearch(sorted, item); !isPresent {
		return slices.Insert(sorted, i, item)
	}
	return sorted
}
