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

// Update is one of Pawl's own commits that no remote has.
type Update struct {
	Hash, Subject string
	Pins          []commitmsg.Pin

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
		if trailers, isPawls := commitmsg.ReadTrailers(body); isPawls {
			hashes := strings.Fields(header)
			subject, _, _ := strings.Cut(body, "\n")
			updates = append(updates, Update{Hash: hashes[0], Subject: subject, Pins: trailers.Pins, parents: hashes[1:]})
		}
	}
	return updates, nil
}

// takeBackUpdates removes Pawl's unpushed commits from the branch. A hold, a freeze or a revert may have come since
// they were judged, so they are never pushed as they are: the round makes again those that are still due.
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
		if obstacle := c.whyNotTakeBack(ctx, update, base); obstacle != "" {
			return nil, refusal("commit %s (%s) was never pushed, and Pawl cannot judge it again, as %s; "+
				"push it with git push, or remove it from the branch", text.ShortHash(update.Hash), update.Subject, obstacle)
		}
		base = update.parents[0]
	}
	if err := c.rewind(context.WithoutCancel(ctx), head, base); err != nil {
		return nil, refusal("commit %s was never pushed, and cannot be taken back to be judged again: %v",
			text.ShortHash(head), err)
	}
	return updates, nil
}

// whyNotTakeBack returns "" if removing the update from a branch that ends at tip loses nothing that a person did.
func (c *Checkout) whyNotTakeBack(ctx context.Context, update Update, tip string) string {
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

// changesOnlyVersions reports whether a patch without context lines does nothing but move the pins.
func changesOnlyVersions(patch string, pins []commitmsg.Pin) bool {
	var versions []string
	for _, pin := range pins {
		versions = append(versions, strings.TrimPrefix(pin.From, "v"), strings.TrimPrefix(pin.To, "v"))
	}
	// One version may be the start of another.
	slices.SortFunc(versions, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, version := range versions {
		pairs = append(pairs, "v"+version, "", version, "")
	}
	withoutVersions := strings.NewReplacer(pairs...)
	lines := map[byte][]string{}
	inHunk := false
	for line := range strings.Lines(patch + "\n") {
		switch word, _, _ := strings.Cut(line, " "); {
		case word == "diff" || word == "@@":
			inHunk = word == "@@"
		case inHunk:
			lines[line[0]] = append(lines[line[0]], withoutVersions.Replace(digestOrQuote.ReplaceAllString(line[1:], "")))
		case word != "index" && word != "---" && word != "+++":
			return false // a file is new, deleted or binary, or has another mode
		}
	}
	return slices.Equal(lines['-'], lines['+'])
}
