package follow

import (
	"cmp"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
)

func (f *Follower) buildKustomization(s source.Source, dir string) kustomize.Result {
	if len(s.View.Kustomizations(dir)) == 0 {
		message := fmt.Sprintf("%s has settings for kustomize, but %s has no kustomization.yaml", s, s.Dir())
		return kustomize.Result{Problems: []*pawlv1.Problem{problem.ErrorHidingPins(s.At(s.Path), message)}}
	}
	settings := s.Node.Get(string(source.Kustomize))
	result := *f.builds.Builder().Build(kustomize.Request{
		View:        s.View,
		Paths:       []string{dir},
		FluxSpec:    overridesOf(s, settings),
		At:          s.At(s.Path),
		IsForArgoCD: true,

		BuildsHelmCharts: true,
	})
	labels := textsOf(s, settings.Get("commonLabels"), true)
	annotations := textsOf(s, settings.Get("commonAnnotations"), settings.IsTrue("commonAnnotationsEnvsubst"))
	for i, object := range result.Objects {
		result.Objects[i].Node = withMetadata(withMetadata(object.Node, "labels", labels), "annotations", annotations)
	}
	result.Verbatim = result.Verbatim && len(labels)+len(annotations) == 0
	return result
}

// textsOf returns the values of a map, with the variables of the build environment replaced if expands is true.
func textsOf(s source.Source, mapping *yamltree.Node, expands bool) map[string]*yamltree.Node {
	texts := map[string]*yamltree.Node{}
	for _, key := range mapping.Keys() {
		texts[key] = mapping.Field(key)
		if expands {
			texts[key] = s.Expand(mapping.Field(key))
		}
	}
	return texts
}

// overridesOf returns a source's settings under the names that a Flux Kustomization has for them. Both tools edit the
// top kustomization before they build it.
func overridesOf(s source.Source, settings *yamltree.Node) *yamltree.Node {
	overrides := yamltree.NewMap()
	for _, key := range []string{"namePrefix", "nameSuffix", "patches", "components", "ignoreMissingComponents"} {
		if value := settings.Get(key); value != nil {
			overrides.Fields[key] = value
		}
	}
	if namespace := settings.Get("namespace"); namespace != nil {
		overrides.Fields["targetNamespace"] = namespace
	}
	images := &yamltree.Node{Kind: yamltree.List}
	for _, written := range settings.List("images") {
		images.Items = append(images.Items, parseImage(s.Expand(written)))
	}
	overrides.Fields["images"] = images
	return overrides
}

// parseImage converts an argument of "kustomize edit set image", which is [NAME=]NEW[:TAG][@DIGEST], to an entry of
// images. The entry replaces an earlier entry for the name, except in the parts that are a star.
func parseImage(written *yamltree.Node) *yamltree.Node {
	name, image, isRenamed := strings.Cut(written.Value, "=")
	if !isRenamed {
		image = name
	}
	newName, digest, _ := strings.Cut(image, "@")
	tag := ""
	if colon := strings.LastIndex(newName, ":"); colon > strings.LastIndex(newName, "/") {
		tag = newName[colon+1:]
		newName = newName[:colon]
	}
	if !isRenamed {
		name = newName
	}

	entry := yamltree.NewMap()
	entry.Fields["name"] = yamltree.NewString(name)
	if newName != "*" {
		entry.Fields["newName"] = yamltree.NewString(cmp.Or(newName, name))
	}
	for key, value := range map[string]string{"newTag": tag, "digest": digest} {
		if value != "" && value != "*" {
			marked := value + origin.Markers(written.Marked)
			entry.Fields[key] = &yamltree.Node{Kind: yamltree.String, Value: value, Marked: marked}
		}
	}
	if tag+digest == "" {
		entry.Fields[kustomize.ClearsVersionKey] = yamltree.Scalar("!!bool", "true")
	}
	return entry
}
