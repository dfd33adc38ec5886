package helm_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

func pack(t *testing.T, files helm.Files) []byte {
	t.Helper()
	files["Chart.yaml"] = []byte("{apiVersion: v2, name: shop, version: 1.0.0}")
	archive, err := files.Pack()
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func TestSubchartsCountTowardsTheLimit(t *testing.T) {
	// The file is just over a third of the limit. Helm's own limits would refuse the file for its size, but would not
	// add up the sizes of several subcharts.
	largeSubchart := pack(t, helm.Files{"data": make([]byte, 34<<20)})
	files, err := helm.Unpack(pack(t, helm.Files{"charts/a.tgz": largeSubchart}))
	if err == nil {
		_, err = files.Load()
	}
	if err != nil {
		t.Errorf("one subchart: %v", err)
	}

	files = helm.Files{
		"charts/a.tgz":          largeSubchart,
		"charts/b/charts/c.tgz": largeSubchart,
		"charts/d.tgz":          pack(t, helm.Files{"charts/e.tgz": largeSubchart}),
	}
	archive := pack(t, files)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, unpackErr := helm.Unpack(archive)
	_, loadErr := files.Load()
	runtime.ReadMemStats(&after)
	for _, err := range []error{unpackErr, loadErr} {
		if err == nil || err.Error() != "the unpacked chart is above the limit of 100 MiB" {
			t.Errorf("three subcharts: got %v", err)
		}
	}
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 8 {
		t.Errorf("refusing them took %d MiB", allocated)
	}
}

func TestArchivesNestedTooDeep(t *testing.T) {
	archive := pack(t, helm.Files{})
	for range 17 {
		archive = pack(t, helm.Files{"charts/a.tgz": archive})
	}
	if _, err := helm.Unpack(archive); err == nil || !strings.Contains(err.Error(), "archives 16 deep") {
		t.Errorf("got %v", err)
	}
}
