package operator

import (
	"bytes"
	"cmp"
	"io/fs"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// instanceKey is the value under which a chart takes the spec of a FluxInstance.
const instanceKey = "instance"

// instanceCharts expands a HelmRelease whose values define a FluxInstance. Such a release is known by the shape of its
// values, so the chart may have any name and come from any mirror.
type instanceCharts struct{ masker secret.Masker }

func (instanceCharts) Kind() gitops.Kind { return gitops.HelmRelease }

func (instanceCharts) Inputs(release *gitops.Object) (inputs []*gitops.Object, generates bool) {
	if release.Spec("kubeConfig") != nil {
		return nil, false
	}
	cluster := release.Unit.Cluster
	generates = release.Spec("values", instanceKey, "sync") != nil
	for _, reference := range release.Spec().List("valuesFrom") {
		generates = generates || strings.HasPrefix(reference.Text("targetPath"), instanceKey+".sync.")
	}
	for _, key := range values.InputKeys(release, values.Options{}) {
		// Looking for the makers of a Secret is slow, and what they make cannot be read.
		if !generates && key.ID.Kind == gitops.Secret && cluster.Find(key.ID) == nil {
			continue
		}
		input := cluster.Input(key.ID, key.Use)
		if input == nil || input.Object == nil {
			continue
		}
		inputs = append(inputs, input.Object)
		generates = generates || mayDefineSync([]byte(input.Data[key.Key].Text()))
	}
	return inputs, generates
}

func (e instanceCharts) Expand(release *gitops.Object, _ []*gitops.Object) *gitops.Expansion {
	noChartFile := func(string) (*yamltree.Node, error) { return nil, fs.ErrNotExist }
	effective := new(values.Cache).Effective(release, noChartFile, values.Options{Masker: e.masker})
	spec := effective.Values.Get(instanceKey)
	if spec.Text("sync", "url") == "" || spec.Text("sync", "path") == "" {
		return &gitops.Expansion{}
	}
	namespace := cmp.Or(release.Spec().Text("targetNamespace"), release.ID.Namespace)
	return &gitops.Expansion{Objects: []*yamltree.Node{newInstance(spec, namespace)}}
}

func newInstance(spec *yamltree.Node, namespace string) *yamltree.Node {
	return newMap(fields{
		"apiVersion": yamltree.NewString(apiVersion),
		"kind":       textAt(string(gitops.FluxInstance), spec.Get("sync")),
		"metadata": newMap(fields{
			"name":      yamltree.NewString("flux"),
			"namespace": yamltree.NewString(cmp.Or(namespace, defaultNamespace)),
		}),
		"spec": spec,
	})
}

// MayDefineSync passes every file for which SyncsIn may return something.
var MayDefineSync = &origin.ContentTest{Accepts: mayDefineSync}

// mayDefineSync reports whether a text may hold a FluxInstance's sync, without parsing it.
func mayDefineSync(text []byte) bool {
	hasKey := func(key string) bool {
		return bytes.Contains(text, []byte(key+":")) || bytes.Contains(text, []byte(key+`"`))
	}
	return hasKey("sync") && (hasKey(instanceKey) || bytes.Contains(text, []byte(gitops.FluxInstance)))
}

// instancesIn returns the FluxInstances with a sync's path that a file defines, as they are written: as objects, or as
// values in a HelmRelease, a ConfigMap or a file of their own.
func instancesIn(file *origin.File) []*yamltree.Node {
	if !mayDefineSync(file.Content) {
		return nil
	}
	var found []*yamltree.Node
	add := func(spec *yamltree.Node, namespace string) {
		if spec.Text("sync", "path") != "" {
			found = append(found, newInstance(spec, namespace))
		}
	}
	for _, document := range file.Manifest().Documents {
		namespace := document.Text("metadata", "namespace")
		switch kind := gitops.KindOf(document); {
		case kind == gitops.FluxInstance:
			add(document.Get("spec"), namespace)
		case kind == gitops.HelmRelease && document.Get("spec", "kubeConfig") == nil:
			target := cmp.Or(document.Text("spec", "targetNamespace"), namespace)
			add(document.Get("spec", "values", instanceKey), target)
		case kind == gitops.ConfigMap:
			for _, key := range document.Get("data").Keys() {
				add(embeddedValues(document.Get("data", key)).Get(instanceKey), namespace)
			}
		case document.Get("kind") == nil:
			add(document.Get(instanceKey), "")
		}
	}
	return found
}

// embeddedValues returns the values in a ConfigMap's key, or nil.
func embeddedValues(text *yamltree.Node) *yamltree.Node {
	if text == nil || origin.TracedYAML(text) == "" {
		return nil
	}
	parsed, _ := origin.ParseEmbedded(text) // The release that reads the key reports invalid YAML.
	return parsed
}
