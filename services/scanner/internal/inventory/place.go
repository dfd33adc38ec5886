package inventory

import (
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/doc"
	"github.com/pawl-dev/pawl/services/scanner/internal/files"
	"github.com/pawl-dev/pawl/services/scanner/internal/flux"
)

// place is the bytes that a field's value comes from.
type place struct {
	at *pawlv1.Location
	// site and span are nil if there are none to edit. Then external or unsafe says why.
	site             *files.Site
	span             *pawlv1.Span
	external, unsafe string
	// text is what the field holds, with any unknown variable spelled as one.
	text string
	// isSubstituted is true if the value is parsed again on its way, which loses any quotes.
	isSubstituted bool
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
func locate(o *flux.Object, field *doc.Node, what string) place {
	p := place{at: o.At(field), text: unknownVariable.ReplaceAllString(asWritten(o, field), "$${$1}")}
	pieces := o.Unit.View.Pieces(field.Marked)
	switch {
	case files.FromSecret.On(field):
		p.text, p.external = "", "the "+what+" comes from a Secret, so it is unknown"
	case strings.Contains(p.text, "${"):
		p.external = "the " + what + " comes from a variable that git does not set, " + p.text
		if found := unknownVariable.FindStringSubmatch(field.Value); found != nil && o.Unit.Hidden(found[1]) != "" {
			p.external += ": " + o.Unit.Hidden(found[1])
		}
	case flux.IsEncrypted(p.text):
		p.text, p.external = "", "the "+what+" is encrypted with SOPS, so it is unknown"
	case len(pieces) == 0 || pieces[0].Site == nil:
		p.unsafe = "the " + what + " cannot be traced to the line that sets it"
	case p.text != pieces[0].Site.Value && p.text != "v"+pieces[0].Site.Value:
		p.unsafe = "the " + what + " is put together from parts or changed on its way, so no one place spells it"
	default:
		p.site = pieces[0].Site
		p.isSubstituted = slices.ContainsFunc(pieces[1:], func(piece files.Piece) bool { return piece.Site != nil })
		p.findSpan(what)
	}
	if files.Doubtful.On(field) && p.unsafe == "" {
		p.unsafe = "the " + what + " is a variable's default, and an input that is not in git may override it; supply that with assume in pawl.yaml"
	}
	p.text = strings.TrimSpace(p.text)
	return p
}

func (p *place) findSpan(what string) {
	span, err := p.site.Span()
	if err != nil {
		p.at, p.site, p.unsafe = p.site.Location(), nil, "the "+what+" cannot be edited: "+err.Error()
		return
	}
	p.at, p.span = span.GetLocation(), span
	if strings.Contains(p.site.File().RestOfLine(int(span.GetOffset())), `"$imagepolicy"`) {
		p.external = "Flux's image automation updates this line ($imagepolicy)"
	}
}
