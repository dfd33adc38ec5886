package outline

import (
	"bytes"
	"hash/maphash"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// seed may differ between processes, as hashes are compared and never stored.
var seed = maphash.MakeSeed()

// IsRead reports whether the outline of an entry depends on its content.
func IsRead(entry repo.Entry) bool {
	extension := path.Ext(entry.Path)
	isData := extension == ".json" || isVariablesFile(entry.Path)
	return entry.Kind == repo.Regular && (entry.IsYAML() || isData || isKustomization(entry.Path))
}

func isVariablesFile(name string) bool {
	return path.Ext(name) == ".env" || path.Ext(name) == ".properties"
}

func isKustomization(name string) bool {
	return slices.Contains(repo.KustomizationNames, path.Base(name))
}

// Of returns the outline of an entry. Its content is needed only if IsRead says so.
func Of(entry repo.Entry, content []byte) *Outline {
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
	case isVariablesFile(entry.Path):
		for line := range strings.Lines(string(content)) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") {
				r.addAssignment(top, strings.TrimSpace(line))
			}
		}
	case path.Ext(entry.Path) == ".json" && !mayBeManifest(content):
	default:
		r.readYAML(entry.Path, content, top)
	}
	return r.Outline
}

func mayBeManifest(json []byte) bool {
	return bytes.Contains(json, []byte(`"apiVersion"`)) || bytes.Contains(json, []byte(`"op"`))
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
	kind, separator := []byte("\nkind: CustomResourceDefinition"), []byte("\n---")
	if !bytes.Contains(content, kind) {
		return content
	}
	documents := slices.DeleteFunc(bytes.Split(content, separator), func(document []byte) bool {
		return bytes.Contains(document, kind)
	})
	return append([]byte{'\n'}, bytes.Join(documents, separator)...)
}
