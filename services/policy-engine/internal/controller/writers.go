package controller

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
)

// otherWriter describes a writer of the branch whose suspensions this store lacks. The zero value means that there is
// no such writer.
type otherWriter struct {
	// evidence stays the same for as long as git shows the same claims or the same store.
	evidence string
	// reason is the reason for the suspension that the writer causes.
	reason string
}

const (
	otherStoreReason = "another installation has written to this branch, or this one has lost its store, " +
		"so suspensions may be lost; stop the other installation, recreate the suspensions that you need, " +
		"then run pawl resume to take over"
	takenOverReason = "pawl apply has taken over this branch, and does not obey suspensions; " +
		"stop whatever runs it, then run pawl resume to take the branch back"
	oldBackupReason = "this store is an old copy, and suspensions made since are lost; " +
		"recreate the suspensions that you need, then run pawl resume"
	applyRefusal = "an installation has claimed this branch, and pawl apply would bypass its suspensions; " +
		"use --server to have that installation make the updates, or once it is stopped run pawl apply --take-over"
)

// findOtherWriter compares this writer's claim with the claims on the branch. If the branch has no claims, it uses the
// store ids that commits and pull requests name.
func findOtherWriter(claims []*pawlv1.Claim, storeIDs []string, ownClaim *pawlv1.Claim) otherWriter {
	if len(claims) == 0 {
		claims = claimsForStores(storeIDs)
	}
	others := claim.Others(claims, ownClaim)
	if len(others) == 0 {
		return otherWriter{}
	}
	commits := lists.Set(lists.Map(others, (*pawlv1.Claim).GetCommit))
	otherStores := lists.Set(lists.Map(others, (*pawlv1.Claim).GetStore))
	found := otherWriter{evidence: strings.Join(commits, " ")}
	switch {
	case slices.Equal(otherStores, []string{claim.NoStore}):
		found.reason = takenOverReason
	case slices.Equal(otherStores, []string{ownClaim.GetStore()}):
		found.reason = oldBackupReason
	default:
		found.reason = otherStoreReason
	}
	return found
}

// claimsForStores makes up a claim for each store id that is not empty. The id also takes the place of the commit.
func claimsForStores(storeIDs []string) []*pawlv1.Claim {
	var claims []*pawlv1.Claim
	for _, id := range storeIDs {
		if id != "" {
			claims = append(claims, &pawlv1.Claim{Store: id, Commit: id})
		}
	}
	return claims
}
