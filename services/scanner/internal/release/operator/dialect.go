package operator

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/pawl-dev/pawl/services/scanner/internal/release/gotemplate"
)

const (
	leftDelimiter  = "<<"
	rightDelimiter = ">>"
	// maxWork limits the work of one ResourceSet's templates.
	maxWork = 64 << 20
)

var functions = sync.OnceValue(func() gotemplate.Functions {
	own := template.FuncMap{"mustToYaml": gotemplate.ToYAML, "slugify": slugify, "bool": toBool}
	return gotemplate.NewFunctions(own)
})

// newEngine returns an engine for the templates of one ResourceSet.
func newEngine() *gotemplate.Engine {
	return gotemplate.New(gotemplate.Dialect{
		Left:           leftDelimiter,
		Right:          rightDelimiter,
		Options:        []string{"missingkey=error"},
		Functions:      functions(),
		InputsFunction: "inputs",
		MaxWork:        maxWork,
	})
}

func toBool(value any) bool {
	isTrue, _ := strconv.ParseBool(fmt.Sprint(value)) // Anything else counts as false.
	return isTrue
}

var (
	slugSeparators = regexp.MustCompile(`[^a-z0-9_]+`)
	errNotASCII    = errors.New("only ASCII text without & and @ is supported, as other spellings are not documented")
)

// slugify turns a text into the value of a label.
func slugify(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r == '&' || r == '@' }) {
		return "", errNotASCII
	}
	const maxLength = 63
	slug := strings.Trim(slugSeparators.ReplaceAllString(strings.ToLower(text), "-"), "-_")
	return strings.TrimRight(slug[:min(len(slug), maxLength)], "-_"), nil
}
