package repository

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
)

// locks has a mutex for each repository id. The zero value is ready to use.
type locks struct {
	byID cache.Memo[string, *sync.Mutex]
}

func (l *locks) lock(id string) (unlock func()) {
	mutex := l.byID.Get(id, func() *sync.Mutex { return &sync.Mutex{} })
	mutex.Lock()
	return mutex.Unlock
}

// fleetFacts is what a build shows about the place of its repository among the others.
type fleetFacts struct {
	// members are the repositories that were mounted, or that could not be, sorted by name.
	members []*pawlv1.Member
	// named has the ids of the repositories that the build's sources name, whether or not they were mounted.
	named []string
	// bootstrapped has the names of the repositories from which Flux is bootstrapped. The root's name is "".
	bootstrapped []string
	// hasClusterFolders is true if the root has a folder named clusters.
	hasClusterFolders bool
	// mayHideSources is true if some part of the fleet could not be read, so that named may be incomplete.
	mayHideSources bool
}

// mountedTip is the tip of a root, with the tips of its members.
type mountedTip struct {
	tree git.Tree
	tips []memberTip
	// key is equal for two readings of the same members at the same commits.
	key string
	// hasDirectory is true if a member is a directory, whose files can change without a commit.
	hasDirectory bool
}

// mountTips fetches the members of a fleet, and mounts them in the root's tree. The caller must close the result.
func (s *Set) mountTips(ctx context.Context, fleet Fleet, root git.Tree) mountedTip {
	mounted := mountedTip{tips: make([]memberTip, len(fleet.Members))}
	var fetches sync.WaitGroup
	for i, member := range fleet.Members {
		fetches.Go(func() { mounted.tips[i] = s.readMemberTip(ctx, fleet.Root, member) })
	}
	fetches.Wait()

	fleet.Members = mounted.members()
	trees := map[string]git.Tree{}
	for _, tip := range mounted.tips {
		member := tip.member
		target, _ := Find(s.Targets, member.GetRepository().GetId())
		trees[target.Repository.GetName()] = tip.tree
		mounted.hasDirectory = mounted.hasDirectory || target.Directory != ""
		mounted.key += fmt.Sprintf("%q", append(
			[]string{target.Repository.GetId(), member.GetRevision(), member.GetError()}, member.GetSharedWith()...))
	}
	mounted.tree = mount.New(root, s.candidates(ctx, fleet), trees)
	return mounted
}

// WithFleetTip fetches a fleet's repositories, and calls read with the tree of their tips.
func (s *Set) WithFleetTip(ctx context.Context, fleet Fleet, read func(context.Context, git.Tree) error) error {
	return s.WithTip(ctx, fleet.Root, func(ctx context.Context, _ git.Branch, root git.Tree) error {
		mounted := s.mountTips(ctx, fleet, root)
		defer mounted.close()
		return read(ctx, mounted.tree)
	})
}

func (m mountedTip) members() []*pawlv1.Member {
	return lists.Map(m.tips, func(tip memberTip) *pawlv1.Member { return tip.member })
}

func (m mountedTip) close() {
	for _, tip := range m.tips {
		if tip.branch != nil {
			_ = tip.branch.Close()
		}
	}
}

var (
	bootstrapFile = regexp.MustCompile(`(^|/)flux-system/gotk-sync\.yaml$|^clusters/.+/flux-system/`)
	clusterFile   = regexp.MustCompile(`(^|/)clusters/`)
)

// factsOf returns what the reading of a fleet's tree has shown. The caller adds the members.
func factsOf(tree git.Tree, found *pawlv1.Inventory) fleetFacts {
	members := mount.MembersOf(tree)
	if members == nil {
		// Only the repository's own branches are listed, and none of them can be its root.
		return fleetFacts{hasClusterFolders: true}
	}
	isError := func(p *pawlv1.Problem) bool { return p.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR }
	facts := fleetFacts{named: members.Named(), mayHideSources: slices.ContainsFunc(found.GetProblems(), isError)}
	for _, file := range found.GetFiles() {
		member, name := repopath.Split(file.GetPath())
		if bootstrapFile.MatchString(name) {
			facts.bootstrapped = append(facts.bootstrapped, member)
		}
		if member == "" && !facts.hasClusterFolders {
			facts.hasClusterFolders = clusterFile.MatchString(name)
		}
	}
	facts.bootstrapped = lists.Set(facts.bootstrapped)
	return facts
}

// warnOfUnnamed adds a warning for each repository that --with has added and that no source names.
func (s *Set) warnOfUnnamed(found *pawlv1.Inventory, members []*pawlv1.Member, named []string) {
	for _, member := range members {
		target, _ := Find(s.Targets, member.GetRepository().GetId())
		if !target.IsGiven || slices.Contains(named, target.Repository.GetId()) {
			continue
		}
		message := "no Flux source of the fleet names " + target.Repository.GetName() + ", so --with has no effect"
		if member.GetError() != "" {
			message += "; it also cannot be read: " + member.GetError()
		}
		warning := problem.Warning(problem.At(policy.FileName, 1), message)
		found.Problems = problem.Sorted(append(slices.Clip(found.GetProblems()), warning))
	}
}

// buildFleet builds a repository's tip as the root of a fleet. Only a build shows which repositories the fleet names,
// so it starts from the previous members and builds again until it has mounted them all.
func (b *Builder) buildFleet(ctx context.Context, root config.Target, previous []*pawlv1.Member) (build, error) {
	ids := b.givenIDs(ctx, root)
	for _, member := range previous {
		ids = append(ids, member.GetRepository().GetId())
	}
	mayDrop := true
	for {
		fleet := b.fleetWith(ctx, root, ids, previous)
		result, err := b.buildTip(ctx, fleet)
		if err != nil {
			return build{}, err
		}
		// A member stays while the file that names it may be broken. Otherwise it would be decided alone.
		for _, member := range previous {
			if result.mayHideSources && !member.GetUnnamed() {
				result.named = append(slices.Clone(result.named), member.GetRepository().GetId())
			}
		}
		needed := slices.Concat(result.named, b.givenIDs(ctx, root))
		switch {
		case !lists.ContainsAll(lists.Set(ids), lists.Set(needed)):
			ids = append(ids, needed...)
		case mayDrop && !lists.ContainsAll(lists.Set(needed), lists.Set(ids)):
			ids = needed
			mayDrop = false
		default:
			for _, member := range result.members {
				member.Unnamed = !slices.Contains(result.named, member.GetRepository().GetId())
			}
			return result, nil
		}
	}
}

// givenIDs returns the ids of the repositories that --with adds to a root's fleet whether or not it names them.
func (b *Builder) givenIDs(ctx context.Context, root config.Target) []string {
	var ids []string
	if root.IsGiven || root.Repository == b.repositories.Targets[0].Repository {
		for _, candidate := range b.repositories.candidates(ctx, Fleet{Root: root}) {
			if candidate.IsGiven {
				ids = append(ids, candidate.ID)
			}
		}
	}
	return ids
}

// fleetWith returns a fleet that has the members with some ids. Each is shared as it is in previous.
func (b *Builder) fleetWith(ctx context.Context, root config.Target, ids []string, previous []*pawlv1.Member) Fleet {
	fleet := Fleet{Root: root}
	for _, candidate := range b.repositories.candidates(ctx, fleet) {
		if slices.Contains(ids, candidate.ID) {
			target, _ := Find(b.repositories.Targets, candidate.ID)
			shared := findMember(previous, candidate.ID).GetSharedWith()
			fleet.Members = append(fleet.Members, &pawlv1.Member{Repository: target.Repository, SharedWith: shared})
		}
	}
	slices.SortFunc(fleet.Members, func(a, b *pawlv1.Member) int {
		return cmp.Compare(a.GetRepository().GetName(), b.GetRepository().GetName())
	})
	return fleet
}
