package pullrequest

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// proposalLifetime is how long after its round a proposal may still be pushed or merged.
const proposalLifetime = 10 * time.Minute

var (
	errPullClosed error = &precondition.StaleError{Reason: "its pull request has been closed"}
	errBaseMoved  error = &precondition.StaleError{Reason: "the branch has moved"}
)

// task carries out one proposal.
type task struct {
	*job
	round    *pawlv1.Round
	proposal *pawlv1.Proposal
	// fileListing is the file listing for the proposal's preconditions, which all of a round's proposals share.
	fileListing []*pawlv1.FileState
	// otherListings has the same for the fleet's other repositories.
	otherListings []*pawlv1.RepositoryPreconditions

	// pull is the task's own copy of the proposal's pull request, or nil while there is no pull request.
	pull *pawlv1.PullRequest
	// eventKind says what has happened to the pull request. note adds a detail, such as why it was not merged.
	eventKind pawlv1.DeedKind
	note      string
}

func (j *job) newTask(round *pawlv1.Round, proposal *pawlv1.Proposal, fileListing []*pawlv1.FileState) *task {
	return &task{
		job:         j,
		round:       round,
		proposal:    proposal,
		fileListing: fileListing,
		pull:        proto.CloneOf(j.findOpenPull(proposal)),
		eventKind:   pawlv1.DeedKind_DEED_KIND_UNCHANGED,
	}
}

// findOpenPull returns the proposal's open pull request, or nil.
func (j *job) findOpenPull(proposal *pawlv1.Proposal) *pawlv1.PullRequest {
	if number := proposal.GetNumber(); number != 0 {
		if !isOpen(j.known[number]) {
			return nil
		}
		return j.known[number]
	}
	// The proposal asks for a new pull request, but an earlier round may have opened it since the listing was made.
	var newest *pawlv1.PullRequest
	for _, pull := range j.known {
		if isOpen(pull) && pull.GetKey() == proposal.GetKey() && pull.GetNumber() > newest.GetNumber() {
			newest = pull
		}
	}
	return newest
}

func (t *task) run(ctx context.Context) error {
	switch {
	case t.pull == nil && t.proposal.GetNumber() != 0:
		return errPullClosed
	case t.pull == nil:
		return t.open(ctx)
	case t.proposal.GetWithdrawal() != "":
		return t.withdraw(ctx)
	case t.proposal.GetChange() == nil:
		return t.keep(ctx)
	default:
		return t.update(ctx)
	}
}

// proposedCommit is the one commit that a pull request's branch should have.
type proposedCommit struct {
	draft git.Draft
	// editsHash covers the old and the new content of the edited files. It is recorded in the pushed commit, so a later
	// round can tell whether the branch already makes the same edits.
	editsHash string
}

// checkAndDraft checks all of the proposal's preconditions against the base as it was last fetched, and returns the
// proposal's commit.
func (t *task) checkAndDraft(ctx context.Context) (proposedCommit, error) {
	change := proto.CloneOf(t.proposal.GetChange())
	change.Preconditions.Listing = t.fileListing
	for _, update := range change.GetUpdates() {
		update.Batch = "" // a pull request has a single commit
	}
	drafter := edit.Drafter{
		Template: t.template,
		// The commit has a round id of its own, so that after a merge it is not mistaken for the round's change.
		Round: text.HashID(t.round.GetId(), t.proposal.GetKey()),
		Store: t.storeMark,
		Time:  t.clock.Now(),

		IsForBranch: true,
	}
	drafts, err := drafter.Commits(git.Below(t.clone.LastTip(), t.remote.folder), change)
	if err != nil {
		return proposedCommit{}, err
	}
	err = errors.Join(
		t.checker.CheckControlsAndExpiry(ctx, t.round, t.expiry()),
		t.checker.CheckClusters(ctx, change.GetPreconditions()),
		t.checker.CheckClaims(t.round, t.clone.ClaimsOn(t.remote.folder)),
	)
	if err != nil {
		return proposedCommit{}, err
	}

	// The draft's paths are relative to the fleet's folder. The commit needs them relative to the repository.
	draft := drafts[0]
	files := map[string][]byte{}
	var hashParts []string
	for _, file := range change.GetPreconditions().GetFiles() {
		if content, isEdited := draft.Files[file.GetPath()]; isEdited {
			files[t.remote.folder+file.GetPath()] = content
			hashParts = append(hashParts, file.GetPath(), file.GetBlob(), git.BlobID(content))
		}
	}
	for i, path := range draft.Created {
		draft.Created[i] = t.remote.folder + path
		files[draft.Created[i]] = draft.Files[path]
		hashParts = append(hashParts, path, git.BlobID(draft.Files[path]))
	}
	draft.Files = files
	return proposedCommit{draft: draft, editsHash: text.HashID(hashParts...)}, nil
}

// checkOtherRepositories checks what the proposal rests on in the fleet's other repositories. That takes a request to
// each of them, so it is done only before a push or a merge.
func (t *task) checkOtherRepositories(ctx context.Context) error {
	preconditions := proto.CloneOf(t.proposal.GetChange().GetPreconditions())
	for _, other := range preconditions.GetRepositories() {
		for _, shared := range t.otherListings {
			if shared.GetRepositoryId() == other.GetRepositoryId() {
				other.Listing = shared.GetListing()
			}
		}
	}
	return t.checker.Repositories.Check(ctx, preconditions)
}

// expiry returns the time from which the proposal must no longer be pushed or merged.
func (t *task) expiry() time.Time { return roundExpiry(t.round) }

func roundExpiry(round *pawlv1.Round) time.Time {
	end := round.GetJudgedAt().AsTime().Add(proposalLifetime)
	if round.GetValidUntil() != nil {
		return schedule.Earlier(end, round.GetValidUntil().AsTime())
	}
	return end
}

// renderContent returns the title and body that the pull request should have, and the marker in that body.
func (t *task) renderContent(commit proposedCommit) (forge.Content, *pawlv1.Marker) {
	subject, _, _ := strings.Cut(commit.draft.Message, "\n")
	return body.Render(t.proposal, subject, t.storeMark, t.remote.forge.BodyLimit())
}

// refetch reads the pull request from the forge just before it is changed. It returns errPullClosed if the pull request
// is no longer open, or no longer into the base branch.
func (t *task) refetch(ctx context.Context) (forge.PullRequest, error) {
	current, err := t.remote.forge.Get(ctx, int(t.pull.GetNumber()))
	switch {
	case errors.Is(err, forge.ErrNotFound):
		return current, errPullClosed
	case err != nil:
		return current, err
	case current.Base != t.remote.base:
		return current, errPullClosed
	case current.State != forge.Open:
		t.recordNewState(current)
		return current, errPullClosed
	}
	return current, nil
}

// recordNewState records that the pull request has been opened, merged or closed, so that this is announced.
func (t *task) recordNewState(current forge.PullRequest) {
	t.pull = t.fromForge(current)
	t.eventKind = eventKindForState(t.pull.GetState())
	t.note = ""
}

// forgePull returns the fields by which a forge identifies the pull request and its commit.
func (t *task) forgePull() forge.PullRequest {
	return forge.PullRequest{
		Number: int(t.pull.GetNumber()),
		Head:   t.pull.GetBranch(),
		Commit: t.pull.GetCommit(),
		Base:   t.remote.base,
	}
}
