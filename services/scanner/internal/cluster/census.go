package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// census is the making of one observation.
type census struct {
	*session
	found  map[flux.ID]*item
	inputs map[flux.ID]*input
	// secrets has the values of the Secrets' variables, which Flux may have put in any field.
	secrets []string
}

func (c *census) add(from listing) {
	for _, each := range from.items {
		// While a release moves from Helm Operator, both APIs have it.
		if c.found[each.ID] == nil || !each.IsOperators() {
			c.found[each.ID] = each
		}
	}
}

func compareIDs(a, b flux.ID) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (c *census) all(kind flux.Kind) []*item {
	ids := slices.DeleteFunc(slices.SortedFunc(maps.Keys(c.found), compareIDs), func(id flux.ID) bool { return id.Kind != kind })
	return lists.Map(ids, func(id flux.ID) *item { return c.found[id] })
}

func (c *census) observation() *pawlv1.Observation {
	c.secrets = c.secretVariables()
	contents := &pawlv1.ClusterContents{KubeVersion: c.server.version, ApiVersions: c.server.apis}
	o := &pawlv1.Observation{Session: c.id, Contents: contents, WriteBackTargets: &pawlv1.WriteBackTargets{Inputs: map[string]string{}}}
	for _, id := range slices.SortedFunc(maps.Keys(c.inputs), compareIDs) {
		contents.Inputs = append(contents.Inputs, c.describeInput(id))
	}
	objects := map[flux.ID]*item{}
	for _, release := range c.all(flux.HelmRelease) {
		o.Releases = append(o.Releases, c.running(release))
		c.addUpkeep(o.GetWriteBackTargets(), release)
		for _, each := range c.shownWith(release) {
			objects[each.ID] = each
		}
	}
	contents.Objects = lists.Map(slices.SortedFunc(maps.Keys(objects), compareIDs), func(id flux.ID) *pawlv1.LiveObject { return c.describeObject(objects[id]) })
	return o
}

func (c *census) addUpkeep(upkeep *pawlv1.WriteBackTargets, release *item) {
	tended := &pawlv1.WriteBackTarget{ApiVersion: release.Text("apiVersion"), Namespace: release.ID.Namespace, Name: release.ID.Name, Uid: string(release.meta.GetUID())}
	if status := release.meta.GetAnnotations()[observation.StatusAnnotation]; status != "" {
		tended.StatusDigest = text.HashID(status)
	}
	for _, need := range values.Needs(release.Object, c.Options) {
		if in := c.inputs[need.ID]; in != nil && !in.isForbidden {
			name := string(need.ID.Kind) + "/" + need.ID.Namespace + "/" + need.ID.Name
			tended.Inputs = append(tended.Inputs, name)
			upkeep.Inputs[name] = in.revision()
		}
	}
	tended.Inputs, upkeep.Releases = lists.Set(tended.GetInputs()), append(upkeep.Releases, tended)
}
