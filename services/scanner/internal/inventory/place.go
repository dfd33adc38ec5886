package inventory

import (
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// place is the bytes that a field's value comes from.
type place struct {
	at *pawlv1.Location
	// site and span are nil if there are none to edit. Then external or unsafe says why.
	site             *origin.Site
	span             *pawlv1.Span
	external, unsafe string
	// text is what the field holds, with any unknown variable spelled as one.
	text string
	// isSubstituted is true if the value is parsed again on its way, which loses any quotes.
	isSubstituted bool
	// isMarked is true if its line has the marker of Flux's image automation.
	isMarked bool
	// prefix and suffix are what a tag has around these bytes.
	prefix, suffix string
}

// placeKey is equal for the same bytes, however they were read.
type placeKey struct {
	file   string
	line   int32
	offset int64
	text   string
}

func (p place) key() placeKey {
	return placeKey{p.at.GetFile(), p.at.GetLine(), p.span.GetOffset(), p.span.GetText()}
}

var unknownVariable = regexp.MustCompile(flux.UnknownPrefix + `(\w+)`)

// locate follows a field's markers back. The first names where the text was written;
// those behind it name the variables and fields that it passed through.
func locate(o *flux.Object, field *yamltree.Node, what string) place {
	p := openPlace(o, field, asWritten(o, field), what)
	pieces := o.Unit.View.Pieces(field.Marked)
	switch {
	case p.external != "":
	case len(pieces) == 0 || pieces[0].Site == nil:
		p.unsafe = untraceable(what)
	case p.text != pieces[0].Site.Value && p.text != "v"+pieces[0].Site.Value:
		p.unsafe = composite(what)
	default:
		p.take(pieces, what)
	}
	p.text = strings.TrimSpace(p.text)
	return p
}

func untraceable(what string) string {
	return "the " + what + " cannot be traced to the line that sets it"
}

func composite(what string) string {
	return "the " + what + " is put together from parts or changed on its way, so no one place spells it"
}

// openPlace says whether git holds some text of a field at all.
func openPlace(o *flux.Object, field *yamltree.Node, text, what string) place {
	p := place{at: o.At(field), text: withVariables(text)}
	switch {
	case origin.FromSecret.On(field):
		p.text = ""
		p.external = "the " + what + " comes from a Secret, so it is unknown"
	case strings.Contains(p.text, "${"):
		p.external = "the " + what + " comes from a variable that git does not set, " + p.text
		if found := unknownVariable.FindStringSubmatch(text); found != nil && o.Unit.Hidden(found[1]) != "" {
			p.external += ": " + o.Unit.Hidden(found[1])
		}
	case flux.IsEncrypted(p.text):
		p.text = ""
		p.external = "the " + what + " is encrypted with SOPS, so it is unknown"
	case origin.Doubtful.On(field):
		p.unsafe = "the " + what + " is a variable's default, and an input that is not in git may override it; supply that with assume in pawl.yaml"
	}
	return p
}

// withVariables spells each unknown variable as one.
func withVariables(text string) string { return unknownVariable.ReplaceAllString(text, "$${$1}") }

// take makes the first piece's site the place.
func (p *place) take(pieces []origin.Piece, what string) {
	p.site = pieces[0].Site
	p.isSubstituted = slices.ContainsFunc(pieces[1:], func(piece origin.Piece) bool { return piece.Site != nil })
	span, err := p.site.Span()
	if err != nil {
		p.at = p.site.Location()
		p.site = nil
		p.unsafe = "the " + what + " cannot be edited: " + err.Error()
		return
	}
	p.at = span.GetLocation()
	p.span = span
	p.isMarked = strings.Contains(p.site.File().RestOfLine(int(span.GetOffset())), `"$imagepolicy"`)
}

const markedByFlux = "Flux's image automation updates this line ($imagepolicy); a rule with takeOver: true hands it to Pawl"

// claim is where some of a tag stands in one piece's site.
type claim struct{ piece, from, to, inField int }

// locatePart is locate for a tag or a digest, which may share its field, and its site, with other text.
func locatePart(o *flux.Object, part images.Part, what string) place {
	p := openPlace(o, part.Node, part.Value(), what)
	pieces := o.Unit.View.Pieces(part.Node.Marked)
	claims := claimsOn(part, pieces)
	switch {
	case p.external != "":
		return p
	case strings.Contains(p.text, "{{"):
		p.external = "the " + what + " is a template, " + p.text
		return p
	case len(pieces) == 0 || origin.Unmarked(part.Node.Marked) != part.Text:
		p.unsafe = untraceable(what)
		return p
	case len(claims) != 1:
		p.unsafe = composite(what)
		return p
	}
	c := claims[0]
	p.take(pieces[c.piece:], what)
	if p.span == nil {
		return p
	}
	p.prefix = part.Text[part.From:c.inField]
	p.suffix = part.Text[c.inField+c.to-c.from : part.To]
	if own := p.site.Value[c.from:c.to]; own != p.site.Value {
		if p.span.GetText() != p.span.GetValue() {
			p.unsafe = "the " + what + " cannot be edited: the text around it has escapes"
		}
		p.span = &pawlv1.Span{Offset: p.span.GetOffset() + int64(c.from), Text: own, Value: own, Embedded: true, Location: p.at}
	}
	if p.prefix+p.suffix != "" && (what == "digest" || !strings.ContainsAny(p.span.GetValue(), "0123456789")) {
		p.unsafe = composite(what)
	}
	return p
}

// claimsOn goes by the fact that a site's text ends where its marker stands.
func claimsOn(part images.Part, pieces []origin.Piece) (claims []claim) {
	end := 0
	for i, piece := range pieces {
		end += len(piece.Text)
		if piece.Site == nil || end > len(part.Text) || end < part.From {
			continue
		}
		written := piece.Site.Value
		start := end - len(written)
		from := max(start, part.From)
		to := min(end, part.To)
		switch beforeDigest := strings.Index(":"+written, ":"+part.Value()+"@${"); {
		case strings.HasSuffix(part.Text[:end], written):
			if from < to || part.Text == "" && claims == nil {
				claims = append(claims, claim{i, from - start, to - start, from})
			}
		case claims != nil:
		case end >= part.To && strings.HasSuffix(written, part.Text[part.From:end]):
			claims = append(claims, claim{i, part.From - start, part.To - start, part.From})
		case beforeDigest >= 0:
			claims = append(claims, claim{i, beforeDigest, beforeDigest + len(part.Value()), part.From})
		}
	}
	return claims
}
