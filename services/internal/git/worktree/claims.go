package worktree

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
)

// optionalRemoteTimeout limits the wait for a remote that the command does not push to.
const optionalRemoteTimeout = 5 * time.Second

// claimPlace returns the place whose claims affect this command. The place has no Branch if no claim does.
func (c *Checkout) claimPlace(ctx context.Context) claim.Place {
	// Only a command that commits needs to know about other writers.
	if !c.inGit || !c.readsHead {
		return claim.Place{}
	}
	branch, _ := c.git.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // it fails if HEAD is detached
	return claim.Place{Branch: branch, Folder: c.prefix}
}

// pushes reports whether the checkout's commits go to an upstream that the last call to Tip reached.
func (c *Checkout) pushes() bool { return c.upstream.remote != "" }

// Claims implements git.Branch. It returns the claims in the checkout, and the claims on the checkout's remote.
func (c *Checkout) Claims(ctx context.Context) ([]*pawlv1.Claim, error) {
	place := c.claimPlace(ctx)
	if place.Branch == "" {
		return nil, nil
	}
	local, remote, err := c.claimRefs(ctx, place)
	maps.Copy(local, remote)
	return place.Find(local), err
}

// claimRefs returns the refs of the claims in the checkout and on its remote, as maps from refs to commits.
func (c *Checkout) claimRefs(ctx context.Context, place claim.Place) (local, remote map[string]string, _ error) {
	listing, err := c.git.Run(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", place.Prefix())
	local = parseRefs(listing)
	if err != nil {
		return local, nil, err
	}
	if c.pushes() {
		remote, err = c.remoteClaimRefs(ctx, c.upstream.remote, place, c.timeout)
		return local, remote, err
	}
	if c.alwaysChecksRemoteClaims {
		name, _ := c.git.Run(ctx, "config", "branch."+place.Branch+".remote") // a branch need not have a remote
		// A failure is ignored, because a local commit must work offline too. The trailers in the history still
		// reveal a running installation.
		remote, _ = c.remoteClaimRefs(ctx, cmp.Or(name, "origin"), place, min(c.timeout, optionalRemoteTimeout))
	}
	return local, remote, nil
}

func (c *Checkout) remoteClaimRefs(
	ctx context.Context, remote string, place claim.Place, timeout time.Duration,
) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	listing, err := c.git.Run(ctx, "ls-remote", "--", remote, place.Prefix()+"*")
	return parseRefs(listing), err
}

// parseRefs turns lines of "COMMIT<tab>REF" into a map from refs to commits.
func parseRefs(listing string) map[string]string {
	refs := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		if commit, ref, isRef := strings.Cut(line, "\t"); isRef {
			refs[ref] = commit
		}
	}
	return refs
}

// Claim implements git.Branch. The claim goes where the commits go: to the upstream, or else into the checkout.
func (c *Checkout) Claim(ctx context.Context, ours *pawlv1.Claim, replaced []*pawlv1.Claim, now time.Time) error {
	place := c.claimPlace(ctx)
	if place.Branch == "" {
		return nil
	}
	local, remote, err := c.claimRefs(ctx, place)
	if err != nil {
		return err
	}
	commit, err := c.createClaimCommit(ctx, now)
	if err != nil {
		return err
	}
	// These map refs to their new commits. An empty commit deletes the ref.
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
		remoteUpdates[place.Ref(ours)] = commit
	} else {
		localUpdates[place.Ref(ours)] = commit
	}
	if err := c.pushRefs(ctx, remoteUpdates, remote); err != nil {
		return err
	}
	return c.updateLocalRefs(ctx, localUpdates)
}

// createClaimCommit creates a commit with no files and no parent, and returns its hash.
func (c *Checkout) createClaimCommit(ctx context.Context, now time.Time) (string, error) {
	date := now.Format(time.RFC3339)
	asPawl := gitcmd.Git{
		Dir: c.git.Dir,
		Env: append(authorEnv(c.author), "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date),
	}
	emptyTree, err := asPawl.Run(ctx, "mktree")
	if err != nil {
		return "", err
	}
	return asPawl.RunWithInput(ctx, claim.Message(), "commit-tree", emptyTree)
}

// pushRefs applies updates to the upstream. Each ref must still be at the commit that expected has for it.
func (c *Checkout) pushRefs(ctx context.Context, updates, expected map[string]string) error {
	if len(updates) == 0 {
		return nil
	}
	args := []string{"push", "--quiet", "--no-follow-tags", c.upstream.remote}
	for ref, commit := range updates {
		args = append(args, "--force-with-lease="+ref+":"+expected[ref], commit+":"+ref)
	}
	if _, err := c.gitWithTimeout().Run(ctx, args...); err != nil {
		return &git.RefusedError{Reason: err.Error()}
	}
	return nil
}

// updateLocalRefs applies updates to the checkout, in one transaction.
func (c *Checkout) updateLocalRefs(ctx context.Context, updates map[string]string) error {
	var commands strings.Builder
	for ref, commit := range updates {
		if commit == "" {
			commands.WriteString("delete " + ref + "\n")
		} else {
			commands.WriteString("update " + ref + " " + commit + "\n")
		}
	}
	_, err := c.git.RunWithInput(ctx, commands.String(), "update-ref", "--stdin")
	return err
}
