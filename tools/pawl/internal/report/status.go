package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Status is the result of pawl status.
type Status struct {
	*Plan
	Sources      []Source      `json:"sources"`
	Destinations []Destination `json:"destinations"`
	// Clusters lists the observed clusters.
	Clusters []Cluster `json:"clusters"`
	// Controls lists the controls that are in force.
	Controls []Control `json:"controls"`
	// PullRequests lists the open pull requests.
	PullRequests []PullRequest `json:"pullRequests"`
	Parked       []Parked      `json:"parked"`
	// Matrix has a matrix of releases by cluster for each repository.
	Matrix []*matrix.Matrix `json:"matrix"`
	// Unanswered lists the services that did not answer, and whose part of the status is therefore missing.
	Unanswered []Unanswered `json:"unanswered"`
	// Wide gives each cluster a column of the matrix, however many clusters there are.
	Wide bool `json:"-"`

	isFiltered bool
}

// Source is the scan state of one source.
type Source struct {
	URL         string    `json:"url"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	Error       string    `json:"error,omitempty"`
	RetryAt     time.Time `json:"retryAt,omitzero"`
}

// Destination is the delivery state of one notification destination.
type Destination struct {
	Name    string `json:"name"`
	Pending uint64 `json:"pending"`
	Error   string `json:"error,omitempty"`
	// Skipped counts the messages that the destination rejected permanently. SkipReason is that of the last message.
	Skipped    uint64 `json:"passedOver"`
	SkipReason string `json:"passedOverReason,omitempty"`
}

// Parked is a job that kept failing, and is not tried again before RetryAt.
type Parked struct {
	Work     string    `json:"work"`
	Error    string    `json:"error"`
	Attempts int32     `json:"attempts"`
	Since    time.Time `json:"since"`
	RetryAt  time.Time `json:"retryAt"`
}

// Service is the name of one of Pawl's services.
type Service string

// The services.
const (
	Scanner      Service = "scanner"
	PolicyEngine Service = "policy-engine"
	GitCommitter Service = "git-committer"
	Notifier     Service = "notifier"
)

// partsByService names the parts of the status that each service supplies.
var partsByService = map[Service]string{
	Scanner:      "sources, observed clusters and parked work",
	PolicyEngine: "releases and controls",
	GitCommitter: "pull requests and failed writes",
	Notifier:     "destinations",
}

// Unanswered is a service that did not answer.
type Unanswered struct {
	Service Service `json:"service"`
	Error   string  `json:"error"`
}

// NewStatus returns an empty status.
func NewStatus() *Status {
	return &Status{
		Plan:         NewPlan(),
		Sources:      []Source{},
		Destinations: []Destination{},
		Clusters:     []Cluster{},
		Controls:     []Control{},
		PullRequests: []PullRequest{},
		Parked:       []Parked{},
		Matrix:       []*matrix.Matrix{},
		Unanswered:   []Unanswered{},
	}
}

// IsUnanswered reports whether a service has failed to answer.
func (s *Status) IsUnanswered(service Service) bool {
	return slices.ContainsFunc(s.Unanswered, func(u Unanswered) bool { return u.Service == service })
}

// Failure returns an error if the plan has a failure, or if a service did not answer.
func (s *Status) Failure() error {
	errs := []error{s.Plan.Failure()}
	for _, u := range s.Unanswered {
		missing := partsByService[u.Service]
		errs = append(errs, fmt.Errorf("the %s does not answer, so %s are missing: %s", u.Service, missing, u.Error))
	}
	return errors.Join(errs...)
}

// RepositoriesWithChange returns the ids of the repositories whose latest round has something to write.
func (s *Status) RepositoriesWithChange() []string {
	var ids []string
	for _, repository := range s.Repositories {
		if repository.hasChange {
			ids = append(ids, repository.id)
		}
	}
	return ids
}

// AddFailedWrite records a repository's latest outcome if it is a failure that will be retried.
func (s *Status) AddFailedWrite(outcome *pawlv1.Outcome) {
	repository := s.FindRepository(outcome.GetRound().GetRepository().GetId())
	if repository != nil && outcome.GetRetryAt() != nil {
		repository.setOutcome(outcome)
		repository.failedWrite = matrix.DescribeFailedWrite(outcome)
	}
}

// AddSources adds a page of sources.
func (s *Status) AddSources(heads []*pawlv1.SourceHead) {
	for _, head := range heads {
		s.Sources = append(s.Sources, Source{
			URL:         head.GetSource().GetAddress(),
			LastSuccess: toTime(head.GetLastSuccess()),
			Error:       cmp.Or(head.GetError(), head.GetDownloadError()),
			RetryAt:     toTime(head.GetRetryAt()),
		})
	}
}

// AddParked adds a page of parked jobs.
func (s *Status) AddParked(jobs []*pawlv1.Trouble) {
	for _, job := range jobs {
		s.Parked = append(s.Parked, Parked{
			Work:     job.GetWork(),
			Error:    job.GetError(),
			Attempts: job.GetAttempts(),
			Since:    toTime(job.GetSince()),
			RetryAt:  toTime(job.GetParkedUntil()),
		})
	}
}

// AddDestinations adds notification destinations.
func (s *Status) AddDestinations(destinations []*pawlv1.Destination) {
	for _, destination := range destinations {
		s.Destinations = append(s.Destinations, Destination{
			Name:       destination.GetName(),
			Pending:    destination.GetPending(),
			Error:      destination.GetError(),
			Skipped:    destination.GetPassedOver(),
			SkipReason: destination.GetPassedOverReason(),
		})
	}
}

// AddControls adds the controls that apply to all repositories, or to a repository that the status already has.
func (s *Status) AddControls(controls []*pawlv1.Control) {
	for _, control := range controls {
		id := control.GetScope().GetRepositoryId()
		if repository := s.FindRepository(id); repository != nil {
			s.Controls = append(s.Controls, newControl(control, repository.Name))
		} else if id == "" {
			s.Controls = append(s.Controls, newControl(control, ""))
		}
	}
}

// Show implements ui.Result.
func (s *Status) Show(p *ui.Printer) {
	s.showRepositories(p)
	s.showClusters(p)
	if !s.IsUnanswered(PolicyEngine) {
		s.showReleases(p)
	}
	showPullRequests(p, s.PullRequests)
	s.showOptionalCalls(p)
	for _, control := range s.Controls {
		if control.Used {
			p.Line(ui.Dim, control.describeWithRepository()+" (used)")
		} else {
			p.Line(ui.Yellow, control.describeWithRepository())
		}
	}
	failingSources := s.failingSourceRows()
	if !s.IsUnanswered(Scanner) {
		p.Line(ui.Plain, fmt.Sprintf("%s: %d failing", text.Count(len(s.Sources), "source"), len(failingSources)))
	}
	for _, destination := range s.Destinations {
		destination.show(p)
	}
	p.TableWithNotes([]string{"SOURCE", "LAST-GOOD", "NEXT-TRY", "ERROR"}, failingSources)
	p.TableWithNotes([]string{"PARKED", "SINCE", "NEXT-TRY", "ERROR"}, lists.Map(s.Parked, Parked.row))
}

func (s *Status) showRepositories(p *ui.Printer) {
	// A repository is known to be healthy only if both the service that decides and the service that writes answer.
	defaultHealth := "ok"
	if s.IsUnanswered(PolicyEngine) || s.IsUnanswered(GitCommitter) {
		defaultHealth = "unknown"
	}
	rows := lists.Map(s.Repositories, func(r *Repository) ui.Row {
		failure := cmp.Or(r.Error, r.PullRequestError)
		if r.Reason != "" {
			failure = fmt.Sprintf("%s: %s (next try after %s)", r.Result, r.Reason, formatTime(r.RetryAt))
		}
		health := cmp.Or(failure, defaultHealth)
		row := ui.Row{Cells: []string{r.Name, text.ShortHash(r.Revision), formatTime(r.DecidedAt), health}}
		if failure != "" {
			row.Style = ui.Red
		}
		return row
	})
	p.TableWithNotes([]string{"REPOSITORY", "REVISION", "DECIDED", "HEALTH"}, rows)
}

func (s *Status) failingSourceRows() []ui.Row {
	var rows []ui.Row
	for _, source := range s.Sources {
		if source.Error != "" {
			cells := []string{source.URL, formatTime(source.LastSuccess), formatTime(source.RetryAt), source.Error}
			rows = append(rows, ui.Row{Style: ui.Red, Cells: cells})
		}
	}
	return rows
}

func (d Destination) show(p *ui.Printer) {
	waiting := fmt.Sprintf("%s: %s waiting", d.Name, text.Count(int(d.Pending), "message"))
	if d.Error == "" {
		p.Line(ui.Plain, waiting)
	} else {
		p.Line(ui.Red, waiting+"; "+d.Error)
	}
	if d.Skipped > 0 {
		messages := text.Count(int(d.Skipped), "message")
		p.Line(ui.Yellow, fmt.Sprintf("%s: %s skipped; the last was %s", d.Name, messages, d.SkipReason))
	}
}

func (j Parked) row() ui.Row {
	return ui.Row{Style: ui.Red, Cells: []string{j.Work, formatTime(j.Since), formatTime(j.RetryAt), j.Error}}
}
