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
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// releaseStatus returns a release's health and versions, without any version that would reveal a secret.
func (c *collector) releaseStatus(release *object) *pawlv1.ReleaseStatus {
	result := fluxstatus.Read(release.Object)
	result.Commits = c.chartCommits(release)
	c.secrets.removeFrom(result)
	c.addImageTags(result, release)
	if release.isOwned() {
		return result
	}
	// Git may have no history of a release that nothing owns, so the status also says what the release asks for.
	result.Unowned = true
	holder := c.chartVersionHolder(release)
	if !holder.isOwned() {
		result.Asked = requestedChart(holder)
	}
	result.Written = kubeclient.LastUpdate(holder.meta)
	maps.Copy(result.Written, kubeclient.LastUpdate(release.meta))
	return result
}

// chartVersionHolder returns the object whose spec has a release's chart version: an OCIRepository, a HelmChart, or the
// release itself.
func (c *collector) chartVersionHolder(release *object) *object {
	if sources := c.sourcesOf(release); len(sources) > 0 && sources[0].ID.Kind != gitops.HelmRepository {
		return sources[0]
	}
	return release
}

// requestedChart returns the chart version that an object's spec asks for.
func requestedChart(holder *object) *pawlv1.Pinned {
	version := cmp.Or(
		holder.Spec("chart", "spec", "version"), // helm-controller's HelmRelease
		holder.Spec("chart", "version"),         // Helm Operator's HelmRelease
		holder.Spec("version"),                  // HelmChart
		holder.Spec("ref", "tag"),               // OCIRepository
	)
	return &pawlv1.Pinned{Version: version.Text(), Digest: holder.Spec().Text("ref", "digest")}
}

// addImageTags adds the image tags from a release's inline values, its ConfigMaps and its post-renderers. A tag that is
// set in any other way is not observed.
func (c *collector) addImageTags(result *pawlv1.ReleaseStatus, release *object) {
	layers, isNewerThanRelease := c.configMapValues(release)
	tree := &images.Tree{
		Root:          values.Merge(append(layers, release.Spec("values"))...),
		Inline:        release.Spec("values"),
		PostRenderers: release.PostRenderers(),
		AsWritten:     func(n *yamltree.Node) string { return n.Text() },
	}
	var annotations []*pawlv1.Annotation
	for key, value := range kubeclient.PolicyAnnotations(release.meta) {
		annotations = append(annotations, &pawlv1.Annotation{Key: key, Value: value})
	}
	result.Tags = map[string]*pawlv1.Pinned{}
	for _, use := range tree.Tags(annotations) {
		tag := use.Tag.Value()
		if tag == "" || c.secrets.appearInVersion(tag) || c.secrets.appearIn(use.Digest.Value()) {
			continue
		}
		field := tree.FieldID(use)
		result.Tags[field] = &pawlv1.Pinned{Version: tag, Digest: use.Digest.Value()}
		isFromConfigMap := use.PostRenderer == 0 && tree.Inline.At(use.Tag.Path) == nil
		if isFromConfigMap && isNewerThanRelease {
			result.Unapplied = append(result.Unapplied, field)
		}
	}
	slices.Sort(result.Unapplied)
}

// configMapValues returns the values files that a release takes from ConfigMaps, in order. It also reports whether any
// of those ConfigMaps has changed since Helm last ran for the release.
func (c *collector) configMapValues(release *object) (layers []*yamltree.Node, isNewerThanRelease bool) {
	lastDeployed := fluxstatus.LastDeployed(release.Object)
	for _, need := range values.InputKeys(release.Object, c.valueOptions) {
		configMap := c.inputs[need.ID].object()
		if configMap == nil || need.ID.Kind != gitops.ConfigMap || need.Use != pawlv1.KeyUse_KEY_USE_VALUES {
			continue
		}
		layer, _ := c.parsedValues.Parse(yamltree.NewString(configMap.dataValue(need.Key))) // Flux reports invalid YAML
		layers = append(layers, layer)
		if !lastDeployed.IsZero() && configMap.modified.After(lastDeployed) {
			isNewerThanRelease = true
		}
	}
	return layers, isNewerThanRelease
}
