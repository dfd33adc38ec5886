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
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

type origin int

const (
	index origin = iota
	// ociChart is a chart version field whose source is a registry.
	ociChart
	ociTag
)

// fixture is one pin, the releases that it feeds, and their source.
type fixture struct {
	decide.Inputs
	pin    *pawlv1.Pin
	source *pawlv1.Source
}

func newFixture(from origin, current string) *fixture {
	f := &fixture{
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
	f.Scans = map[string]fleet.Scan{"s": {Catalogs: &pawlv1.Catalogs{}}}
	return f
}

// feed adds a release. Each annotation is KEY=VALUE, without the prefix.
func (f *fixture) feed(cluster, chart string, annotations ...string) *fixture {
	if !slices.ContainsFunc(f.Inventory.GetClusters(), func(c *pawlv1.Cluster) bool { return c.GetName() == cluster }) {
		f.Inventory.Clusters = append(f.Inventory.Clusters, &pawlv1.Cluster{Name: cluster})
	}
	f.Inventory.Releases = append(f.Inventory.Releases, &pawlv1.Release{
		Cluster: cluster, Namespace: "web", Name: chart, Chart: chart, Source: f.source, PinId: "p",
		Annotations: lists.Map(annotations, func(written string) *pawlv1.Annotation {
			key, value, _ := strings.Cut(written, "=")
			return annotation(key, value, "shop.yaml")
		}),
	})
	return f
}

func (f *fixture) publish(chart, versions string) *fixture {
	catalogs := f.Scans["s"].Catalogs
	catalogs.Catalogs = append(catalogs.Catalogs, &pawlv1.Catalog{
		Name: source.CatalogName(f.source, chart),
		Versions: lists.Map(
			strings.Fields(versions),
			func(v string) *pawlv1.Version { return &pawlv1.Version{Version: v} },
		),
	})
	return f
}

func (f *fixture) rules(text string) *fixture {
	f.Inventory.PolicyFile = []byte("rules: [" + text + "]")
	return f
}

// stateAndTarget writes a decision as "update 1.4.9" or "held".
func stateAndTarget(d *pawlv1.Decision) string {
	state := strings.ToLower(strings.TrimPrefix(d.GetState().String(), "STATE_"))
	return strings.TrimSpace(state + " " + d.GetTarget())
}

// expect checks the state and target, as "update 1.4.9", and a part of the reason.
func (f *fixture) expect(t *testing.T, want, reason string) propose.Result {
	t.Helper()
	result := propose.Plan(f.Inputs)
	d := result.Decisions[0]
	got := stateAndTarget(d)
	if got != want || d.GetReason() == "" || !strings.Contains(d.GetReason(), reason) {
		t.Errorf("got %s: %s\nwant %s: %s", got, d.GetReason(), want, reason)
	}
	if writes := result.Change != nil; writes != strings.HasPrefix(want, "update") {
		t.Errorf("%s has a change: %t", want, writes)
	}
	return result
}
