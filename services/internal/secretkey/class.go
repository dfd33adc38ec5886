package secretkey

import (
	"regexp"
	"strings"
)

// A chart may accept only keys of some form, such as the names of environment variables. A full stand-in therefore
// ends in a mark for its key's character class, and is rendered in a spelling of that class.

// class is a form of keys.
type class struct {
	keys *regexp.Regexp
	mark string
	// A stand-in is spelled as prefix, and then one of letters for each hexadecimal digit of its hash.
	prefix, letters string
}

const hexDigits = "0123456789abcdef"

var (
	classes = []class{
		{keys: regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`), mark: "-u", prefix: "PAWL_KEY_", letters: "ABCDEFGHIJKLMNOP"},
		{keys: regexp.MustCompile(`^[A-Za-z_]\w*$`), mark: "-w", prefix: "pawlkey", letters: "abcdefghijklmnop"},
	}
	classSpelling = regexp.MustCompile(`PAWL_KEY_[A-P]{12}|pawlkey[a-p]{12}`)
)

func classMark(key string) string {
	for _, c := range classes {
		if c.keys.MatchString(key) {
			return c.mark
		}
	}
	return ""
}

// ForRender returns the spelling of a full stand-in that a chart is given. Like the short form, it lacks the salt.
// Any other key is returned as it is.
func ForRender(key string) string {
	short, _, isStandIn := split(key)
	if !isStandIn {
		return key
	}
	for _, c := range classes {
		if strings.HasSuffix(key, c.mark) {
			return c.prefix + translate(strings.TrimPrefix(short, Prefix), hexDigits, c.letters)
		}
	}
	return short
}

// FromRender gives the short form to each stand-in in a text that ForRender has spelled.
func FromRender(text string) string {
	return classSpelling.ReplaceAllStringFunc(text, func(spelled string) string {
		for _, c := range classes {
			if hash, isOfClass := strings.CutPrefix(spelled, c.prefix); isOfClass {
				return Prefix + translate(hash, c.letters, hexDigits)
			}
		}
		return spelled
	})
}

// AppearsIn reports whether a text has a stand-in, in any spelling.
func AppearsIn(text string) bool {
	return strings.Contains(text, Prefix) || classSpelling.MatchString(text)
}

// translate replaces each character of from by the character of to at the same position.
func translate(text, from, to string) string {
	return strings.Map(func(r rune) rune { return rune(to[strings.IndexRune(from, r)]) }, text)
}
