// Package fluxstatus interprets the status of a HelmRelease, and the reasons in Flux's events.
package fluxstatus

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// reader reads the status of one HelmRelease.
type reader struct {
	release *gitops.Object
	status  *yamltree.Node
	// history has Helm's revisions of the release, newest first.
	history []*yamltree.Node
}

// Read returns a release's health and chart versions. It leaves out the images.
func Read(release *gitops.Object) *pawlv1.ReleaseStatus {
	r := reader{release: release, status: release.Get("status")}
	r.history = slices.SortedFunc(slices.Values(r.status.List("history")), func(a, b *yamltree.Node) int {
		return cmp.Compare(intAt(b, "version"), intAt(a, "version"))
	})
	result := &pawlv1.ReleaseStatus{
		Namespace:  release.ID.Namespace,
		Name:       release.ID.Name,
		Generation: r.generation(),
		Health:     pawlv1.Health_HEALTH_PROGRESSING,
		Attempted:  ChartVersion(r.status.Text("lastAttemptedRevision")),
	}
	var since time.Time
	if release.IsFluxV1() {
		since = r.readHelmOperator(result)
	} else {
		since = r.readHelmController(result)
	}
	result.Reason = sanitizeReason(result.GetReason())
	if !since.IsZero() && result.GetHealth() != pawlv1.Health_HEALTH_PROGRESSING {
		result.Since = timestamppb.New(since)
	}
	return result
}

// LastDeployed returns when Helm last ran for a release, or the zero time.
func LastDeployed(release *gitops.Object) time.Time {
	var last time.Time
	for _, revision := range release.List("status", "history") {
		last = schedule.Later(last, timeAt(revision, "lastDeployed"))
	}
	return last
}

// readHelmController fills in result from helm-controller's conditions and history. It returns when the release came to
// its present state, or the zero time.
func (r reader) readHelmController(result *pawlv1.ReleaseStatus) time.Time {
	latest := cmp.Or(r.history...)
	result.Revision = intAt(latest, "version")
	result.Version = r.deployedVersion()
	ready := r.condition("Ready")
	if !r.isCurrent(ready) {
		return time.Time{}
	}
	ready, status := r.weighTests(ready)
	result.Reason = ready.Text("reason")
	switch status {
	case "True":
		isLatestDeployed := latest == nil || latest.Text("status") == "deployed"
		if result.GetVersion() != "" && isLatestDeployed {
			result.Health = pawlv1.Health_HEALTH_HEALTHY
		}
	case "False":
		if failure := r.failureReason(ready); failure != "" {
			result.Health = pawlv1.Health_HEALTH_FAILED
			result.Reason = failure
			result.WillRetry = r.willRetry()
			r.readPreviousVersion(result)
		} else if !slices.Contains(transientReasons, result.GetReason()) {
			result.Health = pawlv1.Health_HEALTH_NOT_READY
		}
	}
	return schedule.Later(timeAt(ready, "lastTransitionTime"), timeAt(latest, "lastDeployed"))
}

// weighTests returns the condition that decides the release's health, and the status that counts for it. Ready follows
// only test.ignoreFailures, whereas Flux's remediation also follows the override of the last action.
func (r reader) weighTests(ready *yamltree.Node) (condition *yamltree.Node, status string) {
	action := gitops.Upgrade
	if r.status.Text("lastAttemptedReleaseAction") == string(gitops.Install) {
		action = gitops.Install
	}
	isIgnored := r.release.IgnoresTestFailures(action)
	tests := r.condition("TestSuccess")
	hasFailedTests := r.isCurrent(tests) && tests.Text("reason") == TestFailed
	switch {
	case isIgnored && ready.Text("reason") == TestFailed:
		return ready, "True"
	case !isIgnored && hasFailedTests && ready.Text("status") == "True":
		return tests, "False"
	}
	return ready, ready.Text("status")
}

// readHelmOperator does the same as readHelmController for Helm Operator, which has phases and no history.
func (r reader) readHelmOperator(result *pawlv1.ReleaseStatus) time.Time {
	result.Version = ChartVersion(r.status.Text("revision"))
	if !r.isCurrent(r.status) {
		return time.Time{}
	}
	result.Reason = r.status.Text("phase")
	if result.GetReason() == TestFailed && r.release.IgnoresTestFailures(gitops.Upgrade) {
		return time.Time{}
	}
	switch result.GetReason() {
	case "Succeeded":
		result.Health = pawlv1.Health_HEALTH_HEALTHY
	case "Failed", "DeployFailed", TestFailed, "RolledBack", "RollbackFailed":
		result.Health = pawlv1.Health_HEALTH_FAILED
		result.Previous = result.GetVersion()
	}
	return timeAt(r.condition("Released"), "lastTransitionTime")
}

func (r reader) generation() int64 { return intAt(r.release.Node, "metadata", "generation") }

func (r reader) deployedVersion() string {
	for _, revision := range r.history {
		if revision.Text("status") == "deployed" {
			return ChartVersion(revision.Text("chartVersion"))
		}
	}
	return ChartVersion(r.status.Text("lastAppliedRevision"))
}

// condition returns the condition of a type, or nil.
func (r reader) condition(conditionType string) *yamltree.Node {
	for _, condition := range r.status.List("conditions") {
		if condition.Text("type") == conditionType {
			return condition
		}
	}
	return nil
}

// isCurrent reports whether a condition, or the whole status, describes the current spec and not an earlier spec.
func (r reader) isCurrent(node *yamltree.Node) bool {
	if node == nil {
		return false
	}
	return cmp.Or(intAt(node, "observedGeneration"), intAt(r.status, "observedGeneration")) == r.generation()
}

// failureReason returns the reason for the Helm action that failed, rather than the reason for what Flux did about the
// failure. It returns "" if the release is not ready for a reason that kept Helm from running.
func (r reader) failureReason(ready *yamltree.Node) string {
	reason := ready.Text("reason")
	if IsFailure(reason) {
		return reason
	}
	if !slices.Contains(remediationReasons, reason) && !r.hasGivenUp() {
		return ""
	}
	for _, conditionType := range []string{"Released", "TestSuccess"} {
		if condition := r.condition(conditionType); condition.Text("status") == "False" {
			return cmp.Or(condition.Text("reason"), reason)
		}
	}
	return reason
}

func (r reader) hasGivenUp() bool {
	stalled := r.condition("Stalled")
	isStalled := r.isCurrent(stalled) && stalled.Text("status") == "True"
	return isStalled && slices.Contains(gaveUpReasons, stalled.Text("reason"))
}

// willRetry reports whether Flux has retries left. It is false for unlimited retries, because a wait for those would
// never end.
func (r reader) willRetry() bool {
	if r.condition("Stalled").Text("status") == "True" {
		return false
	}
	failures := intAt(r.status, "upgradeFailures")
	return failures > 0 && failures <= intAt(r.release.Spec(), "upgrade", "remediation", "retries")
}

// readPreviousVersion finds in Helm's history which chart version ran before the failed attempt, and whether that
// version was failing already.
func (r reader) readPreviousVersion(result *pawlv1.ReleaseStatus) {
	if len(r.history) == 0 {
		result.Previous = result.GetVersion()
		return
	}
	var attempts, others []*yamltree.Node
	for _, revision := range r.history {
		if ChartVersion(revision.Text("chartVersion")) == result.GetAttempted() {
			attempts = append(attempts, revision)
		} else {
			others = append(others, revision)
		}
	}
	switch {
	case len(attempts) > 0 && slices.ContainsFunc(attempts[1:], r.ranWell):
		// The same chart version ran well before, so something else broke the release, such as new values.
		result.Previous = result.GetAttempted()
	case len(others) > 0 && r.ranWell(others[0]):
		result.Previous = ChartVersion(others[0].Text("chartVersion"))
	default:
		result.WasFailing = len(others) > 0
	}
}

// ranWell reports whether one of Helm's revisions was deployed, and failed no test that counts.
func (r reader) ranWell(revision *yamltree.Node) bool {
	if state := revision.Text("status"); state != "deployed" && state != "superseded" {
		return false
	}
	hasFailedTest := revision.Get("testHooks").Any(func(leaf *yamltree.Node) bool { return leaf.Value == "Failed" })
	action := gitops.Upgrade
	if intAt(revision, "version") == 1 {
		action = gitops.Install
	}
	return !hasFailedTest || r.release.IgnoresTestFailures(action)
}

// intAt returns the integer at a path of keys, or 0 if it is absent.
func intAt(node *yamltree.Node, keys ...string) int64 {
	value, _ := strconv.ParseInt(node.Text(keys...), 10, 64)
	return value
}

// timeAt returns the time at a key, or the zero time if it is absent.
func timeAt(node *yamltree.Node, key string) time.Time {
	value, _ := time.Parse(time.RFC3339, node.Text(key))
	return value
}
