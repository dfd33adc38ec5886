package branchlog

import (
	"context"
	"errors"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
)

// Outcomes has git-committer's latest outcome for each repository of a fleet, by the member's name. The root's name
// is "".
type Outcomes map[string]*pawlv1.Outcome

// Outcomes returns the outcomes of a root, and of the members in its head. head may be nil.
func (k *Keeper) Outcomes(ctx context.Context, root config.Target, head *pawlv1.InventoryHead) (Outcomes, error) {
	outcome, err := bus.Outcomes.Get(ctx, k.Bus, root.Repository.GetId())
	outcomes := Outcomes{"": outcome}
	for _, member := range head.GetMembers() {
		outcome, memberErr := bus.Outcomes.Get(ctx, k.Bus, member.GetRepository().GetId())
		outcomes[member.GetRepository().GetName()] = outcome
		err = errors.Join(err, memberErr)
	}
	return outcomes, err
}

// haveUnloggedPush reports whether any outcome is of a push that the log does not have yet.
func (o Outcomes) haveUnloggedPush(log *pawlv1.BranchLog) bool {
	for member, outcome := range o {
		if isUnloggedPush(outcome, history.LogOf(log, member)) {
			return true
		}
	}
	return false
}

// addPushes adds the outcomes' pushes to a log, unless the log has them already.
func (k *Keeper) addPushes(ctx context.Context, log *pawlv1.BranchLog, outcomes Outcomes) error {
	var errs []error
	for member, outcome := range outcomes {
		if isUnloggedPush(outcome, history.LogOf(log, member)) {
			history.EnsureLogOf(log, member).RoundId = outcome.GetRound().GetId()
			errs = append(errs, k.addPush(ctx, log, outcome))
		}
	}
	return errors.Join(errs...)
}

// memberTips returns the tip of each member that was read and that follows a remote branch, by name.
func (k *Keeper) memberTips(head *pawlv1.InventoryHead) map[string]string {
	tips := map[string]string{}
	for _, member := range head.GetMembers() {
		isFollowed := slices.ContainsFunc(k.Targets, func(target config.Target) bool {
			return target.Repository.GetId() == member.GetRepository().GetId() && k.followsRemoteBranch(target)
		})
		if isFollowed && member.GetRevision() != "" {
			tips[member.GetRepository().GetName()] = member.GetRevision()
		}
	}
	return tips
}
