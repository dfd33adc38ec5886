package origin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// An ApplicationSet may take a version from inside one of its templates, from a file of parameters, or from the
// metadata of a cluster's Secret. This file gives markers to those three places.

var (
	goAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// quotedVersion captures, in an action, a string that may be a version, a tag or an image.
	quotedVersion = regexp.MustCompile("[\"`]([\\w./:@+~^-]*\\d[\\w./:@+-]*)[\"`]")
	// loneVersion captures a version that is all the text between two actions.
	loneVersion  = regexp.MustCompile(`^\s*["']?(v?\d+\.\d[\w.+-]*)["']?\s*$`)
	dottedNumber = regexp.MustCompile(`\d\.\d`)
)

// isInApplicationSet reports whether the path leads into the generators or the templates of an ApplicationSet. A JSON
// patch does not say which kind it is for.
func (m *documentMarker) isInApplicationSet(path fieldPath) bool {
	if len(path) < 2 || path[0] != "spec" || (path[1] != "generators" && !strings.HasPrefix(path[1], "template")) {
		return false
	}
	kind := yamldoc.Text(m.document, "kind")
	isInSource := len(path) > 3 && strings.HasPrefix(path[3], "source")
	return kind == "ApplicationSet" || (kind == "" && (path[1] != "template" || isInSource))
}

// markInApplicationSet returns the marked text of a string in an ApplicationSet.
func markInApplicationSet(site *Site, path fieldPath) string {
	key := path.fromEnd(1)
	isValues := key == "values" && path.fromEnd(2) == "helm"
	hasActions := strings.Contains(site.Value, "{{")
	switch {
	case len(site.Value) > maxNestedYAML:
		return markScalar(site)
	case isValues && !hasActions:
		nested, _ := parseLayer(site.File(), site, []byte(site.Value)) // It is nil if the string is not YAML.
		return markText(site, nested, asData)
	case isValues || key == "templatePatch" || key == "elementsYaml" || hasSeveralEntries(site.Value):
		return markYAMLTemplate(site)
	case hasActions:
		return markRanges(site, versionsAmongActions(site.Value)) + site.marker
	default:
		return markScalar(site)
	}
}

func hasSeveralEntries(text string) bool {
	return strings.Contains(text, "\n") && strings.Contains(text, ": ")
}

// markYAMLTemplate returns the marked text of YAML that may have actions, in the form that TracedYAML reads.
func markYAMLTemplate(whole *Site) string {
	ranges := slices.Concat(entryValues(whole.Value, goAction), versionsAmongActions(whole.Value))
	return markRanges(whole, ranges) + trailerPrefix + whole.marker
}

// versionsAmongActions returns the versions in a template's actions, as in {{ default "1.2.3" .version }}, and the
// versions that are all the text between two actions, as in {{ if .isNew }}1.2.3{{ end }}.
func versionsAmongActions(template string) []textRange {
	var ranges []textRange
	actions := goAction.FindAllStringIndex(template, -1)
	for i, action := range actions {
		for _, found := range quotedVersion.FindAllStringSubmatchIndex(template[action[0]:action[1]], -1) {
			ranges = append(ranges, textRange{action[0] + found[2], action[0] + found[3]})
		}
		if i+1 == len(actions) {
			break
		}
		if found := loneVersion.FindStringSubmatchIndex(template[action[1]:actions[i+1][0]]); found != nil {
			ranges = append(ranges, textRange{action[1] + found[2], action[1] + found[3]})
		}
	}
	return ranges
}

// isClusterVersion reports whether a scalar is a label or an annotation of a cluster's Secret, and may hold a version.
// A Secret without data may be a patch of such a Secret.
func (m *documentMarker) isClusterVersion(node *yaml.Node, path fieldPath) bool {
	if !m.isSecret || len(path) != 3 || path[0] != "metadata" || !dottedNumber.MatchString(node.Value) {
		return false
	}
	isCluster := yamldoc.Text(m.document, "metadata", "labels", "argocd.argoproj.io/secret-type") == "cluster"
	return isCluster || cmp.Or(yamldoc.Get(m.document, "data"), yamldoc.Get(m.document, "stringData")) == nil
}

// parameterFile is a file read as a generator's parameters.
type parameterFile struct {
	content *yamltree.Node
	problem *pawlv1.Problem
}

// Parameters returns the first document of a YAML or JSON file as Argo CD reads it, with a marker on each leaf. If the
// file cannot be read or parsed, it returns a problem instead.
func (f *File) Parameters() (*yamltree.Node, *pawlv1.Problem) {
	parsed := f.parameters.Get(struct{}{}, f.parseParameters)
	return parsed.content, parsed.problem
}

func (f *File) parseParameters() parameterFile {
	if f.Err != nil {
		return parameterFile{problem: problem.Error(problem.At(f.Path, 1), f.Err.Error())}
	}
	fileLayer, syntaxErr := parseLayer(f, nil, f.Content)
	if syntaxErr != nil {
		return parameterFile{problem: problem.Error(problem.At(f.Path, syntaxErr.Line), syntaxErr.Message)}
	}
	content, err := yamltree.FromYAML(f.Content)
	if err != nil {
		return parameterFile{problem: problem.Error(problem.At(f.Path, 1), "Argo CD cannot read this YAML")}
	}
	if len(fileLayer.parsed.Documents) > 0 {
		CopyMarkers(content, tracedCopy(fileLayer.markDocument(fileLayer.parsed.Documents[0], parameters), ""))
	}
	return parameterFile{content: content}
}

// MarkExpandedYAML returns the Marked text of a string of YAML that a template has made, in the form that ParseEmbedded
// reads. traced is the string with markers in it, and own is the markers of the template as a whole.
func MarkExpandedYAML(traced, own string) string {
	parsed, err := yamltree.FromYAML([]byte(traced))
	if err != nil {
		// Each value will get the trailer's markers, which must therefore include the flags.
		return MarkExpanded("", traced+"\n", own) + Flags(traced)
	}
	if unmarked := parsed.MapKeys(Unmarked).JSON(); !slices.Equal(unmarked, parsed.JSON()) {
		traced = string(unmarked)
	}
	return traced + trailerPrefix + cmp.Or(own, placeholder.Marker())
}

// Flags returns the markers of the flags that say that a part of a marked text is not known.
func Flags(marked string) string {
	flags := ""
	for _, flag := range []Flag{FromSecret, Unknown, MayBeOverridden} {
		if strings.Contains(marked, flag.Marker()) {
			flags += flag.Marker()
		}
	}
	return flags
}
