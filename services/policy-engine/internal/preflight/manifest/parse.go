package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

// largeDocumentSize is the size from which it pays to parse and cache a document in sections.
const largeDocumentSize = 2 << 10

// clusterScopedKinds are the kinds whose metadata.namespace the API server ignores.
var clusterScopedKinds = []string{
	"APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass",
	"MutatingWebhookConfiguration", "Namespace", "PersistentVolume", "PriorityClass", "RuntimeClass", "StorageClass",
	"ValidatingWebhookConfiguration",
}

// Parser reads the renders of one release.
type Parser struct {
	// Namespace is the release's namespace.
	Namespace string
	// KeepsTestHooks keeps the hooks that only helm test runs.
	KeepsTestHooks bool
	// Hooks says how hooks are post-rendered.
	Hooks HookStrategy
	Cache *Cache
}

// Parse returns the objects in a render's documents. It fails where Helm would.
func (p *Parser) Parse(documents []helm.Document) (Set, error) {
	objects, err := p.ParseWithTests(documents)
	if err != nil {
		return nil, err
	}
	return p.WithoutUnusedTests(objects), nil
}

// ParseWithTests is like Parse, but always keeps the test hooks. Helm post-renders and stores them even if they never
// run.
func (p *Parser) ParseWithTests(documents []helm.Document) (Set, error) {
	var all Set
	for _, document := range documents {
		objects, err := p.parseDocument(document.Text)
		if err != nil {
			reason := strings.TrimPrefix(err.Error(), "error converting YAML to JSON: ")
			return nil, fmt.Errorf("YAML parse error on %s: %s", document.Template, reason)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (p *Parser) parseDocument(document string) (Set, error) {
	if len(document) >= largeDocumentSize {
		if objects, isParsed := p.parseInSections(document); isParsed {
			return objects, nil
		}
	}
	key := documentKey{text: document, namespace: p.Namespace}
	if cached, isCached := p.Cache.documents[key]; isCached {
		return cached, nil
	}
	key.text = strings.Clone(document) // A substring would keep the whole render in memory.
	objects, err := p.parseWhole(key.text)
	if err != nil {
		return nil, err
	}
	p.Cache.addDocument(key, objects)
	return objects, nil
}

func (p *Parser) parseWhole(document string) (Set, error) {
	content, written, err := decode(document)
	if err != nil {
		return nil, err
	}
	if len(content) == 0 {
		return nil, nil
	}
	objects, err := p.objectsIn(Value{content})
	for _, object := range objects {
		object.sections[0].source = written
	}
	return objects, err
}

// objectsIn returns the object that a document holds, or the items if the document is a List.
func (p *Parser) objectsIn(content Value) (Set, error) {
	kind := content.Text("kind")
	if _, hasItems := content.Map()["items"]; hasItems && strings.HasSuffix(kind, "List") {
		return p.objectsInList(content)
	}
	if content.Text("apiVersion") == "" || kind == "" {
		return nil, errors.New("an object has no apiVersion or no kind")
	}
	hook := content.Text("metadata", "annotations", "helm.sh/hook")
	object := &Object{Value: content, ID: p.identify(content), Hook: hook, sections: []*section{{content: content}}}
	return Set{object}, nil
}

func (p *Parser) objectsInList(list Value) (Set, error) {
	var all Set
	for i, item := range list.Items("items") {
		objects, err := p.objectsIn(item)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			part := object.sections[0]
			part.within = append([]string{"items", strconv.Itoa(i)}, part.within...)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (p *Parser) identify(object Value) ID {
	id := ID{
		Kind:      object.Text("kind"),
		Namespace: object.Text("metadata", "namespace"),
		Name:      cmp.Or(object.Text("metadata", "name"), object.Text("metadata", "generateName")),
	}
	if id.Namespace == p.Namespace || slices.Contains(clusterScopedKinds, id.Kind) {
		id.Namespace = ""
	}
	if apiVersion := object.Text("apiVersion"); !kubeversion.IsBuiltIn(apiVersion) {
		id.Group, _, _ = strings.Cut(apiVersion, "/")
	}
	return id
}
