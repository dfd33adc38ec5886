package secretkey

import (
	"regexp"
	"strings"
)

// A chart may accept only keys of some form, such as the names of environment variables. A full stand-in therefore
// ends in a suffix for its key's character class, and templates see it written with the characters of that class.

// class is the keys that consist of certain characters.
type class struct {
	pattern *regexp.Regexp
	// suffix ends the full stand-in for a key of the class.
	suffix string
	// Templates see such a stand-in as prefix, followed by one of letters for each hexadecimal digit of its hash.
	prefix, letters string
}

const hexDigits = "0123456789abcdef"

var (
	classes = []class{
		{
			pattern: regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`),
			suffix:  "-u",
			prefix:  "PAWL_KEY_",
			letters: "ABCDEFGHIJKLMNOP",
		},
		{
			pattern: regexp.MustCompile(`^[A-Za-z_]\w*$`),
			suffix:  "-w",
			prefix:  "pawlkey",
			letters: "abcdefghijklmnop",
		},
	}
	// renderedForm matches a stand-in that is written with the characters of a class.
	renderedForm = regexp.MustCompile(`PAWL_KEY_[A-P]{12}|pawlkey[a-p]{12}`)
)

// classSuffix returns the suffix of the first class that a key belongs to, or "".
func classSuffix(key string) string {
	for _, c := range classes {
		if c.pattern.MatchString(key) {
			return c.suffix
		}
	}
	return ""
}

// ForRender returns the form of a full stand-in that templates see. Like the short form, that form lacks the salt.
// Any other key is returned as it is.
func ForRender(key string) string {
	short, _, isStandIn := parseStandIn(key)
	if !isStandIn {
		return key
	}
	for _, c := range classes {
		if strings.HasSuffix(key, c.suffix) {
			return c.prefix + translate(strings.TrimPrefix(short, Prefix), hexDigits, c.letters)
		}
	}
	return short
}

// FromRender undoes ForRender in a text: it replaces each rendered stand-in by its short form.
func FromRender(text string) string {
	return renderedForm.ReplaceAllStringFunc(text, func(rendered string) string {
		for _, c := range classes {
			if hash, isOfClass := strings.CutPrefix(rendered, c.prefix); isOfClass {
				return Prefix + translate(hash, c.letters, hexDigits)
			}
		}
		return rendered
	})
}

// AppearsIn reports whether a text has a stand-in, in any form.
func AppearsIn(text string) bool {
	return strings.Contains(text, Prefix) || renderedForm.MatchString(text)
}

// translate replaces each character of from by the character of to at the same position.
func translate(text, from, to string) string {
	return strings.Map(func(r rune) rune { return rune(to[strings.IndexRune(from, r)]) }, text)
}
