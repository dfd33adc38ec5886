package outline

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

const secretTypeLabel = "argocd.argoproj.io/secret-type" //nolint:gosec // the name of a label

var (
	// wholeParameter captures the name in a template that is nothing but one parameter, in either dialect.
	wholeParameter = regexp.MustCompile(`^\{\{-?\s*\.?([\w.]+)\s*-?\}\}$`)
	// commitHash matches a full or abbreviated hash of a commit.
	commitHash = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
)

// isArgoObject reports whether a document is an Application or an ApplicationSet, or a patch for one.
func isArgoObject(document *yaml.Node) bool {
	kind := yamldoc.Text(document, "kind")
	isKind := kind == "Application" || kind == "ApplicationSet"
	apiVersion := yamldoc.Text(document, "apiVersion")
	return isKind && (apiVersion == "" || strings.HasPrefix(apiVersion, "argoproj.io/"))
}

// readApplication reads an Application or an ApplicationSet. One that deploys only known charts concerns those charts.
// Any other may concern every release.
func (b *builder) readApplication(document *yaml.Node, at position) {
	generators := yamldoc.Get(document, "spec", "generators")
	patch := yamldoc.Text(document, "spec", "templatePatch")
	readsFiles := b.addGeneratorFiles(generators)
	mayDeployAnything := strings.Contains(patch, "chart") || strings.Contains(patch, "path")
	var charts []string
	for _, source := range sourcesIn(yamldoc.Get(document, "spec")) {
		chart := chartOfSource(source)
		if folder := yamldoc.Text(source, "path"); chart == "" && folder != "" {
			mayDeployAnything = true
			b.addValueFiles(folder, yamldoc.Get(source, "helm", "valueFiles"))
		} else if chart != "" {
			names := possibleNames(chart, generators)
			mayDeployAnything = mayDeployAnything || len(names) == 0 || (readsFiles && isTemplate(chart))
			charts = append(charts, names...)
		}
	}
	switch {
	case mayDeployAnything:
		b.addLink(Anything, at.owner, Both) // A patch for this object may concern every release too.
		at.owner = Anything
	case len(charts) == 0:
		// An Application that names no chart and no folder can only be a patch.
		b.outline.patched = append(b.outline.patched, at.owner)
	}
	for _, chart := range charts {
		b.addLink(Chart(chart), at.owner, Both)
	}
	at.isInApplication = true
	b.readObject(document, at)
}

// sourcesIn returns the sources of an Application's spec, or those of all the templates in an ApplicationSet's spec.
func sourcesIn(spec *yaml.Node) []*yaml.Node {
	sources := valuesOfKey(spec, "source")
	for _, list := range valuesOfKey(spec, "sources") {
		sources = append(sources, itemsOf(list)...)
	}
	return sources
}

// valuesOfKey returns the values that a key has at any depth below a node.
func valuesOfKey(node *yaml.Node, key string) (found []*yaml.Node) {
	for _, item := range itemsOf(node) {
		found = append(found, valuesOfKey(item, key)...)
	}
	for _, entry := range yamldoc.Entries(node) {
		value := yamldoc.Resolve(entry.Value)
		if entry.Key.Value == key {
			found = append(found, value)
		} else {
			found = append(found, valuesOfKey(value, key)...)
		}
	}
	return found
}

// itemsOf returns the items of a list. It returns nil for any other node.
func itemsOf(list *yaml.Node) (items []*yaml.Node) {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	for _, item := range list.Content {
		items = append(items, yamldoc.Resolve(item))
	}
	return items
}

// chartOfSource returns the name of the packaged chart that a source names, or "".
func chartOfSource(source *yaml.Node) string {
	return packagedChart(yamldoc.Text(source, "repoURL"), yamldoc.Text(source, "chart"))
}

func packagedChart(url, chart string) string {
	if chart == "" && strings.HasPrefix(url, "oci://") {
		return path.Base(url)
	}
	return chart
}

func isTemplate(text string) bool { return strings.Contains(text, "{{") }

// possibleNames returns what a name may become, given an ApplicationSet's generators. It returns nil if that is not
// known.
func possibleNames(name string, generators *yaml.Node) (names []string) {
	if !isTemplate(name) {
		return []string{name}
	}
	found := wholeParameter.FindStringSubmatch(name)
	if found == nil || len(valuesOfKey(generators, "elementsYaml")) > 0 {
		return nil
	}
	keys := strings.Split(found[1], ".")
	if slices.Contains([]string{"metadata", "path", "name", "nameNormalized"}, keys[0]) {
		// A generator may take such a parameter from a cluster or a folder.
		return nil
	}
	for _, value := range valuesOfKey(generators, keys[len(keys)-1]) {
		if isTemplate(value.Value) {
			return nil
		}
		names = append(names, value.Value)
	}
	return names
}

// addGeneratorFiles records the files that git generators read, and reports whether there are any.
func (b *builder) addGeneratorFiles(generators *yaml.Node) (readsFiles bool) {
	for _, generator := range valuesOfKey(generators, "git") {
		for _, file := range itemsOf(yamldoc.Get(generator, "files")) {
			b.addParameterFiles(ParameterFiles{Pattern: yamldoc.Text(file, "path")})
			readsFiles = true
		}
	}
	return readsFiles
}

// addValueFiles records the values of a chart in git, which are parameters if that chart makes Applications.
func (b *builder) addValueFiles(folder string, files *yaml.Node) {
	for _, file := range itemsOf(files) {
		name := path.Join(folder, file.Value)
		if strings.HasPrefix(file.Value, "$") || strings.HasPrefix(file.Value, "/") || isTemplate(folder) {
			// The name does not start at a folder that is known, so only its end counts.
			name = path.Clean("/" + leadingReference.ReplaceAllString(file.Value, ""))
		}
		b.addParameterFiles(ParameterFiles{Pattern: name, Chart: folder})
	}
}

var leadingReference = regexp.MustCompile(`^\$[^/]*`)

// enterSource returns the position inside one of an Application's sources.
func enterSource(source mapping, at position) position {
	chart := packagedChart(source.text("repoURL"), source.text("chart"))
	at.isInFolderSource = chart == "" && (source.get("path") != nil || source.get("ref") != nil)
	switch {
	case at.isInFolderSource:
		at.chart = ""
	case chart == "" || isTemplate(chart):
		at.chart = at.owner
	default:
		at.chart = Chart(chart)
	}
	return at
}

// isFixedRevision reports whether a revision of a git repository is a commit or a tag. Pawl follows no such revision,
// so it makes no difference which one a source names.
func isFixedRevision(at position, text string) bool {
	isRevision := at.key == "targetRevision" && at.isInFolderSource
	return isRevision && (commitHash.MatchString(text) || fullVersion.MatchString(text))
}

// readValuesText reads the values that a source has as a string.
func (b *builder) readValuesText(text string, at position) {
	at.isEmbedded = true
	b.size += len(text)
	if b.size > maxSize {
		b.addStructure(at, text)
		return
	}
	file, syntaxErr := yamldoc.Parse([]byte(text))
	if isTemplate(text) || syntaxErr != nil || file.CheckAliases() != nil {
		b.readTemplateText(text, at)
		return
	}
	for _, document := range file.Documents {
		b.readNode(document, at)
	}
}

// readOverrides reads a .argocd-source file, which has fields of whichever sources name its folder.
func (b *builder) readOverrides(document *yaml.Node, top position) {
	top.isInApplication = true
	top.isInFolderSource = true
	b.readNode(document, top)
}

// clusterMetadata returns the metadata of the cluster Secret that a document is or makes. It returns nil for any other
// document.
func clusterMetadata(document *yaml.Node) *yaml.Node {
	for _, keys := range [][]string{{}, {"spec", "template"}, {"spec", "target", "template"}} {
		metadata := yamldoc.Get(yamldoc.Get(document, keys...), "metadata")
		if yamldoc.Text(metadata, "labels", secretTypeLabel) == "cluster" {
			return metadata
		}
	}
	return nil
}

// readClusterSecret reads what generators get from a cluster Secret. The Secret's credentials are not read.
func (b *builder) readClusterSecret(document *yaml.Node, at position) {
	at.owner = Anything
	at.holds = inlineParameters
	b.addSubject(Anything)
	b.readNode(clusterMetadata(document), at.field("metadata"))
	for _, key := range []string{"name", "server", "project"} {
		text := yamldoc.Text(document, "stringData", key) + " " + yamldoc.Text(document, "data", key)
		b.addStructure(at.field(key), text)
	}
}
