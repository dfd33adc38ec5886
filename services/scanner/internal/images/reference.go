package images

import (
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// Field is a scalar of a tree. The zero value is none.
type Field struct {
	Path yamltree.Path
	Node *yamltree.Node
	// Text is as it is written, never through a number.
	Text string
}

// Part is some of a field's text.
type Part struct {
	Field
	From, To int
}

// Value returns the part's own text.
func (p Part) Value() string { return p.Text[p.From:p.To] }

func (f Field) part(from, to int) Part { return Part{f, from, to} }

// placeholder matches what is not the real text: a variable that is unknown or left as it is, or a template.
var placeholder = regexp.MustCompile(`\$\{[^}]*\}|\{\{.*?\}\}|` + flux.UnknownPrefix + `\w+`)

// HasPlaceholder reports whether some of a text is not the real thing.
func HasPlaceholder(text string) bool { return placeholder.MatchString(text) }

// masked keeps a text's length, with plain letters for its placeholders.
func masked(text string) string {
	if !strings.ContainsAny(text, "{-") {
		return text
	}
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return strings.Repeat("x", len(found)) })
}

var digestText = regexp.MustCompile(`^(sha256:)?[0-9a-f]{64}$|^sha512:[0-9a-f]{128}$|^x+$`)

// splitDigest takes a field as TEXT@DIGEST, and returns where the text ends.
func splitDigest(f Field) (end int, digest Part) {
	if at := strings.Index(masked(f.Text), "@"); at >= 0 {
		return at, f.part(at+1, len(f.Text))
	}
	return len(f.Text), Part{}
}

// splitReference takes a field as NAME[:TAG][@DIGEST]. The tag is empty if there is none.
func splitReference(f Field) (name string, tagged, digest Part) {
	end, digest := splitDigest(f)
	plain := masked(f.Text)[:end]
	if colon := strings.LastIndex(plain, ":"); colon > strings.LastIndex(plain, "/") {
		return f.Text[:colon], f.part(colon+1, end), digest
	}
	return f.Text[:end], f.part(end, end), digest
}

var pictureFile = regexp.MustCompile(`\.(png|jpe?g|gif|svg|webp|ico|iso|img|qcow2)$`)

func isRepository(name string) bool {
	named, err := reference.ParseNormalizedNamed(masked(name))
	return err == nil && reference.IsNameOnly(named) && !pictureFile.MatchString(name)
}

func isTag(text string) bool { return imagetag.IsValid(masked(text)) }

// hasHost reports whether a repository starts with a registry, by Docker's rule.
func hasHost(repository string) bool {
	first, _, hasMore := strings.Cut(repository, "/")
	return hasMore && (strings.ContainsAny(first, ".:") || first == "localhost" || HasPlaceholder(first))
}
