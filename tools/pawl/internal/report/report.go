// Package report is what commands print. Its JSON field names are kept for good:
// scripts depend on them. Lists are sorted and never null.
package report

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Location is a line of a file.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func location(at *pawlv1.Location) Location { return Location{at.GetFile(), int(at.GetLine())} }

func (l Location) where() string { return fmt.Sprintf("%s:%d", l.File, l.Line) }

// Problem is something that could not be read or understood.
type Problem struct {
	Location
	Severity   string `json:"severity"`
	Message    string `json:"message"`
	Repository string `json:"repository,omitempty"`

	hidesPins bool
}

// Repository is one repository's part in a result.
type Repository struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Branch   string `json:"branch,omitempty"`
	Revision string `json:"revision"`
	// Error is why it could not be read, or may not be written to.
	Error    string    `json:"error,omitempty"`
	JudgedAt time.Time `json:"judgedAt,omitzero"`
	// LateSources missed the round's deadline.
	LateSources int `json:"lateSources,omitempty"`
	// Result is what became of its updates, and Reason why they were not written.
	Result  string    `json:"result,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// RequestError is why its pull requests could not be read or written.
	RequestError string `json:"pullRequestError,omitempty"`

	id      string
	writing bool
	// isPartial is true if some was written although the rest failed.
	isPartial bool
	// isRefused is true if the repository was read, and Error says why nothing may be written.
	isRefused bool
	// layout and decisions are what its matrix is made of.
	layout    *pawlv1.Layout
	decisions []*pawlv1.Decision
}

// ID is what the APIs know it by.
func (r *Repository) ID() string { return r.id }

// common is what all results about repositories have.
type common struct {
	// Revision is that of the only repository; with several it is empty.
	Revision     string        `json:"revision"`
	Repositories []*Repository `json:"repositories"`
	Problems     []Problem     `json:"problems"`
}

func newCommon() common { return common{Repositories: []*Repository{}, Problems: []Problem{}} }

// AddRepository starts a repository's part: what is added next belongs to it.
func (c *common) AddRepository(r *pawlv1.Repository, revision, readError string) {
	c.Revision = revision
	if len(c.Repositories) > 0 {
		c.Revision = ""
	}
	c.Repositories = append(c.Repositories, &Repository{
		id: r.GetId(), Name: r.GetName(), URL: r.GetUrl(), Branch: r.GetBranch(), Revision: revision, Error: readError,
	})
}

func (c *common) current() *Repository { return c.Repositories[len(c.Repositories)-1] }

func (c *common) addProblems(problems []*pawlv1.Problem) {
	for _, p := range problems {
		added := newProblem(p)
		added.Repository = c.current().Name
		c.Problems = append(c.Problems, added)
	}
}

func newProblem(p *pawlv1.Problem) Problem {
	return Problem{Location: location(p.GetLocation()), Severity: text.Word(p.GetSeverity(), "SEVERITY_"), Message: p.GetMessage(), hidesPins: p.GetHidesPins()}
}

// where spells a location, with its repository if there are several.
func (c *common) where(repository string, at Location) string {
	if len(c.Repositories) > 1 {
		return repository + ":" + at.where()
	}
	return at.where()
}

func (c *common) showProblems(p *ui.Printer) {
	for i, problem := range c.Problems {
		if i == 0 {
			p.Gap()
		}
		style := ui.Yellow
		if problem.Severity == "error" {
			style = ui.Red
		}
		p.Line(style, fmt.Sprintf("%s: %s: %s", c.where(problem.Repository, problem.Location), problem.Severity, problem.Message))
	}
}

// Failure says which repositories could not be read or written, or is nil.
func (c *common) Failure() error {
	var errs []error
	for _, r := range c.Repositories {
		if r.isRefused {
			errs = append(errs, fmt.Errorf("nothing was written to %s: %s", r.URL, r.Error))
		} else if r.Error != "" {
			errs = append(errs, fmt.Errorf("cannot read %s: %s", r.URL, r.Error))
		}
		if r.RequestError != "" {
			errs = append(errs, fmt.Errorf("the pull requests of %s: %s", r.URL, r.RequestError))
		}
		if r.Reason != "" {
			amount := "nothing"
			if r.isPartial {
				amount = "not all"
			}
			errs = append(errs, fmt.Errorf("%s was written to %s: %s", amount, r.URL, r.Reason))
		}
	}
	return errors.Join(errs...)
}

func moment(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime().Truncate(time.Second)
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

// Version is the result of pawl version.
type Version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Show implements ui.Result.
func (v Version) Show(p *ui.Printer) {
	p.Line(ui.Plain, fmt.Sprintf("pawl %s (%s, %s)", v.Version, v.Go, v.Platform))
}
