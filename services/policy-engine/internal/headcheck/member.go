package headcheck

import (
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/audience"
)

const (
	foreignMessage = "the merge brings a problem to another repository of the fleet"
	foreignDetail  = "not shown, as it is about another repository of the fleet"
)

// forMember returns the result of a member's head check without the details of the other repositories. The verdicts
// stay the same. The result for a comment gets the member's paths, whereas a round adapts the paths itself.
func forMember(result *pawlv1.HeadCheckResult, readers audience.Member, isForComment bool) *pawlv1.HeadCheckResult {
	result = proto.CloneOf(result)
	isForeign := func(at *pawlv1.Location) bool { return repopath.Member(at.GetFile()) != readers.Name }
	for _, found := range result.GetProblems() {
		if isForeign(found.GetLocation()) {
			found.Message = foreignMessage
		}
	}
	for _, comparison := range result.GetComparisons() {
		if isForeign(comparison.GetLocation()) {
			withholdDetails(comparison)
		}
	}
	for _, change := range result.GetManifests().GetChanges() {
		if isForeign(change.GetLocation()) && change.GetDiff() != nil {
			change.Diff.Text = "# " + foreignDetail + "\n"
		}
	}
	if isForComment {
		return audience.Relocate(readers, result)
	}
	return result
}

func withholdDetails(comparison *pawlv1.Comparison) {
	comparison.Diffs = nil
	comparison.Fix = nil
	if comparison.GetError() != "" {
		comparison.Error = foreignDetail
	}
	if len(comparison.GetUnverified()) > 0 {
		comparison.Unverified = []string{foreignDetail}
	}
	for _, finding := range comparison.GetFindings() {
		finding.Message = foreignDetail
	}
}
