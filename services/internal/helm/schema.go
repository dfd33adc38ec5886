package helm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v3/pkg/chart"
)

// Violation is one way in which values fail a schema.
type Violation struct {
	Path    []string
	Message string
	// OnContent is true if another value of the same type might pass.
	OnContent bool
	// IsMissing is true if the schema requires a value that is not there.
	IsMissing bool
	// RefusedKey is set if the schema refuses a key that it might accept under another name.
	RefusedKey string
}

type schema struct {
	compiled *jsonschema.Schema
	compiler *jsonschema.Compiler
	// unread has the references to other documents.
	unread []string
	err    error
}

// Validate checks the values as Helm does, except that it follows no reference out of a
// schema. It returns those too.
func (p *Prepared) Validate() (violations []Violation, unread []string) {
	var visit func(c *chart.Chart, values Values, path []string)
	visit = func(c *chart.Chart, values Values, path []string) {
		if len(c.Schema) > 0 {
			if p.schemas[string(c.Schema)] == nil {
				p.schemas[string(c.Schema)] = compile(c.Schema)
			}
			s := p.schemas[string(c.Schema)]
			violations = append(violations, s.check(values, path)...)
			unread = append(unread, s.unread...)
		}
		for _, subchart := range c.Dependencies() {
			if own, isMap := values[subchart.Name()].(Values); isMap {
				visit(subchart, own, append(slices.Clone(path), subchart.Name()))
			}
		}
	}
	visit(p.enabled, p.values.AsMap(), nil)
	return violations, unread
}

func (s *schema) check(values Values, path []string) []Violation {
	if s.err != nil {
		return []Violation{{Path: path, Message: "the chart's values.schema.json is invalid: " + s.err.Error()}}
	}
	if fault, failed := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(values)); failed {
		return s.violationsOf(fault, path)
	}
	return nil
}

var english = message.NewPrinter(language.English)

func (s *schema) violationsOf(fault *jsonschema.ValidationError, prefix []string) []Violation {
	at := slices.Concat(prefix, fault.InstanceLocation)
	var found []Violation
	each := func(keys []string, message string) []Violation {
		for _, key := range slices.Sorted(slices.Values(keys)) {
			found = append(found, Violation{Path: append(slices.Clone(at), key), Message: message})
		}
		return found
	}
	switch cause := fault.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		unknown := each(cause.Properties, "the schema has no such key")
		if s.hasKeyPatterns(fault.SchemaURL) {
			for i, violation := range unknown {
				unknown[i].RefusedKey = violation.Path[len(at)]
			}
		}
		return unknown
	case *kind.PropertyNames:
		// The validator reuses the memory of this error's location, so only the subchart is known.
		return []Violation{{Path: prefix, Message: cause.LocalizedString(english), RefusedKey: cause.Property}}
	case *kind.Required:
		missing := each(cause.Missing, "the schema requires it")
		for i := range missing {
			missing[i].IsMissing = true
		}
		return missing
	case *kind.AnyOf, *kind.OneOf:
		if len(fault.Causes) > 0 {
			return s.nearestAlternative(fault.Causes, prefix)
		}
	case *kind.Enum, *kind.Const, *kind.Pattern, *kind.Format, *kind.MinLength, *kind.MaxLength,
		*kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum, *kind.ExclusiveMaximum, *kind.MultipleOf:
		return []Violation{{Path: at, Message: cause.LocalizedString(english), OnContent: true}}
	}
	for _, cause := range fault.Causes {
		found = append(found, s.violationsOf(cause, prefix)...)
	}
	if found == nil {
		return []Violation{{Path: at, Message: fault.ErrorKind.LocalizedString(english)}}
	}
	return found
}

// hasKeyPatterns reports whether the part of the schema at a location has patternProperties.
func (s *schema) hasKeyPatterns(location string) bool {
	part, err := s.compiler.Compile(location)
	return err == nil && len(part.PatternProperties) > 0
}

// nearestAlternative prefers the one that fails deepest, and then on content alone.
func (s *schema) nearestAlternative(alternatives []*jsonschema.ValidationError, prefix []string) []Violation {
	var nearest []Violation
	best := -1
	for _, alternative := range alternatives {
		found := s.violationsOf(alternative, prefix)
		score := 2 * len(found[0].Path)
		if !slices.ContainsFunc(found, func(v Violation) bool { return !v.OnContent }) {
			score++
		}
		if score > best {
			nearest = found
			best = score
		}
	}
	return nearest
}

func compile(text []byte) *schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return &schema{err: err}
	}
	s := &schema{}
	if root, isMap := document.(Values); isMap {
		if draft, _ := root["$schema"].(string); !strings.Contains(draft, "json-schema.org/") {
			delete(root, "$schema")
		}
	}
	ids := idsIn(document)
	s.cutReferences(document, ids)
	if s.unread != nil {
		loosen(document)
	}
	const name = "file:///values.schema.json"
	s.compiler = jsonschema.NewCompiler()
	s.compiler.UseLoader(jsonschema.SchemeURLLoader{}) // which loads nothing
	s.err = s.compiler.AddResource(name, document)
	if s.err == nil {
		s.compiled, s.err = s.compiler.Compile(name)
	}
	return s
}

// eachObject visits inner objects first.
func eachObject(value any, visit func(Values)) {
	switch value := value.(type) {
	case Values:
		for _, field := range value {
			eachObject(field, visit)
		}
		visit(value)
	case []any:
		for _, item := range value {
			eachObject(item, visit)
		}
	}
}

func idsIn(document any) (ids []string) {
	eachObject(document, func(object Values) {
		if id, isText := object["$id"].(string); isText {
			ids = append(ids, strings.TrimSuffix(id, "#"))
		}
	})
	return ids
}

// cutMark stands where a reference was. A schema ignores a keyword that it does not know.
const cutMark = "x-pawl-unread"

func (s *schema) cutReferences(document any, ids []string) {
	eachObject(document, func(object Values) {
		for _, keyword := range []string{"$ref", "$dynamicRef"} {
			reference, _ := object[keyword].(string)
			target, _, _ := strings.Cut(reference, "#")
			if target != "" && !slices.ContainsFunc(ids, func(id string) bool { return id == target || strings.HasSuffix(id, "/"+target) }) {
				delete(object, keyword)
				object[cutMark] = true
				s.unread = append(s.unread, target)
			}
		}
	})
}

// loosen drops the keywords that would refuse more now that a part of them accepts anything.
func loosen(document any) {
	mayBeCut := func(part any) bool {
		spelled := fmt.Sprint(part)
		return strings.Contains(spelled, cutMark) || strings.Contains(spelled, "$ref")
	}
	eachObject(document, func(object Values) {
		if alternatives, isList := object["oneOf"].([]any); isList && mayBeCut(alternatives) {
			delete(object, "oneOf")
			if object["anyOf"] == nil {
				object["anyOf"] = alternatives
			}
		}
		for _, keyword := range []string{"not", "if"} {
			if object[keyword] != nil && mayBeCut(object[keyword]) {
				delete(object, keyword)
			}
		}
		delete(object, "unevaluatedProperties")
		delete(object, "unevaluatedItems")
	})
}
