package worktree

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
)

// place has no branch if no claim concerns this command.
func (c *Checkout) place(ctx context.Context) claim.Place {
	// Only a command that commits has to know of other writers.
	if !c.inGit || !c.readsHead {
		return claim.Place{}
	}
	branch, _ := c.git.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // it fails if HEAD is detached
	return claim.Place{Branch: branch, Folder: c.prefix}
}

// pushes reports whether the checkout's commits go to an upstream that the last Tip has reached.
func (c *Checkout) pushes() bool { return c.upstream.remote != "" }

// Claims implements repo.Branch. A checkout has claims of its own, and those of its upstream.
func (c *Checkout) Claims(ctx context.Context) ([]*pawlv1.Claim, error) {
	place := c.place(ctx)
	if place.Branch == "" {
		return nil, nil
	}
	local, remote, err := c.claimRefs(ctx, place)
	maps.Copy(local, remote)
	return place.Find(local), err
}

// claimRefs returns commits by ref, for the checkout and for its upstream.
func (c *Checkout) claimRefs(ctx context.Context, place claim.Place) (local, remote map[string]string, _ error) {
	listing, err := c.git.Run(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", place.Prefix())
	local = parseRefs(listing)
	switch {
	case err != nil:
	case c.pushes():
		remote, err = c.remoteClaimRefs(ctx, c.upstream.remote, place, c.patience)
	case c.isSingleCommand:
		// The user is likely to push what is committed here. A local commit must work offline too, and then
		// the trailers in the history still show an installation.
		name, _ := c.git.Run(ctx, "config", "branch."+place.Branch+".remote") // a branch need not have one
		remote, _ = c.remoteClaimRefs(ctx, cmp.Or(name, "origin"), place, min(c.patience, offlinePatience))
	}
	return local, remote, err
}

// offlinePatience bounds the wait for a remote that the command does not push to.
const offlinePatience = 5 * time.Second

func (c *Checkout) remoteClaimRefs(
	ctx context.Context, remote string, place claim.Place, patience time.Duration,
) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	listing, err := c.git.Run(ctx, "ls-remote", "--", remote, place.Prefix()+"*")
	return parseRefs(listing), err
}

func parseRefs(listing string) map[string]string {
	refs := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		if commit, ref, isRef := strings.Cut(line, "\t"); isRef {
			refs[ref] = commit
		}
	}
	return refs
}

// Claim implements repo.Branch. The claim goes where the commits go: to the upstream, or else into the checkout.
func (c *Checkout) Claim(ctx context.Context, own *pawlv1.Claim, replaced []*pawlv1.Claim, now time.Time) error {
	place := c.place(ctx)
	if place.Branch == "" {
		return nil
	}
	local, remote, err := c.claimRefs(ctx, place)
	if err != nil {
		return err
	}
	commit, err := c.claimCommit(ctx, now)
	if err != nil {
		return err
	}
	// A ref with no commit is deleted.
	localUpdates := map[string]string{}
	remoteUpdates := map[string]string{}
	for _, old := range replaced {
		if local[old.GetRef()] != "" {
			localUpdates[old.GetRef()] = ""
		}
		if c.pushes() && remote[old.GetRef()] != "" {
			remoteUpdates[old.GetRef()] = ""
		}
	}
	if c.pushes() {
		remoteUpdates[place.Ref(own)] = commit
	} else {
		localUpdates[place.Ref(own)] = commit
	}
	if err := c.pushRefs(ctx, remoteUpdates, remote); err != nil {
		return err
	}
	return c.updateRefs(ctx, localUpdates)
}

// claimCommit makes a commit with no files and no parent.
func (c *Checkout) claimCommit(ctx context.Context, now time.Time) (string, error) {
	git := gitcmd.Git{Dir: c.git.Dir}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		git.Env = append(git.Env,
			role+"_NAME="+cmp.Or(c.author.Name, config.DefaultAuthor.Name),
			role+"_EMAIL="+cmp.Or(c.author.Email, config.DefaultAuthor.Email),
			role+"_DATE="+now.Format(time.RFC3339))
	}
	emptyTree, err := git.Run(ctx, "mktree")
	if err != nil {
		return "", err
	}
	return git.Feed(ctx, claim.Message(), "commit-tree", emptyTree)
}

func (c *Checkout) pushRefs(ctx context.Context, updates, before map[string]string) error {
	if len(updates) == 0 {
		return nil
	}
	args := []string{"push", "--quiet", "--no-follow-tags", c.upstream.remote}
	for ref, commit := range updates {
		args = append(args, "--force-with-lease="+ref+":"+before[ref], commit+":"+ref)
	}
	if _, err := c.patiently().Run(ctx, args...); err != nil {
		return &git.RefusedError{Reason: err.Error()}
	}
	return nil
}

func (c *Checkout) updateRefs(ctx context.Context, updates map[string]string) error {
	var commands strings.Builder
	for ref, commit := range updates {
		if commit == "" {
			commands.WriteString("delete " + ref + "\n")
		} else {
			commands.WriteString("update " + ref + " " + commit + "\n")
		}
	}
	_, err := c.git.Feed(ctx, commands.String(), "update-ref", "--stdin")
	return err
}
