package matrix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Cell is one release in one cluster.
type Cell struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Wave      string `json:"wave,omitempty"`
	// Pin is the release's chart, or a workload's image.
	Pin
	// Running and Health are set if the cluster is observed.
	Running string `json:"running,omitempty"`
	Health  string `json:"health,omitempty"`
	// Images are the image pins in the release's values.
	Images []Pin `json:"images,omitempty"`
	// FilteredOut is true if the filter does not select the cell, but selects others in its row and its column.
	FilteredOut bool `json:"filteredOut,omitempty"`
}

func newCell(pin Pin) Cell {
	release := pin.release
	cell := Cell{
		Cluster:   release.GetCluster(),
		Namespace: release.GetNamespace(),
		Name:      release.GetName(),
		Wave:      release.GetWave(),
		Pin:       pin,
		Running:   release.GetRunning(),
	}
	if release.GetHealth() != pawlv1.Health_HEALTH_UNSPECIFIED {
		cell.Health = text.Word(release.GetHealth(), "HEALTH_")
	}
	return cell
}

// Pins returns the cell's own pin, followed by the pins of its images.
func (c *Cell) Pins() []Pin { return append([]Pin{c.Pin}, c.Images...) }

// FormatsVersionDifferently reports whether the release's chart version is not written as in its pin, as when a
// "v" is put in front.
func (c *Cell) FormatsVersionDifferently() bool { return c.release.GetRespelled() }

// HealthReason returns Flux's reason for the release's health, or why the health is not known.
func (c *Cell) HealthReason() string { return c.release.GetHealthReason() }

// HealthWithReason returns text such as "failed: UpgradeFailed".
func (c *Cell) HealthWithReason() string {
	return strings.TrimSuffix(c.Health+": "+c.HealthReason(), ": ")
}

// IsUnreported reports whether the cluster sends only alerts, and has sent none about the release.
func (c *Cell) IsUnreported() bool { return c.release.GetHealth() == pawlv1.Health_HEALTH_UNREPORTED }

// IsStale reports whether the cluster has gone silent, so that Running is only what it last reported.
func (c *Cell) IsStale() bool { return c.release.GetHealth() == pawlv1.Health_HEALTH_STALE }

var unhealthy = []pawlv1.Health{
	pawlv1.Health_HEALTH_FAILED,
	pawlv1.Health_HEALTH_NOT_READY,
	pawlv1.Health_HEALTH_MISSING,
	pawlv1.Health_HEALTH_STALE,
}

// Is reports whether the release, or one of its images, is in a state. A release is Current only if it is not
// unhealthy, and none of its images needs attention.
func (c *Cell) Is(state State) bool {
	switch state {
	case Stuck:
		hasStuckImage := slices.ContainsFunc(c.Images, func(image Pin) bool { return image.IsStuck })
		return c.IsStuck || c.Is(Unhealthy) || hasStuckImage
	case Unhealthy:
		return slices.Contains(unhealthy, c.release.GetHealth())
	case Proposed:
		return len(c.PullRequests()) > 0
	case Current:
		return c.State == Current && !c.Is(Unhealthy) && !slices.ContainsFunc(c.Images, Pin.NeedsAttention)
	}
	return c.State == state || slices.ContainsFunc(c.Images, func(image Pin) bool { return image.State == state })
}

// Worst returns the most urgent of the release's own state, its health, and its images that need attention.
func (c *Cell) Worst() State {
	worst := c.Urgency()
	if c.Is(Unhealthy) && worst != Error {
		worst = Unhealthy
	}
	for _, image := range c.Images {
		if image.NeedsAttention() && compareUrgency(image.Urgency(), worst) < 0 {
			worst = image.Urgency()
		}
	}
	return worst
}

// PullRequests returns the pull requests that are open for the release or its images.
func (c *Cell) PullRequests() []*pawlv1.PullRequestRef {
	// Clip keeps append from writing into the decision, which is shared.
	all := slices.Clip(c.Decision.GetPullRequests())
	for _, image := range c.Images {
		for _, pullRequest := range image.Decision.GetPullRequests() {
			isSame := func(other *pawlv1.PullRequestRef) bool { return other.GetNumber() == pullRequest.GetNumber() }
			if !slices.ContainsFunc(all, isSame) {
				all = append(all, pullRequest)
			}
		}
	}
	return all
}

// Notes returns short remarks on what the cell's version, target and state do not show: that its update is stuck,
// a different running version, the health, images that need attention, and pull requests.
func (c *Cell) Notes() []string {
	var notes []string
	if c.Urgency() == Stuck {
		notes = append(notes, string(Stuck))
	}
	if c.Running != "" && normalizeVersion(c.Running) != normalizeVersion(c.Version) {
		notes = append(notes, "runs "+c.Running)
	}
	if c.IsUnreported() {
		notes = append(notes, "not reported yet")
	} else if c.Health != "" {
		notes = append(notes, c.Health)
	}
	for _, image := range c.Images {
		if note := "image " + string(image.Urgency()); image.NeedsAttention() && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	for _, pullRequest := range c.PullRequests() {
		notes = append(notes, fmt.Sprintf("PR #%d", pullRequest.GetNumber()))
	}
	return notes
}

// normalizeVersion drops a leading "v" and build metadata, which a cluster does not report as git has them. In an
// OCI tag, "_" stands for "+".
func normalizeVersion(version string) string {
	version, _, _ = strings.Cut(strings.ReplaceAll(version, "_", "+"), "+")
	return strings.TrimPrefix(version, "v")
}
