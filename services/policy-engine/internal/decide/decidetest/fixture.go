// Package decidetest builds the inputs of a round for the tests of packages decide, propose and explain.
//
// Wherever a function takes annotations, each is written as KEY=VALUE, without the prefix "pawl.dev/". A list of
// versions or tags is one string with spaces between the items.
package decidetest

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Monday is the time of a fixture's round: noon on 2027-01-04, in UTC.
var Monday = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// DaysAgo returns the time that many days before Monday.
func DaysAgo(days int) *timestamppb.Timestamp { return timestamppb.New(Monday.AddDate(0, 0, -days)) }

// Pinned returns a version that has no digest.
func Pinned(version string) *pawlv1.Pinned { return &pawlv1.Pinned{Version: version} }

// Origin is the kind of a chart's source, together with the field that holds the chart's version.
type Origin int

const (
	// HelmIndex is a chart version field whose source is an index.yaml.
	HelmIndex Origin = iota
	// OCIChart is a chart version field whose source is a registry.
	OCIChart
	// OCITag is the tag field of an OCIRepository.
	OCITag
)

const (
	// SourceID is the id of the source of all charts.
	SourceID = "s"
	// ByPullRequest is the annotation that asks for pull requests.
	ByPullRequest = "delivery=pull-request"
)

// Fixture is the inputs of a round. The methods that return a Fixture change their receiver and return it.
type Fixture struct {
	decide.Inputs
	// Pin is the first pin of the inventory. It is nil in a fixture from Workload.
	Pin    *pawlv1.Pin
	source *pawlv1.Source
}

// New returns a fixture with one chart pin, at shop.yaml:12. The pin feeds no release until Feed is called.
func New(origin Origin, current string) *Fixture {
	f := &Fixture{
		source: &pawlv1.Source{Id: SourceID, Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: "source"},
		Pin: &pawlv1.Pin{
			Id:       "p",
			Field:    pawlv1.PinField_PIN_FIELD_CHART_VERSION,
			Location: problem.At("shop.yaml", 12),
			Version:  versionSpan(current),
		},
	}
	switch origin {
	case HelmIndex:
		f.source.Kind = pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX
	case OCITag:
		f.Pin.Field = pawlv1.PinField_PIN_FIELD_TAG
	case OCIChart:
	}
	f.Now = Monday
	f.Inventory = &pawlv1.Inventory{Pins: []*pawlv1.Pin{f.Pin}}
	f.Scans = map[string]fleet.Scan{SourceID: {Catalogs: &pawlv1.Catalogs{}}}
	return f
}

// Shop returns a fixture in which the release web/shop in the cluster prod is at 1.4.2. Its source also lists 1.4.8,
// 1.4.9, 1.5.0 and 2.0.0.
func Shop(annotations ...string) *Fixture {
	return New(HelmIndex, "1.4.2").
		Feed("prod", "shop", annotations...).
		Publish("shop", "1.4.2 1.4.8 1.4.9 1.5.0 2.0.0")
}

// Workload returns a fixture that has only the image api, of a workload in the cluster prod.
func Workload(current, tags string, annotations ...string) *Fixture {
	f := &Fixture{}
	f.Now = Monday
	f.Inventory = &pawlv1.Inventory{}
	f.Scans = map[string]fleet.Scan{}
	return f.AddImage("api", current, tags, annotations...)
}

func versionSpan(version string) *pawlv1.Span { return &pawlv1.Span{Text: version, Value: version} }

// Annotation returns the annotation pawl.dev/KEY, on line 6 of a file.
func Annotation(key, value, file string) *pawlv1.Annotation {
	return &pawlv1.Annotation{Key: "pawl.dev/" + key, Value: value, Location: problem.At(file, 6)}
}

func parseAnnotation(written string) *pawlv1.Annotation {
	key, value, _ := strings.Cut(written, "=")
	return Annotation(key, value, "shop.yaml")
}

// Feed adds a release that gets its version from the first pin. The release is named after its chart.
func (f *Fixture) Feed(cluster, chart string, annotations ...string) *Fixture {
	isCluster := func(known *pawlv1.Cluster) bool { return known.GetName() == cluster }
	if !slices.ContainsFunc(f.Inventory.GetClusters(), isCluster) {
		f.Inventory.Clusters = append(f.Inventory.Clusters, &pawlv1.Cluster{Name: cluster})
	}
	f.Inventory.Releases = append(f.Inventory.Releases, &pawlv1.Release{
		Cluster:     cluster,
		Namespace:   "web",
		Name:        chart,
		Chart:       chart,
		Source:      f.source,
		PinId:       f.Pin.GetId(),
		Annotations: lists.Map(annotations, parseAnnotation),
	})
	return f
}

// AddPin adds a release with a pin of its own. The pin's id is the cluster's name followed by the chart's name.
func (f *Fixture) AddPin(cluster, chart, current string, annotations ...string) *Fixture {
	pin := proto.CloneOf(f.Pin)
	pin.Id = cluster + chart
	pin.Version = versionSpan(current)
	f.Inventory.Pins = append(f.Inventory.Pins, pin)
	f.Feed(cluster, chart, annotations...)
	f.LastRelease().PinId = pin.GetId()
	return f
}

// LastRelease returns the release that was added last.
func (f *Fixture) LastRelease() *pawlv1.Release {
	releases := f.Inventory.GetReleases()
	return releases[len(releases)-1]
}

// SetVersion moves the first pin and the first release to a version.
func (f *Fixture) SetVersion(version string) *Fixture {
	f.Pin.Version = versionSpan(version)
	f.Inventory.Releases[0].Version = version
	return f
}

// Publish makes the source list some versions of a chart.
func (f *Fixture) Publish(chart, versions string) *Fixture {
	catalog := &pawlv1.Catalog{Name: source.CatalogName(f.source, chart)}
	for version := range strings.FieldsSeq(versions) {
		catalog.Versions = append(catalog.Versions, &pawlv1.Version{Version: version})
	}
	catalogs := f.Scans[SourceID].Catalogs
	catalogs.Catalogs = append(catalogs.Catalogs, catalog)
	return f
}

// ChartVersion returns the catalog's entry for the i-th version of the chart that was published first.
func (f *Fixture) ChartVersion(i int) *pawlv1.Version {
	return f.Scans[SourceID].Catalogs.GetCatalogs()[0].GetVersions()[i]
}

// FailScan makes the latest scan of the charts' source fail. The catalogs of the scan before are kept.
func (f *Fixture) FailScan(reason string) *Fixture {
	f.Scans[SourceID] = fleet.Scan{Catalogs: f.Scans[SourceID].Catalogs, Error: reason}
	return f
}

// AddImage adds an image with a pin of its own. The image belongs to the first release, if there is a release.
// Its tags were built in the order given.
func (f *Fixture) AddImage(name, current, tags string, annotations ...string) *Fixture {
	image := &pawlv1.Image{
		Cluster:     "prod",
		Namespace:   "web",
		Name:        "shop",
		Path:        name,
		Repository:  name,
		Source:      &pawlv1.Source{Id: name, Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: "oci://" + name},
		Tag:         current,
		PinId:       name,
		Watched:     true,
		Annotations: lists.Map(annotations, parseAnnotation),
	}
	if len(f.Inventory.GetReleases()) > 0 {
		image.Release = new(int32(0))
		f.LastRelease().Version = f.Pin.GetVersion().GetValue()
		f.LastRelease().Pin = f.Pin.GetLocation()
	}
	catalog := &pawlv1.Catalog{}
	for i, tag := range strings.Fields(tags) {
		catalog.Versions = append(catalog.Versions, &pawlv1.Version{
			Version:   tag,
			Digest:    "sha256:" + tag,
			Created:   timestamppb.New(time.Date(2026, 1, 1+i, 0, 0, 0, 0, time.UTC)),
			Inspected: true,
			Contents:  &pawlv1.ManifestContents{Platforms: []string{"linux/amd64"}},
		})
	}
	f.Scans[name] = fleet.Scan{Catalogs: &pawlv1.Catalogs{Catalogs: []*pawlv1.Catalog{catalog}}}
	f.Inventory.Images = append(f.Inventory.Images, image)
	f.Inventory.Pins = append(f.Inventory.Pins, &pawlv1.Pin{
		Id:      name,
		Kind:    pawlv1.PinKind_PIN_KIND_IMAGE,
		Field:   pawlv1.PinField_PIN_FIELD_TAG,
		Token:   name,
		Version: versionSpan(current),
	})
	return f
}

// Tags returns the catalog's entries for the image api.
func (f *Fixture) Tags() []*pawlv1.Version {
	return f.Scans["api"].Catalogs.GetCatalogs()[0].GetVersions()
}

// Rules replaces pawl.yaml with a file that has only some rules, which are written in YAML's flow style.
func (f *Fixture) Rules(rules string) *Fixture { return f.PolicyFile("rules: [" + rules + "]") }

// PolicyFile replaces pawl.yaml.
func (f *Fixture) PolicyFile(content string) *Fixture {
	f.Inventory.PolicyFile = []byte(content)
	return f
}

// With applies a change, so that the change can be part of a chain of calls.
func (f *Fixture) With(change func(*Fixture)) *Fixture {
	change(f)
	return f
}
