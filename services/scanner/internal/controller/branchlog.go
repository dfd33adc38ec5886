package controller

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// nextLoggedHead is nextHead, and brings the branch's log up to the tip that it has read.
func (s *scanner) nextLoggedHead(
	ctx context.Context, target config.Target, demand *pawlv1.RequestedScans, previous *pawlv1.InventoryHead,
) (*pawlv1.InventoryHead, error) {
	// The outcome is read before the tip. A tip from before a push would otherwise look like a revert of it.
	outcome, err := bus.Outcomes.Get(ctx, s.Bus, target.Repository.GetId())
	if err != nil {
		return nil, err
	}
	started := s.Clock.Now()
	head, err := s.nextHead(ctx, target, demand, previous)
	if err != nil {
		return nil, err
	}
	head.BranchLogBlob = previous.GetBranchLogBlob()
	head.ReadAt = previous.GetReadAt()
	if head.GetError() != "" || head.GetRevision() == "" {
		return head, nil
	}
	head.ReadAt = timestamppb.New(started)
	kept, err := s.loadBranchLog(ctx, target, previous)
	if err != nil {
		return nil, err
	}
	isSame := head.GetRevision() == previous.GetRevision() && head.GetInventoryBlob() == previous.GetInventoryBlob()
	if isSame && head.GetBranchLogBlob() != "" && !isUnlogged(outcome, kept.GetLog()) {
		return head, nil
	}
	if s.readsRemoteBranch(target) {
		tip, err := bus.GetBlob[*pawlv1.Inventory](ctx, s.Bus, head.GetInventoryBlob())
		err = errors.Join(err, s.logLowerings(ctx, target, kept.GetLog()), s.logPush(ctx, kept.GetLog(), outcome))
		if err != nil {
			return nil, err
		}
		history.LogLook(kept.GetLog(), history.Look{
			Commit: head.GetRevision(), Inventory: tip, Time: started, LastTime: kept.GetReadAt().AsTime(),
		})
	}
	head.BranchLogBlob, err = s.Bus.PutBlob(ctx, kept.GetLog())
	return head, err
}

// readsRemoteBranch is false for a checkout that is not pushed. Its owner may reset it or switch its branch at
// will, which says nothing of what the clusters get.
func (s *scanner) readsRemoteBranch(target config.Target) bool {
	return target.Directory == "" || s.opener.Writes == runmode.CatchUpOnly
}

// loadBranchLog returns a log that the caller may change, and when its tip was last read.
func (s *scanner) loadBranchLog(
	ctx context.Context, target config.Target, head *pawlv1.InventoryHead,
) (*pawlv1.SavedBranchLog, error) {
	branch := ""
	if target.Directory != "" {
		branch, _ = gitcmd.Git{Dir: target.Directory}.Run(ctx, "symbolic-ref", "--quiet", "HEAD") // none if detached
	}
	log, err := bus.GetBlob[*pawlv1.BranchLog](ctx, s.Bus, head.GetBranchLogBlob())
	if err != nil || log != nil && log.GetBranch() == branch {
		return &pawlv1.SavedBranchLog{Log: proto.CloneOf(log), ReadAt: head.GetReadAt()}, err
	}
	saved := &pawlv1.SavedBranchLog{}
	content := s.branchLogs().Get(s.savedLogName(target, branch))
	if !s.Mode.Once || proto.Unmarshal(content, saved) != nil || saved.GetLog() == nil {
		return &pawlv1.SavedBranchLog{Log: &pawlv1.BranchLog{Branch: branch}}, nil
	}
	// The rounds of another process are not this one's, whatever their ids.
	saved.Log.RoundId = ""
	return saved, nil
}

// isUnlogged reports whether an outcome is of a push that a log does not have.
func isUnlogged(outcome *pawlv1.Outcome, log *pawlv1.BranchLog) bool {
	isPush := outcome.GetResult() == pawlv1.Result_RESULT_PUSHED || outcome.GetPartlyWritten()
	return isPush && outcome.GetRound().GetId() != log.GetRoundId()
}

// logPush adds an outcome's push to a log, once.
func (s *scanner) logPush(ctx context.Context, log *pawlv1.BranchLog, outcome *pawlv1.Outcome) error {
	if !isUnlogged(outcome, log) {
		return nil
	}
	log.RoundId = outcome.GetRound().GetId()
	if log.GetTip() == "" {
		return nil
	}
	change, changeErr := bus.GetBlob[*pawlv1.Change](ctx, s.Bus, outcome.GetRound().GetChangeBlob())
	commits, commitsErr := bus.GetBlob[*pawlv1.Commits](ctx, s.Bus, outcome.GetCommitsBlob())
	// An older Pawl did not keep the change of an outcome.
	if err := errors.Join(changeErr, commitsErr); err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}
	last := ""
	for _, commit := range commits.GetCommits() {
		if commit.GetHash() != "" {
			last = commit.GetHash()
		}
	}
	history.LogPush(log, change.GetUpdates(), last, outcome.GetTime().AsTime())
	return nil
}

// logLowerings adds to a log the lowerings that history last showed. The answer on the bus is that for the rounds,
// and outlasts this process. The reader's own may be for a command such as plan.
func (s *scanner) logLowerings(ctx context.Context, target config.Target, log *pawlv1.BranchLog) error {
	// A log with no tip is new, or is for another branch of a checkout than the answers are.
	if log.GetTip() == "" {
		return nil
	}
	id := target.Repository.GetId()
	head, err := bus.Histories.Get(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	answer, err := bus.GetBlob[*pawlv1.History](ctx, s.Bus, head.GetHistoryBlob())
	if err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}
	history.LogLowerings(log, answer)
	history.LogLowerings(log, s.histories[id].Latest())
	return nil
}

// savedLogName names the file with a branch's log, however the command spelled the repository and the branch.
// checkedOut is the branch of a checkout.
func (s *scanner) savedLogName(target config.Target, checkedOut string) string {
	address := strings.TrimPrefix(target.Repository.GetUrl(), "file://")
	if !filepath.IsAbs(address) {
		address = flux.RepositoryAddress(address)
	} else if resolved, err := filepath.EvalSymlinks(address); err == nil {
		address = resolved
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return text.HashID(address, cmp.Or(checkedOut, s.built[target.Repository.GetId()].branch))
}

func (s *scanner) branchLogs() cache.Dir {
	return cache.Dir(filepath.Join(s.Dir, "branches-v1"))
}

// saveBranchLogs keeps what a single command has seen and pushed, as its bus ends with it.
func (s *scanner) saveBranchLogs(ctx context.Context) {
	for _, target := range s.targets {
		if !s.Mode.Once || !s.readsRemoteBranch(target) {
			continue
		}
		if err := s.saveBranchLog(ctx, target); err != nil {
			s.Log.WarnContext(ctx, "cannot save what was seen of the branch", "error", err)
		}
	}
}

func (s *scanner) saveBranchLog(ctx context.Context, target config.Target) error {
	id := target.Repository.GetId()
	head, headErr := bus.Inventories.Get(ctx, s.Bus, id)
	outcome, outcomeErr := bus.Outcomes.Get(ctx, s.Bus, id)
	if err := errors.Join(headErr, outcomeErr); err != nil || head.GetBranchLogBlob() == "" {
		return err
	}
	kept, err := s.loadBranchLog(ctx, target, head)
	if err != nil {
		return err
	}
	err = errors.Join(s.logLowerings(ctx, target, kept.GetLog()), s.logPush(ctx, kept.GetLog(), outcome))
	if err != nil {
		return err
	}
	content, err := proto.Marshal(kept)
	if err != nil {
		return err
	}
	return s.branchLogs().Put(s.savedLogName(target, kept.GetLog().GetBranch()), content)
}
