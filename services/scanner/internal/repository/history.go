package repository

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// NewHistoryReaders returns a history reader for each of the tips' readers, by repository id. The history readers keep
// their caches below dir.
func NewHistoryReaders(tips map[string]*inventory.Reader, dir string) map[string]*history.Reader {
	readers := map[string]*history.Reader{}
	for id, tip := range tips {
		readers[id] = &history.Reader{
			Fleet: &inventory.Reader{Options: tip.Options, URL: tip.URL, Siblings: tip.Siblings},
			Cache: cache.Dir(filepath.Join(dir, "histories-v2")),
			Name:  id,
		}
	}
	return readers
}

// HistoryJob serves the bus.ReadHistory queue: it answers the policy-engine's history requests.
type HistoryJob struct {
	Bus          *bus.Bus
	Repositories *Set
	// Readers is keyed by repository id.
	Readers map[string]*history.Reader
	Clock   clockwork.Clock
	Log     *slog.Logger
}

// Run answers the history request in one record of bus.FetchRequests. If the history cannot be read, the answer has
// the reason.
func (j *HistoryJob) Run(ctx context.Context, requester string) error {
	requests, requestsErr := bus.FetchRequests.Get(ctx, j.Bus, requester)
	previous, revision, headErr := bus.Histories.GetRevision(ctx, j.Bus, requester)
	if err := errors.Join(requestsErr, headErr); err != nil {
		return err
	}
	requestBlob := requests.GetHistoryBlob()
	if requestBlob == "" {
		return nil
	}
	request, err := bus.GetBlob[*pawlv1.HistoryRequest](ctx, j.Bus, requestBlob)
	if err != nil {
		return err
	}
	latest, err := bus.Inventories.Get(ctx, j.Bus, request.GetRepositoryId())
	if err != nil {
		return err
	}
	target, isConfigured := Find(j.Repositories.Targets, request.GetRepositoryId())
	if !isConfigured || isAnswered(requestBlob, previous, latest) {
		return nil
	}

	found, searchErr := j.search(ctx, target, request)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if searchErr != nil {
		found = &pawlv1.History{Answered: request, Error: text.Line(searchErr.Error())}
		j.Log.WarnContext(ctx, "cannot read the history",
			"repository", target.Repository.GetName(), "error", found.GetError())
	}
	head := &pawlv1.HistoryHead{
		RequestBlob:   requestBlob,
		RepositoryId:  request.GetRepositoryId(),
		Revision:      request.GetRevision(),
		InventoryBlob: request.GetInventoryBlob(),
		BranchLogBlob: request.GetBranchLogBlob(),
	}
	if searchErr != nil || found.GetShallow() {
		head.IncompleteIn = latest.GetSweep()
	}
	head.HistoryBlob, err = j.Bus.PutBlob(ctx, found)
	if err != nil {
		return err
	}
	_, err = bus.Histories.Swap(ctx, j.Bus, requester, head, revision)
	return err
}

// isAnswered reports whether head answers a history request. An incomplete answer counts only until the repository is
// read for a later scan generation.
func isAnswered(requestBlob string, head *pawlv1.HistoryHead, latest *pawlv1.InventoryHead) bool {
	if head.GetRequestBlob() != requestBlob {
		return false
	}
	return head.GetIncompleteIn() == 0 || head.GetIncompleteIn() >= latest.GetSweep()
}

func (j *HistoryJob) search(
	ctx context.Context, target config.Target, request *pawlv1.HistoryRequest,
) (*pawlv1.History, error) {
	timeoutErr := fmt.Errorf("it was not read within %s; the next scan goes on from there", ReadTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, ReadTimeout, timeoutErr)
	defer cancel()
	tip, err := bus.GetBlob[*pawlv1.Inventory](ctx, j.Bus, request.GetInventoryBlob())
	if err != nil {
		return nil, err
	}
	log, err := bus.GetBlob[*pawlv1.BranchLog](ctx, j.Bus, request.GetBranchLogBlob())
	if err != nil {
		return nil, err
	}
	branch, err := j.Repositories.Opener.Branch(ctx, target)
	if err != nil {
		return nil, err
	}
	defer func() { _ = branch.Close() }()
	store, err := branch.Store(ctx, request.GetRevision())
	if err != nil {
		return nil, err
	}
	reader := j.Readers[target.Repository.GetId()]
	fleet := Fleet{Root: target}.AsIn(tip)
	if _, err := j.Repositories.LoadClusters(ctx, target, reader.Fleet, fleet.Members...); err != nil {
		return nil, err
	}
	query := history.Query{Request: request, Tip: tip, Log: log, Now: j.Clock.Now()}
	members := &OpenFleet{}
	defer members.Close()
	if err := j.openMembers(ctx, fleet, members, &query); err != nil {
		return nil, err
	}
	found, err := reader.Read(ctx, store, query)
	if err := reader.Save(); err != nil {
		j.Log.WarnContext(ctx, "cannot cache the history", "error", err)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return found, err
}

// openMembers adds the histories of a fleet's members to a query, and their branches to opened. The caller must close
// opened, also after an error.
func (j *HistoryJob) openMembers(ctx context.Context, fleet Fleet, opened *OpenFleet, query *history.Query) error {
	for _, member := range fleet.Members {
		target, isConfigured := Find(j.Repositories.Targets, member.GetRepository().GetId())
		// A directory outside git has no history.
		if !isConfigured || member.GetRevision() == "" {
			continue
		}
		name := member.GetRepository().GetName()
		branch, err := j.Repositories.openBeside(ctx, fleet.Root, target, "", j.Repositories.Opener.Writes)
		if err != nil {
			return fmt.Errorf("in the repository %s: %w", name, err)
		}
		opened.branches = append(opened.branches, branch)
		store, err := branch.Store(ctx, member.GetRevision())
		if err != nil {
			return fmt.Errorf("in the repository %s: %w", name, err)
		}
		query.Members = append(query.Members, history.MemberStore{
			ID: target.Repository.GetId(), Name: name, Revision: member.GetRevision(), Store: store,
		})
	}
	if len(query.Members) > 0 {
		query.Candidates = j.Repositories.candidates(ctx, fleet)
	}
	return nil
}
