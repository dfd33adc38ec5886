// Package manifest is the objects that a chart renders to.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kube"
)

// ID is what makes an object the same one in two renders.
type ID struct {
	// Group is empty for Kubernetes' own, where kinds have moved between groups.
	Group, Kind string
	// Namespace is empty for the release's own, and for none.
	Namespace, Name string
}

func (id ID) String() string { return id.Kind + " " + path.Join(id.Namespace, id.Name) }

// Compare orders by kind and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.String(), other.String()), cmp.Compare(id.Group, other.Group))
}

// Object is one rendered object. Renders share it, so it is never changed.
type Object struct {
	Value
	ID ID
	// Hook is empty for an object that Helm keeps as a part of the release.
	Hook string

	facts []Fact
}

// Set is one render's objects, in order.
type Set []*Object

// ByID indexes those that are not hooks.
func (s Set) ByID() map[ID]*Object {
	byID := make(map[ID]*Object, len(s))
	for _, o := range s {
		if o.Hook == "" {
			byID[o.ID] = o
		}
	}
	return byID
}

// Parser reads the renders of one release.
type Parser struct {
	Namespace string
	// Tests keeps the hooks that only helm test runs.
	Tests  bool
	Memory *Memory
}

// Memory has parsed documents. Most are the same in each render, and for each cluster. The zero value is ready.
type Memory struct {
	parsed map[parsedKey]Set
	size   int
}

type parsedKey struct {
	namespace, text string
	tests           bool
}

// add starts afresh at a size of text that takes some 100 MiB once it is parsed.
func (m *Memory) add(key parsedKey, objects Set) {
	const maxSize, overhead = 12 << 20, 4 << 10
	if m.size += len(key.text) + overhead; m.parsed == nil || m.size > maxSize {
		m.parsed, m.size = map[parsedKey]Set{}, 0
	}
	m.parsed[key] = objects
}

// Parse fails where Helm would.
func (p *Parser) Parse(documents []helm.Document) (Set, error) {
	var set Set
	for _, document := range documents {
		key := parsedKey{p.Namespace, document.Text, p.Tests}
		objects, known := p.Memory.parsed[key]
		if !known {
			var content Map
			err := yaml.Unmarshal([]byte(document.Text), &content)
			if err == nil && len(content) > 0 {
				objects, err = p.objectsOf(Value{content})
			}
			if err != nil {
				return nil, fmt.Errorf("YAML parse error on %s: %s", document.Template, strings.TrimPrefix(err.Error(), "error converting YAML to JSON: "))
			}
			p.Memory.add(key, objects)
		}
		set = append(set, objects...)
	}
	return set, nil
}

var clusterScoped = []string{
	"APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass", "MutatingWebhookConfiguration",
	"Namespace", "PersistentVolume", "PriorityClass", "RuntimeClass", "StorageClass", "ValidatingWebhookConfiguration",
}

func (p *Parser) objectsOf(content Value) (Set, error) {
	apiVersion, kind := content.Text("apiVersion"), content.Text("kind")
	if _, hasItems := content.Map()["items"]; hasItems && strings.HasSuffix(kind, "List") {
		var set Set
		for _, item := range content.Items("items") {
			objects, err := p.objectsOf(item)
			if set = append(set, objects...); err != nil {
				return nil, err
			}
		}
		return set, nil
	}
	if apiVersion == "" || kind == "" {
		return nil, errors.New("an object has no apiVersion or no kind")
	}
	o := &Object{Value: content, Hook: content.Text("metadata", "annotations", "helm.sh/hook")}
	o.ID = ID{Kind: kind, Namespace: content.Text("metadata", "namespace"), Name: cmp.Or(content.Text("metadata", "name"), content.Text("metadata", "generateName"))}
	if o.ID.Namespace == p.Namespace || slices.Contains(clusterScoped, kind) {
		o.ID.Namespace = ""
	}
	if !kube.IsBuiltIn(apiVersion) {
		o.ID.Group, _, _ = strings.Cut(apiVersion, "/")
	}
	if !p.Tests && strings.HasPrefix(o.Hook, "test") && !strings.Contains(o.Hook, "pre-") && !strings.Contains(o.Hook, "post-") {
		return nil, nil
	}
	return Set{o}, nil
}
