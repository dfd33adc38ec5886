package repository

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// FileEditJob serves the bus.EditFiles queue: it answers the policy-engine's requests for edits of files. It has its
// own readers and its own clones, so a scan never waits for it.
type FileEditJob struct {
	Bus          *bus.Bus
	Repositories *Set
	// Readers is keyed by repository id.
	Readers map[string]*inventory.Reader
	Log     *slog.Logger
}

// Run answers the FileEditRequest in a blob. If the repository cannot be read, the answer has the reason.
func (j *FileEditJob) Run(ctx context.Context, requestBlob string) error {
	request, requestErr := bus.GetBlob[*pawlv1.FileEditRequest](ctx, j.Bus, requestBlob)
	previous, revision, headErr := bus.FileEdits.GetRevision(ctx, j.Bus, requestBlob)
	if err := errors.Join(requestErr, headErr); err != nil {
		return err
	}
	latest, err := bus.Inventories.Get(ctx, j.Bus, request.GetRepositoryId())
	if err != nil || bus.IsFileEditAnswered(previous, latest) {
		return err
	}

	answer, answerErr := j.answer(ctx, request)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if answerErr != nil {
		answer = &pawlv1.FileEditAnswer{Error: text.Line(answerErr.Error())}
		j.Log.WarnContext(ctx, "cannot place an edit of values",
			"repository", latest.GetRepository().GetName(), "error", answer.GetError())
	}
	head := &pawlv1.FileEditHead{
		RepositoryId: request.GetRepositoryId(),
		Failed:       answerErr != nil,
		Sweep:        latest.GetSweep(),
	}
	head.AnswerBlob, err = j.Bus.PutBlob(ctx, answer)
	if err != nil {
		return err
	}
	_, err = bus.FileEdits.Swap(ctx, j.Bus, requestBlob, head, revision)
	return err
}

func (j *FileEditJob) answer(ctx context.Context, request *pawlv1.FileEditRequest) (*pawlv1.FileEditAnswer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, ReadTimeout, fmt.Errorf("it was not built within %s", ReadTimeout))
	defer cancel()
	target, isConfigured := Find(j.Repositories.Targets, request.GetRepositoryId())
	if !isConfigured {
		return nil, errors.New("the scanner does not read this repository")
	}
	found, err := bus.GetBlob[*pawlv1.Inventory](ctx, j.Bus, request.GetInventoryBlob())
	if err != nil {
		return nil, err
	}
	reader := j.Readers[request.GetRepositoryId()]
	fleet, err := j.Repositories.StoredFleet(ctx, target)
	if err != nil {
		return nil, err
	}
	fleet = fleet.AsIn(found)
	if _, err := j.Repositories.LoadClusters(ctx, target, reader, fleet.Members...); err != nil {
		return nil, err
	}
	branch, err := j.open(ctx, target)
	if err != nil {
		return nil, err
	}
	defer func() { _ = branch.Close() }()
	tree, err := treeAt(ctx, branch, target, request.GetRevision())
	if err != nil {
		return nil, err
	}
	others, err := j.Repositories.OpenOthers(ctx, fleet, target, "-edits")
	if err != nil {
		return nil, err
	}
	defer others.Close()
	return reader.EditFiles(ctx, others.With(tree), found, request)
}

// open opens a repository without the scans' clone, and without bringing a checkout up to date.
func (j *FileEditJob) open(ctx context.Context, target config.Target) (git.Branch, error) {
	opener := j.Repositories.Opener
	opener.Writes = runmode.CommitOnly
	if target.Directory != "" {
		return opener.Branch(ctx, target)
	}
	clone, err := opener.Clone(ctx, target, target.Repository.GetId()+"-edits")
	if err != nil {
		return nil, err
	}
	return clone, nil
}
