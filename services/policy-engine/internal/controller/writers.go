package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// otherWriter is the evidence that a branch has a writer whose suspensions this store lacks. The zero value is none.
type otherWriter struct {
	// evidence is the same for as long as git shows the same claims or the same store.
	evidence string
	// reason is for the suspension that it causes.
	reason string
}

const (
	otherStoreReason = "another installation has written to this branch, or this one has lost its store, " +
		"so suspensions may be lost; stop the other, make again those that you need, then run pawl resume to take over"
	takenOverReason = "pawl apply has taken over this branch, and does not obey suspensions; " +
		"stop whatever runs it, then run pawl resume to take the branch back"
	oldBackupReason = "this store is an old copy, and suspensions made since are lost; " +
		"make again those that you need, then run pawl resume"
	applyRefusal = "an installation has claimed this branch, and pawl apply would bypass its suspensions; " +
		"use --server to have that installation make the updates, or once it is stopped run pawl apply --take-over"
)

// findOtherWriter goes by the branch's claims. Where there are none it goes by stores, which are those that
// commits and pull requests name.
func findOtherWriter(claims []*pawlv1.Claim, stores []string, own *pawlv1.Claim) otherWriter {
	if len(claims) == 0 {
		for _, store := range stores {
			claims = append(claims, &pawlv1.Claim{Store: store, Commit: store})
		}
		claims = slices.DeleteFunc(claims, func(c *pawlv1.Claim) bool { return c.GetStore() == "" })
	}
	others := claim.Others(claims, own)
	found := otherWriter{evidence: strings.Join(lists.Set(lists.Map(others, (*pawlv1.Claim).GetCommit)), " ")}
	switch otherStores := lists.Set(lists.Map(others, (*pawlv1.Claim).GetStore)); {
	case len(others) == 0:
	case slices.Equal(otherStores, []string{claim.NoStore}):
		found.reason = takenOverReason
	case slices.Equal(otherStores, []string{own.GetStore()}):
		found.reason = oldBackupReason
	default:
		found.reason = otherStoreReason
	}
	return found
}

// ownClaim returns the claim that git should have for this writer.
func (d *decider) ownClaim(in inputs) *pawlv1.Claim {
	if d.Mode.Once {
		return &pawlv1.Claim{Store: claim.NoStore}
	}
	return &pawlv1.Claim{Store: d.Bus.StoreID, Suspensions: in.controls.GetSuspensionsMade()}
}

// writesToGit reports whether this round could end in a commit.
func (d *decider) writesToGit(in inputs) bool {
	onlyEdits := d.Mode.EditsOnly()
	return !d.Mode.DryRun && !onlyEdits && in.head.GetRevision() != "" && in.head.GetError() == ""
}

// guardBranch keeps a round from writing to a branch that has another writer, and has it claim one that has none.
// It reports whether it needs git's history.
func (d *decider) guardBranch(ctx context.Context, in inputs, loaded decide.Inputs, result *judgement) (bool, error) {
	if d.needsStore(in) {
		return true, d.checkNewStore(ctx, in, loaded, result)
	}
	if !d.writesToGit(in) {
		return false, nil
	}
	history := loaded.History
	hasClaims := len(in.head.GetClaims()) > 0
	isIdleCommand := d.Mode.Once && !d.Mode.TakeOver && !result.hasWrites()
	needsHistory := !hasClaims && !isIdleCommand
	switch {
	case needsHistory && history == nil:
		result.withholdWrites()
		result.Incomplete = true
		return true, nil
	case needsHistory && history.GetError() != "":
		result.refusal = "cannot read git's history, which would show another writer: " + history.GetError()
		return true, nil
	}
	other := findOtherWriter(in.head.GetClaims(), []string{history.GetStore()}, d.ownClaim(in))
	if d.Mode.Once {
		d.guardSingleCommand(in, other, result)
		return needsHistory, nil
	}
	if other.evidence != in.controls.GetNoticedWriters()[d.id] {
		// Recording it changes the inputs, so the round is judged again.
		result.withholdWrites()
		result.Incomplete = true
		return needsHistory, d.noteWriter(ctx, in, other)
	}
	if !slices.ContainsFunc(loaded.Controls, (*pawlv1.Control).GetLostStore) {
		result.claim = d.missingClaim(in)
	}
	return needsHistory, nil
}

// guardSingleCommand refuses to write beside an installation, unless the command is to take over.
func (d *decider) guardSingleCommand(in inputs, other otherWriter, result *judgement) {
	switch {
	case other.evidence == "":
	case d.Mode.TakeOver:
		result.claim = d.missingClaim(in)
	case result.hasWrites():
		result.refusal = applyRefusal
	}
}

// missingClaim returns nil if git has the writer's claim, and no other.
func (d *decider) missingClaim(in inputs) *pawlv1.Claim {
	own := d.ownClaim(in)
	if claim.IsMade(in.head.GetClaims(), own) {
		return nil
	}
	return own
}

// needsStore reports whether this store has yet to find out if the repository had another before it.
func (d *decider) needsStore(in inputs) bool {
	return !d.Mode.Once && d.writesToGit(in) && !slices.Contains(in.controls.GetCheckedRepositories(), d.id)
}

// checkNewStore lets a store write nothing until it has read the history and the pull requests, and has looked
// there for an earlier store.
func (d *decider) checkNewStore(ctx context.Context, in inputs, loaded decide.Inputs, result *judgement) error {
	history := loaded.History
	isRead := history != nil && history.GetError() == "" && !history.GetShallow()
	if fault := loaded.Requests.GetError(); fault != "" && result.Requests {
		isRead = false
		result.refusal = "an empty store writes nothing until it has read the pull requests: " + fault
	}
	result.withholdWrites()
	// Even once the history is read, the round waits for what the check records.
	result.Incomplete = result.Incomplete || history == nil || isRead
	if !isRead || loaded.Requests == nil && result.Requests {
		return nil
	}
	own := d.ownClaim(in)
	stores := []string{history.GetStore()}
	other := findOtherWriter(in.head.GetClaims(), stores, own)
	// Later rounds do not read the markers, so those give a reason to suspend and are not part of the evidence.
	for _, request := range loaded.Requests.GetRequests() {
		stores = append(stores, request.GetMarker().GetStore())
	}
	other.reason = findOtherWriter(in.head.GetClaims(), stores, own).reason
	// Single commands have no suspensions that a new store could lack.
	if other.reason == takenOverReason {
		other.reason = ""
	}
	return d.noteWriter(ctx, in, other)
}

// noteWriter records what has been seen of other writers, and suspends the repository if that gives a reason to.
func (d *decider) noteWriter(ctx context.Context, in inputs, other otherWriter) error {
	isSuspended := slices.ContainsFunc(inForce(in.controls, d.id, d.Clock.Now()), (*pawlv1.Control).GetLostStore)
	var added []*pawlv1.Control
	if other.reason != "" && !isSuspended {
		suspension, err := d.announceLostStore(ctx, in, other.reason)
		if err != nil {
			return err
		}
		added = append(added, suspension)
	}
	_, err := d.amend(ctx, func(record *pawlv1.Controls) error {
		isChecked := slices.Contains(record.GetCheckedRepositories(), d.id)
		if isChecked && record.GetNoticedWriters()[d.id] == other.evidence {
			return nil
		}
		if isChecked {
			record.Revision++ // so that the repository is judged again
		} else {
			record.CheckedRepositories = append(record.CheckedRepositories, d.id)
		}
		if record.NoticedWriters == nil {
			record.NoticedWriters = map[string]string{}
		}
		record.NoticedWriters[d.id] = other.evidence
		record.Controls = append(record.Controls, added...)
		return nil
	})
	return err
}

// announceLostStore returns a suspension of the repository that only a person's resume ends.
func (d *decider) announceLostStore(ctx context.Context, in inputs, reason string) (*pawlv1.Control, error) {
	author := &pawlv1.Author{Name: "Pawl", Reason: reason}
	suspension, err := d.newControl(ctx, pawlv1.Action_ACTION_SUSPEND, &pawlv1.Scope{RepositoryId: d.id}, author)
	if err != nil {
		return nil, err
	}
	// A repeat after a crash has the same id, so it is announced once.
	suspension.Id = text.HashID(d.Bus.StoreID, d.id, fmt.Sprint(in.controls.GetRevision()))
	suspension.LostStore = true
	return suspension, d.announceControl(ctx, suspension)
}
