package report

import (
	"slices"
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

// Event is one round's commits, or its failure to make them, or the updates that it found blocked.
type Event struct {
	ID         string    `json:"id"`
	Kind       string    `json:"kind"`
	Time       time.Time `json:"time"`
	Repository string    `json:"repository"`
	Commits    []Commit  `json:"commits"`
	Reason     string    `json:"reason,omitempty"`
	Blocked    []Blocked `json:"blocked,omitempty"`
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
	repository := event.GetRepository().GetName()
	h.Events = append(h.Events, Event{
		ID: event.GetId(), Kind: word(event.GetKind(), "EVENT_KIND_"), Time: moment(event.GetTime()), Repository: repository, Reason: event.GetReason(),
		Commits: lists.Map(event.GetCommits(), func(c *pawlv1.Commit) Commit { return commit(c, repository) }),
		Blocked: lists.Map(event.GetBlocked(), func(b *pawlv1.BlockedUpdate) Blocked {
			return Blocked{b.GetName(), b.GetFrom(), b.GetTo(), b.GetClusters(), b.GetReason()}
		}),
	})
}

// Show implements ui.Result.
func (h *History) Show(p *ui.Printer) {
	if len(h.Events) == 0 {
		p.Line(ui.Plain, "Nothing has been committed yet.")
		return
	}
	var rows []ui.Row
	for _, event := range h.Events {
		style, commits := ui.Green, event.Commits
		if event.Reason != "" {
			style = ui.Red
		}
		for _, b := range event.Blocked {
			rows = append(rows, ui.Row{Style: ui.Yellow, Cells: []string{
				event.Kind, localTime(event.Time), event.Repository, "", b.Name, compactList(b.From), b.To, compactList(b.Clusters), b.Reason,
			}})
		}
		if len(commits)+len(event.Blocked) == 0 {
			commits = []Commit{{}}
		}
		for _, c := range slices.Backward(commits) {
			rows = append(rows, ui.Row{Style: style, Cells: []string{
				event.Kind, localTime(event.Time), event.Repository, text.ShortHash(c.Hash), c.Name, compactList(c.From), c.To, compactList(c.Clusters), event.Reason,
			}})
		}
	}
	p.TableWithNotes([]string{"EVENT", "TIME", "REPOSITORY", "COMMIT", "CHART", "FROM", "TO", "CLUSTERS", "REASON"}, rows)
}
