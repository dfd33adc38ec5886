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
	// Clusters are those that are observed.
	Clusters []Cluster `json:"clusters"`
	// Controls are those in force.
	Controls []Control `json:"controls"`
	// PullRequests are those that are open.
	PullRequests []PullRequest `json:"pullRequests"`
	// Parked is the work that has been given up on for now.
	Parked []Parked `json:"parked"`
	// Matrix has one for each repository.
	Matrix []*matrix.Matrix `json:"matrix"`
	// Unanswered has the services whose part is missing.
	Unanswered []Unanswered `json:"unanswered"`
	// Wide gives each cluster a column, however many there are.
	Wide bool `json:"-"`

	isFiltered bool
}

// Source is how scanning one source is going.
type Source struct {
	URL         string    `json:"url"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	Error       string    `json:"error,omitempty"`
	RetryAt     time.Time `json:"retryAt,omitzero"`
}

// Destination is how notifications to one place are going.
type Destination struct {
	Name    string `json:"name"`
	Pending uint64 `json:"pending"`
	Error   string `json:"error,omitempty"`
	// PassedOver counts the messages that it would never take.
	PassedOver       uint64 `json:"passedOver"`
	PassedOverReason string `json:"passedOverReason,omitempty"`
}

// Parked is work that kept failing.
type Parked struct {
	Work     string    `json:"work"`
	Error    string    `json:"error"`
	Attempts int32     `json:"attempts"`
	Since    time.Time `json:"since"`
	RetryAt  time.Time `json:"retryAt"`
}

// Service is one of the four.
type Service string

// The services.
const (
	Scanner      Service = "scanner"
	PolicyEngine Service = "policy-engine"
	GitCommitter Service = "git-committer"
	Notifier     Service = "notifier"
)

// missingWithout says what only each service can tell.
var missingWithout = map[Service]string{
	Scanner: "sources, observed clusters and parked work", PolicyEngine: "releases and controls",
	GitCommitter: "pull requests and failed writes", Notifier: "destinations",
}

// Unanswered is a service that could not be asked.
type Unanswered struct {
	Service Service `json:"service"`
	Error   string  `json:"error"`
}

// Lacks reports whether a service has failed to answer.
func (s *Status) Lacks(service Service) bool {
	return slices.ContainsFunc(s.Unanswered, func(u Unanswered) bool { return u.Service == service })
}

// Failure says what failed or did not answer, or is nil.
func (s *Status) Failure() error {
	errs := []error{s.Plan.Failure()}
	for _, u := range s.Unanswered {
		errs = append(errs, fmt.Errorf("the %s does not answer, so %s are missing: %s", u.Service, missingWithout[u.Service], u.Error))
	}
	return errors.Join(errs...)
}

// Writing returns the ids of the repositories that have something to write.
func (p *Plan) Writing() []string {
	var ids []string
	for _, r := range p.Repositories {
		if r.writing {
			ids = append(ids, r.id)
		}
	}
	return ids
}

// AddFailure records a repository's latest outcome, if that was a failure.
func (p *Plan) AddFailure(outcome *pawlv1.Outcome) {
	for _, r := range p.Repositories {
		if r.id == outcome.GetRound().GetRepository().GetId() && outcome.GetRetryAt() != nil {
			r.record(outcome)
		}
	}
}

// NewStatus returns a status with no sources or destinations yet.
func NewStatus(plan *Plan) *Status {
	return &Status{Plan: plan, Sources: []Source{}, Destinations: []Destination{}, Clusters: []Cluster{}, Controls: []Control{}, PullRequests: []PullRequest{}, Parked: []Parked{}, Matrix: []*matrix.Matrix{}, Unanswered: []Unanswered{}}
}

// AddSources adds a page of sources.
func (s *Status) AddSources(heads []*pawlv1.SourceHead) {
	for _, h := range heads {
		s.Sources = append(s.Sources, Source{h.GetSource().GetAddress(), moment(h.GetLastSuccess()), h.GetError(), moment(h.GetRetryAt())})
	}
}

// AddParked adds a page of parked work.
func (s *Status) AddParked(troubles []*pawlv1.Trouble) {
	for _, t := range troubles {
		s.Parked = append(s.Parked, Parked{t.GetWork(), t.GetError(), t.GetAttempts(), moment(t.GetSince()), moment(t.GetParkedUntil())})
	}
}

// AddDestinations adds destinations.
func (s *Status) AddDestinations(destinations []*pawlv1.Destination) {
	for _, d := range destinations {
		s.Destinations = append(s.Destinations, Destination{d.GetName(), d.GetPending(), d.GetError(), d.GetPassedOver(), d.GetPassedOverReason()})
	}
}

// AddControls adds those that concern its repositories.
func (s *Status) AddControls(all []*pawlv1.Control) {
	for _, c := range all {
		id := c.GetScope().GetRepositoryId()
		if i := slices.IndexFunc(s.Repositories, func(r *Repository) bool { return r.id == id }); i >= 0 {
			s.Controls = append(s.Controls, control(c, s.Repositories[i].Name))
		} else if id == "" {
			s.Controls = append(s.Controls, control(c, ""))
		}
	}
}

// Show implements ui.Result.
func (s *Status) Show(p *ui.Printer) {
	// A repository is only known to be well if it is both judged and written.
	health := "ok"
	if s.Lacks(PolicyEngine) || s.Lacks(GitCommitter) {
		health = "unknown"
	}
	p.TableWithNotes([]string{"REPOSITORY", "REVISION", "JUDGED", "HEALTH"}, lists.Map(s.Repositories, func(r *Repository) ui.Row {
		row := ui.Row{Cells: []string{r.Name, text.ShortHash(r.Revision), localTime(r.JudgedAt), cmp.Or(r.Error, r.RequestError, health)}}
		if r.Reason != "" {
			row.Cells[3] = fmt.Sprintf("%s: %s (next try after %s)", r.Result, r.Reason, localTime(r.RetryAt))
		}
		if r.Error+r.Reason+r.RequestError != "" {
			row.Style = ui.Red
		}
		return row
	}))
	s.showClusters(p)
	if !s.Lacks(PolicyEngine) {
		s.showReleases(p)
	}
	showRequests(p, s.PullRequests)
	for _, c := range s.Controls {
		p.Line(ui.Yellow, c.line())
	}
	var failing []ui.Row
	for _, source := range s.Sources {
		if source.Error != "" {
			failing = append(failing, ui.Row{Style: ui.Red, Cells: []string{source.URL, localTime(source.LastSuccess), localTime(source.RetryAt), source.Error}})
		}
	}
	if !s.Lacks(Scanner) {
		p.Line(ui.Plain, fmt.Sprintf("%s: %d failing", text.Count(len(s.Sources), "source"), len(failing)))
	}
	for _, d := range s.Destinations {
		if d.Error == "" {
			p.Line(ui.Plain, fmt.Sprintf("%s: %s waiting", d.Name, text.Count(int(d.Pending), "message")))
		} else {
			p.Line(ui.Red, fmt.Sprintf("%s: %s waiting; %s", d.Name, text.Count(int(d.Pending), "message"), d.Error))
		}
		if d.PassedOver > 0 {
			p.Line(ui.Yellow, fmt.Sprintf("%s: %s passed over; the last was %s", d.Name, text.Count(int(d.PassedOver), "message"), d.PassedOverReason))
		}
	}
	p.TableWithNotes([]string{"SOURCE", "LAST-GOOD", "NEXT-TRY", "ERROR"}, failing)
	p.TableWithNotes([]string{"PARKED", "SINCE", "NEXT-TRY", "ERROR"}, lists.Map(s.Parked, func(work Parked) ui.Row {
		return ui.Row{Style: ui.Red, Cells: []string{work.Work, localTime(work.Since), localTime(work.RetryAt), work.Error}}
	}))
}
