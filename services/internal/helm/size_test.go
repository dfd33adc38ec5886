package helm_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

func packed(t *testing.T, files helm.Files) []byte {
	t.Helper()
	files["Chart.yaml"] = []byte("{apiVersion: v2, name: shop, version: 1.0.0}")
	archive, err := files.Pack()
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func TestSubchartsCountTowardsTheLimit(t *testing.T) {
	// Helm alone would refuse a file of this size, and take any number of such subcharts.
	third := packed(t, helm.Files{"data": make([]byte, 34<<20)})
	files, err := helm.Unpack(packed(t, helm.Files{"charts/a.tgz": third}))
	if err == nil {
		_, err = files.Load()
	}
	if err != nil {
		t.Errorf("one subchart: %v", err)
	}

	files = helm.Files{"charts/a.tgz": third, "charts/b/charts/c.tgz": third, "charts/d.tgz": packed(t, helm.Files{"charts/e.tgz": third})}
	archive := packed(t, files)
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
	archive := packed(t, helm.Files{})
	for range 17 {
		archive = packed(t, helm.Files{"charts/a.tgz": archive})
	}
	if _, err := helm.Unpack(archive); err == nil || !strings.Contains(err.Error(), "archives 16 deep") {
		t.Errorf("got %v", err)
	}
}
