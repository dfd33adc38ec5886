package cluster

import (
	"cmp"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

func (c *census) running(release *item) *pawlv1.ReleaseStatus {
	r := fluxstatus.Of(release.Object)
	for _, version := range []*string{&r.Version, &r.Attempted, &r.Previous} {
		if c.isSecretVersion(*version) {
			*version = ""
		}
	}
	c.addTags(r, release)
	holder := release
	if sources := c.sourcesOf(release); len(sources) > 0 && sources[0].ID.Kind != flux.HelmRepository {
		holder = sources[0]
	}
	r.Unowned = kubeclient.Owner(release.meta) == ""
	if r.GetUnowned() && kubeclient.Owner(holder.meta) == "" {
		version := cmp.Or(holder.Spec("chart", "spec", "version"), holder.Spec("chart", "version"), holder.Spec("version"), holder.Spec("ref", "tag"))
		r.Asked = &pawlv1.Pinned{Version: version.Text(), Digest: holder.Spec().Text("ref", "digest")}
	}
	if r.GetUnowned() {
		r.Written = kubeclient.LastUpdate(holder.meta)
		maps.Copy(r.Written, kubeclient.LastUpdate(release.meta))
	}
	return r
}

// addTags reads the values that are inline or in ConfigMaps. A tag that is set in another way is not observed.
func (c *census) addTags(r *pawlv1.ReleaseStatus, release *item) {
	deployed := fluxstatus.LastDeployed(release.Object)
	isOutdated := false
	var layers []*yamltree.Node
	for _, need := range values.Needs(release.Object, c.Options) {
		if o := c.inputs[need.ID].object(); o != nil && need.ID.Kind == flux.ConfigMap && need.Use == pawlv1.KeyUse_KEY_USE_VALUES {
			layer, _ := c.parsed.Parse(yamltree.NewString(o.text(need.Key))) // Flux reports one that is invalid
			layers = append(layers, layer)
			isOutdated = isOutdated || !deployed.IsZero() && o.written.After(deployed)
		}
	}
	tree := &images.Tree{
		Root: values.Merge(append(layers, release.Spec("values"))...), Inline: release.Spec("values"), PostRenderers: release.PostRenderers(),
		Spell: func(n *yamltree.Node) string { return n.Text() },
	}
	var annotations []*pawlv1.Annotation
	for key, value := range kubeclient.PolicyAnnotations(release.meta) {
		annotations = append(annotations, &pawlv1.Annotation{Key: key, Value: value})
	}
	r.Tags = map[string]*pawlv1.Pinned{}
	for _, use := range tree.Tags(annotations) {
		if use.Tag.Value() == "" || c.isSecretVersion(use.Tag.Value()) || c.holdsSecret(use.Digest.Value()) {
			continue
		}
		field := tree.FieldOf(use)
		r.Tags[field] = &pawlv1.Pinned{Version: use.Tag.Value(), Digest: use.Digest.Value()}
		if isOutdated && use.PostRenderer == 0 && tree.Inline.At(use.Tag.Path) == nil {
			r.Unapplied = append(r.Unapplied, field)
		}
	}
	slices.Sort(r.Unapplied)
}
