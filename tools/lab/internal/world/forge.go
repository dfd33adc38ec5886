package world

// What every Forge starts with.
const (
	// ForgeProject is its one repository, which is private and has a branch main.
	ForgeProject = "acme/fleet"
	// ForgeReviewer and ForgeTeam can be asked to review.
	ForgeReviewer, ForgeTeam = "alice", "acme/platform"
)

// Forge is a git host with pull requests, as the people who use it see it. What they do, they do as administrators.
type Forge interface {
	// GitURL is the repository's, with no login in it.
	GitURL() string
	// Entry is an item for the configuration's forges, on one line.
	Entry() string
	// Requests returns the pull requests, oldest first.
	Requests() []PullRequest

	// Git runs git, to read, in a bare repository that has every branch.
	Git(args ...string) string
	// File returns a file at the tip of main, without its last newline.
	File(path string) string
	// Subjects returns the subjects of main's commits, oldest first.
	Subjects() []string

	// CommitTo pushes a commit. A branch that is not there yet starts from main.
	CommitTo(branch, subject string, files Files)
	Close(number int)
	Reopen(number int)
	Merge(number int, method MergeMethod)
	// SetCheck reports on a request's head as CI does.
	SetCheck(number int, name string, state CheckState)
	// ProtectMain keeps Pawl from pushing to main. Call it once.
	ProtectMain(rules Protection)
}

// Protection is what a request needs before it may be merged.
type Protection struct {
	// Checks must have passed. GitLab knows no names: given any, the latest pipeline must have.
	Checks []string
	// UpToDate demands that its branch hold the tip of main.
	UpToDate bool
}

// PullRequest is one, or a merge request.
type PullRequest struct {
	Number      int
	State       RequestState
	Title, Body string
	// Head is its branch, and Commit the tip of that.
	Head, Commit string
	Labels       []string
	// Reviewers has a team as ForgeTeam, but on GitLab as its one member, bob.
	Reviewers []string
	Comments  []string
	// Checks has the latest of each name on Commit.
	Checks map[string]Check
}

// RequestState is where a request stands.
type RequestState string

// The states of a request.
const (
	Open   RequestState = "open"
	Merged RequestState = "merged"
	Closed RequestState = "closed"
)

// Check is a status, a check run or a job.
type Check struct {
	State       CheckState
	Description string
}

// CheckState is how a check stands.
type CheckState string

// The states of a check.
const (
	Pending CheckState = "pending"
	Success CheckState = "success"
	Failure CheckState = "failure"
)

// MergeMethod is how a request's commits reach main.
type MergeMethod string

// The methods. ByRebase fast-forwards where it can.
const (
	ByMerge  MergeMethod = "merge"
	BySquash MergeMethod = "squash"
	ByRebase MergeMethod = "rebase"
)
