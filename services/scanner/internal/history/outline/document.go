package outline

import (
	"cmp"
	"hash/maphash"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// reader fills in the outline of one file.
type reader struct {
	*Outline
	// size counts the bytes of the scalars read so far, and nodeSize for each.
	size int
}

const (
	nodeSize = 64
	// maxSize stops YAML in strings from multiplying a file through aliases at each level.
	maxSize = 64 << 20
)

// position is where in a file a node stands.
type position struct {
	// key and parent are the last two keys on the way there. Places in lists are left out.
	key, parent string
	place       uint64
	scope       Scope
	// owner is the subject of the object around the node.
	owner Subject
	// target is the owner of the documents in a string, or empty if they go by their own names.
	target Subject
	// chart is the subject of a chart's version, or empty in an object that has none.
	chart Subject
}

func combine(hash uint64, text string) uint64 {
	return maphash.Comparable(seed, struct {
		uint64
		string
	}{hash, text})
}

func (p position) below(key string) position {
	// At the top of a kustomization, these two keys change only workloads.
	isForWorkloads := p.key == "" && (key == "images" || key == "replicas")
	if key == "values" && p.key == "spec" || key == "postRenderers" || isForWorkloads {
		p.scope = Images
	}
	p.parent = p.key
	p.key = key
	p.place = combine(p.place, key)
	return p
}

func (p position) item(index int) position {
	p.place = combine(p.place, strconv.Itoa(index))
	return p
}

// root is the position of a document that stands in the file or in one of its strings.
func (p position) root(identity string) position {
	return position{place: combine(p.place, identity), scope: p.scope}
}

var (
	chartKinds = []string{"HelmRelease", "FluxHelmRelease", "HelmChart", "OCIRepository"}
	// steeringKinds decide which objects a cluster gets.
	steeringKinds = []string{"Kustomization", "Component", "GitRepository", "ArtifactGenerator"}
)

// readDocument reads an object, a patch or a file of values.
func (r *reader) readDocument(document *yaml.Node, at position) {
	kind := yamldoc.Text(document, "kind")
	name := yamldoc.Text(document, "metadata", "name")
	owner := cmp.Or(at.target, Object(name))
	at = at.root(kind + " " + yamldoc.Text(document, "metadata", "namespace") + " " + name)
	at.owner = owner
	switch items := yamldoc.Get(document, "items"); {
	case items != nil && strings.HasSuffix(kind, "List"):
		for _, item := range items.Content {
			r.readDocument(yamldoc.Resolve(item), at)
		}
	case slices.Contains(chartKinds, kind):
		r.readRelease(document, at)
	case slices.Contains(steeringKinds, kind) || yamldoc.Text(document, "apiVersion") == "builtin":
		at.owner = Anything
		r.readObject(document, at)
	case document.Kind == yaml.SequenceNode:
		if len(document.Content) > 0 && isOperation(document.Content[0]) {
			r.patched = append(r.patched, at.owner)
			r.readObject(document, at)
		}
	case kind == "ConfigMap" || kind == "Secret" && isPlain(document):
		r.readData(document, at)
	case kind == "Secret":
	case kind == "":
		at.scope = Images
		r.walk(document, at)
	default:
		at.scope = Images
		r.readObject(document, at)
	}
}

func isPlain(secret *yaml.Node) bool {
	return yamldoc.Text(secret, "metadata", "annotations", "pawl.dev/plain") != ""
}

func (r *reader) readObject(document *yaml.Node, at position) {
	r.subjects = append(r.subjects, at.owner)
	r.walk(document, at)
}

// readRelease reads an object that holds a chart's version, or a patch for one.
func (r *reader) readRelease(document *yaml.Node, at position) {
	spec := yamldoc.Get(document, "spec")
	chart := cmp.Or(
		yamldoc.Text(spec, "chart", "spec", "chart"), yamldoc.Text(spec, "chart", "name"), yamldoc.Text(spec, "chart"),
	)
	if url := yamldoc.Text(spec, "url"); url != "" {
		chart = path.Base(url)
	}
	at.chart = at.owner
	switch reference := yamldoc.Text(spec, "chartRef", "name"); {
	case chart != "":
		at.chart = Chart(chart)
		r.subjects = append(r.subjects, at.chart)
		r.link(at.chart, at.owner, Both)
	case reference != "":
		r.link(Object(reference), at.owner, Both)
	case yamldoc.Get(spec, "chart", "git") == nil && yamldoc.Get(spec, "chartGitPath") == nil:
		r.patched = append(r.patched, at.owner)
	}
	if references := yamldoc.Get(spec, "valuesFrom"); references != nil {
		for _, reference := range references.Content {
			name := cmp.Or(yamldoc.Text(reference, "name"), yamldoc.Text(reference, "configMapKeyRef", "name"))
			r.link(at.owner, Object(name), Images)
			if key := yamldoc.Text(reference, "valuesKey"); key != "" {
				r.link(at.owner, variable(key), Images)
			}
		}
	}
	r.readObject(document, at)
}

// readData reads a ConfigMap, whose keys may be variables or hold values.
func (r *reader) readData(document *yaml.Node, at position) {
	r.subjects = append(r.subjects, at.owner)
	r.walk(yamldoc.Get(document, "metadata"), at.below("metadata"))
	for _, entry := range yamldoc.Entries(cmp.Or(yamldoc.Get(document, "stringData"), yamldoc.Get(document, "data"))) {
		text := yamldoc.Resolve(entry.Value).Value
		inside := at.below(entry.Key.Value)
		if !strings.Contains(text, ": ") && !strings.Contains(text, ":\n") {
			r.addVariable(at, entry.Key.Value, text)
		} else if !strings.Contains(text, `"panels"`) { // A Grafana dashboard is large, and holds no values.
			inside.scope = Images
			inside.target = at.owner
			r.readEmbedded(text, inside)
		}
	}
}

// readEmbedded reads the YAML in a string.
func (r *reader) readEmbedded(text string, at position) {
	r.size += len(text)
	if r.size > maxSize {
		r.addStructure(at, text)
		return
	}
	file, fault := yamldoc.Parse([]byte(text))
	if fault != nil || file.CheckAliases() != nil {
		r.addStructure(at, text)
		return
	}
	for _, document := range file.Documents {
		if document.Kind == yaml.ScalarNode {
			r.addStructure(at, document.Value)
		} else {
			r.readDocument(document, at)
		}
	}
}

func (r *reader) walk(node *yaml.Node, at position) {
	node = yamldoc.Resolve(node)
	switch {
	case node == nil:
	case len(node.Content) == 0:
		r.readScalar(node, nil, at)
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			r.walk(item, at.item(i))
		}
	default:
		r.readMapping(yamldoc.Entries(node), at)
	}
}

// mapping is the entries of a YAML mapping.
type mapping []yamldoc.Entry

func (m mapping) get(key string) *yaml.Node {
	for _, entry := range m {
		if entry.Key.Value == key {
			return yamldoc.Resolve(entry.Value)
		}
	}
	return nil
}

func (m mapping) text(key string) string {
	if node := m.get(key); node != nil {
		return node.Value
	}
	return ""
}

func isOperation(node *yaml.Node) bool {
	return yamldoc.Text(node, "op") != "" && yamldoc.Text(node, "path") != ""
}

func (r *reader) readMapping(entries mapping, at position) {
	for _, entry := range entries {
		value := yamldoc.Resolve(entry.Value)
		inside := at.below(entry.Key.Value)
		switch {
		case inside.key == "value" && entries.text("op") != "":
			inside = operand(entries.text("path"), inside)
			if entries.text("op") == "test" {
				// What a test compares with is not passed on, so it is no version.
				inside.chart = ""
			}
		case inside.key == "patch" && entries.get("target") != nil:
			inside.target = Object(yamldoc.Text(entries.get("target"), "name"))
		}
		if len(value.Content) == 0 {
			r.readScalar(value, entries, inside)
		} else {
			r.walk(value, inside)
		}
	}
}

// operand returns the position of a JSON patch's value, going by where the patch puts it.
func operand(pointer string, at position) position {
	at.chart = at.owner
	for step := range strings.SplitSeq(pointer, "/") {
		if strings.Trim(step, "-0123456789") != "" {
			at = at.below(step)
		}
	}
	return at
}
