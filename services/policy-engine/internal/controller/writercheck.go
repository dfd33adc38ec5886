package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
)

// writerCheck keeps a round from writing to a branch that has another writer, whose suspensions the round would
// bypass. If the branch has no other writer, the check makes the round claim the branch.
type writerCheck struct {
	repositoryID string
	storeID      string
	options      options
	clock        clockwork.Clock
	controls     *controls.Store
}

func (c *Controller) newWriterCheck(repositoryID string) *writerCheck {
	return &writerCheck{
		repositoryID: repositoryID,
		storeID:      c.bus.StoreID,
		options:      c.options,
		clock:        c.clock,
		controls:     c.controls,
	}
}

// check may withhold or refuse the writes of result, or add a claim to it. It reports whether it needs git history,
// whose newest Pawl-Store trailer names the last store that wrote to the branch.
func (w *writerCheck) check(
	ctx context.Context, snapshot inputs.Snapshot, loaded decide.Inputs, result *roundResult,
) (needsHistory bool, _ error) {
	head := snapshot.Head
	if !w.mayCommit(head) {
		return false, nil
	}
	isInstallation := w.options.hasLastingStore
	if w.awaitsSearch(snapshot) {
		return true, w.checkNewStore(ctx, snapshot, loaded, result)
	}

	isIdleCommand := !isInstallation && !w.options.takesOver && !result.hasWrites()
	needsHistory = len(head.GetClaims()) == 0 && !isIdleCommand
	switch {
	case needsHistory && loaded.History == nil:
		result.withholdWrites()
		result.Incomplete = true
		return true, nil
	case needsHistory && loaded.History.GetError() != "":
		result.refusal = "cannot read git's history, which would show another writer: " + loaded.History.GetError()
		return true, nil
	}

	other := findOtherWriter(head.GetClaims(), []string{loaded.History.GetStore()}, w.ownClaim(snapshot))
	if !isInstallation {
		w.checkSingleCommand(snapshot, other, result)
		return needsHistory, nil
	}
	if other.evidence != snapshot.Controls.GetNoticedWriters()[w.repositoryID] {
		// Recording the writer changes the inputs, so the round will be decided again.
		result.withholdWrites()
		result.Incomplete = true
		return needsHistory, w.recordWriter(ctx, snapshot, other)
	}
	if !hasLostStoreSuspension(loaded.Controls) {
		result.claim = w.missingClaim(snapshot)
	}
	return needsHistory, nil
}

func (w *writerCheck) mayCommit(head *pawlv1.InventoryHead) bool {
	return w.options.commits && head.GetRevision() != "" && head.GetError() == ""
}

// awaitsSearch reports whether an installation has yet to search the repository for an earlier store.
func (w *writerCheck) awaitsSearch(snapshot inputs.Snapshot) bool {
	isChecked := slices.Contains(snapshot.Controls.GetCheckedRepositories(), w.repositoryID)
	return w.options.hasLastingStore && w.mayCommit(snapshot.Head) && !isChecked
}

// checkSingleCommand refuses to write beside an installation, unless the command is to take the branch over.
func (w *writerCheck) checkSingleCommand(snapshot inputs.Snapshot, other otherWriter, result *roundResult) {
	if other.evidence == "" {
		return
	}
	if w.options.takesOver {
		result.claim = w.missingClaim(snapshot)
	} else if result.hasWrites() {
		result.refusal = applyRefusal
	}
}

// checkNewStore lets a store write nothing to a repository until it has searched the repository's history and pull
// requests for an earlier store.
func (w *writerCheck) checkNewStore(
	ctx context.Context, snapshot inputs.Snapshot, loaded decide.Inputs, result *roundResult,
) error {
	history := loaded.History
	pullRequests := loaded.PullRequests
	// A fleet that is delivered by commits may have a token that can only push. The search for fixes must not stop it.
	onlyPushes := pullRequests.GetForbidden() && !result.UsesPullRequests
	needsPullRequests := result.PullRequests && !onlyPushes
	canSearch := history != nil && history.GetError() == "" && !history.GetShallow()
	if needsPullRequests && pullRequests.GetError() != "" {
		canSearch = false
		result.refusal = "an empty store writes nothing until it has read the pull requests: " + pullRequests.GetError()
	}
	result.withholdWrites()
	// The round waits for the history, and then for the record of the search to show in its inputs.
	if history == nil || canSearch {
		result.Incomplete = true
	}
	awaitsPullRequests := needsPullRequests && pullRequests == nil
	if !canSearch || awaitsPullRequests {
		return nil
	}
	return w.recordWriter(ctx, snapshot, w.findEarlierStore(snapshot, history, pullRequests))
}

func (w *writerCheck) findEarlierStore(
	snapshot inputs.Snapshot, history *pawlv1.History, pullRequests *pawlv1.PullRequests,
) otherWriter {
	claims := snapshot.Head.GetClaims()
	ownClaim := w.ownClaim(snapshot)
	storeIDs := []string{history.GetStore()}
	other := findOtherWriter(claims, storeIDs, ownClaim)
	// Later rounds do not read the markers of pull requests. So a marker can give a reason to suspend, but it must not
	// be part of the evidence that later rounds compare.
	for _, pullRequest := range pullRequests.GetRequests() {
		storeIDs = append(storeIDs, pullRequest.GetMarker().GetStore())
	}
	other.reason = findOtherWriter(claims, storeIDs, ownClaim).reason
	// A single command has no suspensions that a new store could lack.
	if other.reason == takenOverReason {
		other.reason = ""
	}
	return other
}

// recordWriter stores the evidence of another writer, which may be empty, and marks the repository as checked. If the
// writer gives a reason to suspend the repository, recordWriter does that too.
func (w *writerCheck) recordWriter(ctx context.Context, snapshot inputs.Snapshot, other otherWriter) error {
	isSuspended := hasLostStoreSuspension(controls.InForce(snapshot.Controls, w.repositoryID, w.clock.Now()))
	var suspensions []*pawlv1.Control
	if other.reason != "" && !isSuspended {
		id := text.HashID(w.storeID, w.repositoryID, fmt.Sprint(snapshot.Controls.GetRevision()))
		scope := &pawlv1.Scope{RepositoryId: w.repositoryID}
		suspension, err := announceLostStore(ctx, w.controls, id, scope, other.reason)
		if err != nil {
			return err
		}
		suspensions = append(suspensions, suspension)
	}
	_, err := w.controls.Update(ctx, func(record *pawlv1.Controls) error {
		isChecked := slices.Contains(record.GetCheckedRepositories(), w.repositoryID)
		if isChecked && record.GetNoticedWriters()[w.repositoryID] == other.evidence {
			return nil
		}
		// Either change alters the snapshot's id, so that the repository is decided again.
		if isChecked {
			record.Revision++
		} else {
			record.CheckedRepositories = append(record.CheckedRepositories, w.repositoryID)
		}
		if record.NoticedWriters == nil {
			record.NoticedWriters = map[string]string{}
		}
		record.NoticedWriters[w.repositoryID] = other.evidence
		record.Controls = append(record.Controls, suspensions...)
		return nil
	})
	return err
}

// ownClaim returns the claim that git should have for this writer.
func (w *writerCheck) ownClaim(snapshot inputs.Snapshot) *pawlv1.Claim {
	if !w.options.hasLastingStore {
		return &pawlv1.Claim{Store: claim.NoStore}
	}
	return &pawlv1.Claim{Store: w.storeID, Suspensions: snapshot.Controls.GetSuspensionsMade()}
}

// missingClaim returns this writer's claim, or nil if git has that claim and no other writer's.
func (w *writerCheck) missingClaim(snapshot inputs.Snapshot) *pawlv1.Claim {
	ownClaim := w.ownClaim(snapshot)
	if claim.IsMade(snapshot.Head.GetClaims(), ownClaim) {
		return nil
	}
	return ownClaim
}

func hasLostStoreSuspension(inForce []*pawlv1.Control) bool {
	return slices.ContainsFunc(inForce, (*pawlv1.Control).GetLostStore)
}
