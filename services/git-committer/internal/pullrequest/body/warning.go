package body

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// maxWarningSize fits in reservedSize.
	maxWarningSize       = 2400
	maxCommentedListSize = 20_000
	howToLift            = "To take it all the same, set `pawl.dev/accept`, or run `pawl approve --gate quarantine`."
)

// RenderWarning returns the section that says why a pull request must not be merged, or "" if nothing stands against
// the merge.
func RenderWarning(warning *pawlv1.MergeWarning) string {
	const outdated = "What follows is from when the update was last due."
	switch {
	case len(warning.GetQuarantines()) > 0:
		heading := "**Do not merge: this pull request has a quarantined version.**\n\n"
		list := listQuarantines(warning, heading, maxWarningSize-2*len(howToLift+outdated))
		return warningSection.wrap(list + "\n" + howToLift + " " + outdated)
	case warning.GetReason() != "":
		reason := CodeSpan(warning.GetReason(), maxMessageLength)
		return warningSection.wrap("**Do not merge for now:** " + reason + "\n\n" + outdated)
	}
	return ""
}

// RenderQuarantineComment returns the comment about a warning's quarantines. The comment stays true once the quarantine
// is lifted, and once the pull request has another version.
func RenderQuarantineComment(warning *pawlv1.MergeWarning) string {
	const heading = "Pawl has quarantined a version that this pull request proposed.\n\n"
	return listQuarantines(warning, heading, maxCommentedListSize) +
		"\n" + howToLift + " The description says where the pull request stands now.\n"
}

func listQuarantines(warning *pawlv1.MergeWarning, heading string, limit int) string {
	var reasons placed[string]
	for _, remark := range warning.GetQuarantines() {
		reasons.add(remark.GetText(), []string{remark.GetRelease()}, remark.GetClusters())
	}
	rows := lists.Map(reasons.entries(), func(entry placedEntry[string]) string {
		place := describePlace(entry.releases, entry.clusters)
		return fmt.Sprintf("- %s: %s\n", place, CodeSpan(entry.item, maxMessageLength))
	})
	p := &page{capacity: limit}
	p.add(heading)
	p.addRows("", rows, 1)
	return p.String()
}

// WithWarning returns body with its marker replaced, and with a section from RenderWarning at the top, in place of any
// earlier warning. A warning also removes the verdict, what earlier waves saw and when to merge, because those no
// longer hold. The rest of the body stays as it is, with whatever people have added.
func WithWarning(body string, marker *pawlv1.Marker, warning string) string {
	body = warningSection.remove(withoutMarker(body))
	if warning != "" {
		body = outlookSection.remove(verdictSection.remove(body))
	}
	return formatMarker(marker) + warning + body
}
