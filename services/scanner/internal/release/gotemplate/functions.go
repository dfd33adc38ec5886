package gotemplate

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// sprigNames are the functions of slim-sprig whose results depend only on their arguments. The functions for the
// clock, random numbers, the environment, the network and the operating system's paths are left out.
var sprigNames = strings.Fields(`
	trunc trim upper lower title substr repeat trimall trimAll trimSuffix trimPrefix contains hasPrefix hasSuffix
	quote squote cat indent nindent replace plural sha1sum sha256sum adler32sum toString
	atoi int64 int float64 seq toDecimal split splitList splitn toStrings until untilStep
	add1 add sub div mod mul biggest max min maxf minf ceil floor round join sortAlpha
	default empty coalesce all any compact mustCompact ternary typeOf typeIs typeIsLike kindOf kindIs deepEqual
	fromJson toJson toPrettyJson toRawJson mustFromJson mustToJson mustToPrettyJson mustToRawJson
	base dir clean ext isAbs b64enc b64dec b32enc b32dec duration fail urlParse urlJoin
	tuple list dict get set unset hasKey pluck pick omit dig append push mustAppend mustPush prepend mustPrepend
	first mustFirst rest mustRest last mustLast initial mustInitial reverse mustReverse uniq mustUniq
	without mustWithout has mustHas slice mustSlice concat chunk mustChunk
	regexMatch mustRegexMatch regexFindAll mustRegexFindAll regexFind mustRegexFind regexReplaceAll mustRegexReplaceAll
	regexReplaceAllLiteral mustRegexReplaceAllLiteral regexSplit mustRegexSplit regexQuoteMeta`)

// call is a template function. Templates have no static types, so neither do its arguments and its result.
type call func(arguments []any) (any, error)

// Functions are the functions that templates can use, by name.
type Functions map[string]call

// NewFunctions returns the functions that every dialect has, with a dialect's own. The former include those built-in
// functions that can make long strings, or that must not see markers.
func NewFunctions(dialects template.FuncMap) Functions {
	calls := Functions{}
	all := sprig.TxtFuncMap()
	for _, name := range sprigNames {
		calls[name] = callOf(all[name])
	}
	own := template.FuncMap{
		"toYaml": ToYAML, "keys": sortedKeys, "values": sortedValues,
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	}
	maps.Copy(own, dialects)
	for name, function := range own {
		calls[name] = callOf(function)
	}
	for _, name := range []string{"eq", "ne", "lt", "le", "gt", "ge", "len", "index"} {
		calls[name] = builtIn(name)
	}
	return calls
}

// callOf wraps a Go function that returns a value, and perhaps an error.
func callOf(function any) call {
	value := reflect.ValueOf(function)
	return func(arguments []any) (any, error) {
		converted, err := convertArguments(value.Type(), arguments)
		if err != nil {
			return nil, err
		}
		results := value.Call(converted)
		if len(results) > 1 {
			err, _ = results[1].Interface().(error)
		}
		return results[0].Interface(), err
	}
}

func convertArguments(function reflect.Type, arguments []any) ([]reflect.Value, error) {
	required := function.NumIn()
	if function.IsVariadic() {
		required--
	}
	if len(arguments) < required || (len(arguments) > required && !function.IsVariadic()) {
		return nil, fmt.Errorf("it takes %d arguments, not %d", required, len(arguments))
	}
	converted := make([]reflect.Value, len(arguments))
	for i, argument := range arguments {
		wanted := function.In(min(i, function.NumIn()-1))
		if i >= required {
			wanted = wanted.Elem()
		}
		switch value := reflect.ValueOf(argument); {
		case argument == nil && (wanted.Kind() == reflect.Interface || wanted.Kind() == reflect.Map):
			converted[i] = reflect.Zero(wanted)
		case argument != nil && value.Type().AssignableTo(wanted):
			converted[i] = value
		case value.CanInt() && (wanted.Kind() == reflect.Int || wanted.Kind() == reflect.Float64):
			converted[i] = value.Convert(wanted)
		default:
			return nil, fmt.Errorf("argument %d must be of type %s, not %T", i+1, wanted, argument)
		}
	}
	return converted, nil
}

// builtIn returns one of text/template's own functions. The library exports none of them, so a template makes the call.
func builtIn(name string) call {
	var byArity sync.Map
	return func(arguments []any) (any, error) {
		cached, _ := byArity.Load(len(arguments))
		caller, isCached := cached.(*template.Template)
		if !isCached {
			var operands strings.Builder
			for i := range arguments {
				operands.WriteString(" (index .Arguments " + strconv.Itoa(i) + ")")
			}
			caller = template.Must(template.New(name).Parse("{{.Keep (" + name + operands.String() + ")}}"))
			byArity.Store(len(arguments), caller)
		}
		made := &builtInCall{Arguments: arguments}
		if err := caller.Execute(&strings.Builder{}, made); err != nil {
			return nil, errors.New(err.Error()[strings.LastIndex(err.Error(), ": ")+len(": "):])
		}
		return made.result, nil
	}
}

// builtInCall is the data of the template that calls a built-in function.
type builtInCall struct {
	Arguments []any
	result    any
}

// Keep stores the call's result.
func (c *builtInCall) Keep(result any) string {
	c.result = result
	return ""
}

// ToYAML is the template function toYaml.
func ToYAML(value any) (string, error) {
	encoded, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(encoded), "\n"), err
}

// sortedKeys and sortedValues replace sprig's functions, whose order is random.
func sortedKeys(mappings ...map[string]any) []string {
	var keys []string
	for _, mapping := range mappings {
		keys = append(keys, slices.Sorted(maps.Keys(mapping))...)
	}
	return keys
}

func sortedValues(mapping map[string]any) []any {
	var values []any
	for _, key := range sortedKeys(mapping) {
		values = append(values, mapping[key])
	}
	return values
}
