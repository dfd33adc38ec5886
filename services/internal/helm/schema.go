package helm

import (
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v3/pkg/chart"
)

const unknownKeyMessage = "the schema has no such key"

var english = message.NewPrinter(language.English)

// Violation is one way in which values fail a schema.
type Violation struct {
	Path    []string
	Message string
	// IsAboutContent is true if another value of the same type might pass.
	IsAboutContent bool
	// IsMissing is true if the schema requires a value that is not there.
	IsMissing bool
	// IsUnknownKey is true if the schema allows no value at the path, of any type.
	IsUnknownKey bool
	// RefusedKey is set if the schema refuses a key that it might accept under another name.
	RefusedKey string
}

// Validate checks the values against the schemas of the chart and its enabled subcharts, as Helm does. Unlike Helm, it
// does not follow a reference to another document. It returns those references instead.
func (p *Prepared) Validate() (violations []Violation, remoteRefs []string) {
	return p.chart.validate(p.variant.chart, p.values, nil)
}

// validate checks the values of the chart or subchart member, which are at scope in the release's values.
func (c *Chart) validate(member *chart.Chart, values Values, scope []string) ([]Violation, []string) {
	var violations []Violation
	var remoteRefs []string
	if len(member.Schema) > 0 {
		s := c.compiledSchema(member.Schema)
		violations = s.validate(values, scope)
		remoteRefs = slices.Clone(s.remoteRefs)
	}
	for _, subchart := range member.Dependencies() {
		table, isTable := values[subchart.Name()].(Values)
		if !isTable {
			continue
		}
		moreViolations, moreRefs := c.validate(subchart, table, append(slices.Clone(scope), subchart.Name()))
		violations = append(violations, moreViolations...)
		remoteRefs = append(remoteRefs, moreRefs...)
	}
	return violations, remoteRefs
}

func (c *Chart) compiledSchema(source []byte) *schema {
	if c.schemas[string(source)] == nil {
		c.schemas[string(source)] = compileSchema(source)
	}
	return c.schemas[string(source)]
}

func (s *schema) validate(values Values, scope []string) []Violation {
	if s.err != nil {
		return []Violation{{Path: scope, Message: "the chart's values.schema.json is invalid: " + s.err.Error()}}
	}
	err := s.compiled.Validate(values)
	if invalid, isInvalid := errors.AsType[*jsonschema.ValidationError](err); isInvalid {
		return s.violationsIn(invalid, scope)
	}
	return nil
}

// violationsIn flattens the validator's tree of errors.
func (s *schema) violationsIn(invalid *jsonschema.ValidationError, scope []string) []Violation {
	at := slices.Concat(scope, invalid.InstanceLocation)
	switch errorKind := invalid.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		violations := forEachKey(at, errorKind.Properties, Violation{Message: unknownKeyMessage, IsUnknownKey: true})
		if s.hasKeyPatterns(invalid.SchemaURL) {
			for i, violation := range violations {
				violations[i].RefusedKey = violation.Path[len(at)]
			}
		}
		return violations
	case *kind.PropertyNames:
		// The validator reuses the memory of this error's location, so only the subchart is known.
		return []Violation{{Path: scope, Message: errorKind.LocalizedString(english), RefusedKey: errorKind.Property}}
	case *kind.Required:
		return forEachKey(at, errorKind.Missing, Violation{Message: "the schema requires it", IsMissing: true})
	case *kind.AnyOf, *kind.OneOf:
		if len(invalid.Causes) > 0 {
			return s.nearestAlternative(invalid.Causes, scope)
		}
	case *kind.Enum, *kind.Const, *kind.Pattern, *kind.Format, *kind.MinLength, *kind.MaxLength,
		*kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum, *kind.ExclusiveMaximum, *kind.MultipleOf:
		return []Violation{{Path: at, Message: errorKind.LocalizedString(english), IsAboutContent: true}}
	}

	var violations []Violation
	for _, cause := range invalid.Causes {
		violations = append(violations, s.violationsIn(cause, scope)...)
	}
	if violations == nil {
		return []Violation{{Path: at, Message: invalid.ErrorKind.LocalizedString(english)}}
	}
	// The validator visits a map's keys in no fixed order.
	slices.SortStableFunc(violations, func(a, b Violation) int { return slices.Compare(a.Path, b.Path) })
	return violations
}

// forEachKey returns a copy of a violation for each of some keys of the map at parent, sorted by key.
func forEachKey(parent, keys []string, violation Violation) []Violation {
	var violations []Violation
	for _, key := range slices.Sorted(slices.Values(keys)) {
		violation.Path = append(slices.Clone(parent), key)
		violations = append(violations, violation)
	}
	return violations
}

// hasKeyPatterns reports whether the part of the schema at a location has patternProperties.
func (s *schema) hasKeyPatterns(location string) bool {
	part, err := s.compiler.Compile(location)
	return err == nil && len(part.PatternProperties) > 0
}

// nearestAlternative returns the violations of the alternative of an anyOf or oneOf that comes nearest to passing.
// That is the alternative that fails deepest in the values and, among equals, the one that fails on content alone.
func (s *schema) nearestAlternative(alternatives []*jsonschema.ValidationError, scope []string) []Violation {
	var nearest []Violation
	bestScore := -1
	for _, alternative := range alternatives {
		violations := s.violationsIn(alternative, scope)
		score := 2 * len(violations[0].Path)
		failsOnStructure := slices.ContainsFunc(violations, func(v Violation) bool { return !v.IsAboutContent })
		if !failsOnStructure {
			score++
		}
		if score > bestScore {
			nearest = violations
			bestScore = score
		}
	}
	return nearest
}
