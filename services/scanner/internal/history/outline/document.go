package outline

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

var (
	// chartKinds are the kinds of object that hold a chart's version.
	chartKinds = []string{"HelmRelease", "FluxHelmRelease", "HelmChart", "OCIRepository"}
	// buildKinds are the kinds of object that decide which other objects a cluster gets.
	buildKinds = []string{"Kustomization", "Component", "GitRepository", "ArtifactGenerator"}
)

// readDocument reads an object, a patch or a file of values.
func (b *builder) readDocument(document *yaml.Node, outer position) {
	kind := yamldoc.Text(document, "kind")
	name := yamldoc.Text(document, "metadata", "name")
	namespace := yamldoc.Text(document, "metadata", "namespace")
	at := outer.document(kind + " " + namespace + " " + name)
	at.owner = cmp.Or(outer.embeddedOwner, Object(name))

	items := yamldoc.Get(document, "items")
	switch {
	case items != nil && strings.HasSuffix(kind, "List"):
		for _, item := range items.Content {
			b.readDocument(yamldoc.Resolve(item), at)
		}
	case slices.Contains(chartKinds, kind):
		b.readRelease(document, at)
	case isArgoObject(document):
		b.readApplication(document, at)
	case clusterMetadata(document) != nil:
		b.readClusterSecret(document, at)
	case slices.Contains(generatorKinds, kind):
		b.readGenerator(document, at)
	case slices.Contains(buildKinds, kind) || yamldoc.Text(document, "apiVersion") == "builtin":
		at.owner = Anything
		b.readObject(document, at)
	case document.Kind == yaml.SequenceNode:
		if isJSONPatch(document) {
			b.outline.patched = append(b.outline.patched, at.owner)
			b.readObject(document, at)
		} else if !at.isEmbedded {
			b.readValues(document, at)
		}
	case kind == "ConfigMap":
		b.readData(document, at)
	case kind == "Secret":
		// Outlines are cached on disk, so a Secret is read only if it is declared not to be secret.
		if yamldoc.Text(document, "metadata", "annotations", "pawl.dev/plain") != "" {
			b.readData(document, at)
		}
	case kind == "":
		b.readInstanceValues(document, at)
		b.readValues(document, at)
	default:
		at.scope = Images
		b.readObject(document, at)
	}
}

// readValues reads a document that may be Helm values, or the parameters of a template.
func (b *builder) readValues(document *yaml.Node, at position) {
	at.scope = Images
	if !at.isEmbedded {
		at.holds = possibleParameters
		b.outline.hasParameters = true
	}
	b.readNode(document, at)
}

func isJSONPatch(list *yaml.Node) bool {
	if len(list.Content) == 0 {
		return false
	}
	first := list.Content[0]
	return yamldoc.Text(first, "op") != "" && yamldoc.Text(first, "path") != ""
}

// readObject reads a document, and makes its owner a subject of the file.
func (b *builder) readObject(document *yaml.Node, at position) {
	b.addSubject(at.owner)
	b.readNode(document, at)
}

// readRelease reads an object that holds a chart's version, or a patch for such an object.
func (b *builder) readRelease(document *yaml.Node, at position) {
	spec := yamldoc.Get(document, "spec")
	chart := chartName(spec)
	chartRef := yamldoc.Text(spec, "chartRef", "name")
	hasChartInGit := yamldoc.Get(spec, "chart", "git") != nil || yamldoc.Get(spec, "chartGitPath") != nil
	at.chart = at.owner
	switch {
	case chart != "":
		at.chart = Chart(chart)
		b.addSubject(at.chart)
		b.addLink(at.chart, at.owner, Both)
		if yamldoc.Text(spec, "chart", "spec", "sourceRef", "kind") != "HelmRepository" {
			b.addLink(chartFolder(chart), at.owner, Both)
		}
	case chartRef != "":
		b.addLink(Object(chartRef), at.owner, Both)
	case !hasChartInGit:
		// A release that names no chart can only be a patch.
		b.outline.patched = append(b.outline.patched, at.owner)
	}

	b.readInstanceValues(yamldoc.Get(spec, "values"), at)
	if valuesFrom := yamldoc.Get(spec, "valuesFrom"); valuesFrom != nil {
		for _, reference := range valuesFrom.Content {
			name := cmp.Or(yamldoc.Text(reference, "name"), yamldoc.Text(reference, "configMapKeyRef", "name"))
			b.addLink(at.owner, Object(name), Images)
			if key := yamldoc.Text(reference, "valuesKey"); key != "" {
				b.addLink(at.owner, variable(key), Images)
			}
		}
	}
	b.readObject(document, at)
}

// chartName returns the chart that the spec of any of the chartKinds names, or "".
func chartName(spec *yaml.Node) string {
	if url := yamldoc.Text(spec, "url"); url != "" {
		return path.Base(url)
	}
	return cmp.Or(
		yamldoc.Text(spec, "chart", "spec", "chart"),
		yamldoc.Text(spec, "chart", "name"),
		yamldoc.Text(spec, "chart"),
	)
}

// readData reads a ConfigMap or a plain Secret. Each of its keys is either a variable or a file of Helm values.
func (b *builder) readData(document *yaml.Node, at position) {
	b.addSubject(at.owner)
	b.readNode(yamldoc.Get(document, "metadata"), at.field("metadata"))
	data := cmp.Or(yamldoc.Get(document, "stringData"), yamldoc.Get(document, "data"))
	for _, entry := range yamldoc.Entries(data) {
		text := yamldoc.Resolve(entry.Value).Value
		looksLikeYAML := strings.Contains(text, ": ") || strings.Contains(text, ":\n")
		switch {
		case !looksLikeYAML:
			b.addVariable(at, entry.Key.Value, text)
		case strings.Contains(text, `"panels"`):
			// A Grafana dashboard is large, and holds no Helm values.
		default:
			inside := at.field(entry.Key.Value)
			inside.scope = Images
			inside.embeddedOwner = at.owner
			b.readEmbedded(text, inside)
		}
	}
}

// readEmbedded reads the YAML in a string. A string that cannot be read as YAML counts as structure.
func (b *builder) readEmbedded(text string, at position) {
	at.isEmbedded = true
	b.size += len(text)
	if b.size > maxSize {
		b.addStructure(at, text)
		return
	}
	file, syntaxErr := yamldoc.Parse([]byte(text))
	if syntaxErr != nil || file.CheckAliases() != nil {
		b.addStructure(at, text)
		return
	}
	for _, document := range file.Documents {
		if document.Kind == yaml.ScalarNode {
			b.addStructure(at, document.Value)
		} else {
			b.readDocument(document, at)
		}
	}
}

// readNode reads a node, which may be nil, and everything below it.
func (b *builder) readNode(node *yaml.Node, at position) {
	node = yamldoc.Resolve(node)
	switch {
	case node == nil:
	case len(node.Content) == 0:
		b.readScalar(node, nil, at)
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			b.readNode(item, at.item(i))
		}
	default:
		b.readMapping(yamldoc.Entries(node), at)
	}
}

func (b *builder) readMapping(entries mapping, at position) {
	switch {
	case at.key == "helmCharts":
		at.chart = Chart(entries.text("name"))
	case at.isInApplication && (at.key == "source" || at.key == "sources") && at.parentKey == "spec":
		at = enterSource(entries, at)
	}
	for _, entry := range entries {
		value := yamldoc.Resolve(entry.Value)
		inside := at.field(entry.Key.Value)
		switch {
		case inside.key == "value" && entries.text("op") != "":
			inside = inside.patchedAt(entries.text("path"))
			if entries.text("op") == "test" {
				// The value of a test is not written to the object, so it is not a chart's version.
				inside.chart = ""
			}
		case inside.key == "value" && at.isInApplication && at.key == "parameters":
			inside = inside.setBy(entries.text("name"))
		case inside.key == "patch" && entries.get("target") != nil:
			inside.embeddedOwner = Object(yamldoc.Text(entries.get("target"), "name"))
		}
		if len(value.Content) == 0 {
			b.readScalar(value, entries, inside)
		} else {
			b.readNode(value, inside)
		}
	}
}

// mapping is the entries of a YAML mapping.
type mapping []yamldoc.Entry

// get returns the value of a key, or nil.
func (m mapping) get(key string) *yaml.Node {
	for _, entry := range m {
		if entry.Key.Value == key {
			return yamldoc.Resolve(entry.Value)
		}
	}
	return nil
}

// text returns the scalar value of a key, or "".
func (m mapping) text(key string) string {
	if node := m.get(key); node != nil {
		return node.Value
	}
	return ""
}
