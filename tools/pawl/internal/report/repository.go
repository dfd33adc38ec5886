package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Repository is the state of one repository in a result.
type Repository struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Branch   string `json:"branch,omitempty"`
	Revision string `json:"revision"`
	// Root names the root of the fleet that the repository is a member of, if it is a member.
	Root string `json:"root,omitempty"`
	// Error says why the repository could not be read, or why it may not be written to.
	Error     string    `json:"error,omitempty"`
	DecidedAt time.Time `json:"judgedAt,omitzero"`
	// LateSources is the number of sources that missed the round's deadline.
	LateSources int `json:"lateSources,omitempty"`
	// Result is the outcome of writing the repository's updates. If the write failed, Reason says why.
	Result  string    `json:"result,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// PullRequestError says why the repository's pull requests could not be read or written.
	PullRequestError string `json:"pullRequestError,omitempty"`
	// Issue is the address of the repository's tracking issue, if that is open.
	Issue    string    `json:"issue,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`

	id string
	// hasChange is true if the round produced a change to write.
	hasChange bool
	// failedWrite has the cause and the next try of a write that is failing. Only pawl status sets it.
	failedWrite string
	// hasCommits is true if at least part of the change was written, even if the rest failed.
	hasCommits bool
	// isRefused is true if the repository was read, and Error says why nothing may be written to it.
	isRefused bool
	// areMergesForbidden is true if PullRequestError has left no status passing that should fail.
	areMergesForbidden bool
	// layout and decisions are the inputs of the matrix that pawl status shows.
	layout    *pawlv1.Layout
	decisions []*pawlv1.Decision
}

// fleet returns the name of the root of the repository's fleet, which may be the repository itself.
func (r *Repository) fleet() string { return cmp.Or(r.Root, r.Name) }

// ID returns the repository's id in the API.
func (r *Repository) ID() string { return r.id }

func (r *Repository) setOutcome(outcome *pawlv1.Outcome) {
	r.Result = text.Word(outcome.GetResult(), "RESULT_")
	r.Reason = outcome.GetReason()
	r.RetryAt = toTime(outcome.GetRetryAt())
}

// failure returns an error if the repository could not be read or written.
func (r *Repository) failure() error {
	var errs []error
	if r.isRefused {
		errs = append(errs, fmt.Errorf("nothing was written to %s: %s", r.URL, r.Error))
	} else if r.Error != "" {
		errs = append(errs, fmt.Errorf("cannot read %s: %s", r.URL, r.Error))
	}
	if r.PullRequestError != "" {
		errs = append(errs, fmt.Errorf("the pull requests of %s: %s", r.URL, r.PullRequestError))
	}
	if r.Reason != "" {
		amount := "nothing"
		if r.hasCommits {
			amount = "not all"
		}
		errs = append(errs, fmt.Errorf("%s was written to %s: %s", amount, r.URL, r.Reason))
	}
	return errors.Join(errs...)
}

// repositorySet has the fields that all results about repositories share. Such a result is built one repository at a
// time: AddRepository makes a repository the current one, and whatever is added next belongs to that repository.
type repositorySet struct {
	// Revision is the revision of the only repository. It is empty if there are several repositories.
	Revision     string        `json:"revision"`
	Repositories []*Repository `json:"repositories"`
	Problems     []Problem     `json:"problems"`
}

func newRepositorySet() repositorySet {
	return repositorySet{Repositories: []*Repository{}, Problems: []Problem{}}
}

// AddRepository adds a repository, and makes it the current one.
func (s *repositorySet) AddRepository(repository *pawlv1.Repository, revision, readError string) {
	s.Revision = revision
	if len(s.Repositories) > 0 {
		s.Revision = ""
	}
	s.Repositories = append(s.Repositories, &Repository{
		id:       repository.GetId(),
		Name:     repository.GetName(),
		URL:      repository.GetUrl(),
		Branch:   repository.GetBranch(),
		Revision: revision,
		Error:    readError,
	})
}

// FindRepository returns the repository with the given id, or nil.
func (s *repositorySet) FindRepository(id string) *Repository {
	for _, repository := range s.Repositories {
		if repository.id == id {
			return repository
		}
	}
	return nil
}

func (s *repositorySet) current() *Repository { return s.Repositories[len(s.Repositories)-1] }

// addProblems adds problems of the current repository.
func (s *repositorySet) addProblems(problems ...*pawlv1.Problem) {
	for _, problem := range problems {
		added := newProblem(problem)
		added.Repository = cmp.Or(added.Member, s.current().Name)
		s.Problems = append(s.Problems, added)
	}
}

// repositoryPrefix returns what goes before a file's path: "REPOSITORY:" if there are several repositories. The path
// of a file in a member already names its repository.
func (s *repositorySet) repositoryPrefix(repository string, location Location) string {
	if len(s.Repositories) > 1 && location.Member == "" {
		return repository + ":"
	}
	return ""
}

func (s *repositorySet) formatLocation(repository string, location Location) string {
	return s.repositoryPrefix(repository, location) + location.fileAndLine()
}

func (s *repositorySet) showProblems(p *ui.Printer) {
	showProblems(p, s.Problems, func(problem Problem) string {
		return s.repositoryPrefix(problem.Repository, problem.Location) + problem.describe()
	})
}

// showNoReleases says that there are no releases, unless no repository could be read.
func (s *repositorySet) showNoReleases(p *ui.Printer) {
	if slices.ContainsFunc(s.Repositories, func(r *Repository) bool { return r.Error == "" }) {
		p.Gap()
		p.Line(ui.Plain, "No releases were found.")
	}
}

// Failure returns an error if any repository could not be read or written.
func (s *repositorySet) Failure() error {
	return errors.Join(lists.Map(s.Repositories, (*Repository).failure)...)
}
