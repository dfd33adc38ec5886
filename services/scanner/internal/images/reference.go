package images

import (
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Field is a scalar in a tree. The zero value stands for a field that is absent.
type Field struct {
	Path yamltree.Path
	Node *yamltree.Node
	// Text is the scalar as it is written, even if YAML reads it as a number.
	Text string
}

// Part is a range of a field's text.
type Part struct {
	Field
	From, To int
}

// Value returns the text in the range.
func (p Part) Value() string { return p.Text[p.From:p.To] }

func (f Field) part(from, to int) Part { return Part{f, from, to} }

// placeholder matches text that something else will replace: a variable, an unknown variable, or a template.
var placeholder = regexp.MustCompile(`\$\{[^}]*\}|\{\{.*?\}\}|` + gitops.UnknownPrefix + `\w+`)

// fillPlaceholders replaces each placeholder with as many letters x, so that the text can be parsed as a reference
// and offsets into it stay valid.
func fillPlaceholders(written string) string {
	if !strings.ContainsAny(written, "{-") {
		return written
	}
	return placeholder.ReplaceAllStringFunc(written, func(found string) string {
		return strings.Repeat("x", len(found))
	})
}

// splitDigest splits a field of the form TEXT[@DIGEST].
func splitDigest(f Field) (before, digest Part) {
	if at := strings.Index(fillPlaceholders(f.Text), "@"); at >= 0 {
		return f.part(0, at), f.part(at+1, len(f.Text))
	}
	return f.part(0, len(f.Text)), Part{}
}

// splitReference splits a field of the form NAME[:TAG][@DIGEST]. A missing tag is an empty part after the name.
func splitReference(f Field) (name string, tag, digest Part) {
	before, digest := splitDigest(f)
	end := before.To
	filled := fillPlaceholders(f.Text)[:end]
	if colon := strings.LastIndex(filled, ":"); colon > strings.LastIndex(filled, "/") {
		return f.Text[:colon], f.part(colon+1, end), digest
	}
	return f.Text[:end], f.part(end, end), digest
}

var (
	pictureFile = regexp.MustCompile(`\.(png|jpe?g|gif|svg|webp|ico|iso|img|qcow2)$`)
	// digestText also matches a placeholder that has been filled.
	digestText = regexp.MustCompile(`^(sha256:)?[0-9a-f]{64}$|^sha512:[0-9a-f]{128}$|^x+$`)
)

func isRepository(name string) bool {
	named, err := reference.ParseNormalizedNamed(fillPlaceholders(name))
	return err == nil && reference.IsNameOnly(named) && !pictureFile.MatchString(name)
}

func isTag(written string) bool { return imagetag.IsValid(fillPlaceholders(written)) }

func isDigest(written string) bool { return digestText.MatchString(fillPlaceholders(written)) }

// hasHost reports whether a repository starts with a registry, by Docker's rule.
func hasHost(repository string) bool {
	first, _, hasMore := strings.Cut(repository, "/")
	return hasMore && (strings.ContainsAny(first, ".:") || first == "localhost" || placeholder.MatchString(first))
}
