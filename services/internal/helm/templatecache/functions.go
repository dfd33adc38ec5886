package templatecache

import (
	"encoding/json"
	"maps"
	"strings"
	"text/template"

	"github.com/Masterminds/semver/v3"
	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

const (
	// maxIncludeDepth is below Helm's limit on the recursion of one template.
	maxIncludeDepth = 500
	// tplName is the name of every text that tpl runs. No chart has a template of that name.
	tplName = "\x00tpl"

	// maxResultsSize bounds the bytes of the arguments whose results are kept.
	maxResultsSize = 2 << 20
	resultOverhead = 256
)

// predefinedFunctions has the names of text/template's own functions. The parser needs only the names.
var predefinedFunctions = map[string]any{
	"and": true, "or": true, "not": true, "call": true, "index": true, "slice": true, "len": true,
	"print": true, "printf": true, "println": true, "html": true, "js": true, "urlquery": true,
	"eq": true, "ne": true, "lt": true, "le": true, "gt": true, "ge": true,
}

// results keeps what some slow functions have worked out, by their arguments. Most arguments recur in each render.
type results struct {
	// yamlByJSON is for toYaml, tplTexts for tpl, and versionMatches for semverCompare.
	yamlByJSON     map[string]string
	tplTexts       map[string]*template.Template
	versionMatches map[[2]string]bool
	size           int
}

// makeRoomFor counts a new result, and forgets all results if there are too many.
func (r *results) makeRoomFor(argumentSize int) {
	r.size += argumentSize + resultOverhead
	if r.yamlByJSON == nil || r.size > maxResultsSize {
		*r = results{
			yamlByJSON:     map[string]string{},
			tplTexts:       map[string]*template.Template{},
			versionMatches: map[[2]string]bool{},
			size:           argumentSize,
		}
	}
}

// helmFunctions returns Sprig's functions with those that both Helms add or replace. A chart that names any other
// function does not parse, and so is left to Helm.
func (s *Set) helmFunctions() template.FuncMap {
	leftToHelm := func(any) (string, error) { return "", errLeftToHelm }
	functions := sprig.TxtFuncMap()
	delete(functions, "env")
	delete(functions, "expandenv")
	maps.Copy(functions, template.FuncMap{
		"include":       s.include,
		"tpl":           s.tpl,
		"required":      required,
		"getHostByName": func(string) string { return "" },
		"semverCompare": s.semverCompare,

		"toYaml":        s.toYAML,
		"fromYaml":      mapDecoder(unmarshalYAML),
		"fromYamlArray": listDecoder(unmarshalYAML),
		"fromJson":      mapDecoder(json.Unmarshal),
		"fromJsonArray": listDecoder(json.Unmarshal),

		"toYamlPretty": leftToHelm,
		"toToml":       leftToHelm,
		"fromToml":     leftToHelm,
	})
	return functions
}

func (s *Set) include(name string, data any) (string, error) {
	if s.includeDepths[name] == maxIncludeDepth {
		return "", errLeftToHelm
	}
	s.includeDepths[name]++
	var output strings.Builder
	err := s.templates.ExecuteTemplate(&output, name, data)
	s.includeDepths[name]--
	return output.String(), err
}

// tpl runs a text among the chart's templates. Helm runs it among a copy of them, which makes a difference only if the
// text defines a template.
func (s *Set) tpl(text string, data any) (string, error) {
	if !strings.Contains(text, "{{") {
		return withoutMissingValues(text), nil
	}
	parsed := s.results.tplTexts[text]
	if parsed == nil {
		trees, err := s.parse(source{name: tplName, text: text})
		if err != nil || len(trees) != 1 {
			return "", errLeftToHelm
		}
		parsed, err = s.templates.AddParseTree(tplName, trees[tplName])
		if err != nil {
			return "", err
		}
		s.results.makeRoomFor(len(text))
		s.results.tplTexts[text] = parsed
	}
	var output strings.Builder
	err := parsed.Execute(&output, data)
	return withoutMissingValues(output.String()), err
}

func required(_ string, value any) (any, error) {
	if value == nil || value == "" {
		return nil, errLeftToHelm
	}
	return value, nil
}

func (s *Set) semverCompare(constraint, version string) (bool, error) {
	arguments := [2]string{constraint, version}
	if matches, isKnown := s.results.versionMatches[arguments]; isKnown {
		return matches, nil
	}
	parsedConstraint, constraintErr := semver.NewConstraint(constraint)
	parsedVersion, versionErr := semver.NewVersion(version)
	if constraintErr != nil || versionErr != nil {
		return false, errLeftToHelm
	}
	matches := parsedConstraint.Check(parsedVersion)
	s.results.makeRoomFor(len(constraint) + len(version))
	s.results.versionMatches[arguments] = matches
	return matches, nil
}

// toYAML takes the two steps of yaml.Marshal, of which the second is the slow one.
func (s *Set) toYAML(value any) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	if text, isKnown := s.results.yamlByJSON[string(encoded)]; isKnown {
		return text, nil
	}
	converted, err := yaml.JSONToYAML(encoded)
	if err != nil {
		return "", err
	}
	text := strings.TrimSuffix(string(converted), "\n")
	s.results.makeRoomFor(len(encoded))
	s.results.yamlByJSON[string(encoded)] = text
	return text, nil
}

func unmarshalYAML(data []byte, target any) error {
	return yaml.Unmarshal(data, target)
}

// mapDecoder returns a function like Helm's fromYaml, which reports an error under the key Error.
func mapDecoder(unmarshal func(data []byte, target any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		decoded := map[string]any{}
		if err := unmarshal([]byte(text), &decoded); err != nil {
			decoded["Error"] = err.Error()
		}
		return decoded
	}
}

// listDecoder returns a function like Helm's fromYamlArray, which reports an error as the only item.
func listDecoder(unmarshal func(data []byte, target any) error) func(string) []any {
	return func(text string) []any {
		decoded := []any{}
		if err := unmarshal([]byte(text), &decoded); err != nil {
			return []any{err.Error()}
		}
		return decoded
	}
}
