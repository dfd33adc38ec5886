package cluster

import (
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// collector builds one observation from the watchers' snapshots.
type collector struct {
	sessionID    string
	server       serverInfo
	fluxVersion  string
	valueOptions values.Options
	parsedValues *values.Cache

	// objects has the controllers' objects, and inputs has the ConfigMaps and Secrets that those objects refer to.
	objects     map[gitops.ID]*object
	inputs      map[gitops.ID]*input
	secrets     secretValues
	definitions []*pawlv1.CustomDefinition

	argoCDVersion      string
	registeredClusters []*pawlv1.RegisteredCluster
}

func (c *collector) addObjects(objects []*object) {
	for _, o := range objects {
		// While a release moves from Helm Operator to helm-controller, both APIs have it. The newer API wins.
		if c.objects[o.ID] == nil || o.application != nil || !o.IsFluxV1() {
			c.objects[o.ID] = o
		}
	}
}

// objectsOfKind returns the objects of one kind, sorted by namespace and name.
func (c *collector) objectsOfKind(kind gitops.Kind) []*object {
	var objects []*object
	for _, id := range sortedIDs(c.objects) {
		if id.Kind == kind {
			objects = append(objects, c.objects[id])
		}
	}
	return objects
}

// observation describes the objects and their inputs. Every input must have its snapshot.
func (c *collector) observation() *pawlv1.Observation {
	c.secrets = c.secretVariables()
	contents := &pawlv1.ClusterContents{KubeVersion: c.server.version, ApiVersions: c.server.apis}
	contents.FluxVersion = c.fluxVersion
	contents.Definitions = c.definitions
	contents.ArgoCdVersion = c.argoCDVersion
	contents.RegisteredClusters = c.registeredClusters
	for _, id := range sortedIDs(c.inputs) {
		contents.Inputs = append(contents.Inputs, c.describeInput(id))
	}

	statuses := c.applicationStatuses()
	targets := &pawlv1.WriteBackTargets{Inputs: map[string]string{}}
	reported := map[gitops.ID]*object{}
	for _, release := range c.objectsOfKind(gitops.HelmRelease) {
		statuses = append(statuses, c.releaseStatus(release))
		c.addWriteBackTarget(targets, release)
		for _, o := range c.objectsToReport(release) {
			reported[o.ID] = o
		}
	}
	for _, id := range sortedIDs(reported) {
		contents.Objects = append(contents.Objects, c.describeObject(reported[id]))
	}
	return &pawlv1.Observation{Session: c.sessionID, Contents: contents, Releases: statuses, WriteBackTargets: targets}
}

// addWriteBackTarget adds a release to targets, together with the revisions of the inputs that its values come from.
func (c *collector) addWriteBackTarget(targets *pawlv1.WriteBackTargets, release *object) {
	target := &pawlv1.WriteBackTarget{
		ApiVersion: release.Text("apiVersion"),
		Namespace:  release.ID.Namespace,
		Name:       release.ID.Name,
		Uid:        string(release.meta.GetUID()),
	}
	if annotation := release.meta.GetAnnotations()[observation.StatusAnnotation]; annotation != "" {
		target.StatusDigest = text.HashID(annotation)
	}
	for _, need := range values.InputKeys(release.Object, c.valueOptions) {
		in := c.inputs[need.ID]
		if in == nil || in.snapshot.isForbidden {
			continue
		}
		name := string(need.ID.Kind) + "/" + need.ID.Namespace + "/" + need.ID.Name
		target.Inputs = append(target.Inputs, name)
		targets.Inputs[name] = in.revision()
	}
	target.Inputs = lists.Set(target.GetInputs())
	targets.Releases = append(targets.Releases, target)
}
