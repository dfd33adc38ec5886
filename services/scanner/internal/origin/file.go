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

// File is one version of a file. How the content is marked depends on what the file is used for, so a File can be
// read in six ways: Manifest, Patch, Data, Variables, Parameters and Template. Each result is computed once.
type File struct {
	// ID is unique within a Cache for each combination of path and content.
	ID   uint64
	Path string
	// Blob is the git blob ID. It is "" if the file could not be read.
	Blob    string
	Content []byte
	// Err is why the file cannot be used at all, or nil.
	Err error

	// contents is the Cache's, and is keyed by blob ID.
	contents   *cache.Memo[string, *parsedContent]
	manifest   cache.Memo[struct{}, *Manifest]
	texts      cache.Memo[textUse, *yamltree.Node]
	parameters cache.Memo[struct{}, parameterFile]

	mutex sync.RWMutex
	// sites is indexed by the site number in a marker.
	sites []*Site
}

var (
	errLFS       = errors.New("it is a Git LFS pointer")
	errSubmodule = errors.New("it is a git submodule, and Pawl does not read submodules")
)

func (c *Cache) newFile(path, blob string, content []byte) *File {
	file := &File{Path: path, Blob: blob, Content: content, contents: &c.contents}
	if bytes.HasPrefix(content, []byte("version https://git-lfs.github.com/spec/")) {
		file.Err = errLFS
	}
	return file
}

// hasContent reports whether the file's bytes were read, even if they are only a Git LFS pointer.
func (f *File) hasContent() bool { return f.Err == nil || errors.Is(f.Err, errLFS) }

// IsUnreadable reports whether the file has content that Flux reads and Pawl cannot, as when it is too large.
func (f *File) IsUnreadable() bool { return !f.hasContent() && !errors.Is(f.Err, errSubmodule) }

// ErrAsProblem returns Err as a problem. An unreadable file may hide pins, because nothing is known about its content.
func (f *File) ErrAsProblem() *pawlv1.Problem {
	at := problem.At(f.Path, 1)
	message := "skipped: " + f.Err.Error()
	if f.IsUnreadable() {
		return problem.ErrorHidingPins(at, message)
	}
	return problem.Warning(at, message)
}

// Manifest is a file read as YAML documents.
type Manifest struct {
	// Documents are the marked documents. A List object is replaced by its items.
	Documents []*yamltree.Node
	// Rewritten is true if Documents differs from the file, because a List was expanded or a schema was dropped.
	Rewritten bool
	// IsPlain is true if the file is not Rewritten, and kustomize is sure to read it as Documents has it.
	IsPlain bool
	// HasFoldedLines is true if the file has a folded block whose value has several lines.
	HasFoldedLines bool
	// Problem is why the file could not be read or parsed, or nil.
	Problem *pawlv1.Problem
}

// mayHoldPins matches the text of a file that may define or configure a pin.
var mayHoldPins = regexp.MustCompile(`HelmRelease|OCIRepository|Kustomization|ResourceSet|FluxInstance|pawl\.dev/|` +
	`helmCharts|kind["']?:\s*["']?Application(Set)?\b`)

// Manifest returns the file as YAML documents.
func (f *File) Manifest() *Manifest { return f.manifest.Get(struct{}{}, f.parseManifest) }

func (f *File) parseManifest() *Manifest {
	if f.Err != nil {
		return &Manifest{Problem: f.ErrAsProblem()}
	}
	content := f.contents.Get(f.Blob, func() *parsedContent { return parseContent(f.Content) })
	if content.syntaxErr != nil {
		prob := problem.Error(problem.At(f.Path, content.syntaxErr.Line), content.syntaxErr.Message)
		prob.HidesPins = mayHoldPins.Match(f.searchableContent())
		return &Manifest{Problem: prob}
	}
	manifest := content.facts
	fileLayer := &layer{file: f, content: f.Content, parsed: content.parsed}
	for _, document := range content.documents {
		manifest.Documents = append(manifest.Documents, fileLayer.markDocument(document, kustomizeInput))
	}
	return &manifest
}

// parsedContent is the part of reading a manifest that does not depend on its path. Files with the same content share
// it, as do the copies of Flux's own manifests in each cluster's folder.
type parsedContent struct {
	parsed    *yamldoc.File
	syntaxErr *yamldoc.Error
	documents []*yaml.Node
	// facts is the manifest without its documents.
	facts Manifest
}

func parseContent(text []byte) *parsedContent {
	parsed, syntaxErr := parseAndCheck(text)
	content := &parsedContent{parsed: parsed, syntaxErr: syntaxErr}
	if syntaxErr != nil {
		return content
	}
	for _, document := range parsed.Documents {
		content.addDocument(document)
	}
	content.facts.IsPlain = !content.facts.Rewritten && parsed.IsPlain()
	content.facts.HasFoldedLines = parsed.HasFoldedLines()
	return content
}

func (c *parsedContent) addDocument(document *yaml.Node) {
	kind := yamldoc.Text(document, "kind")
	items := yamldoc.Get(document, "items")
	if strings.HasSuffix(kind, "List") && items != nil && items.Kind == yaml.SequenceNode {
		c.facts.Rewritten = true
		for _, item := range items.Content {
			c.addDocument(yamldoc.Resolve(item))
		}
		return
	}
	// Schemas are most of a typical repository's bytes, and say nothing about releases.
	if versions := yamldoc.Get(document, "spec", "versions"); kind == "CustomResourceDefinition" && versions != nil {
		for _, version := range versions.Content {
			if schema := yamldoc.Get(version, "schema", "openAPIV3Schema"); schema != nil {
				schema.Content = nil
				c.facts.Rewritten = true
			}
		}
	}
	c.documents = append(c.documents, document)
}

// textUse says what a string, or a file that is read as a string, is used for.
type textUse int

const (
	asPatch textUse = iota
	asData
	asVariables
	asChartTemplate
)

// Patch returns the file as a string node whose traced copy is a valid patch.
func (f *File) Patch() *yamltree.Node { return f.text(asPatch) }

// Data returns the file as a string node, for use as a generator's input or as Helm values.
func (f *File) Data() *yamltree.Node { return f.text(asData) }

// Variables returns the file as a string node of KEY=VALUE lines, with a marker after each value.
func (f *File) Variables() *yamltree.Node { return f.text(asVariables) }

func (f *File) text(use textUse) *yamltree.Node {
	return f.texts.Get(use, func() *yamltree.Node {
		text := yamltree.NewString(string(f.Content))
		if utf8.Valid(f.Content) {
			text.Marked = f.markContent(text.Value, use)
		}
		return text
	})
}

// markContent returns the marked text of the whole file. content is f.Content as a string.
func (f *File) markContent(content string, use textUse) string {
	plainLayer := &layer{file: f, content: f.Content}
	if use == asVariables {
		return plainLayer.markVariables()
	}
	if use == asChartTemplate {
		return plainLayer.markChartTemplate()
	}
	withoutBOM := strings.TrimPrefix(content, "\ufeff")
	whole := f.registerSite(&Site{
		Value:  withoutBOM,
		layer:  plainLayer,
		offset: len(content) - len(withoutBOM),
		line:   1,
	})
	yamlLayer, _ := parseLayer(f, nil, f.Content) // It is nil if the content is not YAML.
	return markText(whole, yamlLayer, use)
}

// searchableContent returns the content without zero bytes, so that ASCII text can be found in UTF-16 too.
func (f *File) searchableContent() []byte { return bytes.ReplaceAll(f.Content, []byte{0}, nil) }

// Words returns the distinct words in the file, sorted. They are all that is known of a file that does not parse.
func (f *File) Words() []string { return WordsIn(string(f.searchableContent())) }

// WordsIn returns the distinct words in a YAML text, sorted.
func WordsIn(text string) []string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n\"',{}[]$:=", r) }
	words := strings.FieldsFunc(text, isSeparator)
	slices.Sort(words)
	return slices.Compact(words)
}

// At returns the location of a byte offset.
func (f *File) At(offset int) *pawlv1.Location {
	return problem.At(f.Path, yamldoc.LineOf(f.Content, offset))
}

// RestOfLine returns the text from a byte offset to the end of its line.
func (f *File) RestOfLine(offset int) string {
	rest := f.Content[offset:]
	if end := bytes.IndexAny(rest, "\r\n"); end >= 0 {
		rest = rest[:end]
	}
	return string(rest)
}
