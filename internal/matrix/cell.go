package matrix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// State is a decision's, or one of the three that say more.
type State string

// The states.
const (
	Error     State = "error"
	Blocked   State = "blocked"
	Held      State = "held"
	Waiting   State = "waiting"
	Update    State = "update"
	Floating  State = "floating"
	External  State = "external"
	Unmanaged State = "unmanaged"
	Current   State = "current"
	// Unhealthy is a release that has failed, is not ready or is missing, or whose cluster is silent.
	Unhealthy State = "unhealthy"
	// Proposed is one with an open pull request.
	Proposed State = "pull-request"
	// Stuck is any of Error, Unhealthy, Blocked and Held: what time alone will not move.
	Stuck State = "stuck"
)

// States has them all, the most urgent first.
var States = []State{Stuck, Error, Unhealthy, Blocked, Held, Waiting, Update, Proposed, Floating, External, Unmanaged, Current}

// StateOf returns a decision's.
func StateOf(d *pawlv1.Decision) State { return State(text.Word(d.GetState(), "STATE_")) }

func byUrgency(a, b State) int { return slices.Index(States, a) - slices.Index(States, b) }

// Pin is a chart's or an image's decision, as one release has it.
type Pin struct {
	// ID is the decision's.
	ID      string `json:"decision"`
	Image   string `json:"image,omitempty"`
	Version string `json:"version"`
	// Target is the version that is due, waits or is blocked.
	Target string `json:"target,omitempty"`
	State  State  `json:"state"`

	Decision *pawlv1.Decision `json:"-"`
	ref      *pawlv1.ReleaseRef
}

func newPin(d *pawlv1.Decision, ref *pawlv1.ReleaseRef) Pin {
	p := Pin{d.GetId(), ref.GetImage(), d.GetCurrent(), cmp.Or(d.GetTarget(), d.GetWithheld()), StateOf(d), d, ref}
	if p.Target == p.Version {
		p.Target = text.WithDigest(p.Target, d.GetTargetDigest())
	}
	return p
}

// NeedsAttention reports whether it is on its way somewhere, or kept from that.
func (p Pin) NeedsAttention() bool { return byUrgency(p.State, Update) <= 0 }

// Cell is one release in one cluster.
type Cell struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Wave      string `json:"wave,omitempty"`
	Pin
	// Running and Health are set where the cluster is observed.
	Running string `json:"running,omitempty"`
	Health  string `json:"health,omitempty"`
	Images  []Pin  `json:"images,omitempty"`
	// Aside is true if the filter does not select it, although it does others in its row and its column.
	Aside bool `json:"filteredOut,omitempty"`
}

func newCell(d *pawlv1.Decision, ref *pawlv1.ReleaseRef) Cell {
	c := Cell{Cluster: ref.GetCluster(), Namespace: ref.GetNamespace(), Name: ref.GetName(), Wave: ref.GetWave(), Pin: newPin(d, ref), Running: ref.GetRunning()}
	if ref.GetHealth() != pawlv1.Health_HEALTH_UNSPECIFIED {
		c.Health = text.Word(ref.GetHealth(), "HEALTH_")
	}
	return c
}

// Pins returns its own, and then its images'.
func (c *Cell) Pins() []Pin { return append([]Pin{c.Pin}, c.Images...) }

// IsRespelled reports whether the release spells versions otherwise than its pin.
func (c *Cell) IsRespelled() bool { return c.ref.GetRespelled() }

// HealthReason is Flux's word for its health, or why that is not known.
func (c *Cell) HealthReason() string { return c.ref.GetHealthReason() }

// Ailment is its health with the reason.
func (c *Cell) Ailment() string { return strings.TrimSuffix(c.Health+": "+c.HealthReason(), ": ") }

// Is reports whether it, or one of its images, is in a state. It is Current only if no image needs attention.
func (c *Cell) Is(state State) bool {
	switch state {
	case Stuck:
		return c.Is(Error) || c.Is(Unhealthy) || c.Is(Blocked) || c.Is(Held)
	case Unhealthy:
		return !slices.Contains([]string{"", "healthy", "progressing"}, c.Health)
	case Proposed:
		return len(c.PullRequests()) > 0
	case Current:
		return c.State == Current && !slices.ContainsFunc(c.Images, Pin.NeedsAttention)
	}
	return c.State == state || slices.ContainsFunc(c.Images, func(p Pin) bool { return p.State == state })
}

// Worst is the most urgent of its own state, its health and its images that need attention.
func (c *Cell) Worst() State {
	worst := c.State
	if c.Is(Unhealthy) && worst != Error {
		worst = Unhealthy
	}
	for _, image := range c.Images {
		if image.NeedsAttention() && byUrgency(image.State, worst) < 0 {
			worst = image.State
		}
	}
	return worst
}

// PullRequests returns those that are open for it or its images.
func (c *Cell) PullRequests() []*pawlv1.PullRequestRef {
	all := slices.Clip(c.Decision.GetPullRequests())
	for _, image := range c.Images {
		for _, r := range image.Decision.GetPullRequests() {
			if !slices.ContainsFunc(all, func(other *pawlv1.PullRequestRef) bool { return other.GetNumber() == r.GetNumber() }) {
				all = append(all, r)
			}
		}
	}
	return all
}

// Notes says, in a few words each, what its version, target and state do not.
func (c *Cell) Notes() (notes []string) {
	if c.Running != "" && bare(c.Running) != bare(c.Version) {
		notes = append(notes, "runs "+c.Running)
	}
	if c.Health != "" {
		notes = append(notes, c.Health)
	}
	for _, image := range c.Images {
		if note := "image " + string(image.State); image.NeedsAttention() && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	for _, r := range c.PullRequests() {
		notes = append(notes, fmt.Sprintf("PR #%d", r.GetNumber()))
	}
	return notes
}

// bare drops what a cluster does not report of a version.
func bare(version string) string {
	version, _, _ = strings.Cut(strings.ReplaceAll(version, "_", "+"), "+")
	return strings.TrimPrefix(version, "v")
}
