package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitlog"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// MemberStore is the history of a member of a fleet, up to the commit that the fleet's inventory has.
type MemberStore struct {
	ID, Name, Revision string
	Store              git.Store
}

// part is the history of one of a fleet's repositories.
type part struct {
	// member is the repository's name, or "" for the root.
	member    string
	repo      *gitlog.Reader
	index     *index
	commits   []*commit
	isShallow bool
	// landings has the earliest time at which each commit can have reached the branch, in Unix seconds.
	landings []int64
}

// listParts lists the commits of the root, which comes first, and of each member.
func (r *Reader) listParts(ctx context.Context, store git.Store, q Query) ([]*part, error) {
	var parts []*part
	for _, source := range append([]MemberStore{{Revision: q.Request.GetRevision(), Store: store}}, q.Members...) {
		p := &part{member: source.Name, repo: &gitlog.Reader{Store: source.Store}, index: r.indexOf(source)}
		var err error
		p.commits, p.isShallow, err = p.index.listCommits(ctx, p.repo, source.Revision)
		if err != nil && p.member != "" {
			err = fmt.Errorf("in the repository %s: %w", p.member, err)
		}
		if err != nil {
			return nil, err
		}
		p.landings = earliestLandings(p.commits, LogOf(q.Log, p.member), q.Now)
		parts = append(parts, p)
	}
	return parts, nil
}

// newestStore returns the value of the part's newest Pawl-Store trailer, or "".
func (p *part) newestStore() string {
	for _, c := range slices.Backward(p.commits) {
		if c.Store != "" {
			return c.Store
		}
	}
	return ""
}

// indexOf returns the index of a repository, and loads it on first use.
func (r *Reader) indexOf(source MemberStore) *index {
	file := r.Name
	if source.ID != "" {
		file += "-" + source.ID
	}
	if r.indexes == nil {
		r.indexes = map[string]*index{}
	}
	if r.indexes[file] == nil {
		r.indexes[file] = &index{}
	}
	r.indexes[file].load(r.Cache, file)
	return r.indexes[file]
}

// fleetCommits is the commits of all a fleet's repositories as one branch, oldest first. The Tree of such a commit
// identifies the state of every repository after it.
type fleetCommits struct {
	commits    []*commit
	parts      []*part
	candidates []gitops.Member
	// trees has the tree object of each part, by the Tree of a commit. It is nil for a fleet without members.
	trees map[string][]string
}

// interleave orders the parts' outlined commits by when they reached their branches, and keeps each part's own order.
func interleave(parts []*part, candidates []gitops.Member) *fleetCommits {
	fleet := &fleetCommits{parts: parts, candidates: candidates}
	if len(parts) == 1 {
		fleet.commits = parts[0].commits
		return fleet
	}
	fleet.trees = map[string][]string{}
	next := make([]int, len(parts))
	trees := make([]string, len(parts))
	for i := earliestPart(parts, next); i >= 0; i = earliestPart(parts, next) {
		own := parts[i].commits[next[i]]
		next[i]++
		trees[i] = own.Tree
		joined := &commit{Hash: own.Hash, Time: own.Time, Files: slices.Clone(own.Files)}
		for k, file := range joined.Files {
			joined.Files[k].Path = repopath.Join(parts[i].member, file.Path)
		}
		// Nothing is deployed before the root has files.
		if trees[0] != "" {
			joined.Tree = text.HashID(trees...)
			fleet.trees[joined.Tree] = slices.Clone(trees)
		}
		fleet.commits = append(fleet.commits, joined)
	}
	return fleet
}

// earliestPart returns the part whose next commit landed first, or -1 if no part has commits left. On a tie a member
// comes before the root, because files are usually pushed before the source that deploys them.
func earliestPart(parts []*part, next []int) int {
	earliest := -1
	var earliestTime int64
	for i, p := range parts {
		if next[i] == len(p.commits) {
			continue
		}
		// The bound for the commit's successor includes the commit's own date, unless that is in the future.
		landed := max(p.landings[next[i]], min(p.commits[next[i]].Time, p.landings[next[i]+1]))
		if earliest < 0 || landed <= earliestTime {
			earliest = i
			earliestTime = landed
		}
	}
	return earliest
}

// files returns the fleet's files after a commit, given the commit's Tree.
func (f *fleetCommits) files(tree string) git.Tree {
	if f.trees == nil {
		return f.parts[0].repo.Files(tree)
	}
	hashes := f.trees[tree]
	members := map[string]git.Tree{}
	for i, p := range f.parts[1:] {
		members[p.member] = p.repo.Files(hashes[i+1])
	}
	return mount.New(f.parts[0].repo.Files(hashes[0]), f.candidates, members)
}

// key identifies what a build depends on in the repositories, apart from their trees.
func (f *fleetCommits) key() string {
	key := f.parts[0].repo.Branch
	for _, p := range f.parts[1:] {
		key += fmt.Sprintf(" %q %q", p.member, p.repo.Branch)
	}
	if f.trees != nil {
		key += fmt.Sprint(f.candidates)
	}
	return key
}
