package operator

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gotemplate"
)

// renderer expands the templates of one ResourceSet. A value that the traced run does not explain leads to no pin.
type renderer struct {
	set    *gitops.Object
	engine *gotemplate.Engine
}

func newRenderer(set *gitops.Object) *renderer { return &renderer{set: set, engine: newEngine()} }

// renderResource expands an item of resources. The item's YAML is the template.
func (r *renderer) renderResource(resource *yamltree.Node, sets []*yamltree.Node) ([]*yamltree.Node, *failure) {
	encoded, err := yaml.JSONToYAML(resource.JSON())
	if err != nil {
		return nil, &failure{at: r.set.At(resource), cause: "a resource cannot be written as YAML"}
	}
	var all []*yamltree.Node
	for _, set := range sets {
		objects, err := r.renderObjects(string(encoded), set)
		if err != nil {
			at := r.set.At(r.failingField(resource, set), resource)
			return nil, &failure{at: at, cause: gotemplate.Describe(err)}
		}
		for _, object := range objects {
			r.traceFields("", object, resource, set)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// failingField returns the first field of a resource that fails as a template of its own, or nil.
func (r *renderer) failingField(resource, set *yamltree.Node) *yamltree.Node {
	for _, leaf := range resource.Leaves() {
		if !strings.Contains(leaf.Value, leftDelimiter) {
			continue
		}
		if _, err := r.engine.Run(leaf.Value, set); err != nil && !errors.Is(err, gotemplate.ErrTooMuchWork) {
			return leaf
		}
	}
	return nil
}

// renderText expands a resourcesTemplate.
func (r *renderer) renderText(text *yamltree.Node, sets []*yamltree.Node) ([]*yamltree.Node, *failure) {
	var all []*yamltree.Node
	for _, set := range sets {
		objects, err := r.renderObjects(text.Value, set)
		if err != nil {
			at := cmp.Or(r.set.Unit.View.LineIn(text, gotemplate.LineOf(err)), r.set.At())
			return nil, &failure{at: at, cause: gotemplate.Describe(err)}
		}
		r.traceText(objects, text, set)
		all = append(all, objects...)
	}
	return all, nil
}

var errIncomplete = errors.New("it makes an object that lacks apiVersion, kind or metadata.name")

// renderObjects is the real run of a template.
func (r *renderer) renderObjects(template string, set *yamltree.Node) ([]*yamltree.Node, error) {
	output, err := r.engine.Run(template, set)
	if err != nil {
		return nil, err
	}
	objects, err := parseDocuments(output)
	for _, object := range objects {
		if isDisabled(object) {
			continue
		}
		if object.Text("apiVersion") == "" || object.Text("kind") == "" || object.Text("metadata", "name") == "" {
			return nil, errIncomplete
		}
	}
	return objects, err
}

var documentSeparator = regexp.MustCompile(`(?m)^---[ \t]*(#.*)?\r?$`)

// parseDocuments returns the documents of a YAML stream that are not empty. Its errors never quote a value.
func parseDocuments(stream string) ([]*yamltree.Node, error) {
	var documents []*yamltree.Node
	for _, text := range documentSeparator.Split(stream, -1) {
		if err := yamldoc.CheckText(text); err != nil {
			return nil, errors.New("it makes invalid YAML: " + err.Message)
		}
		document, err := yamltree.FromYAML([]byte(text))
		if err != nil {
			return nil, errors.New("it makes YAML that Kubernetes cannot read")
		}
		if document.Kind != yamltree.Null {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// traceText gives markers to the objects that a resourcesTemplate has made from an input set.
func (r *renderer) traceText(objects []*yamltree.Node, text, set *yamltree.Node) {
	output, _ := r.engine.RunTraced(cmp.Or(origin.TracedYAML(text), text.Value), set)
	traced, _ := parseDocuments(output) // If the markers break the run, the objects get none.
	for i, object := range objects {
		if len(traced) == len(objects) {
			gotemplate.CopyMarkers("", object, traced[i].MapKeys(origin.Unmarked), "")
		}
		if kind := object.Field("kind"); kind != nil && !origin.HasMarker(kind.Marked) {
			kind.Marked = kind.Value + origin.LastSiteMarkers(text.Marked)
		}
	}
}

// traceFields gives markers to a part of an object, from the same part of the resource that it was made from.
func (r *renderer) traceFields(key string, made, template, set *yamltree.Node) {
	if template == nil || made == nil {
		return
	}
	if template.IsLeaf() {
		r.traceLeaf(key, made, template, set)
		return
	}
	for name, field := range template.Fields {
		if strings.Contains(name, leftDelimiter) {
			name, _ = r.engine.Run(name, set) // A key that fails by itself leaves its field without markers.
		}
		r.traceFields(name, made.Field(name), field, set)
	}
	if len(made.Items) == len(template.Items) {
		for i, item := range template.Items {
			r.traceFields(key, made.Items[i], item, set)
		}
	}
}

// traceLeaf gives markers to what one scalar of a resource has become, which may be a whole mapping or list.
func (r *renderer) traceLeaf(key string, made, template, set *yamltree.Node) {
	text := origin.TracedYAML(template)
	if text == "" && !strings.Contains(template.Value, leftDelimiter) {
		made.Marked = template.Marked
		return
	}
	own := origin.LastSiteMarkers(template.Marked)
	if text == "" {
		// The last marker is put back afterwards, because it must not follow quotes or a mapping.
		text = cmp.Or(strings.TrimSuffix(template.Marked, own), template.Value)
	}
	output, err := r.engine.RunTraced(text, set)
	traced := yamltree.NewString(output)
	if err == nil && (made.Kind != yamltree.String || origin.Unmarked(output) != made.Value) {
		documents, _ := parseDocuments("value: " + output)
		if parsed := cmp.Or(documents...).Field("value"); parsed != nil {
			traced = parsed.MapKeys(origin.Unmarked)
		}
	}
	gotemplate.CopyMarkers(key, made, traced, own)
}
