package report

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/releasename"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Control is a suspension, a resumption, an approval or a rollback. An empty Repository, Release or Cluster means
// that the control applies to all of them.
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
	// Used is true for an approval whose version is in git. Only pawl status sets it.
	Used bool `json:"used,omitempty"`

	description string
	message     *pawlv1.Control
}

func newControl(control *pawlv1.Control, repository string) Control {
	return Control{
		ID:          control.GetId(),
		Action:      text.Word(control.GetAction(), "ACTION_"),
		Repository:  repository,
		Release:     control.GetScope().GetRelease(),
		Cluster:     control.GetScope().GetCluster(),
		Version:     control.GetVersion(),
		Gates:       lists.Map(control.GetGates(), text.FormatGate),
		By:          control.GetAuthor().GetName(),
		Reason:      control.GetAuthor().GetReason(),
		Time:        toTime(control.GetTime()),
		Expires:     toTime(control.GetExpires()),
		Forced:      control.GetForced(),
		description: text.DescribeControl(control),
		message:     control,
	}
}

func (c Control) describeWithRepository() string {
	if c.Repository == "" {
		return c.description
	}
	return c.Repository + ": " + c.description
}

// appliesTo reports whether the control's scope includes any release that the decision's pin feeds.
func (c Control) appliesTo(decision Decision) bool {
	if c.Repository != "" && c.Repository != decision.Repository && c.Repository != decision.PinRepository {
		return false
	}
	for _, release := range decision.Releases {
		matchesName := c.Release == "" ||
			releasename.MeansAny(c.Release, release.Namespace, release.Name, release.commonName)
		matchesCluster := c.Cluster == "" || c.Cluster == release.Cluster
		if matchesName && matchesCluster {
			return true
		}
	}
	return false
}

// ControlResult is the result of pawl suspend, resume, approve and rollback: the controls that were recorded, and the
// first round that was decided with them.
type ControlResult struct {
	Controls []Control `json:"controls"`
	Applied
}

// NewControlResult modifies plan: it drops the problems, and keeps only the decisions for managed pins that the
// controls apply to.
func NewControlResult(recorded []*pawlv1.Control, plan *Plan, repositories []*pawlv1.Repository) ControlResult {
	namesByID := map[string]string{}
	for _, repository := range repositories {
		namesByID[repository.GetId()] = repository.GetName()
	}
	controls := lists.Map(recorded, func(control *pawlv1.Control) Control {
		return newControl(control, namesByID[control.GetScope().GetRepositoryId()])
	})
	plan.Problems = []Problem{}
	plan.Decisions = slices.DeleteFunc(plan.Decisions, func(d Decision) bool {
		isManaged := d.Policy != ""
		return !isManaged || !slices.ContainsFunc(controls, func(c Control) bool { return c.appliesTo(d) })
	})
	return ControlResult{Controls: controls, Applied: plan.Applied()}
}

// Failure returns an error if an approval or a rollback could not be written, or if a suspension may not have reached
// the statuses of pull requests. Suspending and resuming write nothing to git, so a failure there does not count.
func (c ControlResult) Failure() error {
	control := c.Controls[0]
	if control.Action == "suspend" {
		return c.statusFailure()
	}
	if control.Action == "approve" {
		return c.repositorySet.Failure()
	}
	if control.Action != "rollback" {
		return nil
	}
	if c.isRollbackProposed() {
		return c.repositorySet.Failure()
	}
	if c.isRollbackWritten() {
		return nil
	}
	expires := formatTime(control.Expires)
	pending := fmt.Errorf("the rollback has not been committed; Pawl may still commit it until %s", expires)
	return errors.Join(c.repositorySet.Failure(), pending)
}

// statusFailure returns an error for each repository in which a suspension may have left a status passing.
func (c ControlResult) statusFailure() error {
	var errs []error
	for _, repository := range c.Repositories {
		if repository.PullRequestError != "" && !repository.areMergesForbidden {
			errs = append(errs, fmt.Errorf(
				"the suspension is in force, but the pull requests of %s may still have a passing status: %s",
				repository.URL, repository.PullRequestError))
		}
	}
	return errors.Join(errs...)
}

// isRollbackProposed reports whether the rollback is delivered by a pull request.
func (c ControlResult) isRollbackProposed() bool {
	return len(c.PullRequests) > 0 &&
		slices.ContainsFunc(c.Decisions, func(d Decision) bool { return d.Rollback && d.Delivery != "" })
}

// isRollbackWritten reports whether the rollback was written to files, to git or to a cluster.
func (c ControlResult) isRollbackWritten() bool {
	return len(c.Edited) > 0 ||
		slices.ContainsFunc(slices.Concat(c.Commits, c.Patches), func(commit Commit) bool { return commit.Rollback })
}

// Show implements ui.Result. For a control that names no release and leads to no update, it only counts the held pins.
func (c ControlResult) Show(p *ui.Printer) {
	for _, control := range c.Controls {
		p.Line(ui.Bold, control.describeWithRepository())
	}
	namesRelease := len(c.Decisions) > 0 && c.Controls[0].Release != ""
	if namesRelease || c.HasUpdates() {
		c.Applied.Show(p)
		return
	}
	if held := c.countInState(pawlv1.State_STATE_HELD); held > 0 {
		p.Line(ui.Yellow, text.Count(held, "pin")+" held")
	}
}
