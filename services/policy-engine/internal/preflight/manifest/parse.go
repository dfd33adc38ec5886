package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

// Parser reads the renders of one release.
type Parser struct {
	Namespace string
	// Tests keeps the hooks that only helm test runs.
	Tests  bool
	Memory *Memory
}

// Memory has what has been parsed. Most is the same in each render, and for each cluster. The zero value is ready.
type Memory struct {
	documents map[documentKey]Set
	// sections has those of large documents, by their text.
	sections map[string]*part
	size     int
}

type documentKey struct {
	namespace, text string
	tests           bool
}

// keep makes room for a text, and returns a copy that does not hold on to the rest of its render.
// It starts afresh at what takes some 100 MiB once it is parsed.
func (m *Memory) keep(text string) string {
	const maxSize, overhead = 12 << 20, 4 << 10
	m.size += len(text) + overhead
	if m.documents == nil || m.size > maxSize {
		*m = Memory{documents: map[documentKey]Set{}, sections: map[string]*part{}}
	}
	return strings.Clone(text)
}

// Parse fails where Helm would.
func (p *Parser) Parse(documents []helm.Document) (Set, error) {
	var set Set
	for _, document := range documents {
		objects, err := p.parse(document.Text)
		if err != nil {
			return nil, fmt.Errorf("YAML parse error on %s: %s", document.Template, strings.TrimPrefix(err.Error(), "error converting YAML to JSON: "))
		}
		set = append(set, objects...)
	}
	return set, nil
}

// largeDocument is where it pays to look at sections.
const largeDocument = 2 << 10

func (p *Parser) parse(text string) (objects Set, err error) {
	if len(text) >= largeDocument {
		if objects, isDone := p.parseSections(text); isDone {
			return objects, nil
		}
	}
	key := documentKey{p.Namespace, text, p.Tests}
	if known, isKnown := p.Memory.documents[key]; isKnown {
		return known, nil
	}
	var content Map
	err = yaml.Unmarshal([]byte(text), &content)
	if err == nil && len(content) > 0 {
		objects, err = p.objectsOf(Value{content})
	}
	if err == nil {
		key.text = p.Memory.keep(text)
		p.Memory.documents[key] = objects
	}
	return objects, err
}

// parseSections takes a document one top-level key at a time. A CRD or a dashboard is nearly all spec or
// data, which stays the same while its labels change. Whatever is unusual is left to a whole parse.
func (p *Parser) parseSections(text string) (_ Set, isDone bool) {
	content := Map{}
	parts := []*part(nil)
	for _, section := range sectionsOf(text) {
		known := p.Memory.sections[section]
		if known == nil {
			var fields Map
			if yaml.Unmarshal([]byte(section), &fields) != nil || len(fields) != 1 || !startsWithKey(section, fields) {
				return nil, false
			}
			known = &part{content: Value{fields}}
			section = p.Memory.keep(section)
			p.Memory.sections[section] = known
		}
		maps.Copy(content, known.content.Map())
		parts = append(parts, known)
	}
	// A Secret's facts depend on two keys together.
	if _, isList := content["items"]; isList || len(content) != len(parts) || content["kind"] == "Secret" {
		return nil, false
	}
	objects, err := p.objectsOf(Value{content})
	for _, o := range objects {
		o.parts = parts
	}
	return objects, err == nil
}

func startsWithKey(section string, fields Map) bool {
	for section[0] == '#' || section[0] == '\n' {
		_, section, _ = strings.Cut(section, "\n")
	}
	key, _, _ := strings.Cut(section, ":")
	_, isKey := fields[key]
	return isKey
}

// sectionsOf cuts in front of each line that starts with a letter, but the first. It returns nothing for a
// document that has more than comments before that, or that has a marker for its end.
func sectionsOf(text string) (sections []string) {
	// YAML has other line breaks too.
	if slices.ContainsFunc([]string{"\r", "\u0085", "\u2028", "\u2029"}, func(other string) bool { return strings.Contains(text, other) }) {
		return nil
	}
	start := -1
	at := 0
	for line := range strings.Lines(text) {
		switch first := line[0]; {
		case 'a' <= first && first <= 'z':
			if start >= 0 {
				sections = append(sections, text[start:at])
				start = at
			}
			start = max(start, 0)
		case first == '#' || first == '\n':
		case start < 0 || first != ' ' && !strings.HasPrefix(line, "- "):
			return nil
		}
		at += len(line)
	}
	if start < 0 {
		return nil
	}
	return append(sections, text[start:])
}

var clusterScoped = []string{
	"APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass", "MutatingWebhookConfiguration",
	"Namespace", "PersistentVolume", "PriorityClass", "RuntimeClass", "StorageClass", "ValidatingWebhookConfiguration",
}

func (p *Parser) objectsOf(content Value) (Set, error) {
	apiVersion := content.Text("apiVersion")
	kind := content.Text("kind")
	if _, hasItems := content.Map()["items"]; hasItems && strings.HasSuffix(kind, "List") {
		var set Set
		for _, item := range content.Items("items") {
			objects, err := p.objectsOf(item)
			set = append(set, objects...)
			if err != nil {
				return nil, err
			}
		}
		return set, nil
	}
	if apiVersion == "" || kind == "" {
		return nil, errors.New("an object has no apiVersion or no kind")
	}
	o := &Object{Value: content, parts: []*part{{content: content}}, Hook: content.Text("metadata", "annotations", "helm.sh/hook")}
	o.ID = ID{Kind: kind, Namespace: content.Text("metadata", "namespace"), Name: cmp.Or(content.Text("metadata", "name"), content.Text("metadata", "generateName"))}
	if o.ID.Namespace == p.Namespace || slices.Contains(clusterScoped, kind) {
		o.ID.Namespace = ""
	}
	if !kubeversion.IsBuiltIn(apiVersion) {
		o.ID.Group, _, _ = strings.Cut(apiVersion, "/")
	}
	if !p.Tests && strings.HasPrefix(o.Hook, "test") && !strings.Contains(o.Hook, "pre-") && !strings.Contains(o.Hook, "post-") {
		return nil, nil
	}
	return Set{o}, nil
}
