package inventory

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// fetchedDefaults is a request for a chart's default values, with the answer that a reading has used.
type fetchedDefaults struct {
	chart       *pawlv1.ArchiveRequest
	engine      helm.Engine
	valuesFiles []string
	values      *yamltree.Node
}

// fetchAndRecordDefaults returns the reader's FetchDefaults, made to record its answers. It may return nil.
func (b *builder) fetchAndRecordDefaults() images.FetchDefaultsFunc {
	if b.reader.FetchDefaults == nil {
		return nil
	}
	b.defaults = map[string][]fetchedDefaults{}
	return func(chart *pawlv1.ArchiveRequest, engine helm.Engine, valuesFiles []string) images.WaitFunc {
		wait := b.reader.FetchDefaults(chart, engine, valuesFiles)
		return func(ctx context.Context) (*yamltree.Node, error) {
			values, err := wait(ctx)
			b.recordDefaults(fetchedDefaults{chart: chart, engine: engine, valuesFiles: valuesFiles, values: values})
			return values, err
		}
	}
}

func (b *builder) recordDefaults(fetched fetchedDefaults) {
	id := fetched.chart.GetId()
	for _, known := range b.defaults[id] {
		if known.values == fetched.values {
			return
		}
	}
	b.defaults[id] = append(b.defaults[id], fetched)
}

// defaultsFor returns the answers that may have been used for a release.
func (b *builder) defaultsFor(r *pawlv1.Release) []fetchedDefaults {
	if len(b.defaults) == 0 || r.GetSource() == nil {
		return nil
	}
	return b.defaults[source.WrittenArchive(r).GetId()]
}

// defaultsTest returns a test of whether any of some requests gets another answer now, as a range or a moved tag may.
// The test makes each request once, however many sets have it.
func (r *Reader) defaultsTest(ctx context.Context) func(used []fetchedDefaults) bool {
	type answer struct {
		chartID string
		values  *yamltree.Node
	}
	tests := map[answer]func() bool{}
	return func(used []fetchedDefaults) bool {
		// All the requests start before the first is awaited.
		started := lists.Map(used, func(fetched fetchedDefaults) func() bool {
			key := answer{chartID: fetched.chart.GetId(), values: fetched.values}
			if tests[key] == nil {
				wait := r.FetchDefaults(fetched.chart, fetched.engine, fetched.valuesFiles)
				tests[key] = sync.OnceValue(func() bool {
					values, err := wait(ctx)
					return err != nil || (values != key.values && !bytes.Equal(values.JSON(), key.values.JSON()))
				})
			}
			return tests[key]
		})
		return slices.ContainsFunc(started, func(hasChanged func() bool) bool { return hasChanged() })
	}
}
