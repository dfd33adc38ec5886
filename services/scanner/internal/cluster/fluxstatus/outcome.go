// Package fluxstatus reads how an upgrade has gone from a HelmRelease's status, or from Flux's word for it.
package fluxstatus

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// The reasons of helm-controller that other packages go by.
const (
	InstallFailed     = "InstallFailed"
	TestFailed        = "TestFailed"
	UpgradeSucceeded  = "UpgradeSucceeded"
	RollbackSucceeded = "RollbackSucceeded"
)

var (
	// Successes and Failures are the reasons that end a Helm action.
	Successes = []string{"InstallSucceeded", UpgradeSucceeded, "TestSucceeded"}
	Failures  = []string{InstallFailed, "UpgradeFailed", TestFailed}

	remediations = []string{RollbackSucceeded, "RollbackFailed", "UninstallSucceeded", "UninstallFailed"}
	givenUp      = []string{"RetriesExceeded", "MissingRollbackTarget"}
	// passing come and go around healthy upgrades too, and leave what is deployed alone.
	passing = []string{"DependencyNotReady", "SourceNotReady", "ArtifactFailed", "Progressing", "ProgressingWithRetry", "HealthCheckCanceled"}

	notAWord = regexp.MustCompile(`\W`)
)

// Version drops build metadata, where Flux puts a digest or a generation.
func Version(reported string) string {
	version, _, _ := strings.Cut(reported, "+")
	return text.Cut(text.Line(version), 128)
}

func word(reason string) string { return text.Cut(notAWord.ReplaceAllString(reason, ""), 64) }

func number(n *yamltree.Node, keys ...string) int64 {
	value, _ := strconv.ParseInt(n.Text(keys...), 10, 64) // absent is 0
	return value
}

func moment(n *yamltree.Node, key string) time.Time {
	t, _ := time.Parse(time.RFC3339, n.Text(key)) // absent is zero
	return t
}

// status is a HelmRelease's.
type status struct {
	*yamltree.Node
	release *flux.Object
	// history is newest first.
	history []*yamltree.Node
}

// Of returns a release's outcome, without its images.
func Of(release *flux.Object) *pawlv1.ReleaseStatus {
	s := status{Node: release.Get("status"), release: release}
	s.history = slices.SortedFunc(slices.Values(s.List("history")), func(a, b *yamltree.Node) int { return cmp.Compare(number(b, "version"), number(a, "version")) })
	r := &pawlv1.ReleaseStatus{
		Namespace: release.ID.Namespace, Name: release.ID.Name, Generation: number(release.Node, "metadata", "generation"),
		Health: pawlv1.Health_HEALTH_PROGRESSING, Attempted: Version(s.Text("lastAttemptedRevision")),
	}
	var since time.Time
	if release.IsOperators() {
		since = s.readOperators(r)
	} else {
		since = s.read(r)
	}
	r.Reason = word(r.GetReason())
	if !since.IsZero() && r.GetHealth() != pawlv1.Health_HEALTH_PROGRESSING {
		r.Since = timestamppb.New(since)
	}
	return r
}

// LastDeployed returns when Helm last ran for a release, or zero.
func LastDeployed(release *flux.Object) (last time.Time) {
	for _, snapshot := range release.List("status", "history") {
		last = schedule.Later(last, moment(snapshot, "lastDeployed"))
	}
	return last
}

func (s status) condition(kind string) *yamltree.Node {
	conditions := s.List("conditions")
	if i := slices.IndexFunc(conditions, func(c *yamltree.Node) bool { return c.Text("type") == kind }); i >= 0 {
		return conditions[i]
	}
	return nil
}

// isCurrent is false for what the controller said of an earlier spec.
func (s status) isCurrent(condition *yamltree.Node) bool {
	return condition != nil && cmp.Or(number(condition, "observedGeneration"), number(s.Node, "observedGeneration")) == number(s.release.Node, "metadata", "generation")
}

func (s status) read(r *pawlv1.ReleaseStatus) (since time.Time) {
	ready := s.condition("Ready")
	latest := cmp.Or(s.history...)
	r.Revision = number(latest, "version")
	r.Version = Version(s.Text("lastAppliedRevision"))
	if i := slices.IndexFunc(s.history, func(h *yamltree.Node) bool { return h.Text("status") == "deployed" }); i >= 0 {
		r.Version = Version(s.history[i].Text("chartVersion"))
	}
	if !s.isCurrent(ready) {
		return since
	}
	r.Reason = ready.Text("reason")
	switch isFalse := ready.Text("status") == "False"; {
	case ready.Text("status") == "True" && r.GetVersion() != "" && (latest == nil || latest.Text("status") == "deployed"):
		r.Health = pawlv1.Health_HEALTH_HEALTHY
	case isFalse && s.failure(ready) != "":
		r.Health = pawlv1.Health_HEALTH_FAILED
		r.Reason = s.failure(ready)
		r.WillRetry = s.willRetry()
		s.readPrevious(r)
	case isFalse && !slices.Contains(passing, r.GetReason()):
		r.Health = pawlv1.Health_HEALTH_NOT_READY
	}
	return schedule.Later(moment(ready, "lastTransitionTime"), moment(latest, "lastDeployed"))
}

// failure returns what failed, rather than what Flux did about it. It is "" if Helm was not run.
func (s status) failure(ready *yamltree.Node) string {
	reason := ready.Text("reason")
	stalled := s.condition("Stalled")
	if slices.Contains(Failures, reason) {
		return reason
	}
	isFollowUp := slices.Contains(remediations, reason) || s.isCurrent(stalled) && stalled.Text("status") == "True" && slices.Contains(givenUp, stalled.Text("reason"))
	if !isFollowUp {
		return ""
	}
	for _, kind := range []string{"Released", "TestSuccess"} {
		if c := s.condition(kind); c.Text("status") == "False" {
			return cmp.Or(c.Text("reason"), reason)
		}
	}
	return reason
}

// willRetry is false for endless retries too, as waiting for those would never end.
func (s status) willRetry() bool {
	failures := number(s.Node, "upgradeFailures")
	return s.condition("Stalled").Text("status") != "True" && failures > 0 && failures <= number(s.release.Spec(), "upgrade", "remediation", "retries")
}

// readPrevious looks in Helm's history for how things stood before the failed version was tried.
func (s status) readPrevious(r *pawlv1.ReleaseStatus) {
	isAttempt := func(h *yamltree.Node) bool { return Version(h.Text("chartVersion")) == r.GetAttempted() }
	attempt := slices.IndexFunc(s.history, isAttempt)
	other := slices.IndexFunc(s.history, func(h *yamltree.Node) bool { return !isAttempt(h) })
	switch {
	case len(s.history) == 0:
		r.Previous = r.GetVersion()
	case attempt >= 0 && slices.ContainsFunc(s.history[attempt+1:], func(h *yamltree.Node) bool { return isAttempt(h) && s.ranWell(h) }):
		r.Previous = r.GetAttempted()
	case other >= 0 && s.ranWell(s.history[other]):
		r.Previous = Version(s.history[other].Text("chartVersion"))
	default:
		r.WasFailing = other >= 0
	}
}

func (s status) ranWell(snapshot *yamltree.Node) bool {
	failedTest := snapshot.Get("testHooks").Any(func(leaf *yamltree.Node) bool { return leaf.Value == "Failed" })
	return slices.Contains([]string{"deployed", "superseded"}, snapshot.Text("status")) && (!failedTest || s.release.Spec().IsTrue("test", "ignoreFailures"))
}

// readOperators is for Helm Operator, which has phases and no history.
func (s status) readOperators(r *pawlv1.ReleaseStatus) time.Time {
	r.Version = Version(s.Text("revision"))
	if !s.isCurrent(s.Node) {
		return time.Time{}
	}
	r.Reason = s.Text("phase")
	switch r.GetReason() {
	case "Succeeded":
		r.Health = pawlv1.Health_HEALTH_HEALTHY
	case "Failed", "DeployFailed", TestFailed, "RolledBack", "RollbackFailed":
		r.Health, r.Previous = pawlv1.Health_HEALTH_FAILED, r.GetVersion()
	}
	return moment(s.condition("Released"), "lastTransitionTime")
}
