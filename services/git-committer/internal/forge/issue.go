package forge

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// These limits bound a search among the open, and among the closed, issues of Pawl's account. GitHub lists the
// account's pull requests among them.
const (
	maxOpenIssuesRead   = 2000
	maxClosedIssuesRead = 300
)

// Issue is an issue that Pawl's account has opened.
type Issue struct {
	Number   int
	URL      string
	Body     string
	IsClosed bool
}

// IssueSettings is what the forge says about a repository.
type IssueSettings struct {
	HasIssues     bool
	DefaultBranch string
}

// listedIssue is an entry of a forge's list of issues.
type listedIssue struct {
	Issue
	authorID      int64
	isPullRequest bool
}

// issueAPI is one forge's calls for issues.
type issueAPI interface {
	account(ctx context.Context) (account, error)
	issueSettings(ctx context.Context) (IssueSettings, error)
	// listIssues lists an author's open or closed issues, the most recently updated first if the forge can.
	listIssues(ctx context.Context, author account, closed bool) pageFetcher[listedIssue]
	getIssue(ctx context.Context, number int) (listedIssue, error)
	openIssue(ctx context.Context, title, body string) (listedIssue, error)
	// editIssue replaces the body. It closes the issue if closes is set, and otherwise leaves the state alone.
	editIssue(ctx context.Context, number int, body string, closes bool) error
	BodyLimit() int
}

// Issues is the issues of one repository. All its calls are Optional. It is not safe for concurrent use.
type Issues struct{ api issueAPI }

// IssuesOf returns the issues of a repository that New has connected to.
func IssuesOf(repository Forge) (Issues, error) {
	api, hasIssues := repository.(issueAPI)
	if !hasIssues {
		return Issues{}, errors.New("this kind of forge has no issues")
	}
	return Issues{api: api}, nil
}

// BodyLimit returns the most bytes that a body may have.
func (s Issues) BodyLimit() int { return s.api.BodyLimit() }

// Settings reads the repository's settings.
func (s Issues) Settings(ctx context.Context) (IssueSettings, error) {
	settings, err := s.api.issueSettings(Optional(ctx))
	return settings, wrapError("reading the repository's settings", err)
}

// Find returns the open issues that Pawl's account has opened, and whose body starts with a marker. If there is none,
// it returns such an issue that is closed, if there is one. lastKnown is the number of the issue that was last used,
// or 0. That issue is found even if the forge's lists do not have it yet, or have it too far down.
func (s Issues) Find(ctx context.Context, marker string, lastKnown int) ([]Issue, error) {
	ctx = Optional(ctx)
	self, err := s.api.account(ctx)
	if errors.Is(err, errNoHistory) {
		return nil, nil
	}
	if err != nil {
		return nil, issueError("asking whose token this is", err)
	}
	// The author is checked again here, because a forge ignores a filter that it does not know.
	isOwn := func(entry listedIssue) bool {
		return entry.authorID == self.id && !entry.isPullRequest && strings.HasPrefix(entry.Body, marker)
	}
	found, err := selectIssues(s.api.listIssues(ctx, self, false), maxOpenIssuesRead, isOwn)
	if err != nil || len(found) > 0 {
		return found, err
	}
	if lastKnown != 0 {
		entry, err := s.api.getIssue(ctx, lastKnown)
		if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusGone) {
			return nil, issueError("reading the issue", err)
		}
		if err == nil && isOwn(entry) {
			return []Issue{entry.Issue}, nil
		}
	}
	found, err = selectIssues(s.api.listIssues(ctx, self, true), maxClosedIssuesRead, isOwn)
	return found[:min(len(found), 1)], err
}

// selectIssues returns the matching entries among the first limit entries of a list.
func selectIssues(fetch pageFetcher[listedIssue], limit int, matches func(listedIssue) bool) ([]Issue, error) {
	var found []Issue
	seen := map[int]bool{}
	count := 0
	for entry, err := range fetch.entries {
		if err != nil {
			return nil, issueError("listing issues", err)
		}
		if matches(entry) && !seen[entry.Number] {
			found = append(found, entry.Issue)
		}
		seen[entry.Number] = true
		count++
		if count == limit {
			break
		}
	}
	return found, nil
}

// Open opens an issue. After an error the issue may exist all the same, so call Find before another attempt.
func (s Issues) Open(ctx context.Context, title, body string) (Issue, error) {
	opened, err := s.api.openIssue(Optional(ctx), title, body)
	return opened.Issue, issueError("opening the issue", err)
}

// Edit replaces an issue's body. A closed issue stays closed.
func (s Issues) Edit(ctx context.Context, number int, body string) error {
	return issueError("editing the issue", s.api.editIssue(Optional(ctx), number, body, false))
}

// Close replaces an issue's body, and closes the issue.
func (s Issues) Close(ctx context.Context, number int, body string) error {
	return issueError("closing an issue", s.api.editIssue(Optional(ctx), number, body, true))
}

// issueError is like wrapError, and replaces the advice about pull requests that a refusal has.
func issueError(action string, err error) error {
	if refusal, isRefusal := errors.AsType[*statusError](err); isRefusal && IsRefusal(err) {
		refusal.hint = "that the token may read and write issues, or set issue.enabled to false"
	}
	return wrapError(action, err)
}

// IsRefusal reports whether the forge has denied the token a call. Repeating such a call soon does not help.
func IsRefusal(err error) bool {
	return hasStatus(err, http.StatusForbidden, http.StatusNotFound, http.StatusGone)
}
