// Package claim lets two writers on one branch notice each other.
//
// Suspensions live in one installation's store, so any other writer would bypass them. An installation therefore
// keeps a ref in the repository, refs/pawl/writers/BRANCH/STORE.SUSPENSIONS, which every writer sees when it lists
// the refs. The ref's name holds all that a reader needs, so nothing has to be fetched.
package claim

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// NoStore is used in place of a store's id when a single command has taken over the branch.
const NoStore = "none"

// Place is the part of a repository that a claim covers.
type Place struct {
	Branch string
	// Folder is where the fleet starts in the repository. It is empty or ends in a slash.
	Folder string
}

// Prefix returns the common prefix of the refs of the branch's claims.
func (p Place) Prefix() string { return "refs/pawl/writers/" + p.Branch + "/" }

// Ref returns the ref for a claim. A folder is added in hex, because its name may not be valid in a ref.
func (p Place) Ref(c *pawlv1.Claim) string {
	ref := fmt.Sprintf("%s%s.%d", p.Prefix(), c.GetStore(), c.GetSuspensions())
	if p.Folder == "" {
		return ref
	}
	return ref + "." + hex.EncodeToString([]byte(p.Folder))
}

// refSuffix matches what follows Prefix in a claim's ref: the store, the suspensions, and the folder if there is one.
var refSuffix = regexp.MustCompile(`^([a-z0-9]{1,64})\.([0-9]{1,18})(?:\.([0-9a-f]+))?$`)

// Find returns the claims that overlap the place, given a map from refs to commits. A claim overlaps if its folder
// contains the place's folder or is inside it. Fleets in separate folders do not affect each other.
func (p Place) Find(refs map[string]string) []*pawlv1.Claim {
	placeFolder := hex.EncodeToString([]byte(p.Folder))
	var found []*pawlv1.Claim
	for ref, commit := range refs {
		parts := refSuffix.FindStringSubmatch(strings.TrimPrefix(ref, p.Prefix()))
		if parts == nil {
			continue
		}
		claimFolder := parts[3]
		overlaps := strings.HasPrefix(claimFolder, placeFolder) || strings.HasPrefix(placeFolder, claimFolder)
		if !overlaps {
			continue
		}
		suspensions, _ := strconv.ParseUint(parts[2], 10, 64) // 18 digits always fit
		found = append(found, &pawlv1.Claim{Store: parts[1], Suspensions: suspensions, Ref: ref, Commit: commit})
	}
	slices.SortFunc(found, func(a, b *pawlv1.Claim) int { return cmp.Compare(a.GetRef(), b.GetRef()) })
	return found
}

// Message returns the message for a claim's commit. The message has a random part, so that a claim that is made
// again after a takeover has a new commit, and is seen as a new claim.
func Message() string {
	return "Mark this branch as written by Pawl\n\n" +
		"This ref lets a second Pawl notice the first, whose suspensions it would bypass.\n\n" +
		"Pawl-Claim: " + strings.ToLower(rand.Text()) + "\n"
}

// Others returns the claims of writers that may have suspensions that ours lacks: those of another store, and those
// of the same store with more suspensions, which means that our store was restored from an old backup.
func Others(claims []*pawlv1.Claim, ours *pawlv1.Claim) []*pawlv1.Claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c *pawlv1.Claim) bool {
		return c.GetStore() == ours.GetStore() && c.GetSuspensions() <= ours.GetSuspensions()
	})
}

// IsMade reports whether claims includes ours, and no other writer's claim.
func IsMade(claims []*pawlv1.Claim, ours *pawlv1.Claim) bool {
	if len(Others(claims, ours)) > 0 {
		return false
	}
	return slices.ContainsFunc(claims, func(c *pawlv1.Claim) bool {
		return c.GetSuspensions() == ours.GetSuspensions()
	})
}

// HasNew reports whether a writer other than store has a claim in current that is not in previous.
func HasNew(current, previous []*pawlv1.Claim, store string) bool {
	for _, c := range current {
		hasSameCommit := func(known *pawlv1.Claim) bool { return known.GetCommit() == c.GetCommit() }
		if c.GetStore() != store && !slices.ContainsFunc(previous, hasSameCommit) {
			return true
		}
	}
	return false
}
