package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// GitHub offers its merge queue only in its GraphQL API.
const (
	queueQuery = `query($owner: String!, $name: String!, $branch: String!) {
  repository(owner: $owner, name: $name) { mergeQueue(branch: $branch) { entries(first: 100) {
    nodes { position headCommit { oid } pullRequest { number headRefOid } }
  } } }
}`
	queueStateQuery = `query($owner: String!, $name: String!, $number: Int!) {
  viewer { login }
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    isMergeQueueEnabled isInMergeQueue reviewDecision
    timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT, HEAD_REF_FORCE_PUSHED_EVENT]) {
      nodes { __typename ... on RemovedFromMergeQueueEvent { reason actor { login } } }
    }
  } }
}`
	enqueueMutation = `mutation($id: ID!, $commit: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $commit}) { clientMutationId }
}`
	dequeueMutation = `mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }`
)

type gitHubQueueEntry struct {
	Position    int
	HeadCommit  struct{ OID string }
	PullRequest struct {
		Number     int
		HeadRefOID string
	}
}

func (g *gitHubForge) Queue(ctx context.Context, branch string) ([]QueueEntry, error) {
	// A queue that is not empty has branches. Looking for those costs no rate limit while nothing changes.
	refs, _, err := g.api.Git.ListMatchingRefs(ctx, g.owner, g.name, "heads/gh-readonly-queue/"+branch+"/")
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil || len(refs) == 0 {
		return nil, wrapError("looking for a merge queue", err)
	}
	type data struct {
		Repository struct {
			MergeQueue struct {
				Entries struct{ Nodes []gitHubQueueEntry }
			}
		}
	}
	answer, err := callGraphQL[data](ctx, g, queueQuery, graphQLVariables{Owner: g.owner, Name: g.name, Branch: branch})
	if err != nil {
		return nil, wrapError("reading the merge queue", err)
	}
	entries := answer.Repository.MergeQueue.Entries.Nodes
	slices.SortFunc(entries, func(a, b gitHubQueueEntry) int { return cmp.Compare(a.Position, b.Position) })
	return lists.Map(entries, func(entry gitHubQueueEntry) QueueEntry {
		return QueueEntry{
			Number: entry.PullRequest.Number,
			Commit: entry.PullRequest.HeadRefOID,
			Trial:  PullRequest{Commit: entry.HeadCommit.OID},
		}
	}), nil
}

func (g *gitHubForge) Dequeue(ctx context.Context, number int) error {
	pull, err := g.getRaw(ctx, number)
	if err != nil {
		return err
	}
	_, err = callGraphQL[struct{}](ctx, g, dequeueMutation, graphQLVariables{ID: pull.GetNodeID()})
	return wrapError("leaving the merge queue", err)
}

// queueState is how a pull request stands with the merge queue of its base.
type queueState struct {
	IsMergeQueueEnabled, IsInMergeQueue bool
	ReviewDecision                      string
	// TimelineItems has the latest removal from the queue or the latest forced push, whichever came last.
	TimelineItems struct {
		Nodes []struct {
			Type   string `json:"__typename"`
			Reason string
			Actor  struct{ Login string }
		}
	}

	// viewer is the account that Pawl uses.
	viewer string
}

// readQueueState returns the zero value for a server that is too old for merge queues, or that serves no GraphQL.
func (g *gitHubForge) readQueueState(ctx context.Context, number int) (queueState, error) {
	type data struct {
		Viewer     struct{ Login string }
		Repository struct{ PullRequest queueState }
	}
	variables := graphQLVariables{Owner: g.owner, Name: g.name, Number: number}
	answer, err := callGraphQL[data](ctx, g, queueStateQuery, variables)
	refusal, isRefused := errors.AsType[*graphQLError](err)
	lacksQueues := isRefused && strings.Contains(refusal.Message, "doesn't exist on type")
	if lacksQueues || hasStatus(err, http.StatusNotFound) {
		return queueState{}, nil
	}
	state := answer.Repository.PullRequest
	// An app's login has this suffix as a viewer, and not as an actor.
	state.viewer = strings.TrimSuffix(answer.Viewer.Login, "[bot]")
	return state, wrapError("looking for a merge queue", err)
}

// whyRemoved says why the current commit has left the queue. It returns "" if it has not, or if Pawl took it out.
func (s queueState) whyRemoved() string {
	for _, event := range s.TimelineItems.Nodes {
		isPawlsOwn := strings.EqualFold(event.Reason, "manual") && event.Actor.Login == s.viewer
		if event.Type == "RemovedFromMergeQueueEvent" && !isPawlsOwn {
			reason := strings.ReplaceAll(strings.ToLower(event.Reason), "_", " ")
			return cmp.Or(text.Cut(text.Line(reason), maxErrorMessageLength), "no reason given")
		}
	}
	return ""
}

// enqueue adds a pull request to the merge queue. It does not add a commit again that a person or a failed check has
// taken out, because each attempt would hold up everybody else in the queue.
func (g *gitHubForge) enqueue(ctx context.Context, pull *github.PullRequest, state queueState) error {
	switch {
	case state.IsInMergeQueue:
		return ErrQueued
	case pull.GetDraft():
		return &UnmergeableError{Reason: reasonDraft}
	case pull.GetMergeableState() == "dirty":
		return &UnmergeableError{Reason: reasonConflict, IsBehind: true}
	case state.ReviewDecision == "REVIEW_REQUIRED" || state.ReviewDecision == "CHANGES_REQUESTED":
		return &UnmergeableError{Reason: "it needs an approving review"}
	case state.whyRemoved() != "":
		reason := "it was taken out of the merge queue (" + state.whyRemoved() + "); add it again by hand"
		return &UnmergeableError{Reason: reason}
	}
	variables := graphQLVariables{ID: pull.GetNodeID(), Commit: pull.GetHead().GetSHA()}
	_, err := callGraphQL[struct{}](ctx, g, enqueueMutation, variables)
	if refusal, isRefused := errors.AsType[*graphQLError](err); isRefused {
		return &UnmergeableError{Reason: refusal.Error()}
	}
	if err != nil {
		return wrapError("joining the merge queue", err)
	}
	return ErrQueued
}
