package decide_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

var (
	worldClusters = []string{"dev", "eu", "us"}
	worldCharts   = []string{"shop", "cart"}
	worldVersions = []string{"1.4.2", "1.4.0", "1.4.5", "1.4.9", "1.5.0", "2.0.0"}
)

const (
	daily    = "0 12 * * * for 2h"
	saturday = "0 2 * * SAT for 4h"
	tuesday  = "0 13 * * TUE for 5h"
)

func (w *world) inventory() *pawlv1.Inventory {
	inventory := &pawlv1.Inventory{PolicyFile: w.policyFile(), Provisional: w.has("provisional", 5)}
	for _, cluster := range worldClusters {
		inventory.Clusters = append(inventory.Clusters, w.cluster(cluster))
		for _, chart := range worldCharts {
			if len(inventory.GetReleases()) == 0 || !w.has("absent "+chart+cluster, 15) {
				w.addRelease(inventory, chart, cluster)
			}
		}
	}
	for _, pin := range inventory.GetPins() {
		if w.has("affected "+pin.GetId(), 6) {
			pin.AffectedPins = []string{inventory.GetPins()[0].GetId()}
		}
	}
	storeEach(w, "cluster", inventory.GetClusters())
	storeEach(w, "release", inventory.GetReleases())
	storeEach(w, "image", inventory.GetImages())
	storeEach(w, "pin", inventory.GetPins())
	return stored(w, "inventory", inventory)
}

func (w *world) policyFile() []byte {
	rules := []string{
		pick(w, "rule size", 30,
			"",
			"{match: {update: major}, hold: Ask}",
			"{match: {update: major}, window: "+saturday+"}",
			"{match: {cluster: us}, chart: patch, enforce: true}",
			"{match: {cluster: eu}, waves: false}",
			"{accept: 1.4.9}",
		),
		pick(w, "delivery rule", 50,
			"",
			"{delivery: pull-request}",
			"{delivery: pull-request, autoMerge: true}",
			"{match: {update: [minor, major]}, delivery: pull-request}",
			"{match: {cluster: eu}, delivery: pull-request}",
		),
		pick(w, "delivery merge", 30, "", "{match: {update: [patch, minor]}, autoMerge: true}"),
		pick(w, "health rule", 60, "", "{autoRollback: true}"),
		pick(w, "wavesBySize", 15, "", "{match: {update: [patch, minor]}, waves: false}"),
		pick(w, "defaultRule", 20, "", "{match: {update: patch}, chart: patch}", "{images: \"off\"}"),
		pick(w, "step rule", 30, "", "{step: minor}", "{match: {update: major}, step: major, stepPause: 3d}"),
		pick(w, "group rule", 20, "", "{group: all}"),
		pick(w, "mistake rule", 3, "", "{match: {cluster: ue}, hold: Typo}", "{nonsense: 1}"),
	}
	rules = slices.DeleteFunc(rules, func(rule string) bool { return rule == "" })
	const first = "waves: [{name: first, match: {cluster: dev}, soak: 1d}, "
	sections := []string{
		"rules: [" + strings.Join(rules, ",\n  ") + "]",
		pick(w, "waves", 60,
			"",
			first+"{name: last}]",
			first+"{name: next, match: {cluster: eu}}]",
			first+"{name: next, match: {cluster: eu}, soak: 2h}, {name: last}]",
			"waves: [{name: first, match: {cluster: [dev, eu]}, soak: 1h}, {name: last}]",
			"waves: [{name: first, match: {cluster: [dev, eu]}}, {name: last}]",
		),
		pick(w, "freeze", 20,
			"",
			"freezes: [{from: 2027-01-04, until: 2027-01-05, reason: Sale}]",
			"freezes: [{from: 2027-01-05, until: 2027-01-09, match: {cluster: eu}}]",
		),
		`windows: {noon: {cron: "0 12 * * *", duration: 3h}}`,
		pick(w, "zone", 20, "", "clusters: [{name: eu, timezone: Europe/Berlin}]"),
	}
	return []byte(strings.Join(sections, "\n"))
}

func (w *world) cluster(name string) *pawlv1.Cluster {
	watch := pick(w, "health watch "+name, 60,
		pawlv1.Watch_WATCH_UNSPECIFIED,
		pawlv1.Watch_WATCH_DIRECT,
		pawlv1.Watch_WATCH_AGENT,
		pawlv1.Watch_WATCH_ALERTS,
	)
	cluster := &pawlv1.Cluster{
		Name:          name,
		Watch:         watch,
		ContentsBlob:  pick(w, "contents "+name, 20, "contents", "", "other contents"),
		OtherRevision: pick(w, "revision "+name, 5, "", "branch live"),
	}
	if w.has("incomplete "+name, 5) {
		cluster.Incomplete = problem.Error(problem.At(name+"/broken.yaml", 1), "broken")
	}
	return cluster
}

// annotations draws the policy of one chart or image. The suffix follows each key that can name an image.
func (w *world) annotations(owner, file, suffix string) []*pawlv1.Annotation {
	var all []*pawlv1.Annotation
	add := func(key string, percent int, values ...string) {
		value := pick(w, key+" "+owner, percent, append([]string{""}, values...)...)
		if key == "accept" || key == "skip" || key == "ignore-rollback" {
			key += suffix
		}
		if value != "" {
			all = append(all, decidetest.Annotation(key, value, file))
		}
	}
	add("skip", 10, "1.4.9", ">=1.5.0")
	add("hold", 4, "Audit")
	add("accept", 10, "1.4.9", "2.0.0")
	add("window", 30, daily, saturday, tuesday, daily, "noon", "noon", "undefined")
	add("min-age", 20, "1d", "3d")
	add("step", 25, "minor", "minor", "major", "off")
	add("step-pause", 60, "0s", "2d", "3d")
	add("group", 30, "g", "g", "h")
	add("preflight", 20, "off", "warn", "strict")
	add("delivery", 8, "pull-request", "pull-request", "cluster")
	add("ignore-rollback", 5, "1.4.9")
	add("hodl", 1, "Typo")
	return all
}

// findOrAddPin returns the pin with that id, and adds the pin to the inventory if it is new.
func (w *world) findOrAddPin(inventory *pawlv1.Inventory, id, version string) *pawlv1.Pin {
	for _, pin := range inventory.GetPins() {
		if pin.GetId() == id {
			return pin
		}
	}
	version = cmp.Or(w.committed[id], version)
	at := problem.At(id+".yaml", 12)
	pin := &pawlv1.Pin{
		Id:         id,
		Token:      id,
		Location:   at,
		Version:    &pawlv1.Span{Text: version, Value: version, Location: at},
		External:   pick(w, "external "+id, 3, "", "something else sets it"),
		Unsafe:     pick(w, "unsafe "+id, 3, "", "it cannot be edited"),
		AlsoSets:   pick(w, "alsoSets "+id, 5, nil, []string{"spec.values.tag"}),
		Unquotable: w.has("unquotable "+id, 5),
	}
	if w.has("follower "+id, 10) {
		pin.Followers = []*pawlv1.Span{{Offset: 7, Location: problem.At("crds.yaml", 3)}}
	}
	if w.has("digest "+id, 15) {
		digest := pick(w, "digest value "+id, 30, "sha256:"+fakeDigest(version), fakeDigest("old"))
		pin.Digest = &pawlv1.Span{Value: digest, Location: at}
		pin.DigestToken = id + " digest"
	}
	inventory.Pins = append(inventory.Pins, pin)
	return pin
}

func fakeDigest(content string) string { return fmt.Sprintf("%x%064d", content, 0)[:64] }

func (w *world) chartSource(chart string) *pawlv1.Source {
	kind := pick(w, "registry "+chart, 30, pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX, pawlv1.SourceKind_SOURCE_KIND_OCI)
	return &pawlv1.Source{Id: chart, Kind: kind, Url: "https://" + chart, Address: "https://" + chart}
}

func (w *world) addRelease(inventory *pawlv1.Inventory, chart, cluster string) {
	name := chart + " " + cluster
	id := cluster + chart
	if w.has("sharedPin "+name, 25) {
		id = "all" + chart
	}
	version := pick(w, "version "+id, 40, worldVersions...)
	pin := w.findOrAddPin(inventory, id, pick(w, "floating "+id, 5, version, "~1.4", "", "1.4", "1.4.7"))
	pin.Kind = pawlv1.PinKind_PIN_KIND_CHART
	pin.Field = pick(w, "field "+id, 15,
		pawlv1.PinField_PIN_FIELD_CHART_VERSION,
		pawlv1.PinField_PIN_FIELD_TAG,
		pawlv1.PinField_PIN_FIELD_MIXED,
		pawlv1.PinField_PIN_FIELD_RANGE,
	)
	pin.Adoption = &pawlv1.Adoption{Range: "~1.4", Version: &pawlv1.Edit{Value: "%s"}}
	namespace := pick(w, "namespace "+name, 15, "web", "web-"+cluster)
	file := id + ".yaml"
	release := &pawlv1.Release{
		Cluster:        cluster,
		Namespace:      namespace,
		Name:           chart,
		Chart:          chart,
		Lineage:        namespace + "/" + chart,
		Source:         w.chartSource(chart),
		PinId:          id,
		Pin:            pin.GetLocation(),
		Field:          pin.GetField(),
		Version:        pick(w, "prefix "+name, 3, "", "v") + pin.GetVersion().GetValue(),
		Digest:         pin.GetDigest().GetValue(),
		Location:       problem.At(file, 1),
		Overlay:        &pawlv1.Overlay{Folder: pick(w, "overlay "+cluster, 50, "base", cluster)},
		Annotations:    w.annotations(name, file, ""),
		HelmName:       pick(w, "helmName "+name, 5, "", "shop"),
		ChartBlob:      pick(w, "folder "+name, 2, "", "blob"),
		ValuesDigest:   pick(w, "values "+name, 20, "a", "b"),
		Follows:        w.has("follows "+name, 5),
		HasLiveValues:  w.has("liveValues "+name, 15),
		HasPrivateText: w.has("privateText "+name, 15),
		Suspended:      pick(w, "suspended "+name, 4, nil, problem.At(file, 9)),
		OtherRevision:  pick(w, "revision "+cluster, 5, "", "branch live"),
		Unresolved:     pick(w, "unresolved "+name, 2, nil, problem.Error(problem.At(file, 2), "no source")),
	}
	if release.GetChartBlob() != "" {
		release.Source = nil
		pin.External = "the chart is in git"
	}
	if w.has("unknown "+name, 10) {
		release.Unknown = []*pawlv1.Problem{problem.Warning(problem.At(file, 20), "a Secret")}
	}
	allowed := pick(w, "chart "+name, 35, "*", "~1.4", "minor", "patch", ">=1.4.0-0", "^2", "", "")
	if allowed != "" && !release.GetFollows() {
		release.Annotations = append(release.Annotations, decidetest.Annotation("chart", allowed, file))
	}
	if w.has("direct "+id, 8) {
		pin.Live = &pawlv1.LiveObject{Name: chart}
		if !w.has("notAsked "+name, 20) {
			release.Annotations = append(release.Annotations, decidetest.Annotation("delivery", "cluster", file))
		}
	}
	inventory.Releases = append(inventory.Releases, release)
	if w.has("images "+chart, 50) {
		w.addImage(inventory, release, pin, "image")
		if w.has("secondImage "+chart, 30) {
			w.addImage(inventory, release, pin, "job")
		}
	}
}

func (w *world) addImage(inventory *pawlv1.Inventory, release *pawlv1.Release, chartPin *pawlv1.Pin, field string) {
	chart := release.GetChart()
	name := field + " " + chart + " " + release.GetCluster()
	image := &pawlv1.Image{
		Cluster:     release.GetCluster(),
		Kind:        "HelmRelease",
		Namespace:   release.GetNamespace(),
		Name:        release.GetName(),
		Location:    release.GetLocation(),
		Release:     new(int32(len(inventory.GetReleases()) - 1)),
		Path:        field + ".tag",
		Field:       field,
		Repository:  "example.com/api",
		Source:      &pawlv1.Source{Id: "api", Kind: pawlv1.SourceKind_SOURCE_KIND_OCI, Address: "oci://api"},
		Lineage:     release.GetLineage() + "/" + field,
		Annotations: w.annotations(name, name+".yaml", ".api"),
		AwaitsChart: pick(w, "awaitsChart "+name, 2, "", "its chart has not been read"),
		Watched:     true,
	}
	allowed := pick(w, "imagePolicy "+chart, 60, "*", "~1.4", "glob:1.*", "glob:main-*", "digest", "regex:^1", "")
	allowed = pick(w, "otherImagePolicy "+name, 6, allowed, "minor", "")
	if allowed != "" {
		image.Annotations = append(image.Annotations, decidetest.Annotation("image.api", allowed, name+".yaml"))
	}
	if order := pick(w, "order "+chart, 40, "", "semver", "alphabetical"); order != "" {
		image.Annotations = append(image.Annotations, decidetest.Annotation("image-order.api", order, name+".yaml"))
	}
	pin := chartPin
	if !w.has("atChartVersion "+name, 10) {
		id := pick(w, "sharedPin "+name, 25, field[:1]+release.GetCluster()+chart, "all-"+chart)
		tag := pick(w, "version "+id, 40, worldVersions...)
		if allowed == "glob:main-*" {
			tag = "main-b"
		}
		pin = w.findOrAddPin(inventory, id, pick(w, "floating "+id, 5, tag, "", "latest", "1.4.7"))
		pin.Kind = pawlv1.PinKind_PIN_KIND_IMAGE
		pin.Field = pawlv1.PinField_PIN_FIELD_TAG
		pin.TakesDigest = !w.has("takesNoDigest "+id, 20)
		image.Suffix = pick(w, "suffix "+id, 6, "", "-alpine")
		if w.has("workload "+chart, 20) {
			image.Kind = "Deployment"
			image.Release = nil
		}
	}
	image.PinId = pin.GetId()
	image.Pin = pin.GetLocation()
	image.Tag = pin.GetVersion().GetValue() + image.GetSuffix()
	image.Digest = pin.GetDigest().GetValue()
	inventory.Images = append(inventory.Images, image)
}
