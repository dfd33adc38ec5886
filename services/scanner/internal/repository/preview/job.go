// Package preview answers the policy-engine's head checks: it builds the inventory that merging a commit into the base
// branch would give. The commit's files are untrusted, so a build here downloads nothing but the commit.
package preview

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

// Job serves the bus.PreviewMerges queue. It has its own clones and readers, so it never keeps the read of a
// repository's tip waiting.
type Job struct {
	bus          *bus.Bus
	repositories *repository.Set
	log          *slog.Logger

	mutex sync.Mutex
	// readers has the readers of the repositories that have head checks.
	readers map[readerID]*inventory.Reader
}

// readerID tells apart a repository's reader for Pawl's own pull requests and its reader for other people's.
type readerID struct {
	repositoryID string
	isForComment bool
}

// NewJob returns a Job for some repositories.
func NewJob(b *bus.Bus, repositories *repository.Set, log *slog.Logger) *Job {
	return &Job{bus: b, repositories: repositories, log: log, readers: map[readerID]*inventory.Reader{}}
}

// Run makes a repository's previews match its head checks. It stores each preview as soon as it is built.
func (j *Job) Run(ctx context.Context, repositoryID string) error {
	target, isConfigured := repository.Find(j.repositories.Targets, repositoryID)
	if !isConfigured {
		return nil
	}
	for {
		checks, checksErr := bus.HeadChecks.Get(ctx, j.bus, repositoryID)
		latest, latestErr := bus.Inventories.Get(ctx, j.bus, repositoryID)
		stored, storedErr := bus.MergePreviews.Get(ctx, j.bus, repositoryID)
		if err := errors.Join(checksErr, latestErr, storedErr); err != nil {
			return err
		}
		previews, unanswered := match(checks, stored, latest.GetSweep())
		if len(unanswered) > 0 {
			built := j.preview(ctx, target, unanswered[0], latest.GetSweep())
			previews = append(previews, built)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		_, err := bus.MergePreviews.Update(ctx, j.bus, repositoryID, func(record *pawlv1.MergePreviews) {
			record.Previews = previews
		})
		if len(previews) == 0 {
			j.dropReaders(repositoryID)
		}
		if err != nil || len(unanswered) <= 1 {
			return err
		}
	}
}

// match returns the stored previews that some head check still needs, and the merges that have no preview.
func match(
	checks *pawlv1.HeadChecks, stored *pawlv1.MergePreviews, generation uint64,
) (needed []*pawlv1.MergePreview, unanswered []*pawlv1.Merge) {
	for _, check := range checks.GetChecks() {
		if preview := bus.FindMergePreview(stored, check.GetMerge(), generation); preview != nil {
			needed = append(needed, preview)
		} else {
			unanswered = append(unanswered, check.GetMerge())
		}
	}
	return needed, unanswered
}

// preview returns the answer for a merge. If the merge cannot be built, the answer has the reason.
func (j *Job) preview(
	ctx context.Context, target config.Target, merge *pawlv1.Merge, generation uint64,
) *pawlv1.MergePreview {
	preview, err := j.build(ctx, target, merge)
	if err == nil {
		return preview
	}
	preview = &pawlv1.MergePreview{Merge: merge, Error: text.Line(err.Error())}
	_, isUnmergeable := errors.AsType[*git.UnmergeableError](err)
	if isFinal := isUnmergeable || errors.Is(err, errForkOfMember); !isFinal && ctx.Err() == nil {
		preview.FailedIn = generation
		j.log.WarnContext(ctx, "cannot read a pull request's branch",
			"repository", target.Repository.GetName(), "ref", merge.GetRef(), "error", preview.GetError())
	}
	return preview
}

func (j *Job) build(ctx context.Context, target config.Target, merge *pawlv1.Merge) (*pawlv1.MergePreview, error) {
	ctx, cancel := context.WithTimeout(ctx, repository.ReadTimeout)
	defer cancel()
	id := target.Repository.GetId()
	fleet, err := j.fleetFor(ctx, target, merge)
	if err != nil {
		return nil, err
	}
	reader := j.readerFor(readerID{repositoryID: id, isForComment: merge.GetCommentOn() != 0}, fleet.Root)
	if _, err := j.repositories.LoadClusters(ctx, fleet.Root, reader, fleet.Members...); err != nil {
		return nil, err
	}
	upstream, err := upstreamOf(ctx, target)
	if err != nil {
		return nil, err
	}
	clone, err := j.repositories.Opener.Clone(ctx, upstream.Target, id+"-merges")
	if err != nil {
		return nil, err
	}
	defer func() { _ = clone.Close() }()
	sides, err := clone.FetchMergeSides(ctx, merge)
	if err != nil {
		return nil, err
	}
	preview := &pawlv1.MergePreview{Merge: merge}
	before := sides.Base
	after, err := git.Merge(sides.Ancestor, sides.Base, sides.Head)
	// A comment allows no merge, so it may show the branch's own changes, as the forge's diff does.
	if conflict, isConflict := errors.AsType[*git.UnmergeableError](err); isConflict && merge.GetCommentOn() != 0 {
		preview.Conflict = text.Line(conflict.Reason)
		before = sides.Ancestor
		after = sides.Head
	} else if err != nil {
		return nil, err
	}
	others, err := j.repositories.OpenOthers(ctx, fleet, target, "-merges")
	if err != nil {
		return nil, err
	}
	defer others.Close()
	before = others.With(asTargetIsRead(before, target, upstream))
	after = others.With(asTargetIsRead(after, target, upstream))
	if merge.GetCommentOn() != 0 {
		if err := j.addManifests(ctx, preview, reader, before, after); err != nil {
			return nil, err
		}
	}
	return preview, j.addInventories(ctx, preview, reader, before, after)
}

// errForkOfMember is final, because a member cannot be built without the other repositories.
var errForkOfMember = errors.New("a pull request from a fork is not built with the fleet's other repositories")

// fleetFor returns the fleet that a merge into target is built with. A fork gets no other repository, because it could
// have their files shown in the comment.
func (j *Job) fleetFor(ctx context.Context, target config.Target, merge *pawlv1.Merge) (repository.Fleet, error) {
	fleet, err := j.repositories.StoredFleet(ctx, target)
	if err != nil || !merge.GetFork() {
		return fleet, err
	}
	if fleet.Root.Repository != target.Repository {
		return fleet, errForkOfMember
	}
	return repository.Fleet{Root: target}, nil
}

func (j *Job) addManifests(
	ctx context.Context, preview *pawlv1.MergePreview, reader *inventory.Reader, before, after git.Tree,
) error {
	manifests, err := reader.CompareManifests(ctx, before, after)
	if err != nil {
		return err
	}
	preview.ManifestsBlob, err = j.bus.PutBlob(ctx, manifests)
	return err
}

func (j *Job) addInventories(
	ctx context.Context, preview *pawlv1.MergePreview, reader *inventory.Reader, beforeTree, afterTree git.Tree,
) error {
	// The base is built again, because its stored inventory also depends on the default values of charts.
	before, err := reader.Read(ctx, beforeTree)
	if err != nil {
		return err
	}
	after, err := reader.Read(ctx, afterTree)
	if err != nil {
		return err
	}
	trusted := before
	if preview.GetConflict() != "" {
		// A branch can start from any old commit, whose sources may have changed hands since.
		trusted, err = bus.GetBlob[*pawlv1.Inventory](ctx, j.bus, preview.GetMerge().GetBaseInventoryBlob())
		if err != nil {
			return err
		}
		limitContacts(before, trusted, preview.GetMerge())
	}
	limitContacts(after, trusted, preview.GetMerge())

	var beforeErr, afterErr error
	preview.BeforeBlob, beforeErr = j.bus.PutBlob(ctx, before)
	preview.AfterBlob, afterErr = j.bus.PutBlob(ctx, after)
	preview.LinkedBlobs = lists.Set(slices.Concat(repository.LinkedBlobs(before), repository.LinkedBlobs(after)))
	return errors.Join(beforeErr, afterErr)
}

func upstreamOf(ctx context.Context, target config.Target) (open.Upstream, error) {
	if target.Directory == "" {
		return open.Upstream{Target: target}, nil
	}
	return open.FindUpstream(ctx, target.Directory)
}

// asTargetIsRead makes a tree of the upstream look like a tree of the target itself.
func asTargetIsRead(tree git.Tree, target config.Target, upstream open.Upstream) git.Tree {
	if target.Directory == "" {
		return tree
	}
	return directoryTree{Tree: git.Below(tree, upstream.Folder)}
}

// directoryTree names no branch, like the trees of a directory.
type directoryTree struct{ git.Tree }

func (directoryTree) Branch() string { return "" }

// readerFor returns a reader like that of a root's tip, except that it downloads no chart. For a comment it also
// ignores the objects in clusters, because a branch could get their text into any name, message or diff.
func (j *Job) readerFor(id readerID, root config.Target) *inventory.Reader {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	tip := j.repositories.Readers[root.Repository.GetId()]
	if j.readers[id] == nil || j.readers[id].URL != tip.URL {
		j.readers[id] = &inventory.Reader{
			Options:            tip.Options,
			URL:                tip.URL,
			Siblings:           tip.Siblings,
			IgnoresLiveObjects: id.isForComment,
			StoreChart:         tip.StoreChart,
			StoreResources:     tip.StoreResources,
		}
	}
	return j.readers[id]
}

// dropReaders frees the builds that a repository's readers have cached.
func (j *Job) dropReaders(repositoryID string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	maps.DeleteFunc(j.readers, func(id readerID, _ *inventory.Reader) bool { return id.repositoryID == repositoryID })
}
