package history

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitlog"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// Reader reads the history of one repository, and caches what it finds.
type Reader struct {
	// Fleet builds old commits. It must not be shared with the code that reads the tip, because it caches the trees
	// that it is given.
	Fleet *inventory.Reader
	// Cache holds the index in the file Name, and the results of builds in the folder "builds".
	Cache cache.Dir
	Name  string

	mutex  sync.Mutex
	index  index
	builds buildCache
	latest atomic.Pointer[pawlv1.History]
}

// Query is a history request, together with the stored messages that the request refers to.
type Query struct {
	Request *pawlv1.HistoryRequest
	// Tip is the inventory at the requested revision.
	Tip *pawlv1.Inventory
	// Log may be nil.
	Log *pawlv1.BranchLog
	Now time.Time
}

// Read finds the moves of the requested releases.
func (r *Reader) Read(ctx context.Context, store git.Store, q Query) (*pawlv1.History, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	repo := &gitlog.Reader{Store: store}
	r.index.load(r.Cache, r.Name)
	commits, isShallow, err := r.index.listCommits(ctx, repo, q.Request.GetRevision())
	if err != nil {
		return nil, err
	}
	answer := &pawlv1.History{Answered: proto.CloneOf(q.Request), Shallow: isShallow}
	for _, c := range commits {
		if c.Store != "" {
			answer.Store = c.Store
		}
	}
	releases := answer.GetAnswered().GetReleases()
	if len(releases) == 0 {
		return answer, nil
	}

	err = r.findMoves(ctx, repo, commits, releases, q.Tip)
	// The index may list commits that a checkout has since dropped by becoming shallow.
	if errors.Is(err, git.ErrShallow) {
		answer.Shallow = true
		return answer, nil
	}
	addLandingTimes(releases, commits, q.Log, q.Now)
	addRewrittenMoves(releases, commits, q.Log)
	if err == nil {
		r.latest.Store(answer)
	}
	return answer, err
}

// Latest returns the most recent complete answer that covers any release, or nil. It does not wait for a running Read.
func (r *Reader) Latest() *pawlv1.History { return r.latest.Load() }

// Save writes the index to disk for the next process.
func (r *Reader) Save() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.index.save(r.Cache, r.Name)
}

// findMoves sets the moves of each release: it outlines the commits, selects events, and replays them.
func (r *Reader) findMoves(
	ctx context.Context,
	repo *gitlog.Reader,
	commits []*commit,
	releases []*pawlv1.ReleaseHistory,
	tip *pawlv1.Inventory,
) error {
	if err := r.index.outlineCommits(ctx, repo, commits); err != nil {
		return err
	}

	tracks := groupIntoTracks(releases, tip)
	changes := newTimeline(commits)
	for _, t := range tracks {
		t.selectEvents(changes)
	}

	rules, _ := policy.ParseFile(tip.GetPolicyFile())
	if rules == nil {
		rules = &policy.File{}
	}
	r.builds.startRead(r.Fleet, r.Cache, repo, rules)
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
