package body

import (
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	maxMessageLength = 600
	// unverifiedRemark starts the remark of an update that sums up what preflight could not check.
	unverifiedRemark = "unverified: "
)

// note is one thing that a reviewer should read about a release.
type note struct {
	// label is Markdown, and message is untrusted.
	label, message string
	isBlocking     bool
}

var remarkLabels = map[pawlv1.RemarkKind]string{
	pawlv1.RemarkKind_REMARK_KIND_UNVERIFIED: "**unverified**",
	pawlv1.RemarkKind_REMARK_KIND_QUARANTINE: "**not taken**",
}

// listNotes lists each finding and each remark once, with the releases and the clusters that have it.
func listNotes(proposal *pawlv1.Proposal) foldedList {
	var notes placed[note]
	fixes := fixesOf(proposal)
	addFinding := func(finding *pawlv1.Finding) {
		outcome := outcomeOf(finding, fixes)
		n := note{
			label:      "**" + finding.GetCheck() + "**" + outcome,
			message:    strings.TrimPrefix(finding.GetPath()+": "+finding.GetMessage(), ": "),
			isBlocking: outcome == stillBlocks,
		}
		notes.add(n, []string{finding.GetRelease()}, []string{finding.GetCluster()})
	}
	// The findings that still block come first, so that a cut body keeps them.
	for _, finding := range remainingFindings(fixes) {
		addFinding(finding)
	}
	addRemarks(&notes, proposal)
	for _, finding := range proposal.GetFindings() {
		addFinding(finding)
	}

	list := foldedList{heading: "\n#### Notes\n\n", noun: "note"}
	for _, entry := range notes.entries() {
		content := strings.TrimSpace(entry.item.label + " " + CodeSpan(entry.item.message, maxMessageLength))
		list.rows = append(list.rows, fmt.Sprintf("- %s: %s\n", describePlace(entry.releases, entry.clusters), content))
		if entry.item.isBlocking {
			list.minVisible = len(list.rows)
		}
	}
	return list
}

// addRemarks adds the remarks of the updates and of the review. The review lists what is unverified in full, so an
// update's summary of that is left out.
func addRemarks(notes *placed[note], proposal *pawlv1.Proposal) {
	pins := reviewedPinsOf(proposal)
	isUnverified := map[string]bool{}
	for _, remark := range proposal.GetReview().GetRemarks() {
		if remark.GetKind() == pawlv1.RemarkKind_REMARK_KIND_UNVERIFIED {
			isUnverified[remark.GetRelease()] = true
		}
	}
	for _, update := range proposal.GetChange().GetUpdates() {
		releases := pins[update.GetPinId()].GetReleases()
		isListed := slices.ContainsFunc(releases, func(release string) bool { return isUnverified[release] })
		for _, remark := range update.GetRemarks() {
			if !isListed || !strings.HasPrefix(remark, unverifiedRemark) {
				notes.add(note{message: remark}, releases, update.GetClusters())
			}
		}
	}
	for _, remark := range proposal.GetReview().GetRemarks() {
		n := note{label: remarkLabels[remark.GetKind()], message: remark.GetText()}
		notes.add(n, []string{remark.GetRelease()}, remark.GetClusters())
	}
}
