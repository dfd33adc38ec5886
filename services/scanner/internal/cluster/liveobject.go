package cluster

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// maxSourceChain is the longest chain of sources that a release has: a HelmChart, and then the chart's repository.
const maxSourceChain = 2

// identifyingFields are the fields of a spec that say which chart it is, and as which release it is installed.
var identifyingFields = []string{
	"chart", "chartRef", "releaseName", "targetNamespace", "kubeConfig", "suspend",
	"url", "type", "ref", "version", "sourceRef",
}

// sourcesOf returns the source that a release refers to, followed by the source that this source refers to.
func (c *collector) sourcesOf(release *object) []*object {
	var sources []*object
	id := release.ReferencedID(cmp.Or(release.Spec("chartRef"), release.Spec("chart", "spec", "sourceRef")))
	for range maxSourceChain {
		next := c.objects[id]
		if next == nil || next.application != nil {
			break
		}
		if next.ID.Kind != gitops.HelmRelease && next.ID.Kind != gitops.Kustomization {
			sources = append(sources, next)
		}
		id = next.ReferencedID(next.Spec("sourceRef"))
	}
	return sources
}

// objectsToReport returns a release and its sources if the inventory needs them, and otherwise nil. The inventory needs
// a release that has no owner, because git may not have it. It also needs an owned release that asks for direct
// updates, in order to refuse them.
func (c *collector) objectsToReport(release *object) []*object {
	if release.isOwned() && !release.asksForDirectUpdates() {
		return nil
	}
	sources := slices.DeleteFunc(c.sourcesOf(release), c.mayHoldSecrets)
	return append(sources, release)
}

func (c *collector) describeObject(o *object) *pawlv1.LiveObject {
	manifest, _ := yaml.JSONToYAML(c.sanitizedManifest(o).JSON()) // the input is valid JSON
	return &pawlv1.LiveObject{
		ApiVersion: o.Text("apiVersion"),
		Kind:       o.Text("kind"),
		Namespace:  o.ID.Namespace,
		Name:       o.ID.Name,
		Uid:        string(o.meta.GetUID()),
		Generation: o.meta.GetGeneration(),
		Owner:      kubeclient.Owner(o.meta),
		Asks:       o.asksForDirectUpdates(),
		Manifest:   manifest,
	}
}

// sanitizedManifest returns an object's name, policy annotations and spec, with no login in its URL. An owner may have
// put secrets in the object, so an owned object keeps only the identifying fields that contain no known secret.
func (c *collector) sanitizedManifest(o *object) *yamltree.Node {
	spec := yamltree.NewMap()
	if original := o.Spec(); original != nil {
		maps.Copy(spec.Fields, original.Fields)
	}
	removeLogin(spec)
	annotations := yamltree.NewMap()
	for key, value := range kubeclient.PolicyAnnotations(o.meta) {
		annotations.Fields[key] = yamltree.NewString(value)
	}
	if o.isOwned() {
		maps.DeleteFunc(spec.Fields, func(key string, value *yamltree.Node) bool {
			return !slices.Contains(identifyingFields, key) || c.secrets.appearInTree(value)
		})
		maps.DeleteFunc(annotations.Fields, func(_ string, value *yamltree.Node) bool {
			return c.secrets.appearInTree(value)
		})
	}
	objectMeta := &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{
		"name":        yamltree.NewString(o.ID.Name),
		"namespace":   yamltree.NewString(o.ID.Namespace),
		"annotations": annotations,
	}}
	return &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{
		"apiVersion": o.Field("apiVersion"),
		"kind":       o.Field("kind"),
		"metadata":   objectMeta,
		"spec":       spec,
	}}
}

// removeLogin removes any user name and password from a spec's url field.
func removeLogin(spec *yamltree.Node) {
	written := spec.Text("url")
	if cleaned := withoutLogin(written); cleaned != written {
		spec.Fields["url"] = yamltree.NewString(cleaned)
	}
}
