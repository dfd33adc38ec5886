// Package forge speaks to GitHub, GitLab and Gitea about one repository's pull requests.
package forge

import (
	"context"
	"errors"
	"iter"
	"time"
)

// Forge is one repository on one forge. Its calls are made one at a time.
type Forge interface {
	// List yields the requests that fit, the most recently updated first, and fetches pages as they are needed.
	// It leaves out those from forks, which anybody can open.
	List(ctx context.Context, query Query) iter.Seq2[Request, error]
	// Get returns ErrNotFound for a request that has been deleted.
	Get(ctx context.Context, number int) (Request, error)
	// Open is never repeated by itself, as a request that failed may have been carried out.
	Open(ctx context.Context, base, head string, content Content) (Request, error)
	// Assign adds labels and reviewers. It does all that it can, and then says what it could not.
	Assign(ctx context.Context, number int, labels, reviewers []string) error
	Edit(ctx context.Context, number int, content Content) error
	// Close never closes a request without having given it the content.
	Close(ctx context.Context, number int, content Content) error
	Comment(ctx context.Context, number int, text string) error
	// Checks returns the latest of each status, check run and pipeline job on a request's head.
	Checks(ctx context.Context, request Request) ([]Check, error)
	// SetCheck sets a commit status on a request's head.
	SetCheck(ctx context.Context, request Request, check Check) error
	// Merge merges a request at once, if it still has request.Commit and request.Base, or returns an UnmergeableError.
	// It never overrides the branch's protection, and never leaves the forge to merge later.
	Merge(ctx context.Context, request Request) error
	// BodyLimit is the most bytes that a body may have.
	BodyLimit() int
}

// Query selects requests into one branch.
type Query struct {
	Base string
	// Head is empty for any.
	Head string
	// Closed selects those that are closed or merged, instead of those that are open.
	Closed bool
	// Limit, unless it is 0, bounds how many of the forge's entries are gone through, whether or not they fit.
	Limit int
}

// State is where a request stands.
type State int

// The states.
const (
	Open State = iota
	Merged
	Closed
)

// Content is what people read of a request.
type Content struct{ Title, Body string }

// Request is a pull request, or a merge request.
type Request struct {
	Content
	Number int
	URL    string
	State  State
	// Head is the name of its branch, even if that has been deleted, and Commit the tip of that.
	Head, Commit string
	// Base is the branch that it would be merged into. A person can change that.
	Base string
	// MergedAt and MergeCommit are set once it is merged. The commit is the one that the base branch got.
	MergedAt    time.Time
	MergeCommit string
}

// Result is how a check stands.
type Result int

// The results. One that was skipped, or that may fail, has passed.
const (
	Pending Result = iota
	Passed
	Failed
)

// Check is one verdict on a commit.
type Check struct {
	Name, Description string
	Result            Result
}

// MaxDescription is the most characters that every forge takes in a check's description.
const MaxDescription = 140

// ErrNotFound means that the forge has no such request.
var ErrNotFound = errors.New("there is no such pull request")

// UnmergeableError means that the forge will not merge a request as it stands.
type UnmergeableError struct {
	Reason string
	// IsBehind is true if it would help to rebuild the branch on the base's tip.
	IsBehind bool
}

func (e *UnmergeableError) Error() string { return e.Reason }

// LimitedError means that the forge has asked for no more calls until a later time.
type LimitedError struct{ Until time.Time }

func (e *LimitedError) Error() string {
	return "the forge asked for no more requests until " + e.Until.UTC().Format(time.RFC3339)
}
