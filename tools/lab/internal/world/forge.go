package world

// The repository and reviewers that every Forge starts with.
const (
	// ForgeProject is the forge's only repository. It is private, and has a branch main.
	ForgeProject = "acme/fleet"
	// ForgeReviewer is a user who can be asked to review.
	ForgeReviewer = "alice"
	// ForgeTeam is a team that can be asked to review.
	ForgeTeam = "acme/platform"
)

// Forge is a git host with pull requests, as a person uses it. Its methods act with an administrator's rights.
type Forge interface {
	// GitURL returns the repository's URL, without a login.
	GitURL() string
	// ConfigEntry returns a one-line item for the forges list in Pawl's configuration.
	ConfigEntry() string
	// PullRequests returns the pull requests, oldest first.
	PullRequests() []PullRequest

	// Issues returns the issues, oldest first.
	Issues() []Issue
	// OpenIssue opens an issue.
	OpenIssue(title, body string)
	// CloseIssue closes an issue.
	CloseIssue(number int)

	// Git runs a read-only git command in a bare repository that has every branch.
	Git(args ...string) string
	// File returns a file at the tip of main, without its last newline.
	File(path string) string
	// Subjects returns the subjects of main's commits, oldest first.
	Subjects() []string

	// CommitTo pushes a commit to a branch. A branch that does not exist yet starts from main.
	CommitTo(branch, subject string, files Files)
	// OpenPullRequest opens a pull request from a branch into main, and returns its number.
	OpenPullRequest(branch, title string) int
	// Close closes a pull request without merging it.
	Close(number int)
	// Reopen reopens a closed pull request.
	Reopen(number int)
	// MarkReady marks a draft as ready for review.
	MarkReady(number int)
	// Merge merges a pull request, whatever the branch protection requires.
	Merge(number int, method MergeMethod)
	// SetCheck reports a check on a pull request's head commit, as CI does.
	SetCheck(number int, name string, state CheckState)
	// ProtectMain keeps Pawl from pushing to main. Call it once.
	ProtectMain(rules Protection)
}

// Protection is what a pull request needs before it may be merged.
type Protection struct {
	// Checks names the checks that must have passed. GitLab cannot require a check by name, so there any name means
	// that the latest pipeline must have passed.
	Checks []string
	// UpToDate requires the pull request's branch to contain the tip of main.
	UpToDate bool
	// ByRuleset puts the required checks in a ruleset on GitHub, in place of the classic branch protection.
	ByRuleset bool
	// Queue makes merges go through GitHub's merge queue, or GitLab's merge train. Gitea has neither.
	Queue bool
}

// PullRequest is a pull request, or a merge request on GitLab.
type PullRequest struct {
	Number      int
	State       PullRequestState
	Title, Body string
	// IsDraft is true if the forge refuses to merge the pull request until it is marked as ready.
	IsDraft bool
	// Head is the source branch, and Commit is that branch's tip.
	Head, Commit string
	Labels       []string
	// Reviewers lists a team as ForgeTeam. On GitLab it lists the team's only member, bob, instead.
	Reviewers []string
	Comments  []string
	// Checks holds the latest check of each name on Commit.
	Checks map[string]Check
}

// Issue is an issue.
type Issue struct {
	Number      int
	Title, Body string
	IsClosed    bool
}

// PullRequestState says whether a pull request is open, merged or closed.
type PullRequestState string

// The states of a pull request.
const (
	Open   PullRequestState = "open"
	Merged PullRequestState = "merged"
	Closed PullRequestState = "closed"
)

// Check is a commit status, a GitHub check run or a GitLab job.
type Check struct {
	State       CheckState
	Description string
}

// CheckState says whether a check is running, has passed or has failed.
type CheckState string

// The states of a check.
const (
	Pending CheckState = "pending"
	Success CheckState = "success"
	Failure CheckState = "failure"
)

// MergeMethod is how a pull request's commits get into main.
type MergeMethod string

// The merge methods. ByRebase fast-forwards where it can.
const (
	ByMerge  MergeMethod = "merge"
	BySquash MergeMethod = "squash"
	ByRebase MergeMethod = "rebase"
)
