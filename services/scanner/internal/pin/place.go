package pin

import (
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Place is the bytes that a version, a tag or a digest comes from.
type Place struct {
	// Text is the value, with any unknown variable written as ${NAME}.
	Text string

	at *pawlv1.Location
	// site and span are nil if there are no bytes to edit. Then external or unsafe says why.
	site             *origin.Site
	span             *pawlv1.Span
	external, unsafe string
	// isSubstituted is true if the value is parsed again on its way to the field, which loses any quotes.
	isSubstituted bool
	// isGenerated is true if the value is in an object that a template makes.
	isGenerated bool
	// marker is the line's marker for Flux's image automation, or "".
	marker string
	// prefix and suffix are the text that a tag has around these bytes.
	prefix, suffix string
}

// placeKey is equal for the same bytes, however they were read.
type placeKey struct {
	file   string
	line   int32
	offset int64
	text   string
}

func (p *Place) key() placeKey {
	return placeKey{file: p.at.GetFile(), line: p.at.GetLine(), offset: p.span.GetOffset(), text: p.span.GetText()}
}

// LiteralFile returns the file in which one scalar, or one part of an image's reference, is exactly Text. It returns
// "" if the value is not written so plainly.
func (p *Place) LiteralFile() string {
	if p.span == nil || p.unsafe != "" || p.span.GetValue() != p.Text {
		return ""
	}
	return p.at.GetFile()
}

// Line returns the line of the bytes, or 0 if there are none.
func (p *Place) Line() int32 { return p.span.GetLocation().GetLine() }

// isUnquotable reports whether quotes cannot be added to the place, or would be lost on the way to the field.
func (p *Place) isUnquotable() bool {
	if p.isSubstituted {
		return true
	}
	return p.site != nil && !p.site.TakesAnyText()
}

// fieldName is what messages call the field that is traced.
type fieldName string

const (
	versionField fieldName = "version"
	tagField     fieldName = "tag"
	digestField  fieldName = "digest"
)

// is returns the sentence "the NAME PREDICATE".
func (name fieldName) is(predicate string) string { return "the " + string(name) + " " + predicate }

const (
	untraceable = "cannot be traced to the line that sets it"
	composite   = "is put together from parts or transformed, so it is not written in any one place"
)

// newPlace returns a place without bytes for a value in a field. It says if git does not hold the value at all.
func newPlace(o *gitops.Object, field *yamltree.Node, value string, name fieldName) Place {
	p := Place{at: o.At(field), Text: gitops.ShowUnknownVariables(value)}
	p.isSubstituted = origin.ParsedAgain.IsSetOn(field)
	p.isGenerated = o.Generator != nil
	switch {
	case origin.FromSecret.IsSetOn(field):
		p.Text = ""
		p.external = name.is("comes from a Secret, so it is unknown")
	case strings.Contains(p.Text, "${"):
		p.external = name.is("comes from a variable that git does not set, " + p.Text)
		if why := o.Unit.WhyUnreadable(gitops.FirstUnknownVariable(value)); why != "" {
			p.external += ": " + why
		}
	case gitops.IsEncrypted(p.Text):
		p.Text = ""
		p.external = name.is("is encrypted with SOPS, so it is unknown")
	case strings.Contains(field.Marked, value+origin.SetInCluster.Marker()):
		p.external = name.is("is set on a cluster's Secret that git does not have")
		_, rest, _ := strings.Cut(field.Marked, value+origin.SetInCluster.Marker())
		pieces := o.Unit.View.Pieces(rest)
		if len(pieces) > 0 && pieces[0].Site != nil && pieces[0].Site.File().Path == policy.FileName {
			p.at = pieces[0].Site.Location()
			p.external += "; this line only tells Pawl which version to assume"
		}
	case origin.MayBeOverridden.IsSetOn(field):
		p.unsafe = name.is("is a variable's default, and an input that is not in git may override it; " +
			"supply that with assume in pawl.yaml")
	}
	return p
}

// traceField follows the markers of a field that holds only a version or a digest. The first marker names where the
// text was written. The later markers name the variables and fields that it passed through.
func traceField(o *gitops.Object, field *yamltree.Node, name fieldName) Place {
	p := newPlace(o, field, o.AsWritten(field), name)
	pieces := o.Unit.View.Pieces(field.Marked)
	switch {
	case p.external != "":
	case len(pieces) == 0 || pieces[0].Site == nil:
		p.unsafe = name.is(untraceable)
	case p.Text != pieces[0].Site.Value && p.Text != "v"+pieces[0].Site.Value:
		p.unsafe = name.is(composite)
	default:
		p.setSite(pieces, name)
	}
	p.Text = strings.TrimSpace(p.Text)
	return p
}

// setSite points the place at the site of the first piece.
func (p *Place) setSite(pieces []origin.Piece, name fieldName) {
	site := pieces[0].Site
	hasSite := func(piece origin.Piece) bool { return piece.Site != nil }
	p.isSubstituted = p.isSubstituted || slices.ContainsFunc(pieces[1:], hasSite)
	span, err := site.Span()
	if err != nil {
		p.at = site.Location()
		p.unsafe = name.is("cannot be edited: " + err.Error())
		return
	}
	p.site = site
	p.span = span
	p.at = span.GetLocation()
	p.marker = markerIn(site.File().RestOfLine(int(span.GetOffset())))
}

// TraceTag returns where the tag of one of an object's images is written.
func TraceTag(o *gitops.Object, tag images.Part) Place { return tracePart(o, tag, tagField) }

// TraceDigest returns where the digest of one of an object's images is written.
func TraceDigest(o *gitops.Object, digest images.Part) Place {
	return tracePart(o, digest, digestField)
}

// tracePart is traceField for a tag or a digest, which may share its field, and its site, with other text.
func tracePart(o *gitops.Object, part images.Part, name fieldName) Place {
	p := newPlace(o, part.Node, part.Value(), name)
	pieces := o.Unit.View.Pieces(part.Node.Marked)
	fragments := findFragments(part, pieces)
	switch {
	case p.external != "":
	case strings.Contains(p.Text, "{{"):
		p.external = name.is("is a template, " + p.Text)
	case len(pieces) == 0 || origin.Unmarked(part.Node.Marked) != part.Text:
		p.unsafe = name.is(untraceable)
	case len(fragments) != 1:
		p.unsafe = name.is(composite)
	default:
		p.setSite(pieces[fragments[0].piece:], name)
		if p.span != nil {
			p.narrowTo(fragments[0], part, name)
		}
	}
	return p
}

// narrowTo shrinks the place from its whole site to a fragment, and keeps the rest of the part as prefix and suffix.
func (p *Place) narrowTo(f fragment, part images.Part, name fieldName) {
	value := p.site.Value[f.from:f.to]
	p.prefix = part.Text[part.From:f.fieldOffset]
	p.suffix = part.Text[f.fieldOffset+len(value) : part.To]
	if value != p.site.Value {
		if p.span.GetText() != p.span.GetValue() {
			p.unsafe = name.is("cannot be edited: the text around it has escapes")
		}
		p.span = &pawlv1.Span{
			Offset:   p.span.GetOffset() + int64(f.from),
			Text:     value,
			Value:    value,
			Embedded: true,
			Location: p.at,
		}
	}
	// Only the version within a tag may have other text around it, as in "${VERSION}-alpine".
	isVersionInTag := name == tagField && strings.ContainsAny(p.span.GetValue(), "0123456789")
	if p.prefix+p.suffix != "" && !isVersionInTag {
		p.unsafe = name.is(composite)
	}
}

// fragment is the text that one site contributes to a tag or a digest.
type fragment struct {
	// piece is the index of the site's piece.
	piece int
	// from and to are offsets in the site's value.
	from, to int
	// fieldOffset is where the fragment starts in the field's text.
	fieldOffset int
}

// findFragments returns the sites that contribute to a part. It relies on a site's text ending at its marker.
func findFragments(part images.Part, pieces []origin.Piece) []fragment {
	var fragments []fragment
	end := 0
	for i, piece := range pieces {
		end += len(piece.Text)
		if piece.Site == nil || end > len(part.Text) || end < part.From {
			continue
		}
		written := piece.Site.Value
		start := end - len(written)
		if strings.HasSuffix(part.Text[:end], written) {
			// The field has the site's text unchanged.
			from := max(start, part.From)
			to := min(end, part.To)
			isEmptyField := part.Text == "" && fragments == nil
			if from < to || isEmptyField {
				fragments = append(fragments, fragment{i, from - start, to - start, from})
			}
			continue
		}
		// The site has variables in it. It counts only if none of them has supplied the part.
		if fragments != nil {
			continue
		}
		if end >= part.To && strings.HasSuffix(written, part.Text[part.From:end]) {
			// The variables come before the part, as in "${REGISTRY}/api:1.0".
			fragments = append(fragments, fragment{i, part.From - start, part.To - start, part.From})
		} else if from := strings.Index(":"+written, ":"+part.Value()+"@${"); from >= 0 {
			// A variable supplies the digest, as in "api:1.0@${DIGEST}".
			fragments = append(fragments, fragment{i, from, from + len(part.Value()), part.From})
		}
	}
	return fragments
}
