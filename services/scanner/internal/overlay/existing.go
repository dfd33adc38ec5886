package overlay

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
)

// Existing is a patch that a place has already.
type Existing struct {
	// File has the patch's text.
	File string
	// embedded leads to the text of an inline patch, and document is the patch's index in its text.
	embedded []valuetext.Address
	document int
	// content is the patch, and selector is the target of its entry, or nil.
	content, selector *yaml.Node
}

// Patches returns the place's patches, in the order in which they are applied.
func (p Place) Patches(read ReadFunc) []Existing {
	kustomization := p.Read(read)
	var found []Existing
	for _, entry := range items(kustomization, "patchesStrategicMerge") {
		if name := yamldoc.Text(entry); !strings.ContainsAny(name, "\n{") {
			found = append(found, p.patchesInFile(read, name, nil)...)
		}
	}
	for i, entry := range items(kustomization, "patches") {
		selector := yamldoc.Get(entry, "target")
		if name := yamldoc.Text(entry, "path"); name != "" {
			found = append(found, p.patchesInFile(read, name, selector)...)
			continue
		}
		at := p.root
		at.Path = at.Path.Join(valueedit.Key("patches"), valueedit.Index(i), valueedit.Key("patch"))
		inline := Existing{File: p.At.GetFile(), embedded: []valuetext.Address{at}, selector: selector}
		found = append(found, inline.forEachDocument([]byte(yamldoc.Text(entry, "patch")))...)
	}
	return found
}

func (p Place) patchesInFile(read ReadFunc, relative string, selector *yaml.Node) []Existing {
	name := p.InRepository(relative)
	content, _ := read(name)
	return Existing{File: name, selector: selector}.forEachDocument(content)
}

func (e Existing) forEachDocument(text []byte) []Existing {
	var found []Existing
	for i, document := range parseDocuments(text) {
		e.document = i
		e.content = document
		found = append(found, e)
	}
	return found
}

// IsMerge reports whether the patch is a strategic merge patch, rather than a JSON patch.
func (e Existing) IsMerge() bool { return e.content.Kind == yaml.MappingNode }

// Names reports whether the patch is meant for one object by its name.
func (e Existing) Names(target Target) bool {
	if e.selector == nil {
		return yamldoc.Text(e.content, "kind") == target.Kind &&
			yamldoc.Text(e.content, "metadata", "name") == target.Name
	}
	names := []string{target.Name, target.selector().Text("name")}
	return slices.Contains([]string{"", target.Kind}, yamldoc.Text(e.selector, "kind")) &&
		slices.Contains(names, yamldoc.Text(e.selector, "name"))
}

// Merge returns the edits that add fields to a merge patch. Each key must be that of a map.
func (e Existing) Merge(read ReadFunc, fields []Field) ([]*pawlv1.Edit, error) {
	return e.edit(read, lists.Map(fields, func(field Field) *pawlv1.ValueEdit {
		return valueedit.Set(lists.Map(field.Keys, valueedit.Key), field.Value.JSON())
	}))
}

// Append returns the edits that add the operations of one JSON patch to another.
func (e Existing) Append(read ReadFunc, patch Patch) ([]*pawlv1.Edit, error) {
	var edits []*pawlv1.ValueEdit
	for i, operation := range patch.content.Items {
		end := valueedit.Path{valueedit.Index(len(e.content.Content) + i)}
		edits = append(edits, valueedit.Set(end, operation.JSON()))
	}
	return e.edit(read, edits)
}

func (e Existing) edit(read ReadFunc, edits []*pawlv1.ValueEdit) ([]*pawlv1.Edit, error) {
	content, _ := read(e.File)
	return valuetext.Edit(valuetext.Request{
		File:     e.File,
		Content:  content,
		Embedded: e.embedded,
		Root:     valuetext.Address{Document: e.document},
		Edits:    edits,
	})
}
