package report

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Control is something that a person has told an installation. Its scope is all of what it does not name.
type Control struct {
	ID         string    `json:"id"`
	Action     string    `json:"action"`
	Repository string    `json:"repository,omitempty"`
	Release    string    `json:"release,omitempty"`
	Cluster    string    `json:"cluster,omitempty"`
	Version    string    `json:"version,omitempty"`
	Gates      []string  `json:"gates,omitempty"`
	By         string    `json:"by"`
	Reason     string    `json:"reason"`
	Time       time.Time `json:"time"`
	Expires    time.Time `json:"expires,omitzero"`
	Forced     bool      `json:"forced,omitempty"`

	sentence string
}

func control(c *pawlv1.Control, repository string) Control {
	return Control{
		ID: c.GetId(), Action: text.Word(c.GetAction(), "ACTION_"), Repository: repository, Release: c.GetScope().GetRelease(), Cluster: c.GetScope().GetCluster(),
		Version: c.GetVersion(), Gates: lists.Map(c.GetGates(), text.FormatGate), By: c.GetAuthor().GetName(), Reason: c.GetAuthor().GetReason(),
		Time: moment(c.GetTime()), Expires: moment(c.GetExpires()), Forced: c.GetForced(), sentence: text.DescribeControl(c),
	}
}

func (c Control) line() string {
	if c.Repository == "" {
		return c.sentence
	}
	return c.Repository + ": " + c.sentence
}

func (c Control) covers(d Decision) bool {
	return (c.Repository == "" || c.Repository == d.Repository) && slices.ContainsFunc(d.Releases, func(r Fed) bool {
		return (c.Release == "" || c.Release == r.Name || c.Release == r.Namespace+"/"+r.Name) && (c.Cluster == "" || c.Cluster == r.Cluster)
	})
}

// Controlled is the result of a control: what was recorded, and the round that took it in.
type Controlled struct {
	Controls []Control `json:"controls"`
	Applied
}

// NewControlled keeps the decisions of the managed pins that the controls are for.
func NewControlled(recorded []*pawlv1.Control, plan *Plan, heads []*pawlv1.InventoryHead) Controlled {
	names := map[string]string{}
	for _, head := range heads {
		names[head.GetRepository().GetId()] = head.GetRepository().GetName()
	}
	made := lists.Map(recorded, func(c *pawlv1.Control) Control { return control(c, names[c.GetScope().GetRepositoryId()]) })
	plan.Problems, plan.Decisions = []Problem{}, slices.DeleteFunc(plan.Decisions, func(d Decision) bool {
		return d.Policy == "" || !slices.ContainsFunc(made, func(c Control) bool { return c.covers(d) })
	})
	return Controlled{made, plan.Applied()}
}

// Failure is only for what a control was meant to write.
func (c Controlled) Failure() error {
	isProposed := len(c.PullRequests) > 0 && slices.ContainsFunc(c.Decisions, func(d Decision) bool { return d.Rollback && d.Delivery != "" })
	switch action := c.Controls[0].Action; {
	case action == "rollback" && isProposed:
		return c.common.Failure()
	case action == "rollback" && len(c.Edited) == 0 && !slices.ContainsFunc(slices.Concat(c.Commits, c.Patches), func(made Commit) bool { return made.Rollback }):
		return errors.Join(c.common.Failure(), fmt.Errorf("the rollback has not been committed; it may still be until %s", localTime(c.Controls[0].Expires)))
	case action == "approve":
		return c.common.Failure()
	}
	return nil
}

// Show implements ui.Result.
func (c Controlled) Show(p *ui.Printer) {
	for _, made := range c.Controls {
		p.Line(ui.Bold, made.line())
	}
	if len(c.Decisions) > 0 && (c.Controls[0].Release != "" || c.HasUpdates()) {
		c.Applied.Show(p)
	} else if held := c.count(pawlv1.State_STATE_HELD); held > 0 {
		p.Line(ui.Yellow, text.Count(held, "pin")+" held")
	}
}

// Quarantines is the result of pawl quarantines.
type Quarantines struct {
	Quarantines []Quarantine `json:"quarantines"`
	Problems    []Problem    `json:"problems"`
}

// Quarantine is the versions that are barred for one release, and the change that lowered the highest of them.
type Quarantine struct {
	Release   string `json:"release"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	Digest    string `json:"digest,omitempty"`
	LoweredTo string `json:"loweredTo"`
	Cluster   string `json:"cluster"`
	// Every version above Above is barred, up to Version. It is empty for versions that have no order.
	Above string `json:"above,omitempty"`
	// Versions has the barred versions that are known today.
	Versions []string `json:"versions"`
	// Commit and Time are empty until the change is committed.
	Commit string    `json:"commit,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Direct is true if it was lowered in the cluster. Failure is Flux's reason, if the upgrade to it failed.
	Direct     bool     `json:"direct,omitempty"`
	Failure    string   `json:"failure,omitempty"`
	RunningIn  []string `json:"runningIn"`
	LiftedIn   []string `json:"liftedIn"`
	Repository string   `json:"repository"`
}

// NewQuarantines returns an empty list.
func NewQuarantines() *Quarantines {
	return &Quarantines{Quarantines: []Quarantine{}, Problems: []Problem{}}
}

// Add adds a quarantine or a problem.
func (all *Quarantines) Add(response *pawlv1.ListQuarantinesResponse, repository string) {
	q := response.GetQuarantine()
	move := response.GetQuarantine().GetLowered()
	if q == nil {
		all.Problems = append(all.Problems, newProblem(response.GetProblem()))
		return
	}
	all.Quarantines = append(all.Quarantines, Quarantine{
		Release: q.GetRelease(), Name: q.GetName(), Version: move.GetFrom().GetVersion(), Digest: move.GetFrom().GetDigest(), LoweredTo: move.GetTo().GetVersion(),
		Cluster: move.GetCluster(), Commit: move.GetCommit(), Time: moment(move.GetTime()), Repository: repository, Direct: move.GetDirect(), Failure: move.GetFailure(),
		Above: q.GetAbove().GetVersion(), Versions: q.GetVersions(),
		RunningIn: append([]string{}, q.GetRunningIn()...), LiftedIn: append([]string{}, q.GetLiftedIn()...),
	})
}

// Show implements ui.Result.
func (all *Quarantines) Show(p *ui.Printer) {
	if len(all.Quarantines) == 0 {
		p.Line(ui.Plain, "No version is quarantined.")
	}
	header := []string{
		"RELEASE", "NAME", "VERSION", "LOWERED-TO", "IN", "COMMIT", "TIME", "BARS", "STILL-IN", "LIFTED-IN", "FAILURE",
	}
	p.Table(header, lists.Map(all.Quarantines, func(q Quarantine) ui.Row {
		barred := compactList(q.Versions)
		if q.Above != "" {
			barred = fmt.Sprintf("above %s up to %s", q.Above, q.Version)
		}
		if q.Version == q.LoweredTo {
			q.Version = text.WithDigest(q.Version, q.Digest)
		}
		q.Commit = text.ShortHash(q.Commit)
		if q.Time.IsZero() {
			q.Commit = "uncommitted"
		}
		return ui.Row{Style: ui.Yellow, Cells: []string{
			q.Release, q.Name, q.Version, q.LoweredTo, q.Cluster, q.Commit, localTime(q.Time), barred,
			compactList(q.RunningIn), compactList(q.LiftedIn), q.Failure,
		}}
	}))
	(&common{Problems: all.Problems}).showProblems(p)
}
