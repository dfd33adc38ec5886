package precondition

import (
	"cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
)

// Claims checks that no other writer has claimed the branch since the round was judged.
func (c Checker) Claims(round *pawlv1.Round, now []*pawlv1.Claim) error {
	if claim.HasNew(now, round.GetClaims(), cmp.Or(c.StoreMark(), claim.NoStore)) {
		return &edit.StaleError{Reason: "another Pawl has claimed the branch"}
	}
	return nil
}
