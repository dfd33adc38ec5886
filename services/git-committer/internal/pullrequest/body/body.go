// Package body renders the title and the Markdown body of a pull request, and reads back the marker that Pawl hides in
// the body.
//
// The rendered text is hashed into the marker. Any change to the wording makes Pawl edit every open pull request.
package body

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

const (
	maxTitleLength = 200
	// maxBodySize applies on forges that accept more than a browser can show comfortably.
	maxBodySize = 250_000
	// reservedSize is kept free for the hash in the marker, and for what PrependNote and WithWarning add.
	reservedSize = 4000
)

// A section may fill at most the page's capacity divided by its divisor. The diffs come last, and get what is left.
const (
	versionsDivisor = 6
	findingsDivisor = 5
	wavesDivisor    = 10
	fixesDivisor    = 8
)

const footer = "\n---\n\nTo decline these versions, close this pull request. " +
	"Pawl keeps it up to date until someone else commits to its branch.\n"

// Render returns a proposal's title and body, and the marker that is in the body. subject is the subject of the
// proposal's commit, and store is the store id for the marker. The body has at most limit bytes.
func Render(proposal *pawlv1.Proposal, subject, store string, limit int) (forge.Content, *pawlv1.Marker) {
	marker := proto.CloneOf(proposal.GetMarker())
	marker.Store = store

	p := &page{capacity: min(limit, maxBodySize) - reservedSize - len(formatMarker(marker)) - len(footer)}
	addFirstScreen(p, proposal)
	addFixes(p, proposal)
	addReleaseNotes(p, proposal)
	addDiffs(p, proposal)

	title := renderTitle(subject, marker)
	visible := strings.TrimLeft(p.String(), "\n") + footer
	marker.Content = text.HashID(title, visible, formatMarker(marker))
	return forge.Content{Title: title, Body: formatMarker(marker) + visible, IsDraft: marker.GetDraft()}, marker
}

// addFirstScreen adds what a reviewer needs in order to decide: the verdict, what moves where, the notes, what earlier
// waves saw, and when to merge.
func addFirstScreen(p *page, proposal *pawlv1.Proposal) {
	notes := listNotes(proposal)
	p.add(verdictSection.wrap(renderVerdict(proposal, len(notes.rows))))
	p.add(listMoves(proposal).render(p.capacity / versionsDivisor))
	p.add(notes.render(p.capacity / findingsDivisor))
	waves := listEarlierWaves(proposal.GetReview().GetEarlierWaves())
	p.add("\n" + outlookSection.wrap(waves.render(p.capacity/wavesDivisor)+"\n"+renderMerging(proposal)))
}

var angleBracketReplacer = strings.NewReplacer("<", "‹", ">", "›")

func renderTitle(subject string, marker *pawlv1.Marker) string {
	var waves []string
	for _, version := range marker.GetVersions() {
		if version.GetWave() != "" {
			waves = append(waves, version.GetWave())
		}
	}
	title := subject
	if len(waves) > 0 {
		title += " in " + sanitize.Line(strings.Join(lists.Set(waves), ", "))
	}
	return text.Cut(angleBracketReplacer.Replace(title), maxTitleLength)
}

// codeList formats up to maxItems items as one code span.
func codeList(items []string, maxItems int) string { return CodeSpan(text.List(items, maxItems), 2000) }
