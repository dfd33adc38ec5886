package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// History is the result of pawl history, newest first.
type History struct {
	Events []Event `json:"events"`

	seen map[string]bool
}

// Event is one round's commits, or its failure to make them, or the updates that it found blocked, or a control.
type Event struct {
	ID           string        `json:"id"`
	Kind         string        `json:"kind"`
	Time         time.Time     `json:"time"`
	Repository   string        `json:"repository"`
	Commits      []Commit      `json:"commits"`
	Reason       string        `json:"reason,omitempty"`
	Blocked      []Blocked     `json:"blocked,omitempty"`
	Control      *Control      `json:"control,omitempty"`
	PullRequests []PullRequest `json:"pullRequests,omitempty"`
}

// Blocked is one chart's version that pins cannot take.
type Blocked struct {
	Name     string   `json:"name"`
	From     []string `json:"from"`
	To       string   `json:"to"`
	Clusters []string `json:"clusters"`
	Reason   string   `json:"reason"`
}

// NewHistory returns an empty history.
func NewHistory() *History { return &History{Events: []Event{}, seen: map[string]bool{}} }

// Add adds an event, unless it is a repeat.
func (h *History) Add(event *pawlv1.Event) {
	if h.seen[event.GetId()] {
		return
	}
	h.seen[event.GetId()] = true
	h.Events = append(h.Events, NewEvent(event))
}

// NewEvent is one result of pawl watch.
func NewEvent(event *pawlv1.Event) Event {
	repository := event.GetRepository().GetName()
	made := Event{
		ID: event.GetId(), Kind: text.Word(event.GetKind(), "EVENT_KIND_"), Time: moment(event.GetTime()), Repository: repository, Reason: event.GetReason(),
		Commits:      lists.Map(event.GetCommits(), func(c *pawlv1.Commit) Commit { return commit(c, repository) }),
		PullRequests: lists.Map(event.GetDeeds(), func(d *pawlv1.Deed) PullRequest { return pullRequest(d, repository) }),
		Blocked: lists.Map(event.GetBlocked(), func(b *pawlv1.BlockedUpdate) Blocked {
			return Blocked{b.GetName(), b.GetFrom(), b.GetTo(), b.GetClusters(), b.GetReason()}
		}),
	}
	if event.GetControl() != nil {
		made.Control = new(control(event.GetControl(), repository))
	}
	return made
}

// Show implements ui.Result.
func (h *History) Show(p *ui.Printer) {
	if len(h.Events) == 0 {
		p.Line(ui.Plain, "Nothing has been committed yet.")
		return
	}
	var rows []ui.Row
	for _, event := range h.Events {
		rows = append(rows, event.rows()...)
	}
	p.TableWithNotes([]string{"EVENT", "TIME", "REPOSITORY", "COMMIT", "CHART", "FROM", "TO", "CLUSTERS", "REASON"}, rows)
}

// rows are newest first.
func (e Event) rows() (rows []ui.Row) {
	add := func(style ui.Style, kind string, cells ...string) {
		rows = append(rows, ui.Row{Style: style, Cells: append([]string{kind, localTime(e.Time), e.Repository}, cells...)})
	}
	style := ui.Green
	commits := e.Commits
	if e.Reason != "" {
		style = ui.Red
	}
	for _, b := range e.Blocked {
		add(ui.Yellow, e.Kind, "", b.Name, compactList(b.From), b.To, compactList(b.Clusters), b.Reason)
	}
	for _, r := range e.PullRequests {
		add(ui.Plain, r.Action, r.cells()...)
	}
	if c := e.Control; c != nil {
		add(ui.Bold, c.Action, "", "", "", "", c.Cluster, c.sentence)
	}
	if len(commits)+len(rows) == 0 {
		commits = []Commit{{}}
	}
	for _, c := range slices.Backward(commits) {
		add(style, e.Kind, text.ShortHash(c.Hash), c.Name, compactList(c.From), c.To, compactList(c.Clusters), cmp.Or(e.Reason, c.PullRequest))
	}
	return rows
}

// Show implements ui.Result.
func (e Event) Show(p *ui.Printer) {
	say := func(style ui.Style, what string) {
		p.Line(style, strings.Join([]string{localTime(e.Time), e.Kind, cmp.Or(e.Repository, "-"), what}, " "))
	}
	if e.Control != nil {
		say(ui.Bold, e.Control.sentence)
	}
	for _, b := range e.Blocked {
		say(ui.Yellow, fmt.Sprintf("%s in %s: %s", b.Name, text.List(b.Clusters, 5), b.Reason))
	}
	for _, r := range e.PullRequests {
		say(ui.Plain, fmt.Sprintf("%s %s: %s", r.Action, r.URL, r.Title))
	}
	if e.Reason != "" {
		say(ui.Red, e.Reason)
		return
	}
	for _, c := range e.Commits {
		say(ui.Green, strings.TrimSpace(fmt.Sprintf("%s %s, in %s", text.ShortHash(c.Hash), c.Subject, text.List(c.Clusters, 5))))
	}
}
