package cluster

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// sourcesOf returns what a release refers to, and what that refers to.
func (c *census) sourcesOf(release *item) (sources []*item) {
	next := c.found[release.Refers(cmp.Or(release.Spec("chartRef"), release.Spec("chart", "spec", "sourceRef")))]
	for ; next != nil && len(sources) < 2; next = c.found[next.Refers(next.Spec("sourceRef"))] {
		sources = append(sources, next)
	}
	return slices.DeleteFunc(sources, func(o *item) bool { return o.ID.Kind == flux.HelmRelease || o.ID.Kind == flux.Kustomization })
}

func (i *item) asks() bool {
	return i.Text("metadata", "annotations", policy.Meaning{Key: policy.KeyDelivery}.Spell()) == policy.DeliveryCluster
}

// shownWith returns a release and its sources, if git may not have it or if it asks for a direct update that must be refused.
func (c *census) shownWith(release *item) []*item {
	if kubeclient.Owner(release.meta) != "" && !release.asks() {
		return nil
	}
	return append(slices.DeleteFunc(c.sourcesOf(release), c.mayHoldSecrets), release)
}

// identifying are the fields that say which chart it is, and as which release.
var identifying = []string{"chart", "chartRef", "releaseName", "targetNamespace", "kubeConfig", "suspend", "url", "type", "ref", "version", "sourceRef"}

func (c *census) describeObject(o *item) *pawlv1.LiveObject {
	described := &pawlv1.LiveObject{
		ApiVersion: o.Text("apiVersion"), Kind: o.Text("kind"), Namespace: o.ID.Namespace, Name: o.ID.Name,
		Uid: string(o.meta.GetUID()), Generation: o.meta.GetGeneration(), Owner: kubeclient.Owner(o.meta), Asks: o.asks(),
	}
	spec := yamltree.NewMap()
	annotations := yamltree.NewMap()
	maps.Copy(spec.Fields, cmp.Or(o.Spec(), spec).Fields)
	for key, value := range kubeclient.PolicyAnnotations(o.meta) {
		annotations.Fields[key] = yamltree.NewString(value)
	}
	if address, err := weburl.Parse(spec.Text("url")); err != nil {
		spec.Fields["url"] = yamltree.NewString(redact.URL(spec.Text("url")))
	} else if address.User != nil {
		address.User = nil
		spec.Fields["url"] = yamltree.NewString(address.String())
	}
	if described.GetOwner() != "" {
		hasSecret := func(n *yamltree.Node) bool {
			return n.Any(func(leaf *yamltree.Node) bool { return c.holdsSecret(leaf.Value) })
		}
		maps.DeleteFunc(spec.Fields, func(key string, n *yamltree.Node) bool { return !slices.Contains(identifying, key) || hasSecret(n) })
		maps.DeleteFunc(annotations.Fields, func(_ string, n *yamltree.Node) bool { return hasSecret(n) })
	}
	manifest := &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{
		"apiVersion": o.Field("apiVersion"), "kind": o.Field("kind"), "spec": spec,
		"metadata": {Kind: yamltree.Map, Fields: map[string]*yamltree.Node{"name": yamltree.NewString(o.ID.Name), "namespace": yamltree.NewString(o.ID.Namespace), "annotations": annotations}},
	}}
	described.Manifest, _ = yaml.JSONToYAML(manifest.JSON()) // it is JSON
	return described
}
