package argostatus

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// InlineValues returns the values that a source has in the Application itself, without those that it takes from files.
func InlineValues(s source.Source) *yamltree.Node {
	var stack values.Stack
	inline := s.Helm("valuesObject")
	if text := s.Helm("values"); inline == nil && text != nil {
		inline, _ = new(values.Cache).Parse(text) // Argo CD reports invalid YAML
	}
	if inline != nil && inline.Kind == yamltree.Map {
		stack.Add(inline)
	}
	for _, flag := range []values.Flag{values.Set, values.SetString} {
		for _, parameter := range s.Helm().List("parameters") {
			if parameter.IsTrue("forceString") == (flag == values.SetString) {
				value := yamltree.NewString(parameter.Text("value"))
				_ = stack.Set(flag, parameter.Text("name"), value.Value, value) // an invalid parameter is no tag
			}
		}
	}
	return stack.Values()
}

// tagsOf returns the image tags in a source's inline values and parameters, by their fields.
func tagsOf(s source.Source) map[string]*pawlv1.Pinned {
	inline := InlineValues(s)
	tree := &images.Tree{Root: inline, Inline: inline, AsWritten: func(n *yamltree.Node) string { return n.Text() }}
	var annotations []*pawlv1.Annotation
	written := s.App.Get("metadata", "annotations")
	for _, key := range written.Keys() {
		annotations = append(annotations, &pawlv1.Annotation{Key: key, Value: written.Text(key)})
	}
	tags := map[string]*pawlv1.Pinned{}
	for _, use := range tree.Tags(annotations) {
		if tag := use.Tag.Value(); tag != "" {
			tags[tree.FieldID(use)] = &pawlv1.Pinned{Version: tag, Digest: use.Digest.Value()}
		}
	}
	return tags
}
