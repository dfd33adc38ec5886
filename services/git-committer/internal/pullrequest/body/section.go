package body

import (
	"regexp"
	"strings"
)

// section is a part of a body that Pawl can find again, in order to remove it while it leaves the rest as it is.
// Untrusted text cannot pose as a section, because it never has the start of an HTML comment.
type section struct {
	name    string
	pattern *regexp.Regexp
}

var (
	verdictSection = newSection("verdict")
	// outlookSection has what earlier waves saw, and when to merge.
	outlookSection = newSection("outlook")
	warningSection = newSection("warning")
)

func newSection(name string) section {
	pattern := regexp.MustCompile(`(?s)<!-- pawl:` + name + ` -->.*?<!-- /` + name + ` -->\s*`)
	return section{name: name, pattern: pattern}
}

// wrap returns Markdown between the section's hidden delimiters, or "" if there is no Markdown.
func (s section) wrap(markdown string) string {
	if markdown == "" {
		return ""
	}
	return "<!-- pawl:" + s.name + " -->\n\n" + strings.TrimSpace(markdown) + "\n\n<!-- /" + s.name + " -->\n\n"
}

// cut returns the section with its delimiters, and the body without the section.
func (s section) cut(body string) (found, rest string) {
	return s.pattern.FindString(body), s.remove(body)
}

func (s section) remove(body string) string { return s.pattern.ReplaceAllString(body, "") }
