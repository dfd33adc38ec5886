package origin

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// File is one file's content. What it means depends on what reads it, so it has several readings.
type File struct {
	// ID differs for each path and content.
	ID         uint64
	Path, Blob string
	Content    []byte
	// Err is why the file cannot be used at all.
	Err error

	manifest cache.Memo[struct{}, *Manifest]
	texts    cache.Memo[role, *yamltree.Node]

	mutex sync.RWMutex
	sites []*Site
}

type role int

const (
	asPatch role = iota
	asData
	asVariables
)

// Manifest is a file read as YAML documents.
type Manifest struct {
	// Documents has them all, with those in a List in its place.
	Documents []*yamltree.Node
	// Rewritten is true if they are not just what the file's bytes say.
	Rewritten bool
	// Fault is why there are none.
	Fault *pawlv1.Problem
}

var mentionsPins = regexp.MustCompile(`HelmRelease|OCIRepository|Kustomization|pawl\.dev/`)

// Manifest parses the file.
func (f *File) Manifest() *Manifest {
	return f.manifest.Get(struct{}{}, func() *Manifest {
		if f.Err != nil {
			return &Manifest{Fault: f.Unusable()}
		}
		top, fault := parseLayer(f, nil, f.Content)
		if fault != nil {
			p := problem.Error(problem.At(f.Path, fault.Line), fault.Message)
			p.HidesPins = mentionsPins.Match(f.searchable())
			return &Manifest{Fault: p}
		}
		m := &Manifest{}
		for _, document := range top.parsed.Documents {
			m.add(top, document)
		}
		return m
	})
}

// IsUnreadable reports whether the file has content that Flux reads and Pawl cannot, as when it is too large.
func (f *File) IsUnreadable() bool {
	return f.Err != nil && !errors.Is(f.Err, errLFS) && !errors.Is(f.Err, errSubmodule)
}

// Unusable states Err as a problem. An unreadable file may hide pins, as nothing is known of what it holds.
func (f *File) Unusable() *pawlv1.Problem {
	if f.IsUnreadable() {
		return problem.Loss(problem.At(f.Path, 1), "passed over: "+f.Err.Error())
	}
	return problem.Warning(problem.At(f.Path, 1), "passed over: "+f.Err.Error())
}

func (m *Manifest) add(top *layer, document *yaml.Node) {
	kind := yamldoc.Text(document, "kind")
	if items := yamldoc.Get(document, "items"); items != nil && items.Kind == yaml.SequenceNode && strings.HasSuffix(kind, "List") {
		m.Rewritten = true
		for _, item := range items.Content {
			m.add(top, yamldoc.Resolve(item))
		}
		return
	}
	// Schemas are most of a typical repository's bytes, and say nothing about releases.
	if versions := yamldoc.Get(document, "spec", "versions"); kind == "CustomResourceDefinition" && versions != nil {
		for _, version := range versions.Content {
			if schema := yamldoc.Get(version, "schema", "openAPIV3Schema"); schema != nil {
				schema.Content = nil
				m.Rewritten = true
			}
		}
	}
	m.Documents = append(m.Documents, top.markDocument(document, true))
}

// Patch returns the file as a string whose traced copy is a patch.
func (f *File) Patch() *yamltree.Node { return f.text(asPatch) }

// Data returns the file as a string, for a generator or for values.
func (f *File) Data() *yamltree.Node { return f.text(asData) }

// Variables returns the file as a string of KEY=VALUE lines.
func (f *File) Variables() *yamltree.Node { return f.text(asVariables) }

func (f *File) text(as role) *yamltree.Node {
	return f.texts.Get(as, func() *yamltree.Node {
		text := yamltree.NewString(string(f.Content))
		top := &layer{file: f, content: f.Content}
		switch {
		case !utf8.Valid(f.Content):
		case as == asVariables:
			text.Marked = top.markVariables()
		default:
			trimmed := strings.TrimPrefix(text.Value, "\ufeff")
			whole := f.newSite(&Site{layer: top, Value: trimmed, offset: len(text.Value) - len(trimmed), line: 1})
			nested, _ := parseLayer(f, nil, f.Content)
			text.Marked = nested.markText(text.Value, whole, as == asPatch)
		}
		return text
	})
}

// searchable drops zero bytes, so that UTF-16 can be searched too.
func (f *File) searchable() []byte { return bytes.ReplaceAll(f.Content, []byte{0}, nil) }

// Words returns the file's words, which is all that can be had from one that does not parse.
func (f *File) Words() []string {
	words := strings.FieldsFunc(string(f.searchable()), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"',{}[]$:=", r) })
	slices.Sort(words)
	return slices.Compact(words)
}
