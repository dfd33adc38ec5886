package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/timeline"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// History is the result of pawl history. The newest event comes first.
type History struct {
	Events []Event `json:"events"`

	seenIDs map[string]bool
}

// Event is one entry of pawl history or pawl watch. It reports a round's commits, a failed write, blocked updates,
// changes to pull requests, or a control.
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
	// Releases lists the releases that a control, or a failure without commits, affects.
	Releases []string `json:"releases,omitempty"`
}

// Blocked is an update that cannot be made.
type Blocked struct {
	Name     string   `json:"name"`
	From     []string `json:"from"`
	To       string   `json:"to"`
	Clusters []string `json:"clusters"`
	Releases []string `json:"releases,omitempty"`
	Reason   string   `json:"reason"`
	// Fixes has an entry for each pin for which an edit of the values was searched for.
	Fixes []FixResult `json:"fixes,omitempty"`
}

// NewHistory returns an empty history.
func NewHistory() *History { return &History{Events: []Event{}, seenIDs: map[string]bool{}} }

// Add adds an event, unless the history already has it. An event may be published more than once.
func (h *History) Add(event *pawlv1.Event) {
	if h.seenIDs[event.GetId()] {
		return
	}
	h.seenIDs[event.GetId()] = true
	h.Events = append(h.Events, NewEvent(event))
}

// NewEvent converts an event of the API.
func NewEvent(event *pawlv1.Event) Event {
	repository := event.GetRepository().GetName()
	converted := Event{
		ID:           event.GetId(),
		Kind:         text.Word(event.GetKind(), "EVENT_KIND_"),
		Time:         toTime(event.GetTime()),
		Repository:   repository,
		Commits:      lists.Map(event.GetCommits(), func(c *pawlv1.Commit) Commit { return newCommit(c, repository) }),
		Reason:       event.GetReason(),
		Blocked:      lists.Map(event.GetBlocked(), newBlocked),
		PullRequests: newPullRequests(event.GetDeeds(), repository),
		Releases:     timeline.Releases(event.GetReaches()),
	}
	if control := event.GetControl(); control != nil {
		converted.Control = new(newControl(control, repository))
	}
	return converted
}

func newBlocked(update *pawlv1.BlockedUpdate) Blocked {
	return Blocked{
		Name:     update.GetName(),
		From:     nonNil(update.GetFrom()),
		To:       update.GetTo(),
		Clusters: nonNil(update.GetClusters()),
		Releases: timeline.Releases(update.GetReaches()),
		Reason:   update.GetReason(),
		Fixes:    lists.Map(update.GetFixes(), func(f *pawlv1.PinFix) FixResult { return newFixResult(f.GetFix()) }),
	}
}

// Show implements ui.Result.
func (h *History) Show(p *ui.Printer) {
	if len(h.Events) == 0 {
		p.Line(ui.Plain, "Nothing has been committed yet.")
		return
	}
	var rows []ui.Row
	for _, event := range h.Events {
		for _, entry := range event.historyRows() {
			rows = append(rows, ui.Row{Style: entry.style, Cells: []string{
				entry.kind, formatTime(event.Time), event.Repository, text.ShortHash(entry.hash),
				compactList(entry.names), compactList(entry.from), compactList(entry.to),
				compactList(text.SortNames(entry.clusters)), compactList(entry.releases), entry.reason,
			}})
		}
	}
	header := []string{"EVENT", "TIME", "REPOSITORY", "COMMIT", "CHART", "FROM", "TO", "CLUSTERS", "RELEASES", "REASON"}
	p.TableWithNotes(header, rows)
}

// historyRow has the cells that differ between the rows of one event.
type historyRow struct {
	style                     ui.Style
	kind, hash                string
	names, from, to, clusters []string
	releases                  []string
	reason                    string
}

// historyRows returns at least one row. The newest commit comes first.
func (e Event) historyRows() []historyRow {
	var rows []historyRow
	for _, blocked := range e.Blocked {
		rows = append(rows, historyRow{
			style:    ui.Yellow,
			kind:     e.Kind,
			names:    []string{blocked.Name},
			from:     blocked.From,
			to:       []string{blocked.To},
			clusters: blocked.Clusters,
			releases: blocked.Releases,
			reason:   blocked.Reason,
		})
	}
	for _, pullRequest := range e.PullRequests {
		rows = append(rows, pullRequest.historyRow())
	}
	if e.Control != nil {
		rows = append(rows, historyRow{
			style:    ui.Bold,
			kind:     e.Control.Action,
			clusters: []string{e.Control.Cluster},
			releases: e.Releases,
			reason:   e.Control.description,
		})
	}
	for _, commit := range slices.Backward(e.Commits) {
		rows = append(rows, historyRow{
			style:    e.styleOf(commit),
			kind:     e.Kind,
			hash:     commit.Hash,
			names:    []string{commit.Name},
			from:     commit.From,
			to:       []string{commit.To},
			clusters: commit.Clusters,
			releases: commit.Releases,
			reason:   cmp.Or(e.Reason, strings.TrimSpace(commit.caveat+" "+commit.PullRequest)),
		})
	}
	if len(rows) == 0 {
		return []historyRow{{style: e.styleOf(Commit{}), kind: e.Kind, releases: e.Releases, reason: e.Reason}}
	}
	return rows
}

func (e Event) styleOf(commit Commit) ui.Style {
	switch {
	case e.Reason != "":
		return ui.Red
	case commit.caveat != "":
		return ui.Yellow
	}
	return ui.Green
}

func (r PullRequest) historyRow() historyRow {
	var names, from, to, clusters []string
	for _, version := range r.Versions {
		names = append(names, version.Name)
		from = append(from, version.From...)
		to = append(to, version.To)
		clusters = append(clusters, version.Clusters...)
	}
	return historyRow{
		style:    ui.Plain,
		kind:     r.Action,
		names:    lists.Set(names),
		from:     lists.Set(from),
		to:       lists.Set(to),
		clusters: lists.Set(clusters),
		releases: r.Releases,
		reason:   r.URL,
	}
}

// Show implements ui.Result. It prints the event as pawl watch does, in lines that each start with the time.
func (e Event) Show(p *ui.Printer) {
	prefix := fmt.Sprintf("%s %s %s ", formatTime(e.Time), e.Kind, cmp.Or(e.Repository, "-"))
	if e.Control != nil {
		p.Line(ui.Bold, prefix+e.Control.description)
	}
	for _, blocked := range e.Blocked {
		clusters := text.List(blocked.Clusters, 5)
		p.Line(ui.Yellow, prefix+fmt.Sprintf("%s in %s: %s", blocked.Name, clusters, blocked.Reason))
	}
	for _, pullRequest := range e.PullRequests {
		p.Line(ui.Plain, prefix+fmt.Sprintf("%s %s: %s", pullRequest.Action, pullRequest.URL, pullRequest.Title))
	}
	if e.Reason != "" {
		p.Line(ui.Red, prefix+e.Reason)
		return
	}
	for _, commit := range e.Commits {
		line := fmt.Sprintf("%s %s, in %s", text.ShortHash(commit.Hash), commit.Subject, text.List(commit.Clusters, 5))
		if commit.caveat != "" {
			line += " (" + commit.caveat + ")"
		}
		p.Line(e.styleOf(commit), prefix+strings.TrimSpace(line))
	}
}
