package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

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
	Cache          *Cache
}

// Parse returns the objects in a render's documents. It fails where Helm would.
func (p *Parser) Parse(documents []helm.Document) (Set, error) {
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
	key := documentKey{text: document, namespace: p.Namespace, keepsTestHooks: p.KeepsTestHooks}
	if cached, isCached := p.Cache.documents[key]; isCached {
		return cached, nil
	}
	objects, err := p.parseWhole(document)
	if err != nil {
		return nil, err
	}
	p.Cache.addDocument(key, objects)
	return objects, nil
}

func (p *Parser) parseWhole(document string) (Set, error) {
	var content Map
	if err := yaml.Unmarshal([]byte(document), &content); err != nil {
		return nil, err
	}
	if len(content) == 0 {
		return nil, nil
	}
	return p.objectsIn(Value{content})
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
	if !p.KeepsTestHooks && isOnlyTestHook(hook) {
		return nil, nil
	}
	object := &Object{Value: content, ID: p.identify(content), Hook: hook, sections: []*section{{content: content}}}
	return Set{object}, nil
}

func (p *Parser) objectsInList(list Value) (Set, error) {
	var all Set
	for _, item := range list.Items("items") {
		objects, err := p.objectsIn(item)
		if err != nil {
			return nil, err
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

func isOnlyTestHook(hook string) bool {
	return strings.HasPrefix(hook, "test") && !strings.Contains(hook, "pre-") && !strings.Contains(hook, "post-")
}
