package outline

import (
	"bytes"
	"hash/maphash"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// seed may differ between processes, as hashes are compared and never stored.
var seed = maphash.MakeSeed()

// unreadExtensions are those of documents, media, archives, templates and programs. A kustomization may name a file
// with any other extension, or none, as a patch or a resource.
var unreadExtensions = strings.Fields(`
	.md .rst .adoc .html .css .pdf .png .jpg .jpeg .gif .svg .ico .webp .woff .woff2 .ttf .mp4
	.zip .gz .tgz .tar .jar .lock .sum .pem .crt .tpl .j2 .json5 .toml .xml .sql
	.sh .go .py .js .jsx .ts .tsx .java .kt .rb .rs .c .h .cc .cpp .cs .php .tf .nix`)

// IsRead reports whether the outline of an entry depends on its content.
func IsRead(entry git.Entry) bool {
	return entry.Kind == git.Regular && !slices.Contains(unreadExtensions, path.Ext(entry.Path))
}

var assignment = regexp.MustCompile(`^\s*(#|\w+=|$)`)

// hasOnlyAssignments reports whether a file, whatever its name, is a list of variables.
func hasOnlyAssignments(content []byte) bool {
	for line := range bytes.Lines(content) {
		if !assignment.Match(line) {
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

// Of returns the outline of an entry. Its content is needed only if IsRead says so.
func Of(entry git.Entry, content []byte) *Outline {
	r := &reader{Outline: &Outline{mentions: map[mention]Value{}, uses: map[Subject]Subject{}}}
	top := position{owner: Anything, scope: Both}
	if entry.Steers() {
		r.subjects = append(r.subjects, Anything)
		r.addStructure(top, entry.Path)
	}
	switch {
	case !IsRead(entry):
		if entry.Steers() {
			r.addStructure(top, entry.Blob)
		}
	case entry.IsYAML() || isKustomization(entry.Path):
		r.readYAML(entry.Path, content, top)
	case isVariablesFile(entry.Path) || hasOnlyAssignments(content):
		for line := range strings.Lines(string(content)) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") {
				r.addAssignment(top, strings.TrimSpace(line))
			}
		}
	case mayBeManifest(content):
		r.readYAML(entry.Path, content, top)
	}
	return r.Outline
}

// mayBeManifest reports whether a file has a key of an object, a patch or an image, in YAML or JSON.
func mayBeManifest(content []byte) bool {
	return slices.ContainsFunc([]string{"apiVersion", "kind", "op", "image", "tag"}, func(key string) bool {
		return bytes.Contains(content, []byte(key+":")) || bytes.Contains(content, []byte(`"`+key+`"`))
	})
}

func (r *reader) readYAML(name string, content []byte, top position) {
	file, fault := yamldoc.Parse(withoutDefinitions(content))
	if fault != nil {
		return
	}
	// Helm takes a key that is set twice in a file of values, and kustomize does not in a manifest.
	if file.Check() != nil && (bytes.Contains(content, []byte("apiVersion")) || file.CheckAliases() != nil) {
		return
	}
	for _, document := range file.Documents {
		switch {
		case path.Base(name) == policy.FileName:
			r.subjects = append(r.subjects, Anything)
			r.walk(yamldoc.Get(document, "clusters"), top.below("clusters"))
			r.walk(yamldoc.Get(document, "sources"), top.below("sources"))
		case isKustomization(name):
			r.walk(document, top)
		default:
			r.readDocument(document, top)
		}
	}
}

// withoutDefinitions drops CustomResourceDefinitions, which are most of a typical history's bytes.
func withoutDefinitions(content []byte) []byte {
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
