package body

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// The body has a block of release notes for each chart and image, between two hidden comments. Render fills a block
// only from the proposal. WithNotes replaces it when the scanner has answered, which may be long afterwards.

const (
	notesDivisor = 3
	maxNotesSize = 60_000
	// minBlockSize is the room that a block needs for its comments, its name and its link.
	minBlockSize = 500
	// minVersionSize is the least room in which a version's notes are worth showing.
	minVersionSize = 400

	blockEnd = "<!-- pawl-notes end -->"
)

// notesRoom returns how many bytes all the blocks of a body may have together.
func notesRoom(capacity int) int { return min(capacity/notesDivisor, maxNotesSize) }

// addReleaseNotes adds the blocks, and keeps room on the page for the notes that are still to come.
func addReleaseNotes(p *page, proposal *pawlv1.Proposal) {
	const closingLineSize = 100
	all := proposal.GetNotes()
	room := min(notesRoom(p.capacity), p.remaining()) - closingLineSize
	shown := all[:min(len(all), max(room, 0)/minBlockSize)]
	if len(shown) == 0 {
		return
	}
	p.add("\n#### Release notes\n")
	for i, notes := range shown {
		block := renderBlock(notes, nil, room/(len(shown)-i))
		if p.add("\n" + block + "\n") {
			room -= len(block) + len("\n\n")
		}
	}
	if omitted := len(all) - len(shown); omitted > 0 {
		p.add(fmt.Sprintf("\nThe notes of %s did not fit.\n", text.Count(omitted, "more update")))
	}
	if slices.ContainsFunc(shown, func(notes *pawlv1.ReleaseNotes) bool { return notes.GetRequest() != nil }) {
		p.capacity -= max(room, 0)
	}
}

// NotesHash identifies what some answers add to a proposal's body, and is "" if they add nothing. isAnswered is false
// if they include no answer for the proposal.
func NotesHash(proposal *pawlv1.Proposal, answers *pawlv1.NotesAnswers) (hash string, isAnswered bool) {
	var parts []string
	for _, notes := range proposal.GetNotes() {
		answer := answers.GetByRequest()[notes.GetRequest().GetId()]
		isAnswered = isAnswered || answer != nil
		if len(answer.GetRanges()) == 0 && answer.GetError() == "" {
			continue
		}
		// Encoding cannot fail, because the answer came off the bus.
		ranges, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&pawlv1.NotesAnswer{Ranges: answer.GetRanges()})
		parts = append(parts, blockKey(notes), string(ranges), strconv.FormatBool(answer.GetError() != ""))
	}
	if len(parts) == 0 {
		return "", isAnswered
	}
	return text.HashID(parts...), true
}

// WithNotes returns a body with the scanner's answers in its blocks, and reports whether it has changed.
// previous is the body that the pull request has now. Its block for the same update is kept if that has the notes of
// more versions, so that a failed read removes nothing. The result has at most limit bytes.
func WithNotes(
	body, previous string, proposal *pawlv1.Proposal, answers *pawlv1.NotesAnswers, limit int,
) (string, bool) {
	capacity := min(limit, maxBodySize) - reservedSize
	var present []*pawlv1.ReleaseNotes
	used := 0
	for _, notes := range proposal.GetNotes() {
		if block, _ := findBlock(body, notes); block != "" {
			present = append(present, notes)
			used += len(block)
		}
	}
	room := min(notesRoom(capacity), capacity-len(body)+used)
	result := body
	awaitsAnswer := false
	for i, notes := range present {
		current, _ := findBlock(result, notes)
		block := current
		answer := answers.GetByRequest()[notes.GetRequest().GetId()]
		if answer != nil {
			block = renderBlock(notes, answer, room/(len(present)-i))
		} else if notes.GetRequest() != nil {
			awaitsAnswer = true
		}
		if kept, count := findBlock(previous, notes); count > countVersions(answer) {
			block = kept
		}
		if len(result)-len(current)+len(block) > capacity {
			block = current
		}
		result = strings.Replace(result, current, block, 1)
		room -= len(block)
	}
	marker := ReadMarker(result)
	hash, _ := NotesHash(proposal, answers)
	// A hash of only some answers would soon be outdated, so it is not worth an edit.
	if result == body && (marker.GetNotes() == hash || awaitsAnswer) {
		return body, false
	}
	marker.Notes = hash
	if match := markerPattern.FindStringIndex(result); match != nil {
		result = result[:match[0]] + formatMarker(marker) + result[match[1]:]
	}
	return result, true
}

func blockKey(notes *pawlv1.ReleaseNotes) string {
	return text.ShortHash(text.HashID(notes.GetName(), notes.GetRequest().GetFrom().GetVersion(), notes.GetVersion()))
}

// findBlock returns an update's block in a body, or "", and the number of versions that the scanner had notes for.
func findBlock(body string, notes *pawlv1.ReleaseNotes) (block string, versions int) {
	start := strings.Index(body, "<!-- pawl-notes "+blockKey(notes)+" ")
	if start < 0 {
		return "", 0
	}
	content, _, isClosed := strings.Cut(body[start:], blockEnd)
	// A person may have deleted the block's end, and the next block must not be taken for a part of this one.
	if !isClosed || strings.Count(content, "<!-- pawl-notes ") > 1 {
		return "", 0
	}
	_, _ = fmt.Sscanf(content, "<!-- pawl-notes "+blockKey(notes)+" %d", &versions) // a damaged count is 0
	return content + blockEnd, versions
}

func countVersions(answer *pawlv1.NotesAnswer) int {
	count := 0
	for _, notes := range answer.GetRanges() {
		count += len(notes.GetVersions())
	}
	return count
}

// renderBlock returns an update's block, in about size bytes. answer is nil until the scanner has answered.
func renderBlock(notes *pawlv1.ReleaseNotes, answer *pawlv1.NotesAnswer, size int) string {
	const maxLinkLength = 200
	start := fmt.Sprintf("<!-- pawl-notes %s %d -->\n\n", blockKey(notes), countVersions(answer))
	end := blockEnd
	if answer.GetError() != "" {
		end = "Some notes could not be read; `pawl status` says why.\n\n" + end
	}
	ranges := rangesToShow(notes, answer)
	room := size - len(start) - len(end)
	var sections strings.Builder
	for i, share := range shareOut(room, lists.Map(ranges, sizeNeeded)) {
		sections.WriteString(renderRange(notes.GetName(), ranges[i], share))
	}
	if sections.Len() > 0 {
		return start + sections.String() + end
	}
	line := CodeSpan(notes.GetName()+" "+notes.GetVersion(), 150)
	address := notes.GetLink()
	if len(ranges) > 0 && ranges[0].GetLink() != "" {
		address = ranges[0].GetLink()
	}
	if address != "" && len(address) <= maxLinkLength {
		line += ": " + link(address)
	}
	return start + line + "\n\n" + end
}

// rangesToShow returns an answer's ranges. The notes in the proposal stand in for the chart's if the answer has none.
func rangesToShow(notes *pawlv1.ReleaseNotes, answer *pawlv1.NotesAnswer) []*pawlv1.NotesRange {
	hasChart := slices.ContainsFunc(answer.GetRanges(), func(r *pawlv1.NotesRange) bool {
		return r.GetSubject() == pawlv1.NotesSubject_NOTES_SUBJECT_CHART
	})
	if hasChart || notes.GetText() == "" {
		return answer.GetRanges()
	}
	packaged := &pawlv1.NotesRange{
		Subject:  pawlv1.NotesSubject_NOTES_SUBJECT_CHART,
		From:     notes.GetRequest().GetFrom().GetVersion(),
		To:       notes.GetVersion(),
		Link:     notes.GetLink(),
		Versions: []*pawlv1.VersionNotes{{Version: notes.GetVersion(), Text: notes.GetText()}},
	}
	return append([]*pawlv1.NotesRange{packaged}, answer.GetRanges()...)
}
