package gitlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

var (
	// gitMergeSubject matches the subject that git writes for a merge. Its groups are the merged branch, " of URL",
	// the merged remote-tracking branch, and the branch that was merged into.
	gitMergeSubject = regexp.MustCompile(`^Merge (?:branch '([^']+)'( of \S+)?|` +
		`remote-tracking branch '(?:refs/remotes/)?[^'/]+/([^']+)')(?: into '?([^\s']+))?`)
	// handwrittenMergeSubject matches a subject in which a person names what was merged, as in "chore: merge main".
	handwrittenMergeSubject = regexp.MustCompile(`(?i)\b(?:merg\w+|sync\w*|pull\w*|update\w* from)` +
		`(?: (?:the|latest|changes|from|with|branch))* ['"]?(?:origin/)?([\w./-]*\w)`)
)

// maxSideLength is how many commits on each side of a merge are searched for the commit at which the sides diverge.
const maxSideLength = 500

// branchParent returns the parent that was the branch's tip before a commit. That is the first parent, unless the
// commit merges the branch into other work, as git pull does. After such a merge is pushed, the branch's real
// history, including its reverts, is behind the second parent.
func (r *Reader) branchParent(commit Commit) string {
	switch {
	case len(commit.Parents) == 0:
		return ""
	case len(commit.Parents) > 1 && r.isBranchSecondParent(commit):
		return commit.Parents[1]
	}
	return commit.Parents[0]
}

// isBranchSecondParent reports whether a merge commit merged the Reader's branch into other work. It goes by the
// merge's subject where that is conclusive, and otherwise by which side has Pawl's commits.
func (r *Reader) isBranchSecondParent(merge Commit) bool {
	subject, _, _ := strings.Cut(merge.Message, "\n")
	if groups := gitMergeSubject.FindStringSubmatch(subject); groups != nil {
		merged := groups[1] + groups[3] // only one of the two is set
		isRemote := groups[2] != "" || groups[3] != ""
		isPull := isRemote && isSameBranch(merged, groups[4])
		return merged == r.BranchName() || isPull
	}
	if strings.HasPrefix(subject, "Merge pull request ") {
		return false
	}
	if groups := handwrittenMergeSubject.FindStringSubmatch(subject); groups != nil && groups[1] == r.BranchName() {
		return true
	}
	first, second := r.mergeSides(merge)
	return hasUndoneUpdate(second) && !slices.ContainsFunc(first, isPawlUpdate)
}

// isSameBranch reports whether a merge's subject names the same branch as the source and as the target.
// Git leaves the target out of the subject if the target is main or master.
func isSameBranch(source, target string) bool {
	if target == "" {
		return source == "main" || source == "master"
	}
	return source == target
}

// sideWalk follows first parents from one parent of a merge.
type sideWalk struct {
	// commits are the commits read so far, newest first. positions has their indexes, by hash.
	commits   []Commit
	positions map[string]int
	// next is the hash of the commit to read next, or "" at the end of the history.
	next string
}

func (w *sideWalk) advance(r *Reader) {
	if w.next == "" {
		return
	}
	commit, err := r.parseCommit(w.next)
	w.next = ""
	if err != nil {
		return // a shallow history ends here
	}
	w.positions[commit.Hash] = len(w.commits)
	w.commits = append(w.commits, commit)
	if len(commit.Parents) > 0 {
		w.next = commit.Parents[0]
	}
}

// mergeSides returns the commits that only the first parent of a merge has, and those that only the second has.
// It follows first parents, and lists the newest commit first. It returns nothing if it does not find the commit at
// which the sides diverge.
func (r *Reader) mergeSides(merge Commit) (first, second []Commit) {
	left := sideWalk{positions: map[string]int{}, next: merge.Parents[0]}
	right := sideWalk{positions: map[string]int{}, next: merge.Parents[1]}
	for range maxSideLength {
		if position, isShared := right.positions[left.next]; isShared {
			return left.commits, right.commits[:position]
		}
		left.advance(r)
		if position, isShared := left.positions[right.next]; isShared {
			return left.commits[:position], right.commits
		}
		right.advance(r)
	}
	return nil, nil
}

func isPawlUpdate(commit Commit) bool {
	_, hasTrailers := commitmsg.ReadTrailers(commit.Message)
	return hasTrailers
}

// hasUndoneUpdate reports whether commits, which are newest first, include an update by Pawl and a later revert or
// rollback. An update alone proves nothing, because the branch of a pull request has an update too.
func hasUndoneUpdate(commits []Commit) bool {
	for i, commit := range commits {
		if !isPawlUpdate(commit) {
			continue
		}
		for _, later := range commits[:i] {
			if isRollback(later) || strings.Contains(later.Message, "This reverts commit "+commit.Hash) {
				return true
			}
		}
	}
	return false
}

func isRollback(commit Commit) bool {
	trailers, _ := commitmsg.ReadTrailers(commit.Message)
	return slices.ContainsFunc(trailers.Pins, func(pin commitmsg.Pin) bool { return pin.Rollback })
}
