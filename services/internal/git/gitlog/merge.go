package gitlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

var (
	// gitSubject fits the subjects that git gives to merges of branches.
	gitSubject = regexp.MustCompile(`^Merge (?:branch '([^']+)'( of \S+)?|` +
		`remote-tracking branch '(?:refs/remotes/)?[^'/]+/([^']+)')(?: into '?([^\s']+))?`)
	// typedSubject fits a subject in which a person names what was merged, as in "chore: merge main".
	typedSubject = regexp.MustCompile(`(?i)\b(?:merg\w+|sync\w*|pull\w*|update\w* from)` +
		`(?: (?:the|latest|changes|from|with|branch))* ['"]?(?:origin/)?([\w./-]*\w)`)
)

// maxSide bounds the search for the commit at which the two sides of a merge part.
const maxSide = 500

// branchParent returns the parent that was the branch before a commit. That is the first, unless the commit merges
// the branch itself into other work, as git pull does. Once that is pushed, what the branch really held, reverts
// included, lies behind the second parent.
func (r *Reader) branchParent(c Commit) string {
	switch {
	case len(c.Parents) == 0:
		return ""
	case len(c.Parents) > 1 && r.mergesOwnBranch(c):
		return c.Parents[1]
	}
	return c.Parents[0]
}

// Name returns the name of the branch, or "" for a detached checkout.
func (r *Reader) Name() string { return cmp.Or(r.Branch, r.CheckedOut) }

func (r *Reader) mergesOwnBranch(merge Commit) bool {
	subject, _, _ := strings.Cut(merge.Message, "\n")
	if found := gitSubject.FindStringSubmatch(subject); found != nil {
		merged := found[1] + found[3]
		isRemote := found[2]+found[3] != ""
		into := found[4]
		isPull := isRemote && (into == merged || into == "" && (merged == "main" || merged == "master"))
		return merged == r.Name() || isPull
	}
	if strings.HasPrefix(subject, "Merge pull request ") {
		return false
	}
	if found := typedSubject.FindStringSubmatch(subject); found != nil && found[1] == r.Name() {
		return true
	}
	first, second := r.sides(merge)
	return hasUndoneUpdate(second) && !slices.ContainsFunc(first, isUpdate)
}

// sides returns the commits that only one parent of a merge has, by first parents and newest first. It returns
// none if it cannot find where the sides part.
func (r *Reader) sides(merge Commit) (first, second []Commit) {
	var sides [2][]Commit
	places := [2]map[string]int{{}, {}}
	next := [2]string{merge.Parents[0], merge.Parents[1]}
	for step := range 2 * maxSide {
		own := step % 2
		other := 1 - step%2
		if place, isShared := places[other][next[own]]; isShared {
			sides[other] = sides[other][:place]
			return sides[0], sides[1]
		}
		if next[own] == "" {
			continue
		}
		c, err := r.parse(next[own])
		next[own] = ""
		if err != nil {
			continue // a shallow history ends here
		}
		places[own][c.Hash] = len(sides[own])
		sides[own] = append(sides[own], c)
		if len(c.Parents) > 0 {
			next[own] = c.Parents[0]
		}
	}
	return nil, nil
}

func isUpdate(c Commit) bool {
	_, isPawls := commitmsg.ReadTrailers(c.Message)
	return isPawls
}

// hasUndoneUpdate reports whether some commits, newest first, have an update by Pawl and then its revert or a
// rollback. An update alone says nothing, as the branch of a pull request has one too.
func hasUndoneUpdate(side []Commit) bool {
	for i, update := range side {
		undoes := func(later Commit) bool {
			trailers, _ := commitmsg.ReadTrailers(later.Message)
			isRollback := slices.ContainsFunc(trailers.Pins, func(pin commitmsg.Pin) bool { return pin.Rollback })
			return isRollback || strings.Contains(later.Message, "This reverts commit "+update.Hash)
		}
		if isUpdate(update) && slices.ContainsFunc(side[:i], undoes) {
			return true
		}
	}
	return false
}
