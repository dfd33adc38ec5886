package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Explained is the result of pawl explain.
type Explained struct {
	Explanations []Explanation `json:"explanations"`
}

// Explanation is the decision for one pin, with all the reasons for it.
type Explanation struct {
	Decision
	Origin     []string     `json:"origin"`
	Settings   []string     `json:"settings"`
	Candidates []Candidates `json:"candidates"`
	Outlook    []string     `json:"outlook"`
}

// Candidates is a group of versions that were chosen or rejected for the same reason.
type Candidates struct {
	// Versions lists only the first few versions, and Count is the size of the whole group.
	Versions []string `json:"versions"`
	Count    int      `json:"count"`
	Taken    bool     `json:"taken"`
	Reason   string   `json:"reason"`
}

// NewExplained returns an empty result.
func NewExplained() *Explained { return &Explained{Explanations: []Explanation{}} }

// Add adds the explanation for one pin.
func (e *Explained) Add(explanation *pawlv1.Explanation, repository string) {
	e.Explanations = append(e.Explanations, Explanation{
		Decision:   newDecision(explanation.GetDecision(), repository),
		Origin:     nonNil(explanation.GetOrigin()),
		Settings:   nonNil(explanation.GetPolicy()),
		Candidates: lists.Map(explanation.GetCandidates(), newCandidates),
		Outlook:    nonNil(explanation.GetOutlook()),
	})
}

func newCandidates(candidates *pawlv1.Candidates) Candidates {
	return Candidates{
		Versions: nonNil(candidates.GetVersions()),
		Count:    int(candidates.GetCount()),
		Taken:    candidates.GetTaken(),
		Reason:   candidates.GetReason(),
	}
}

// Failure returns an error if any pin is in the error state.
func (e *Explained) Failure() error {
	plan := &Plan{Decisions: lists.Map(e.Explanations, func(x Explanation) Decision { return x.Decision })}
	return plan.Failure()
}

// Show implements ui.Result.
func (e *Explained) Show(p *ui.Printer) {
	for _, explanation := range e.Explanations {
		p.Gap()
		p.Line(cmp.Or(stateStyles[explanation.state], ui.Bold), explanation.headline())
		showTitledList(p, "Where it comes from", explanation.Origin)
		showTitledList(p, "Its policy", explanation.Settings)
		showTitledList(p, "What is newer", lists.Map(explanation.Candidates, Candidates.describe))
		explanation.showFix(p)
		showTitledList(p, "What happens next", explanation.Outlook)
	}
}

func (e Explanation) showFix(p *ui.Printer) {
	fix := e.fixOrSuggestion()
	if fix == nil {
		return
	}
	p.Gap()
	p.Line(ui.Bold, "What an edit of the values can do")
	fix.showBelow(p, e.blockingFindings(fix.Version), wholeFix)
}

func showTitledList(p *ui.Printer, title string, items []string) {
	if len(items) == 0 {
		return
	}
	p.Gap()
	p.Line(ui.Bold, title)
	for _, item := range items {
		p.Item(ui.Plain, item)
	}
}

func (e Explanation) headline() string {
	current, target := e.displayVersions()
	clusters := e.clusters()
	noun := "cluster"
	if len(clusters) > 1 {
		noun = "clusters"
	}
	headline := fmt.Sprintf("The %s %s in the %s %s is at %s",
		e.Kind, e.Name, noun, text.List(clusters, 5), cmp.Or(current, "no fixed version"))
	if e.state == pawlv1.State_STATE_UPDATE {
		return fmt.Sprintf("%s, and is due to move to %s.", headline, target)
	}
	return fmt.Sprintf("%s (%s).", headline, e.State)
}

func (c Candidates) describe() string {
	const shown = 6
	versions := strings.Join(firstN(c.Versions, shown), ", ")
	if c.Count > shown {
		versions += fmt.Sprintf(" and %d more", c.Count-shown)
	}
	// A reason is worded for a single version.
	reason := c.Reason
	if rest, isSingular := strings.CutPrefix(reason, "it "); isSingular && c.Count > 1 {
		reason = "each " + rest
	}
	return versions + ": " + reason + "."
}
