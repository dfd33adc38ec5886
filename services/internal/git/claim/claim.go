// Package claim lets two writers on one branch notice each other.
//
// Suspensions live in one installation's store, so any other writer would bypass them. An installation therefore
// keeps a ref in the repository, refs/pawl/writers/BRANCH/STORE.SUSPENSIONS, which every writer sees when it lists
// the refs. The name holds all that a reader needs, so that nothing has to be fetched.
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

// NoStore stands for a store's id once a single command has taken over the branch.
const NoStore = "none"

// Place is what a claim is for.
type Place struct {
	Branch string
	// Folder is where the fleet starts in the repository. It is empty or ends in a slash.
	Folder string
}

// Prefix starts the refs of the branch's claims.
func (p Place) Prefix() string { return "refs/pawl/writers/" + p.Branch + "/" }

// Ref returns the ref for a claim. A folder is added in hex, as its name may not be valid in a ref.
func (p Place) Ref(c *pawlv1.Claim) string {
	ref := fmt.Sprintf("%s%s.%d", p.Prefix(), c.GetStore(), c.GetSuspensions())
	if p.Folder == "" {
		return ref
	}
	return ref + "." + hex.EncodeToString([]byte(p.Folder))
}

var refName = regexp.MustCompile(`^([a-z0-9]{1,64})\.([0-9]{1,18})(?:\.([0-9a-f]+))?$`)

// Find returns the claims on the place, given commits by ref. Fleets in separate folders do not concern each other.
func (p Place) Find(refs map[string]string) []*pawlv1.Claim {
	own := hex.EncodeToString([]byte(p.Folder))
	var found []*pawlv1.Claim
	for ref, commit := range refs {
		parts := refName.FindStringSubmatch(strings.TrimPrefix(ref, p.Prefix()))
		if parts == nil {
			continue
		}
		if folder := parts[3]; !strings.HasPrefix(folder, own) && !strings.HasPrefix(own, folder) {
			continue
		}
		suspensions, _ := strconv.ParseUint(parts[2], 10, 64) // the pattern admits only what fits
		found = append(found, &pawlv1.Claim{Store: parts[1], Suspensions: suspensions, Ref: ref, Commit: commit})
	}
	slices.SortFunc(found, func(a, b *pawlv1.Claim) int { return cmp.Compare(a.GetRef(), b.GetRef()) })
	return found
}

// Message returns the message for a claim's commit. It has a random part, so that a claim that is made again after a
// takeover is seen as a new one.
func Message() string {
	return "Mark this branch as written by Pawl\n\n" +
		"This ref lets a second Pawl notice the first, whose suspensions it would bypass.\n\n" +
		"Pawl-Claim: " + strings.ToLower(rand.Text()) + "\n"
}

// Others returns the claims of writers whose suspensions the owner of own does not have.
func Others(claims []*pawlv1.Claim, own *pawlv1.Claim) []*pawlv1.Claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c *pawlv1.Claim) bool {
		return c.GetStore() == own.GetStore() && c.GetSuspensions() <= own.GetSuspensions()
	})
}

// IsMade reports whether git has own, and no other writer's claim.
func IsMade(claims []*pawlv1.Claim, own *pawlv1.Claim) bool {
	return len(Others(claims, own)) == 0 && slices.ContainsFunc(claims, func(c *pawlv1.Claim) bool {
		return c.GetSuspensions() == own.GetSuspensions()
	})
}

// HasNew reports whether a writer other than store has a claim now that was not there before.
func HasNew(now, before []*pawlv1.Claim, store string) bool {
	return slices.ContainsFunc(now, func(c *pawlv1.Claim) bool {
		isSame := func(known *pawlv1.Claim) bool { return known.GetCommit() == c.GetCommit() }
		return c.GetStore() != store && !slices.ContainsFunc(before, isSame)
	})
}
