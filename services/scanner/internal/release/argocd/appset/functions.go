package appset

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gotemplate"
)

var (
	// moreSprigNames are the functions of sprig that depend only on their arguments, and that slim-sprig lacks.
	moreSprigNames = strings.Fields(`abbrev abbrevboth untitle nospace initials swapcase snakecase camelcase kebabcase
		wrap wrapWith sha512sum add1f addf subf mulf divf semver semverCompare hello
		merge mustMerge mergeOverwrite mustMergeOverwrite deepCopy mustDeepCopy`)
	// removedNames are the functions of sprig that Argo CD does not have.
	removedNames = []string{"env", "expandenv", "getHostByName"}
)

// functions returns Argo CD's functions. Those for the clock, for chance and for keys give an unknown value.
var functions = sync.OnceValue(func() gotemplate.Functions {
	own := template.FuncMap{
		"normalize":     normalize,
		"slugify":       slugify,
		"fromYaml":      fromYAML[map[string]any],
		"fromYamlArray": fromYAML[[]any],
	}
	common := gotemplate.NewFunctions(nil)
	for name, function := range sprig.TxtFuncMap() {
		switch {
		case slices.Contains(moreSprigNames, name):
			own[name] = function
		case common[name] == nil && !slices.Contains(removedNames, name):
			own[name] = func(...any) string { return gitops.UnknownPrefix + name }
		}
	}
	return gotemplate.NewFunctions(own)
})

func fromYAML[T any](text string) (parsed T, err error) {
	if invalid := yamldoc.CheckText(text); invalid != nil {
		return parsed, errors.New(invalid.Message)
	}
	if yaml.Unmarshal([]byte(text), &parsed) != nil {
		return parsed, errors.New("the text is not YAML of that type")
	}
	return parsed, nil
}

var (
	slugSeparators   = regexp.MustCompile(`[.-]+`)
	errSlugArguments = errors.New("it takes a text, after an optional length and an optional boolean")
)

// slugify shortens a normalized text. The optional arguments are the length, and whether to cut only between words.
func slugify(arguments ...any) (string, error) {
	if len(arguments) == 0 {
		return "", nil
	}
	options := arguments[:len(arguments)-1]
	text, isValid := arguments[len(options)].(string)
	length := 50
	keepsWords := true
	if isValid && len(options) > 0 {
		length, isValid = options[0].(int)
	}
	if isValid && len(options) > 1 {
		keepsWords, isValid = options[1].(bool)
	}
	if !isValid || length < 0 {
		return "", errSlugArguments
	}
	text = normalize(text)
	if !keepsWords {
		text = text[:min(len(text), length)]
	}
	slug := strings.Trim(slugSeparators.ReplaceAllString(text, "-"), "-")
	if length == 0 || len(slug) <= length {
		return slug, nil
	}
	if end := strings.LastIndex(slug[:length+1], "-"); end >= 0 {
		return slug[:end], nil
	}
	return slug[:length], nil
}
