// Package preview answers the policy-engine's head checks: it builds the inventory that merging a commit into the base
// branch would give. The commit's files are untrusted, so a build here downloads nothing but the commit.
package preview

import (
	"context"
	"errors"
	"log/slog"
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
	// readers has a reader for each repository that has head checks, by repository id.
	readers map[string]*inventory.Reader
}

// NewJob returns a Job for some repositories.
func NewJob(b *bus.Bus, repositories *repository.Set, log *slog.Logger) *Job {
	return &Job{bus: b, repositories: repositories, log: log, readers: map[string]*inventory.Reader{}}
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
			j.dropReader(repositoryID)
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
	if _, isFinal := errors.AsType[*git.UnmergeableError](err); !isFinal && ctx.Err() == nil {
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
	reader := j.readerFor(id)
	if _, err := j.repositories.LoadClusters(ctx, target, reader); err != nil {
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
	baseTree, mergedTree, err := clone.PreviewMerge(ctx, merge)
	if err != nil {
		return nil, err
	}
	// The base is built again, because its stored inventory also depends on the default values of charts.
	before, err := reader.Read(ctx, asTargetIsRead(baseTree, target, upstream))
	if err != nil {
		return nil, err
	}
	after, err := reader.Read(ctx, asTargetIsRead(mergedTree, target, upstream))
	if err != nil {
		return nil, err
	}
	removeNewSources(after, before)

	beforeBlob, beforeErr := j.bus.PutBlob(ctx, before)
	afterBlob, afterErr := j.bus.PutBlob(ctx, after)
	return &pawlv1.MergePreview{
		Merge:       merge,
		BeforeBlob:  beforeBlob,
		AfterBlob:   afterBlob,
		LinkedBlobs: lists.Set(slices.Concat(repository.LinkedBlobs(before), repository.LinkedBlobs(after))),
	}, errors.Join(beforeErr, afterErr)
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

// readerFor returns a reader like that of a repository's tip, except that it downloads no chart.
func (j *Job) readerFor(repositoryID string) *inventory.Reader {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.readers[repositoryID] == nil {
		tip := j.repositories.Readers[repositoryID]
		j.readers[repositoryID] = &inventory.Reader{
			Options:        tip.Options,
			URL:            tip.URL,
			Siblings:       tip.Siblings,
			StoreChart:     tip.StoreChart,
			StoreResources: tip.StoreResources,
		}
	}
	return j.readers[repositoryID]
}

// dropReader frees the builds that a repository's reader has cached.
func (j *Job) dropReader(repositoryID string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	delete(j.readers, repositoryID)
}
