package scan

import (
	"context"
	"errors"
	"path/filepath"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/diskcache"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/repo/gitcmd"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
)

// nextLoggedHead is nextHead, and brings the branch's log up to the tip that it has read.
func (s *scanner) nextLoggedHead(
	ctx context.Context, target config.Target, demand *pawlv1.Demand, previous *pawlv1.InventoryHead,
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
	head.BranchLogBlob, head.ReadAt = previous.GetBranchLogBlob(), previous.GetReadAt()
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
		if err = errors.Join(err, s.logPush(ctx, kept.GetLog(), outcome)); err != nil {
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
	return target.Directory == "" || s.opener.Mode == config.CatchUpOnly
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
	content := s.branchLogs().Get(ident.Of(target.Repository.GetId(), branch))
	if !s.Config.Once || proto.Unmarshal(content, saved) != nil || saved.GetLog() == nil {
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

func (s *scanner) branchLogs() diskcache.Dir {
	return diskcache.Dir(filepath.Join(s.Dir, "branches-v1"))
}

// saveBranchLogs keeps what a single command has seen and pushed, as its bus ends with it.
func (s *scanner) saveBranchLogs(ctx context.Context) {
	for _, target := range s.targets {
		if !s.Config.Once || !s.readsRemoteBranch(target) {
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
	if err := s.logPush(ctx, kept.GetLog(), outcome); err != nil {
		return err
	}
	content, err := proto.Marshal(kept)
	if err != nil {
		return err
	}
	return s.branchLogs().Put(ident.Of(id, kept.GetLog().GetBranch()), content)
}
