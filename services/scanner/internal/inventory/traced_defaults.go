package inventory

import (
	"bytes"
	"context"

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

// haveDefaultsChanged reports whether any of some requests gets another answer now, as a range or a moved tag may.
func (r *Reader) haveDefaultsChanged(ctx context.Context, used []fetchedDefaults) bool {
	var waits []images.WaitFunc
	for _, fetched := range used {
		waits = append(waits, r.FetchDefaults(fetched.chart, fetched.engine, fetched.valuesFiles))
	}
	for i, wait := range waits {
		values, err := wait(ctx)
		if err != nil || (values != used[i].values && !bytes.Equal(values.JSON(), used[i].values.JSON())) {
			return true
		}
	}
	return false
}
