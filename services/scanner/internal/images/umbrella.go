package images

import (
	"context"
	"fmt"

	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// requestSubchartDefaults starts to read the defaults of a local chart's subcharts, each below its key. An umbrella
// chart's dependencies are downloaded for that.
func (s Search) requestSubchartDefaults(r *release.Release) WaitFunc {
	defaults := r.LocalChart.SubchartDefaults(s.Values)
	if r.Umbrella == nil || s.FetchDefaults == nil {
		return immediately(defaults, nil)
	}
	waits := map[string]WaitFunc{}
	for _, dependency := range r.Umbrella.Dependencies {
		if m := dependency.Message; m.GetSource() != nil {
			waits[m.GetUmbrella().GetKey()] = s.FetchDefaults(source.WrittenArchive(m), s.EngineOf(r), nil)
		}
	}
	return func(ctx context.Context) (*yamltree.Node, error) {
		for _, dependency := range r.Umbrella.Dependencies {
			key := dependency.Message.GetUmbrella().GetKey()
			if waits[key] == nil || defaults.Get(key) != nil {
				continue
			}
			fetched, err := waits[key](ctx)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errDownloadFailed, err)
			}
			defaults.Fields[key] = fetched
		}
		return defaults, nil
	}
}
