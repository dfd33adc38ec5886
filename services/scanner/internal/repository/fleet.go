package repository

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Fleet is a root with its members, as they were read together. Most fleets have no members.
type Fleet struct {
	Root config.Target
	// Revision is the root's commit, or "" for its tip.
	Revision string
	Members  []*pawlv1.Member
}

// StoredFleet returns the fleet that a repository belongs to, as the last scan left it on the bus.
func (s *Set) StoredFleet(ctx context.Context, target config.Target) (Fleet, error) {
	if len(s.Targets) == 1 {
		return Fleet{Root: target}, nil
	}
	head, err := bus.Inventories.Get(ctx, s.Bus, target.Repository.GetId())
	if root, isMember := Find(s.Targets, head.GetRootId()); isMember {
		target = root
		head, err = bus.Inventories.Get(ctx, s.Bus, root.Repository.GetId())
	}
	return Fleet{Root: target, Revision: head.GetRevision(), Members: head.GetMembers()}, err
}

// AsIn returns the fleet with the members' commits that an inventory of it has.
func (f Fleet) AsIn(found *pawlv1.Inventory) Fleet {
	members := f.Members
	f.Members = nil
	for _, mounted := range found.GetMembers() {
		f.Members = append(f.Members, &pawlv1.Member{
			Repository: &pawlv1.Repository{Id: mounted.GetRepositoryId(), Name: mounted.GetName()},
			Revision:   mounted.GetRevision(),
			SharedWith: findMember(members, mounted.GetRepositoryId()).GetSharedWith(),
		})
	}
	for _, member := range members {
		if member.GetError() != "" && findMember(f.Members, member.GetRepository().GetId()) == nil {
			f.Members = append(f.Members, member)
		}
	}
	return f
}

// findMember returns the member that has a repository id, or nil.
func findMember(members []*pawlv1.Member, id string) *pawlv1.Member {
	for _, member := range members {
		if member.GetRepository().GetId() == id {
			return member
		}
	}
	return nil
}

// WithRoots returns the targets, and after them the roots of the fleets that they are members of.
func WithRoots(view *bus.View, targets, all []config.Target) []config.Target {
	extended := slices.Clone(targets)
	for _, root := range all {
		if _, isIncluded := Find(targets, root.Repository.GetId()); isIncluded {
			continue
		}
		members := bus.Inventories.FromView(view, root.Repository.GetId()).GetMembers()
		isMember := func(target config.Target) bool {
			id := target.Repository.GetId()
			isOwned := bus.Inventories.FromView(view, id).GetRootId() == root.Repository.GetId()
			return isOwned || findMember(members, id) != nil
		}
		if slices.ContainsFunc(targets, isMember) {
			extended = append(extended, root)
		}
	}
	return extended
}

// candidates returns the repositories that a fleet's sources may name: every target other than the root's branches.
func (s *Set) candidates(ctx context.Context, fleet Fleet) []gitops.Member {
	if len(s.Targets) == 1 {
		return nil
	}
	own := s.identity(ctx, fleet.Root)
	var candidates []gitops.Member
	for _, target := range s.Targets {
		identity := s.identity(ctx, target)
		isGivenTwin := target.IsGiven && target.Repository != fleet.Root.Repository
		if identity.SharesURL(own) {
			if !isGivenTwin {
				continue
			}
			// No source may name the root's twin, so that the user is told that --with has no effect.
			identity = gitops.Identity{IsGiven: true}
		}
		candidate := gitops.Member{
			ID:           target.Repository.GetId(),
			Name:         target.Repository.GetName(),
			Identity:     identity,
			ListedBranch: target.Repository.GetBranch(),
		}
		member := findMember(fleet.Members, candidate.ID)
		candidate.Error = member.GetError()
		candidate.WhyUnwritable = whyUnwritable(target, member.GetSharedWith())
		if member != nil && target.Directory != "" {
			// This fails outside git, where there is no branch.
			candidate.CheckedOut, _ = gitcmd.Git{Dir: target.Directory}.Run(ctx, "branch", "--show-current")
		}
		candidates = append(candidates, candidate)
	}
	return candidates
}

// whyUnwritable says why a member that also feeds the clusters of some other roots is not updated, or returns "".
func whyUnwritable(member config.Target, otherRoots []string) string {
	name := member.Repository.GetName()
	switch {
	case len(otherRoots) == 0:
		return ""
	case !member.IsRoot && slices.Contains(otherRoots, name):
		return fmt.Sprintf("Flux is also bootstrapped from the repository %s, into clusters that this fleet's "+
			"policy does not cover; if it is a fleet of its own, give it root: true in the configuration", name)
	}
	return fmt.Sprintf("the repository %s also feeds the clusters of %s, which this fleet's policy does not cover",
		name, text.List(otherRoots, 3))
}

// identity returns what sources are compared with, to tell whether they name a target.
func (s *Set) identity(ctx context.Context, target config.Target) gitops.Identity {
	return s.identities.Get(target.Repository.GetId(), func() gitops.Identity {
		url := target.Repository.GetUrl()
		identity := gitops.Identity{
			URLs:      []string{url},
			LocalName: strings.TrimSuffix(path.Base(strings.TrimSuffix(url, "/.git")), ".git"),
			IsGiven:   target.IsGiven,
		}
		if target.Directory != "" {
			identity.URLs = append(identity.URLs, remotesOf(context.WithoutCancel(ctx), target.Directory)...)
		}
		return identity
	})
}

// remotesOf returns the URLs of a checkout's remotes. A folder inside a checkout is not that repository, and has none.
func remotesOf(ctx context.Context, dir string) []string {
	checkout := gitcmd.Git{Dir: dir}
	if prefix, err := checkout.Run(ctx, "rev-parse", "--show-prefix"); err != nil || prefix != "" {
		return nil
	}
	listing, _ := checkout.Run(ctx, "config", "--get-regexp", `^remote\..*\.url$`) // this fails without a remote
	var urls []string
	for line := range strings.Lines(listing) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}

// OpenFleet is a fleet whose repositories are open, apart from one that the caller reads itself.
type OpenFleet struct {
	// own is the name of the caller's repository, or "" if that is the root.
	own        string
	candidates []gitops.Member
	// trees is keyed by the member's name, which is "" for the root.
	trees    map[string]git.Tree
	branches []git.Branch
}

// OpenOthers opens every repository of a fleet except own, each at the commit that the fleet has. purpose names the
// clones, so that jobs of different kinds do not wait for each other. The caller must close the result.
func (s *Set) OpenOthers(ctx context.Context, fleet Fleet, own config.Target, purpose string) (*OpenFleet, error) {
	opened := &OpenFleet{trees: map[string]git.Tree{}}
	if len(fleet.Members) == 0 {
		return opened, nil
	}
	opened.candidates = s.candidates(ctx, fleet)
	root := &pawlv1.Member{Repository: fleet.Root.Repository, Revision: fleet.Revision}
	for _, member := range append([]*pawlv1.Member{root}, fleet.Members...) {
		name := member.GetRepository().GetName()
		if member == root {
			name = ""
		}
		target, isConfigured := Find(s.Targets, member.GetRepository().GetId())
		if target.Repository == own.Repository {
			opened.own = name
			continue
		}
		if !isConfigured || member.GetError() != "" {
			continue
		}
		branch, err := s.openBeside(ctx, own, target, purpose, runmode.CommitOnly)
		if err == nil {
			opened.branches = append(opened.branches, branch)
			opened.trees[name], err = treeAt(ctx, branch, target, member.GetRevision())
		}
		if err != nil {
			opened.Close()
			return nil, fmt.Errorf("the repository %s cannot be read: %w", target.Repository.GetName(), err)
		}
	}
	return opened, nil
}

// With returns the fleet's files, given those of the caller's own repository.
func (o *OpenFleet) With(own git.Tree) git.Tree {
	o.trees[o.own] = own
	return mount.New(o.trees[""], o.candidates, o.trees)
}

// Close closes the repositories. Their trees cannot be read afterwards.
func (o *OpenFleet) Close() {
	for _, branch := range o.branches {
		_ = branch.Close()
	}
}

// openBeside opens target, with target's own credentials, for a job that has own open. The clone belongs to that pair
// of repositories, so two jobs can never each hold a clone that the other needs.
func (s *Set) openBeside(
	ctx context.Context, own, target config.Target, purpose string, writes runmode.Checkout,
) (git.Branch, error) {
	opener := s.Opener
	opener.Writes = writes
	if target.Directory != "" {
		return opener.Branch(ctx, target)
	}
	clone, err := opener.Clone(ctx, target, own.Repository.GetId()+"-"+target.Repository.GetId()+purpose)
	if err != nil {
		return nil, err
	}
	return clone, nil
}

// treeAt returns a repository's files at a commit, or at its tip if revision is "". A directory is read as it is,
// because its inventory may have uncommitted edits.
func treeAt(ctx context.Context, branch git.Branch, target config.Target, revision string) (git.Tree, error) {
	tree, err := branch.Tip(ctx)
	if err != nil || target.Directory != "" || revision == "" || tree.Revision() == revision {
		return tree, err
	}
	return branch.At(ctx, git.Revision{Name: tree.Branch(), Commit: revision})
}

// memberTip is one reading of a member's tip.
type memberTip struct {
	member *pawlv1.Member
	// branch and tree are nil if the member has an error.
	branch git.Branch
	tree   git.Tree
}

// readMemberTip fetches a member of root's fleet. If that fails, the result's member has the reason.
func (s *Set) readMemberTip(ctx context.Context, root config.Target, wanted *pawlv1.Member) memberTip {
	target, _ := Find(s.Targets, wanted.GetRepository().GetId())
	member := &pawlv1.Member{Repository: target.Repository, SharedWith: wanted.GetSharedWith()}
	branch, err := s.openBeside(ctx, root, target, "", s.Opener.Writes)
	if err != nil {
		member.Error = text.Line(err.Error())
		return memberTip{member: member}
	}
	tree, err := s.tip(ctx, target, branch)
	if err == nil {
		err = inventory.CheckMember(tree)
	}
	if err == nil {
		member.Claims, err = branch.Claims(ctx)
	}
	if err != nil {
		_ = branch.Close()
		member.Error = text.Line(err.Error())
		return memberTip{member: member}
	}
	member.Revision = tree.Revision()
	return memberTip{member: member, branch: branch, tree: tree}
}

// tip returns a branch's tip. Reading a checkout may fast-forward it, which two fleets must not do at once.
func (s *Set) tip(ctx context.Context, target config.Target, branch git.Branch) (git.Tree, error) {
	if target.Directory != "" && len(s.Targets) > 1 {
		defer s.checkouts.lock(target.Repository.GetId())()
	}
	return branch.Tip(ctx)
}
