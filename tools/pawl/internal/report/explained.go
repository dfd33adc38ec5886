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

// Explanation is one pin's decision, with all its reasons.
type Explanation struct {
	Decision
	Origin     []string     `json:"origin"`
	Settings   []string     `json:"settings"`
	Candidates []Candidates `json:"candidates"`
	Outlook    []string     `json:"outlook"`
}

// Candidates is versions that share a fate. Versions has the first few of Count.
type Candidates struct {
	Versions []string `json:"versions"`
	Count    int      `json:"count"`
	Taken    bool     `json:"taken"`
	Reason   string   `json:"reason"`
}

// NewExplained returns an empty result.
func NewExplained() *Explained { return &Explained{Explanations: []Explanation{}} }

// Add adds one pin.
func (e *Explained) Add(x *pawlv1.Explanation, repository string) {
	e.Explanations = append(e.Explanations, Explanation{
		Decision: decision(x.GetDecision(), repository), Origin: x.GetOrigin(), Settings: append([]string{}, x.GetPolicy()...), Outlook: x.GetOutlook(),
		Candidates: lists.Map(x.GetCandidates(), func(c *pawlv1.Candidates) Candidates {
			return Candidates{c.GetVersions(), int(c.GetCount()), c.GetTaken(), c.GetReason()}
		}),
	})
}

// Failure says what failed, or is nil.
func (e *Explained) Failure() error {
	return (&Plan{Decisions: lists.Map(e.Explanations, func(x Explanation) Decision { return x.Decision })}).Failure()
}

// Show implements ui.Result.
func (e *Explained) Show(p *ui.Printer) {
	for _, x := range e.Explanations {
		p.Gap()
		p.Line(cmp.Or(stateStyles[x.state], ui.Bold), x.headline())
		section(p, "Where it comes from", x.Origin)
		section(p, "Its policy", x.Settings)
		section(p, "What is newer", lists.Map(x.Candidates, Candidates.sentence))
		section(p, "What happens next", x.Outlook)
	}
}

func section(p *ui.Printer, title string, sentences []string) {
	if len(sentences) > 0 {
		p.Gap()
		p.Line(ui.Bold, title)
	}
	for _, sentence := range sentences {
		p.Item(ui.Plain, sentence)
	}
}

func (x Explanation) headline() string {
	current, target := x.versions()
	noun := "cluster"
	if len(x.clusters()) > 1 {
		noun = "clusters"
	}
	headline := fmt.Sprintf("The %s %s in the %s %s is at %s", x.Kind, x.Name, noun, text.List(x.clusters(), 5), cmp.Or(current, "no fixed version"))
	if x.state == pawlv1.State_STATE_UPDATE {
		return fmt.Sprintf("%s, and is due to move to %s.", headline, target)
	}
	return fmt.Sprintf("%s (%s).", headline, x.State)
}

func (c Candidates) sentence() string {
	const shown = 6
	versions := strings.Join(c.Versions[:min(len(c.Versions), shown)], ", ")
	reason := c.Reason
	if c.Count > shown {
		versions += fmt.Sprintf(" and %d more", c.Count-shown)
	}
	if rest, isOfOne := strings.CutPrefix(reason, "it "); isOfOne && c.Count > 1 {
		reason = "each " + rest
	}
	return versions + ": " + reason + "."
}
