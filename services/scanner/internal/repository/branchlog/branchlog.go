// Package branchlog keeps each repository's branch log up to date. A branch log has what git cannot show later, such as
// the versions that a force push erased. Package history defines its entries; this package loads and stores it.
package branchlog

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
)

// Keeper loads, extends and stores the branch logs.
type Keeper struct {
	Bus     *bus.Bus
	Targets []config.Target
	// HistoryReaders is keyed by repository id.
	HistoryReaders map[string]*history.Reader
	// FetchedBranch returns the branch that was last read from a remote repository.
	FetchedBranch func(repositoryID string) string
	// PushesCheckout is true if the commits in a directory are pushed to its upstream branch.
	PushesCheckout bool
	// KeepsOnDisk passes the logs from one command to the next, in files below Dir.
	KeepsOnDisk bool
	Dir         string
	Log         *slog.Logger

	// memories is keyed by repository id.
	memories cache.Memo[string, *memory]
}

// memory has what saves work at a repository's next reading.
type memory struct {
	reading   atomic.Pointer[history.LoggedReading]
	lowerings atomic.Pointer[publishedLowerings]
}

// publishedLowerings are the lowerings in a history on the bus.
type publishedLowerings struct {
	historyBlob string
	moves       []*pawlv1.Move
}

func (k *Keeper) memoryOf(target config.Target) *memory {
	return k.memories.Get(target.Repository.GetId(), func() *memory { return &memory{} })
}

// Read is one successful read of a branch's tip.
type Read struct {
	Started time.Time
	// Head is the result of the read, and Previous is the head that it replaces.
	Head, Previous *pawlv1.InventoryHead
	// Outcomes are git-committer's latest outcomes from before the read.
	Outcomes Outcomes
}

// Update adds a read to a repository's branch log, and returns the id of the log's blob.
func (k *Keeper) Update(ctx context.Context, target config.Target, read Read) (string, error) {
	saved, err := k.load(ctx, target, read.Previous)
	if err != nil {
		return "", err
	}
	log := saved.GetLog()
	previousBlob := read.Previous.GetBranchLogBlob()
	isSameTip := read.Head.GetRevision() == read.Previous.GetRevision() &&
		read.Head.GetInventoryBlob() == read.Previous.GetInventoryBlob()
	if isSameTip && previousBlob != "" && !read.Outcomes.haveUnloggedPush(log) {
		return previousBlob, nil
	}
	if k.followsRemoteBranch(target) {
		tip, tipErr := bus.GetBlob[*pawlv1.Inventory](ctx, k.Bus, read.Head.GetInventoryBlob())
		err := errors.Join(tipErr, k.addLowerings(ctx, target, log), k.addPushes(ctx, log, read.Outcomes))
		if err != nil {
			return "", err
		}
		last := &k.memoryOf(target).reading
		last.Store(history.LogTipReading(log, history.TipReading{
			Commit:    read.Head.GetRevision(),
			Inventory: tip,
			Members:   k.memberTips(read.Head),
			Time:      read.Started,
			LastTime:  saved.GetReadAt().AsTime(),
			Last:      last.Load(),
		}))
	}
	return k.Bus.PutSuccessor(ctx, log, previousBlob)
}

// followsRemoteBranch is false for a checkout that is not pushed. The owner of such a checkout may reset it or switch
// its branch at will, which says nothing about what the clusters get.
func (k *Keeper) followsRemoteBranch(target config.Target) bool {
	return target.Directory == "" || k.PushesCheckout
}

// load returns a copy of the branch's log, and the time at which its tip was last read. It takes the log that head
// points to, or else the log on disk, or else starts a new log.
func (k *Keeper) load(
	ctx context.Context, target config.Target, head *pawlv1.InventoryHead,
) (*pawlv1.SavedBranchLog, error) {
	checkedOut := ""
	if target.Directory != "" {
		// A detached HEAD fails, and has no branch.
		checkedOut, _ = gitcmd.Git{Dir: target.Directory}.Run(ctx, "symbolic-ref", "--quiet", "HEAD")
	}
	log, err := bus.GetBlob[*pawlv1.BranchLog](ctx, k.Bus, head.GetBranchLogBlob())
	if err != nil {
		return nil, err
	}
	if log != nil && log.GetBranch() == checkedOut {
		return &pawlv1.SavedBranchLog{Log: history.CopyLog(log), ReadAt: head.GetReadAt()}, nil
	}
	if saved := k.loadFromDisk(target, checkedOut); saved != nil {
		return saved, nil
	}
	return &pawlv1.SavedBranchLog{Log: &pawlv1.BranchLog{Branch: checkedOut}}, nil
}

// isUnloggedPush reports whether an outcome is of a push that the log does not have yet.
func isUnloggedPush(outcome *pawlv1.Outcome, log *pawlv1.BranchLog) bool {
	isPush := outcome.GetResult() == pawlv1.Result_RESULT_PUSHED || outcome.GetPartlyWritten()
	return isPush && outcome.GetRound().GetId() != log.GetRoundId()
}

// addPush adds an outcome's push to a log.
func (k *Keeper) addPush(ctx context.Context, log *pawlv1.BranchLog, outcome *pawlv1.Outcome) error {
	if log.GetTip() == "" {
		return nil
	}
	change, changeErr := bus.GetBlob[*pawlv1.Change](ctx, k.Bus, outcome.GetRound().GetChangeBlob())
	commits, commitsErr := bus.GetBlob[*pawlv1.Commits](ctx, k.Bus, outcome.GetCommitsBlob())
	// The change's blob may be missing from an outcome that an older Pawl stored.
	if err := errors.Join(changeErr, commitsErr); err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}
	lastHash := ""
	for _, commit := range commits.GetCommits() {
		if commit.GetHash() != "" {
			lastHash = commit.GetHash()
		}
	}
	history.LogPush(log, change.GetUpdates(), lastHash, outcome.GetTime().AsTime())
	return nil
}

// addLowerings adds to a log the version lowerings that the latest histories show. The history on the bus answers the
// rounds, and outlasts this process. The reader's latest history may answer a command such as plan.
func (k *Keeper) addLowerings(ctx context.Context, target config.Target, log *pawlv1.BranchLog) error {
	// A log with no tip is new. If it belongs to a checkout, the histories may be those of another branch.
	if log.GetTip() == "" {
		return nil
	}
	id := target.Repository.GetId()
	head, err := bus.Histories.Get(ctx, k.Bus, id)
	if err != nil {
		return err
	}
	known := k.memoryOf(target).lowerings.Load()
	if known == nil || known.historyBlob != head.GetHistoryBlob() {
		published, err := bus.GetBlob[*pawlv1.History](ctx, k.Bus, head.GetHistoryBlob())
		if err != nil && !errors.Is(err, bus.ErrNoBlob) {
			return err
		}
		known = &publishedLowerings{historyBlob: head.GetHistoryBlob(), moves: history.Lowerings(published)}
		if err == nil {
			k.memoryOf(target).lowerings.Store(known)
		}
	}
	history.LogLowerings(log, known.moves)
	history.LogLowerings(log, k.HistoryReaders[id].LatestLowerings())
	return nil
}
