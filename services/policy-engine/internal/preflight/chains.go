package preflight

import (
	"regexp"
	"strings"
)

const (
	chainSyntax    = `([$.][\w.]*)`
	emptyMapSyntax = `(?:dict|\(dict\))`
	// digSyntax captures the keys that dig is given, and passes over its default.
	digSyntax = `\bdig((?: +"[^"]*")+) +(?:"[^"]*"|\([^()]*\)|[^\s"()|}]+)`
)

var (
	parenthesizedChain = regexp.MustCompile(
		`\( *(?:default +` + emptyMapSyntax + ` +)?` + chainSyntax + ` *(?:\| *default +` + emptyMapSyntax + ` *)?\)\.`)
	digCall  = regexp.MustCompile(digSyntax + `( +\(?)` + chainSyntax)
	pipedDig = regexp.MustCompile(chainSyntax + ` *\| *` + digSyntax)
)

// withPlainChains rewrites the ways to read a value that may be missing, so that chainPattern matches them:
// (.a).b becomes .a.b, and dig "b" "" .a becomes index .a "b". The result is only searched, and never rendered.
func withPlainChains(action string) string {
	action = strings.ReplaceAll(action, ".Values.AsMap", ".Values")
	for strings.Contains(action, ").") && parenthesizedChain.MatchString(action) {
		action = parenthesizedChain.ReplaceAllString(action, "${1}.")
	}
	if strings.Contains(action, "dig ") {
		action = digCall.ReplaceAllString(action, "${2}index ${3}${1}")
		action = pipedDig.ReplaceAllString(action, "index ${1}${2}")
	}
	return action
}
