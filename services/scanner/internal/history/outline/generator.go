package outline

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// generatorKinds are the kinds of object from which a controller makes other objects, and the inputs of such objects.
var generatorKinds = []string{"ResourceSet", "ResourceSetInputProvider", "FluxInstance"}

var (
	// versionKey matches a key whose value may be a version even if it has no dots.
	versionKey = regexp.MustCompile(`(?i)version|tag|image|digest|semver`)
	// possibleVersion matches a word with a digit.
	possibleVersion = regexp.MustCompile(`[\w.+-]*\d[\w.+-]*`)
)

// readGenerator reads a node that a template may send to any field of any release. Only a build shows where, so every
// scalar is structure. A word that may be a version is also a mention, so that the commits around it are relevant.
func (b *builder) readGenerator(node *yaml.Node, at position) {
	at.owner = Anything
	at.scope = Both
	b.addSubject(Anything)
	node = yamldoc.Resolve(node)
	switch {
	case node == nil:
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			b.readGenerator(item, at.item(i))
		}
	case node.Kind == yaml.MappingNode:
		for _, entry := range yamldoc.Entries(node) {
			b.readGenerator(entry.Value, at.field(entry.Key.Value))
		}
	default:
		b.addStructure(at, node.Value)
		b.addPossibleVersions(at, node.Value)
	}
}

func (b *builder) addPossibleVersions(at position, text string) {
	for _, name := range variablesIn(text) {
		b.addLink(Anything, variable(name), Both)
	}
	for line := range strings.Lines(text) {
		context := at.key + " " + line
		isNamed := versionKey.MatchString(context) && !strings.Contains(context, "apiVersion")
		for _, word := range possibleVersion.FindAllString(line, -1) {
			if isNamed || dottedNumber.MatchString(word) {
				b.addVersion(at.field(word), Anything, Both, word, inexactText)
			}
		}
	}
}

// readInstanceValues reads the part of some Helm values that defines a FluxInstance, if they have such a part.
func (b *builder) readInstanceValues(values *yaml.Node, at position) {
	if yamldoc.Get(values, "instance", "sync") == nil {
		return
	}
	for _, key := range []string{"sync", "kustomize"} {
		b.readGenerator(yamldoc.Get(values, "instance", key), at.field("instance").field(key))
	}
}
