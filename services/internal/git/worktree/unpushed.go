package worktree

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

// Update is a commit by Pawl that no remote has.
type Update struct {
	Hash    string
	Subject string
	Pins    []commitmsg.Pin

	parents []string
}

// unpushedUpdates returns the branch's unpushed commits that have Pawl's trailers, newest first.
func (c *Checkout) unpushedUpdates(ctx context.Context) ([]Update, error) {
	if !c.inGit {
		return nil, nil
	}
	args := []string{"log", "-z", "--topo-order", "--no-show-signature", "--ignore-missing", "--format=%H %P%n%B"}
	args = append(args, "HEAD", "--not", "--remotes")
	if c.upstream.tip != "" {
		args = append(args, c.upstream.tip)
	}
	log, err := c.git.Run(ctx, append(args, "--")...)
	if err != nil {
		return nil, err
	}
	var updates []Update
	for _, record := range splitNUL(log) {
		header, body, _ := strings.Cut(record, "\n")
		trailers, isByPawl := commitmsg.ReadTrailers(body)
		if !isByPawl {
			continue
		}
		hashes := strings.Fields(header) // the commit, then its parents
		subject, _, _ := strings.Cut(body, "\n")
		updates = append(updates, Update{Hash: hashes[0], Subject: subject, Pins: trailers.Pins, parents: hashes[1:]})
	}
	return updates, nil
}

// takeBackUpdates removes Pawl's unpushed commits from the branch, and returns them. A hold, a freeze or a revert may
// have arrived since those updates were decided, so Pawl never pushes the commits as they are. The next round commits
// again the updates that are still due.
func (c *Checkout) takeBackUpdates(ctx context.Context) ([]Update, error) {
	updates, err := c.unpushedUpdates(ctx)
	if err != nil || len(updates) == 0 {
		return nil, err
	}
	head, err := c.git.Run(ctx, "rev-parse", "HEAD")
	if err != nil {
		return nil, err
	}
	base := head
	for _, update := range updates {
		if obstacle := c.whyCannotTakeBack(ctx, update, base); obstacle != "" {
			return nil, refusedErrorf(
				"commit %s (%s) was never pushed, and Pawl cannot take it back to decide it again, as %s; "+
					"push it with git push, or remove it from the branch",
				text.ShortHash(update.Hash), update.Subject, obstacle)
		}
		base = update.parents[0]
	}
	if err := c.rewind(context.WithoutCancel(ctx), head, base); err != nil {
		return nil, refusedErrorf("commit %s was never pushed, and cannot be taken back to be decided again: %v",
			text.ShortHash(head), err)
	}
	return updates, nil
}

// whyCannotTakeBack returns the reason why removing an update from a branch that ends at tip would lose something
// that a person did. It returns "" if the update can be removed.
func (c *Checkout) whyCannotTakeBack(ctx context.Context, update Update, tip string) string {
	switch {
	case update.Hash != tip || len(update.parents) != 1:
		return "other commits build on it"
	case slices.ContainsFunc(update.Pins, func(pin commitmsg.Pin) bool { return pin.Rollback }):
		return "it is a rollback"
	}
	patch, err := c.git.Run(ctx, "diff-tree", "-r", "-p", "--unified=0", update.parents[0], update.Hash)
	if err != nil {
		return err.Error()
	}
	if !changesOnlyVersions(patch, update.Pins) {
		return "it has been amended"
	}
	return ""
}

// digestOrQuote matches what an update may add or replace beside a version.
var digestOrQuote = regexp.MustCompile(`@?(sha256:)?[0-9a-f]{64}|["']`)

// changesOnlyVersions reports whether a patch without context lines changes nothing but the versions of the pins.
func changesOnlyVersions(patch string, pins []commitmsg.Pin) bool {
	versionRemover := newVersionRemover(pins)
	withoutVersions := func(line string) string {
		return versionRemover.Replace(digestOrQuote.ReplaceAllString(line, ""))
	}
	var removed, added []string
	inHunk := false
	for line := range strings.Lines(patch + "\n") {
		word, _, _ := strings.Cut(line, " ")
		switch {
		case word == "diff":
			inHunk = false
		case word == "@@":
			inHunk = true
		case inHunk && line[0] == '-':
			removed = append(removed, withoutVersions(line[1:]))
		case inHunk && line[0] == '+':
			added = append(added, withoutVersions(line[1:]))
		case !inHunk && word != "index" && word != "---" && word != "+++":
			return false // any other header means that a file is new, deleted or binary, or has a different mode
		}
	}
	return slices.Equal(removed, added)
}

// newVersionRemover returns a replacer that deletes the old and new versions of the pins, with or without a "v".
func newVersionRemover(pins []commitmsg.Pin) *strings.Replacer {
	var versions []string
	for _, pin := range pins {
		versions = append(versions, strings.TrimPrefix(pin.From, "v"), strings.TrimPrefix(pin.To, "v"))
	}
	// Longest first, because one version may be a prefix of another.
	slices.SortFunc(versions, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var replacements []string
	for _, version := range versions {
		replacements = append(replacements, "v"+version, "", version, "")
	}
	return strings.NewReplacer(replacements...)
}
