package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Plan is the result of pawl plan.
type Plan struct {
	common
	Decisions []Decision `json:"decisions"`

	commits, patches []Commit
	edited           []string
	requests         []PullRequest
}

// Decision is one pin's state, its target and the reason.
type Decision struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Source string `json:"source"`
	Location
	Current       string    `json:"current"`
	Target        string    `json:"target,omitempty"`
	Latest        string    `json:"latest,omitempty"`
	CurrentDigest string    `json:"currentDigest,omitempty"`
	TargetDigest  string    `json:"targetDigest,omitempty"`
	State         string    `json:"state"`
	Reason        string    `json:"reason"`
	Policy        string    `json:"policy,omitempty"`
	NotBefore     time.Time `json:"notBefore,omitzero"`
	Preflight     string    `json:"preflight"`
	Releases      []Fed     `json:"releases"`
	Findings      []Finding `json:"findings"`
	Unverified    []string  `json:"unverified,omitempty"`
	Repository    string    `json:"repository"`
	// Gates are those that a waiting pin has yet to pass.
	Gates []Gate `json:"gates,omitempty"`
	Wave  string `json:"wave,omitempty"`
	// Ungated is true if no earlier wave has its release.
	Ungated  bool `json:"ungated,omitempty"`
	Rollback bool `json:"rollback,omitempty"`
	// Failure is set if a cluster reports that the upgrade to the current version has failed.
	Failure string `json:"failure,omitempty"`
	// Delivery is set if the target goes by pull request.
	Delivery     string        `json:"delivery,omitempty"`
	PullRequests []OpenRequest `json:"pullRequests,omitempty"`
	// JudgedAt is when something that it rests on last changed.
	JudgedAt time.Time `json:"judgedAt,omitzero"`

	state pawlv1.State
}

// Gate is something that a target waits for.
type Gate struct {
	Gate   string    `json:"gate"`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
}

func decision(d *pawlv1.Decision, repository string) Decision {
	return Decision{
		ID: d.GetId(), Kind: text.Word(d.GetKind(), "PIN_KIND_"), Name: d.GetName(), Source: d.GetSource(), Location: location(d.GetLocation()),
		Current: d.GetCurrent(), Target: d.GetTarget(), Latest: d.GetLatest(), State: text.Word(d.GetState(), "STATE_"), state: d.GetState(),
		CurrentDigest: d.GetCurrentDigest(), TargetDigest: d.GetTargetDigest(),
		Reason: d.GetReason(), Policy: d.GetPolicy(), NotBefore: moment(d.GetNotBefore()), Preflight: text.Word(d.GetPreflight(), "PREFLIGHT_"),
		Repository: repository, JudgedAt: moment(d.GetJudgedAt()), Findings: lists.Map(d.GetFindings(), finding), Unverified: d.GetUnverified(),
		Wave: d.GetWave(), Ungated: d.GetUngated(), Rollback: d.GetRollback(), Failure: d.GetFailure(),
		Delivery: map[bool]string{true: "pull-request"}[d.GetByRequest()],
		PullRequests: lists.Map(d.GetPullRequests(), func(r *pawlv1.PullRequestRef) OpenRequest {
			return OpenRequest{int(r.GetNumber()), r.GetUrl(), r.GetVersion()}
		}),
		Gates: lists.Map(d.GetWaits(), func(w *pawlv1.Wait) Gate {
			return Gate{text.Word(w.GetGate(), "GATE_"), moment(w.GetUntil()), "waits " + w.GetReason()}
		}),
		Releases: lists.Map(d.GetReleases(), func(r *pawlv1.ReleaseRef) Fed {
			return Fed{ReleaseRef{r.GetCluster(), r.GetNamespace(), r.GetName(), r.GetChart(), r.GetSource()}, r.GetKind(), r.GetImage(), r.GetPath(), sighting(r)}
		}),
	}
}

// Fed is a release that a pin feeds. For an image it may be a workload, and has the rest too.
type Fed struct {
	ReleaseRef
	Kind  string `json:"kind,omitempty"`
	Image string `json:"image,omitempty"`
	Path  string `json:"path,omitempty"`
	Sighting
}

func (d Decision) clusters() []string {
	return lists.Set(lists.Map(d.Releases, func(r Fed) string { return r.Cluster }))
}

// versions tells the two apart even where only the digest moves.
func (d Decision) versions() (current, target string) {
	if d.Current != d.Target || d.TargetDigest == "" {
		return d.Current, d.Target
	}
	return text.WithDigest(d.Current, d.CurrentDigest), text.WithDigest(d.Target, d.TargetDigest)
}

// NewPlan returns an empty plan.
func NewPlan() *Plan { return &Plan{common: newCommon(), Decisions: []Decision{}} }

// AddRound starts a repository's part.
func (p *Plan) AddRound(round *pawlv1.Round) {
	p.AddRepository(round.GetRepository(), round.GetRevision(), round.GetError())
	r := p.current()
	r.isRefused = round.GetRefused()
	r.JudgedAt = moment(round.GetJudgedAt())
	r.LateSources = int(round.GetLateSources())
	r.writing = round.GetChangeBlob() != ""
}

// AddDecisions adds a page of the current repository.
func (p *Plan) AddDecisions(page *pawlv1.ListDecisionsResponse) {
	r := p.current()
	r.layout = cmp.Or(r.layout, page.GetLayout())
	r.decisions = append(r.decisions, page.GetDecisions()...)
	for _, d := range page.GetDecisions() {
		p.Decisions = append(p.Decisions, decision(d, p.current().Name))
	}
	p.addProblems(page.GetProblems())
}

func (p *Plan) count(state pawlv1.State) int {
	n := 0
	for _, d := range p.Decisions {
		if d.state == state {
			n++
		}
	}
	return n
}

// HasUpdates reports whether any update is due.
func (p *Plan) HasUpdates() bool { return p.count(pawlv1.State_STATE_UPDATE) > 0 }

// Failure says what failed, or is nil.
func (p *Plan) Failure() error {
	errs := []error{p.common.Failure()}
	var unreadable []string
	for _, problem := range p.Problems {
		if problem.hidesPins {
			unreadable = append(unreadable, problem.File)
		}
	}
	if len(unreadable) > 0 {
		errs = append(errs, fmt.Errorf("%s could not be used, so updates may be missing", text.List(lists.Set(unreadable), 3)))
	}
	if n := p.count(pawlv1.State_STATE_ERROR); n > 0 {
		errs = append(errs, fmt.Errorf("%s in error", text.Count(n, "pin")))
	}
	return errors.Join(errs...)
}

// stateOrder puts what needs attention last, where it stays on the screen.
var stateOrder = []pawlv1.State{
	pawlv1.State_STATE_CURRENT, pawlv1.State_STATE_UNMANAGED, pawlv1.State_STATE_EXTERNAL, pawlv1.State_STATE_FLOATING, pawlv1.State_STATE_HELD,
	pawlv1.State_STATE_WAITING, pawlv1.State_STATE_BLOCKED, pawlv1.State_STATE_UPDATE, pawlv1.State_STATE_ERROR,
}

var stateStyles = map[pawlv1.State]ui.Style{
	pawlv1.State_STATE_UPDATE: ui.Green, pawlv1.State_STATE_ERROR: ui.Red, pawlv1.State_STATE_BLOCKED: ui.Yellow,
	pawlv1.State_STATE_WAITING: ui.Yellow, pawlv1.State_STATE_HELD: ui.Yellow, pawlv1.State_STATE_UNMANAGED: ui.Dim,
}

// Show implements ui.Result.
func (p *Plan) Show(printer *ui.Printer) {
	decisions := slices.SortedStableFunc(slices.Values(p.Decisions), func(a, b Decision) int {
		return cmp.Compare(slices.Index(stateOrder, a.state), slices.Index(stateOrder, b.state))
	})
	header := []string{"STATE", "NAME", "CURRENT", "TARGET", "LATEST", "CLUSTERS", "PIN", "REASON"}
	const afterCurrent = 3
	isObserved := slices.ContainsFunc(decisions, func(d Decision) bool { return d.running() != "" })
	if isObserved {
		header = slices.Insert(header, afterCurrent, "RUNNING")
	}
	printer.TableWithNotes(header, lists.Map(decisions, func(d Decision) ui.Row {
		current, target := d.versions()
		row := ui.Row{Style: stateStyles[d.state], Cells: []string{
			d.State, d.Name, current, target, d.Latest, compactList(d.clusters()), p.where(d.Repository, d.Location), d.Reason,
		}}
		if isObserved {
			row.Cells = slices.Insert(row.Cells, afterCurrent, d.running())
		}
		if d.Failure != "" {
			row.Style = ui.Red
		}
		return row
	}))
	for _, d := range decisions {
		// The reason names the versions that fail; here is all that is wrong with the newest.
		blocking := slices.DeleteFunc(slices.Clone(d.Findings), func(f Finding) bool { return !f.Blocking || f.Version != d.Findings[0].Version })
		if len(blocking) > 1 {
			printer.Gap()
			showFindings(printer, blocking)
		}
	}
	p.showTotals(printer)
}

func (p *Plan) showTotals(printer *ui.Printer) {
	p.showProblems(printer)
	if len(p.Decisions) == 0 {
		p.showEmpty(printer)
		return
	}
	var counts []string
	for _, state := range slices.Backward(stateOrder) {
		if n := p.count(state); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, text.Word(state, "STATE_")))
		}
	}
	printer.Gap()
	printer.Line(ui.Bold, text.Count(len(p.Decisions), "pin")+": "+strings.Join(counts, ", "))
	for _, r := range p.Repositories {
		if r.LateSources > 0 {
			printer.Line(ui.Yellow, fmt.Sprintf("%s of %s did not answer in time, and will join the next round", text.Count(r.LateSources, "source"), r.Name))
		}
	}
}

// compactList has no spaces, so that a row's fields can be split on them.
func compactList(items []string) string {
	const shown = 2
	if len(items) <= shown {
		return strings.Join(items, ",")
	}
	return fmt.Sprintf("%s,+%d", strings.Join(items[:shown], ","), len(items)-shown)
}
