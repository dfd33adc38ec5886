// Package forge manages one repository's pull requests on GitHub, GitLab, Gitea or Forgejo, behind the Forge interface.
//
// # Adding a forge
//
//  1. Add a config.ForgeKind in services/internal/config/forge.go, and accept it in its UnmarshalText.
//  2. In services/internal/forgeauth, give the kind its API path, and its git user name if that is not "oauth2".
//  3. Implement Forge in a new file here. gitea.go is a complete example. Give the forge's client library
//     connection.httpClient, which logs in, waits for rate limits, retries reads and turns error responses into errors.
//     Turn off the library's own retries. Use listPulls for List, getError for Get, and checkUnchanged and mergeError
//     for Merge, so that the new forge behaves like the others. Implement commentAPI and issueAPI too.
//  4. Add the kind to the switch in New, and to kindInfo in errors.go.
//  5. Add the kind to allKinds in fixture_test.go, so that the shared tests cover it, and describe it in the docs.
//
// Incoming webhooks from a forge are separate: see services/scanner/internal/webhook.
package forge

import (
	"context"
	"errors"
	"iter"
	"time"
)

// Forge is one repository on one forge. It is not safe for concurrent use.
type Forge interface {
	Gate
	// List yields the pull requests that match the query, the most recently updated first, and fetches pages as they
	// are needed. It skips pull requests from forks unless the query asks for them, because anybody can open those.
	List(ctx context.Context, query Query) iter.Seq2[PullRequest, error]
	// Get returns ErrNotFound for a pull request that has been deleted.
	Get(ctx context.Context, number int) (PullRequest, error)
	// Open opens a pull request. It does not retry after an error, because the failed call may have been carried out.
	Open(ctx context.Context, base, head string, content Content) (PullRequest, error)
	// Assign adds labels and reviewers. It adds all that it can, and returns an error for the rest.
	Assign(ctx context.Context, number int, labels, reviewers []string) error
	// Edit replaces the title and the body, and makes an open pull request a draft or ready.
	Edit(ctx context.Context, number int, content Content) error
	// Close replaces the title and the body, and closes the pull request. It never closes without having replaced them.
	Close(ctx context.Context, number int, content Content) error
	// Comment adds a comment.
	Comment(ctx context.Context, number int, text string) error
	// KeepComment makes Pawl's comment of that name have the text. It writes nothing if the comment has the text
	// already. Its calls are always Optional.
	KeepComment(ctx context.Context, number int, comment KeptComment) error
	// Checks returns the latest result of each commit status, check run and pipeline job on pull.Commit.
	Checks(ctx context.Context, pull PullRequest) ([]Check, error)
	// Merge merges a pull request at once if it still has pull.Commit and pull.Base, or returns an UnmergeableError.
	// It never overrides the base branch's protection. If the base has a merge queue, Merge adds the pull request to
	// the queue and returns ErrQueued.
	Merge(ctx context.Context, pull PullRequest) error
	// BodyLimit returns the most bytes that a body may have.
	BodyLimit() int
}

// Query selects pull requests into one base branch.
type Query struct {
	Base string
	// Head selects one source branch. Empty means any.
	Head string
	// Closed selects closed and merged pull requests instead of open pull requests.
	Closed bool
	// Word is a word in the title or the body of every pull request from Head. If it is set with Closed, a forge that
	// cannot filter by branch may search for the word instead, and may then leave out merged pull requests.
	Word string
	// WithForks includes the pull requests from forks.
	WithForks bool
	// Limit is the most entries to read from the forge, whether or not they match. 0 means no limit.
	Limit int
}

// State says whether a pull request is open, merged or closed.
type State int

// The values of State. Closed means closed without a merge.
const (
	Open State = iota
	Merged
	Closed
)

// Content is what Pawl writes of a pull request.
type Content struct {
	// Title is without the prefix by which some forges mark a draft.
	Title, Body string
	// IsDraft is true if the forge keeps the pull request from being merged. It is ignored for a repository that
	// cannot have drafts.
	IsDraft bool
}

// PullRequest is a pull request, or a GitLab merge request.
type PullRequest struct {
	Content
	Number int
	URL    string
	State  State
	// Head is the name of the source branch, even if that branch has been deleted. Commit is the branch's tip.
	Head, Commit string
	// HeadRef is the ref of the base repository by which Commit can be fetched, as "refs/pull/12/head".
	HeadRef string
	// IsFromFork is true if Head is not a branch of the base repository.
	IsFromFork bool
	// Base is the branch to merge into. A person can change it.
	Base string
	// MergedAt and MergeCommit are set after a merge. MergeCommit is the commit that the base branch received.
	MergedAt    time.Time
	MergeCommit string

	// trainPipeline is set only in QueueEntry.Trial on GitLab. It is the id of the pipeline that tests Commit.
	trainPipeline int64
}

// Result is the state of a check.
type Result int

// The values of Result. A check that was skipped, or that is allowed to fail, counts as Passed.
const (
	Pending Result = iota
	Passed
	Failed
)

// Check is a commit status, a check run or a pipeline job.
// Package pullrequest stores a hash of its printed form, which depends on the order and the types of the fields.
type Check struct {
	Name, Description string
	Result            Result
}

// MaxDescriptionLength is the most characters that every forge accepts in a check's description.
const MaxDescriptionLength = 140

// ErrNotFound means that the forge has no such pull request.
var ErrNotFound = errors.New("there is no such pull request")

// UnmergeableError means that the forge will not merge a pull request in its current state.
type UnmergeableError struct {
	Reason string
	// IsBehind is true if it would help to rebuild the branch on the base's tip.
	IsBehind bool
}

func (e *UnmergeableError) Error() string { return e.Reason }

// RateLimitError means that the forge has asked for no more calls until a later time.
type RateLimitError struct {
	Until time.Time
	// isReserved is true if Pawl itself has held back an Optional call.
	isReserved bool
}

func (e *RateLimitError) Error() string {
	if e.isReserved {
		return "the rest of the forge's rate limit is kept for updates until " + e.Until.UTC().Format(time.RFC3339)
	}
	return "the forge asked for no more requests until " + e.Until.UTC().Format(time.RFC3339)
}
