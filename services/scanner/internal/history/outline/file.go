package outline

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// ignoredExtensions are the extensions of documents, media, archives, templates and programs. A kustomization may
// name a file with any other extension, or none, as a patch or a resource.
var ignoredExtensions = strings.Fields(`
	.md .rst .adoc .html .css .pdf .png .jpg .jpeg .gif .svg .ico .webp .woff .woff2 .ttf .mp4
	.zip .gz .tgz .tar .jar .lock .sum .pem .crt .j2 .json5 .toml .xml .sql
	.sh .go .py .js .jsx .ts .tsx .java .kt .rb .rs .c .h .cc .cpp .cs .php .tf .nix`)

// NeedsContent reports whether the outline of an entry depends on its content.
func NeedsContent(entry git.Entry) bool {
	if path.Ext(entry.Path) == ".tpl" {
		_, isInTemplates := chartFolderOf(entry.Path)
		return entry.Kind == git.Regular && isInTemplates
	}
	return entry.Kind == git.Regular && !slices.Contains(ignoredExtensions, path.Ext(entry.Path))
}

// envLine matches an assignment, a comment or a blank line.
var envLine = regexp.MustCompile(`^\s*(#|\w+=|$)`)

// hasOnlyAssignments reports whether a file, whatever its name, is a list of variables.
func hasOnlyAssignments(content []byte) bool {
	for line := range bytes.Lines(content) {
		if !envLine.Match(line) {
			return false
		}
	}
	return true
}

func isVariablesFile(name string) bool {
	return path.Ext(name) == ".env" || path.Ext(name) == ".properties"
}

func isKustomization(name string) bool {
	return slices.Contains(git.KustomizationNames, path.Base(name))
}

// Reader outlines files. It remembers the YAML that it parsed last, because a fleet has many copies of some files.
type Reader struct {
	// parsed is keyed by content.
	parsed *cache.LRU[*parsedYAML]
}

// parsedYAML has no documents if a build would refuse the file.
type parsedYAML struct {
	documents []*yaml.Node
	// lacksCRDs is true if CRDs were left out, so that the documents have other line numbers than the file.
	lacksCRDs bool
}

// NewReader returns a Reader that has parsed nothing yet.
func NewReader() *Reader {
	const maxContent = 256 << 10 // Parsed YAML is about thirty times as large.
	return &Reader{parsed: cache.NewLRU[*parsedYAML](maxContent)}
}

// Read returns the outline of a file. content is used only if NeedsContent is true for the entry.
func (r *Reader) Read(entry git.Entry, content []byte) *Outline {
	b := &builder{content: content, outline: &Outline{
		mentions:       map[mention]Value{},
		lines:          map[mention]int{},
		structuralUses: map[Subject]Subject{},
	}}
	top := position{owner: Anything, scope: Both}
	if entry.AffectsBuildByPresence() {
		// The mere presence of the file changes what a build reads.
		b.addSubject(Anything)
		b.addStructure(top, entry.Path)
	}
	switch {
	case !NeedsContent(entry):
		if entry.AffectsBuildByPresence() {
			b.addStructure(top, entry.Blob)
		}
	case b.readChartTemplate(entry.Path, top):
	case entry.IsYAML() || isKustomization(entry.Path) || mayBeParameterJSON(entry.Path, content):
		b.readYAML(entry.Path, r.parse(content), top)
	case isVariablesFile(entry.Path) || hasOnlyAssignments(content):
		b.readVariables(content, top)
	case mayBeManifest(content):
		b.readYAML(entry.Path, r.parse(content), top)
	}
	return b.outline
}

// readVariables reads a file of NAME=VALUE lines.
func (b *builder) readVariables(content []byte, top position) {
	for line := range strings.Lines(string(content)) {
		trimmed := strings.TrimSpace(line)
		if !strings.HasPrefix(trimmed, "#") {
			b.addAssignment(top, trimmed)
		}
	}
}

// mayBeManifest reports whether a file contains a key that objects, patches or images have, as YAML or JSON.
func mayBeManifest(content []byte) bool {
	return slices.ContainsFunc([]string{"apiVersion", "kind", "op", "image", "tag"}, func(key string) bool {
		return bytes.Contains(content, []byte(key+":")) || bytes.Contains(content, []byte(`"`+key+`"`))
	})
}

// mayBeParameterJSON reports whether a file may be what a git generator reads. Dashboards and lock files are large, and
// are not worth parsing.
func mayBeParameterJSON(name string, content []byte) bool {
	const maxParameterFile = 128 << 10
	return path.Ext(name) == ".json" && len(content) <= maxParameterFile && !bytes.Contains(content, []byte(`"panels"`))
}

func (r *Reader) parse(content []byte) *parsedYAML {
	key := string(content)
	parsed := r.parsed.Get(key)
	if parsed == nil {
		parsed = parseYAML(content)
		r.parsed.Add(key, parsed, len(content))
	}
	return parsed
}

func parseYAML(content []byte) *parsedYAML {
	rest := withoutCRDs(content)
	file, syntaxErr := yamldoc.Parse(rest)
	if syntaxErr != nil {
		return &parsedYAML{}
	}
	if file.Check() != nil {
		// Helm accepts a duplicate key in a file of values, but kustomize refuses a duplicate key in a manifest.
		isManifest := bytes.Contains(content, []byte("apiVersion"))
		if isManifest || file.CheckAliases() != nil {
			return &parsedYAML{}
		}
	}
	return &parsedYAML{documents: file.Documents, lacksCRDs: !bytes.Equal(rest, content)}
}

// readYAML reads a file's documents, which it must not modify.
func (b *builder) readYAML(name string, file *parsedYAML, top position) {
	top.isEmbedded = file.lacksCRDs
	for _, document := range file.documents {
		switch {
		case path.Base(name) == policy.FileName:
			b.addSubject(Anything)
			b.readNode(yamldoc.Get(document, "clusters"), top.field("clusters"))
			b.readNode(yamldoc.Get(document, "sources"), top.field("sources"))
		case listsDependencies(name) && yamldoc.Get(document, "dependencies") != nil:
			b.readDependencies(name, document, top)
		case git.Entry{Path: name}.OverridesSource():
			b.readOverrides(document, top)
		case isKustomization(name):
			b.readNode(document, top)
		default:
			b.readDocument(document, top)
		}
	}
}

// withoutCRDs drops CustomResourceDefinitions, which are most of a typical history's bytes.
func withoutCRDs(content []byte) []byte {
	kind := []byte("\nkind: CustomResourceDefinition")
	separator := []byte("\n---")
	if !bytes.Contains(content, kind) {
		return content
	}
	documents := slices.DeleteFunc(bytes.Split(content, separator), func(document []byte) bool {
		return bytes.Contains(document, kind)
	})
	return append([]byte{'\n'}, bytes.Join(documents, separator)...)
}
