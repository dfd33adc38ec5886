// Package overlay adds a patch to one build, in the style of the patches that the build has already.
//
// Several clusters may read the same overlay, and a later patch may undo the new one. Only a build shows that, so the
// caller tries each of the [Places] in turn, and builds the result.
package overlay

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Place is a kustomization file or a Flux Kustomization, whose list of patches can take a new entry.
type Place struct {
	// At is where the kustomization starts.
	At *pawlv1.Location
	// root is the mapping that has the key "patches", or would have it.
	root valuetext.Address
	// allowsFiles is false for a Flux Kustomization, whose patches must be inline.
	allowsFiles bool
}

// ReadFunc returns the present content of a file of the repository, and whether the file exists.
type ReadFunc func(name string) (content []byte, exists bool)

// Places returns where a patch for a unit's objects can go: the kustomization file of the unit's folder, and then the
// Flux Kustomization that builds the folder.
func Places(u *gitops.Unit) []Place {
	if u.Built == nil {
		return nil
	}
	var places []Place
	if file := u.KustomizationFile(); file != nil {
		places = append(places, Place{At: problem.At(file.Path, 1), allowsFiles: true})
	}
	if u.Kustomization == nil || u.Kustomization.IsGenerated() {
		return places
	}
	site := u.View.WrittenAt(u.Kustomization.Field("kind"))
	// flux bootstrap overwrites the files that it has marked in this way.
	if site == nil || bytes.Contains(site.File().Content, []byte("DO NOT EDIT")) {
		return places
	}
	root := valuetext.Address{Document: documentOf(site), Path: valueedit.Path{valueedit.Key("spec")}}
	return append(places, Place{At: site.Location(), root: root})
}

// documentOf returns the index of the document that a site is in.
func documentOf(site *origin.Site) int {
	parsed, err := yamldoc.Parse(site.File().Content)
	if err != nil {
		return 0
	}
	index := 0
	for i, document := range parsed.Documents {
		if document.Line <= int(site.Location().GetLine()) {
			index = i
		}
	}
	return index
}

// Add returns the edits that make a patch the last of the place's patches. The patch gets a file of its own if the
// entry before it has one.
func (p Place) Add(read ReadFunc, patch Patch) ([]*pawlv1.Edit, error) {
	kustomization := p.Read(read)
	if kustomization == nil {
		return nil, fmt.Errorf("%s has no kustomization that Pawl can read", p.At.GetFile())
	}
	entry, err := patch.InlineEntry()
	if err != nil {
		return nil, err
	}

	var edits []*pawlv1.Edit
	if sibling := lastPatchFile(kustomization); p.allowsFiles && sibling != "" {
		content, _ := read(p.At.GetFile())
		relative := p.freeFileName(read, sibling, patch.target)
		edits = append(edits, p.newFile(relative, withLineEndingsOf(content, entry.Text("patch"))))
		delete(entry.Fields, "patch")
		entry.Fields["path"] = yamltree.NewString(relative)
	}
	end := valueedit.Path{valueedit.Key("patches"), valueedit.Index(len(items(kustomization, "patches")))}
	appended, err := p.Edit(read, valueedit.Set(end, entry.JSON()))
	return append(appended, edits...), err
}

// Read returns the kustomization, or the spec of the Flux Kustomization. It returns nil if that cannot be parsed.
func (p Place) Read(read ReadFunc) *yaml.Node {
	content, _ := read(p.At.GetFile())
	documents := parseDocuments(content)
	if p.root.Document >= len(documents) {
		return nil
	}
	return yamldoc.Get(documents[p.root.Document], p.root.Path.Keys()...)
}

// Edit returns the edits of the file for edits whose paths start at the node that Read returns.
func (p Place) Edit(read ReadFunc, edits ...*pawlv1.ValueEdit) ([]*pawlv1.Edit, error) {
	content, _ := read(p.At.GetFile())
	return valuetext.Edit(valuetext.Request{File: p.At.GetFile(), Content: content, Root: p.root, Edits: edits})
}

// IsFlux reports whether the place is a Flux Kustomization, rather than a kustomization file.
func (p Place) IsFlux() bool { return !p.allowsFiles }

// parseDocuments returns nothing for a text that is not YAML.
func parseDocuments(content []byte) []*yaml.Node {
	parsed, err := yamldoc.Parse(content)
	if err != nil {
		return nil
	}
	return parsed.Documents
}

func items(mapping *yaml.Node, key string) []*yaml.Node {
	if list := yamldoc.Get(mapping, key); list != nil && list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return nil
}

// lastPatchFile returns the file of a kustomization's last patch. It returns "" if that patch is inline, or if there
// is no patch.
func lastPatchFile(kustomization *yaml.Node) string {
	if entries := items(kustomization, "patches"); len(entries) > 0 {
		return yamldoc.Text(entries[len(entries)-1], "path")
	}
	merges := items(kustomization, "patchesStrategicMerge")
	if len(merges) == 0 {
		return ""
	}
	last := yamldoc.Text(merges[len(merges)-1])
	if strings.ContainsAny(last, "\n{") {
		return ""
	}
	return last
}

var notInFileName = regexp.MustCompile(`[^\w.-]+`)

// freeFileName returns an unused name for a patch's file, relative to the kustomization. The file goes into the folder
// of sibling, unless that folder is outside the overlay.
func (p Place) freeFileName(read ReadFunc, sibling string, target Target) string {
	folder := path.Dir(sibling)
	if origin.Within(folder, "..") || path.IsAbs(folder) {
		folder = "."
	}
	stem := path.Join(folder, notInFileName.ReplaceAllString(target.Name, "")+"-patch")
	name := stem + ".yaml"
	for number := 2; ; number++ {
		if _, exists := read(p.InRepository(name)); !exists {
			return name
		}
		name = fmt.Sprintf("%s-%d.yaml", stem, number)
	}
}

// InRepository returns the repository's path for a path that the kustomization file names.
func (p Place) InRepository(relative string) string {
	return path.Join(path.Dir(p.At.GetFile()), relative)
}

func (p Place) newFile(relative, content string) *pawlv1.Edit {
	span := &pawlv1.Span{Location: problem.At(p.InRepository(relative), 1)}
	return &pawlv1.Edit{Span: span, Value: content, Verbatim: true, CreatesFile: true}
}

func withLineEndingsOf(model []byte, text string) string {
	if bytes.Contains(model, []byte("\r\n")) {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}
