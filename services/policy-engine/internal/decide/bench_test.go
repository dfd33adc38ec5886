package decide_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// largeFleet has every chart in every cluster, each with a pin of its own and an image that has no policy.
// Each chart has 200 versions, and each pin is due from 1.4.2 to 1.4.9.
func largeFleet(clusters, charts int, policyFile string) decide.Inputs {
	source := &pawlv1.Source{Id: "s", Kind: pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX, Address: "source"}
	catalogs := &pawlv1.Catalogs{}
	for chart := range charts {
		catalog := &pawlv1.Catalog{Name: fmt.Sprint("chart", chart)}
		for i := range 200 {
			catalog.Versions = append(catalog.Versions, &pawlv1.Version{Version: fmt.Sprintf("1.%d.%d", i/10, i%10)})
		}
		catalogs.Catalogs = append(catalogs.Catalogs, catalog)
	}
	inventory := &pawlv1.Inventory{PolicyFile: []byte(policyFile)}
	for cluster := range clusters {
		name := fmt.Sprint("cluster", cluster)
		inventory.Clusters = append(inventory.Clusters, &pawlv1.Cluster{Name: name})
		for _, catalog := range catalogs.GetCatalogs() {
			addLargeFleetRelease(inventory, name, catalog.GetName(), source)
		}
	}
	var inputs decide.Inputs
	inputs.Now = decidetest.Monday
	inputs.Inventory = inventory
	inputs.Scans = map[string]fleet.Scan{"s": {Catalogs: catalogs}}
	inputs.Preflights = decidetest.Preflights(func(assess.Check) assess.Answer { return decidetest.Passes })
	return inputs
}

func addLargeFleetRelease(inventory *pawlv1.Inventory, cluster, chart string, source *pawlv1.Source) {
	id := cluster + "/" + chart
	newPin := func(id string, kind pawlv1.PinKind) *pawlv1.Pin {
		return &pawlv1.Pin{
			Id:       id,
			Kind:     kind,
			Field:    pawlv1.PinField_PIN_FIELD_CHART_VERSION,
			Location: problem.At(id, 12),
			Version:  &pawlv1.Span{Text: "1.4.2", Value: "1.4.2"},
		}
	}
	chartPin := newPin(id, pawlv1.PinKind_PIN_KIND_CHART)
	imagePin := newPin(id+"/image", pawlv1.PinKind_PIN_KIND_IMAGE)
	inventory.Pins = append(inventory.Pins, chartPin, imagePin)
	inventory.Images = append(inventory.Images, &pawlv1.Image{
		Cluster:    cluster,
		Release:    new(int32(len(inventory.GetReleases()))),
		Repository: "example.com/" + chart,
		Tag:        "1.4.2",
		PinId:      imagePin.GetId(),
		Pin:        problem.At(id, 20),
		Lineage:    chart + "/image",
	})
	inventory.Releases = append(inventory.Releases, &pawlv1.Release{
		Cluster:     cluster,
		Namespace:   "web",
		Name:        chart,
		Chart:       chart,
		Lineage:     chart,
		Source:      source,
		Version:     "1.4.2",
		PinId:       id,
		Pin:         problem.At(id, 12),
		Location:    problem.At(id, 1),
		Annotations: []*pawlv1.Annotation{decidetest.Annotation("chart", "~1.4", id)},
	})
}

const twoWaves = "waves: [{name: first, match: {cluster: cluster0}, soak: 1d}, {name: last}]"

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func BenchmarkRound(b *testing.B) {
	for name, policyFile := range map[string]string{"flat": "", "waves": twoWaves} {
		inputs := largeFleet(1500, 30, policyFile)
		b.Run(name+"/cold", func(b *testing.B) {
			for b.Loop() {
				inputs.Cache = decide.NewCache()
				propose.Plan(inputs)
			}
		})
		b.Run(name+"/settled", func(b *testing.B) {
			inputs := nextInputs(inputs)
			catalogs := proto.CloneOf(inputs.Scans["s"].Catalogs)
			for _, catalog := range catalogs.GetCatalogs() {
				catalog.Versions = slices.Delete(catalog.GetVersions(), 43, 50) // 1.4.3 to 1.4.9
			}
			inputs.Scans = map[string]fleet.Scan{"s": {Catalogs: catalogs}}
			inputs.Cache = decide.NewCache()
			before := liveBytes()
			propose.Plan(inputs)
			propose.Plan(inputs) // the first update indexes the model
			for b.Loop() {
				inputs = nextInputs(inputs)
				narrowFirstRelease(inputs.Inventory)
				propose.Plan(inputs)
			}
			b.ReportMetric(float64(liveBytes()-before)/(1<<20), "MiB-kept")
			runtime.KeepAlive(inputs)
		})
	}
}
