package forge

import (
	"context"
	"errors"
)

// Gate is the part of a Forge by which a commit status keeps a pull request from being merged.
type Gate interface {
	// SetCheck sets a commit status on pull.Commit.
	SetCheck(ctx context.Context, pull PullRequest, check Check) error
	// FindStatus returns the latest commit status of that name on pull.Commit, or nil.
	FindStatus(ctx context.Context, pull PullRequest, name string) (*Check, error)
	// LosesStatuses reports whether a status can stop counting although the commit stays the same. SetCheck must then
	// be called again and again, and writes only what is missing.
	LosesStatuses() bool
	// RequiresStatus reports whether nothing can be merged into a branch without the status of that name.
	RequiresStatus(ctx context.Context, branch, name string) (bool, error)
	// Queue returns a branch's merge queue or merge train, starting with the entry that is merged first.
	Queue(ctx context.Context, branch string) ([]QueueEntry, error)
	// Dequeue takes a pull request out of the merge queue.
	Dequeue(ctx context.Context, number int) error
}

// QueueEntry is a pull request in a merge queue.
type QueueEntry struct {
	Number int
	// Commit is the pull request's head. It is empty on GitLab, which does not list it.
	Commit string
	// Trial stands for the commit that the queue tests, in calls of SetCheck and FindStatus. That commit has this pull
	// request and all that are ahead of it. Trial.Commit is empty until the forge has made the commit.
	Trial PullRequest
}

// ErrQueued means that a pull request is in the merge queue, which merges it once the queue's checks have passed.
var ErrQueued = errors.New("it is in the merge queue")
