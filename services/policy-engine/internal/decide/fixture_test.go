package decide_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

type origin int

const (
	index origin = iota
	// ociChart is a chart version field whose source is a registry.
	ociChart
	ociTag
)

// fleet is one pin, the releases that it feeds, and their source.
type fleet struct {
	decide.Inputs
	pin    *pawlv1.Pin
	source *pawlv1.Source
}

func newFleet(from origin, current string) *fleet {
	f := &fleet{
		source: &pawlv1.Source{Id: "s", Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: "source"},
		pin: &pawlv1.Pin{
			Id: "p", Field: pawlv1.PinField_PIN_FIELD_CHART_VERSION, Location: problem.At("shop.yaml", 12),
			Version: &pawlv1.Span{Text: current, Value: current},
		},
	}
	switch from {
	case index:
		f.source.Kind = pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX
	case ociTag:
		f.pin.Field = pawlv1.PinField_PIN_FIELD_TAG
	case ociChart:
	}
	f.Inventory = &pawlv1.Inventory{Pins: []*pawlv1.Pin{f.pin}}
	f.Scans = map[string]decide.Scan{"s": {Catalogs: &pawlv1.Catalogs{}}}
	return f
}

// feed adds a release. Each annotation is KEY=VALUE, without the prefix.
func (f *fleet) feed(cluster, chart string, annotations ...string) *fleet {
	if !slices.ContainsFunc(f.Inventory.GetClusters(), func(c *pawlv1.Cluster) bool { return c.GetName() == cluster }) {
		f.Inventory.Clusters = append(f.Inventory.Clusters, &pawlv1.Cluster{Name: cluster})
	}
	f.Inventory.Releases = append(f.Inventory.Releases, &pawlv1.Release{
		Cluster: cluster, Namespace: "web", Name: chart, Chart: chart, Source: f.source, PinId: "p",
		Annotations: lists.Map(annotations, func(written string) *pawlv1.Annotation {
			key, value, _ := strings.Cut(written, "=")
			return &pawlv1.Annotation{Key: "pawl.dev/" + key, Value: value, Location: problem.At("shop.yaml", 6)}
		}),
	})
	return f
}

func (f *fleet) publish(chart, versions string) *fleet {
	catalogs := f.Scans["s"].Catalogs
	catalogs.Catalogs = append(catalogs.Catalogs, &pawlv1.Catalog{
		Name:     source.CatalogName(f.source, chart),
		Versions: lists.Map(strings.Fields(versions), func(v string) *pawlv1.Version { return &pawlv1.Version{Version: v} }),
	})
	return f
}

func (f *fleet) rules(text string) *fleet {
	f.Inventory.PolicyFile = []byte("rules: [" + text + "]")
	return f
}

// expect checks the state and target, as "update 1.4.9", and a part of the reason.
func (f *fleet) expect(t *testing.T, outcome, reason string) decide.Result {
	t.Helper()
	result := decide.Judge(f.Inputs)
	d := result.Decisions[0]
	got := strings.TrimSpace(strings.ToLower(strings.TrimPrefix(d.GetState().String(), "STATE_")) + " " + d.GetTarget())
	if got != outcome || d.GetReason() == "" || !strings.Contains(d.GetReason(), reason) {
		t.Errorf("got %s: %s\nwant %s: %s", got, d.GetReason(), outcome, reason)
	}
	if writes := result.Change != nil; writes != strings.HasPrefix(outcome, "update") {
		t.Errorf("%s has a change: %t", outcome, writes)
	}
	return result
}
