package history

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Reader reads the history of one fleet, and caches what it finds.
type Reader struct {
	// Fleet builds old commits. It must not be shared with the code that reads the tip, because it caches the trees
	// that it is given.
	Fleet *inventory.Reader
	// Cache holds the index in the file Name, and the results of builds in the folder "builds".
	Cache cache.Dir
	Name  string

	mutex sync.Mutex
	// indexes has the index of each repository, by the name of its file.
	indexes map[string]*index
	builds  buildCache
	// lowerings are those of the most recent complete answer that covers any release.
	lowerings atomic.Pointer[[]*pawlv1.Move]
}

// Query is a history request, together with the stored messages that the request refers to.
type Query struct {
	Request *pawlv1.HistoryRequest
	// Tip is the inventory at the requested revision.
	Tip *pawlv1.Inventory
	// Log may be nil.
	Log *pawlv1.BranchLog
	Now time.Time
	// Members are the fleet's other repositories. Candidates are all the repositories that its sources may name.
	Members    []MemberStore
	Candidates []gitops.Member
}

// Read finds the moves of the requested releases.
func (r *Reader) Read(ctx context.Context, store git.Store, q Query) (*pawlv1.History, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	parts, err := r.listParts(ctx, store, q)
	if err != nil {
		return nil, err
	}
	answer := &pawlv1.History{Answered: proto.CloneOf(q.Request)}
	answer.Store = parts[0].newestStore()
	for i, member := range q.Members {
		if store := parts[i+1].newestStore(); store != "" {
			if answer.MemberStores == nil {
				answer.MemberStores = map[string]string{}
			}
			answer.MemberStores[member.ID] = store
		}
	}
	answer.Shallow = slices.ContainsFunc(parts, func(p *part) bool { return p.isShallow })
	releases := answer.GetAnswered().GetReleases()
	if len(releases) == 0 {
		return answer, nil
	}

	answer.Commits = listRecentCommits(parts, q.Tip)
	err = r.findMoves(ctx, parts, releases, q)
	// The index may list commits that a checkout has since dropped by becoming shallow.
	if errors.Is(err, git.ErrShallow) {
		answer.Shallow = true
		return answer, nil
	}
	var commits []*commit
	for _, p := range slices.Backward(parts) {
		p.describeMoves(releases)
		commits = append(commits, p.commits...)
	}
	addRewrittenMoves(releases, commits, q.Log)
	if err == nil {
		r.lowerings.Store(new(Lowerings(answer)))
	}
	return answer, err
}

// LatestLowerings returns the lowerings in the most recent complete answer that covers any release. It does not wait
// for a running Read.
func (r *Reader) LatestLowerings() []*pawlv1.Move {
	if latest := r.lowerings.Load(); latest != nil {
		return *latest
	}
	return nil
}

// Save writes the indexes to disk for the next process.
func (r *Reader) Save() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var errs []error
	for file, x := range r.indexes {
		errs = append(errs, x.save(r.Cache, file))
	}
	return errors.Join(errs...)
}

// findMoves sets the moves of each release: it outlines the commits, selects events, and replays them.
func (r *Reader) findMoves(ctx context.Context, parts []*part, releases []*pawlv1.ReleaseHistory, q Query) error {
	for _, p := range parts {
		if err := p.index.outlineCommits(ctx, p.repo, p.commits); err != nil {
			return err
		}
	}
	fleet := interleave(parts, q.Candidates)
	commits := fleet.commits
	tip := q.Tip

	tracks := groupIntoTracks(releases, tip)
	changes := newTimeline(fleet)
	for _, t := range tracks {
		t.selectEvents(changes)
	}

	rules, _ := policy.ParseFile(tip.GetPolicyFile())
	if rules == nil {
		rules = &policy.File{}
	}
	r.builds.startRead(r.Fleet, r.Cache, fleet, rules)
	defer r.builds.endRead()
	// A build reuses the files that the previous build parsed, so the builds of all tracks run in commit order.
	for _, position := range commitsToBuild(tracks) {
		if _, err := r.builds.deployments(ctx, commits[position].Tree); err != nil {
			return err
		}
	}
	for _, t := range tracks {
		if err := newReplay(t, commits, &r.builds).run(ctx); err != nil {
			return err
		}
	}
	return nil
}
