// Package history finds when each cluster got and lost the versions of a release or an image.
//
// Only a build of the fleet tells for sure what a commit did, and building every commit is too slow. So the work
// goes in three steps:
//
//  1. The index holds, for each commit, how the outlines of its files changed. See package outline.
//  2. A track picks the commits that concern one chart or image, and marks those during which git held a version
//     that is high enough to matter. Most tracks have no such commit, and end here.
//  3. A replay follows the track through the marked commits. It builds those that change structure, and reads the
//     moves of the others from their edits.
package history

import (
	"cmp"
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

// Reader reads one repository's history, and remembers what it has found.
type Reader struct {
	// Fleet must be its own, as it is given old trees.
	Fleet *inventory.Reader
	// Cache keeps the index under Name, and the results of builds beside it.
	Cache cache.Dir
	Name  string

	mutex  sync.Mutex
	index  index
	builds builds
	latest atomic.Pointer[pawlv1.History]
}

// Question is a want, with the stored messages that it names.
type Question struct {
	Want *pawlv1.HistoryRequest
	Tip  *pawlv1.Inventory
	// Log may be nil.
	Log *pawlv1.BranchLog
	Now time.Time
}

// Read answers a question about the lineages of an inventory.
func (r *Reader) Read(ctx context.Context, store git.Store, q Question) (*pawlv1.History, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	log := &gitlog.Reader{Store: store}
	r.index.load(r.Cache, r.Name)
	line, isShallow, err := r.index.walk(ctx, log, q.Want.GetRevision())
	if err != nil {
		return nil, err
	}
	history := &pawlv1.History{Answered: proto.CloneOf(q.Want), Shallow: isShallow}
	for _, c := range line {
		history.Store = cmp.Or(c.Store, history.GetStore())
	}
	lineages := history.GetAnswered().GetReleases()
	if len(lineages) == 0 {
		return history, nil
	}
	err = r.findMoves(ctx, log, line, lineages, q.Tip)
	// What is remembered of a checkout may reach further back than it now does.
	if errors.Is(err, git.ErrShallow) {
		history.Shallow = true
		return history, nil
	}
	addLanding(lineages, line, q.Log, q.Now)
	addRewritten(lineages, line, q.Log)
	if err == nil {
		r.latest.Store(history)
	}
	return history, err
}

// Latest returns the last answer about any lineages, or nil. It does not wait for a Read.
func (r *Reader) Latest() *pawlv1.History { return r.latest.Load() }

func (r *Reader) findMoves(
	ctx context.Context, git *gitlog.Reader, line []*commit, lineages []*pawlv1.ReleaseHistory, tip *pawlv1.Inventory,
) error {
	if err := r.index.compare(ctx, git, line); err != nil {
		return err
	}
	rules, _ := policy.ParseFile(tip.GetPolicyFile())
	r.builds.begin(r.Fleet, r.Cache, git, cmp.Or(rules, &policy.File{}))
	tracks := tracksOf(lineages, tip)
	changes := newTimeline(line)
	for _, t := range tracks {
		t.findEvents(changes)
	}
	// A build reuses what the one before it parsed, so the oldest goes first.
	for _, at := range plannedBuilds(tracks) {
		if _, err := r.builds.of(ctx, line[at].Tree); err != nil {
			return err
		}
	}
	for _, t := range tracks {
		replay := &replay{track: t, line: line, builds: &r.builds, at: -1}
		if err := replay.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Save keeps the index for the next process.
func (r *Reader) Save() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.index.save(r.Cache, r.Name)
}

// positions returns each commit's place in the line.
func positions(line []*commit) map[string]int {
	at := make(map[string]int, len(line))
	for i, c := range line {
		at[c.Hash] = i
	}
	return at
}
