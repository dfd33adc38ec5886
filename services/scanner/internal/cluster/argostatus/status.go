// Package argostatus interprets the status of an Argo CD Application.
//
// An Application's health describes whatever the cluster has now, and its sync status says whether that is what Argo CD
// last compared the cluster with. So a version is healthy only if the comparison is of the present spec, found no
// difference, and came after the last sync.
package argostatus

import (
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Degraded is the reason of a failure that Argo CD found in the health of the resources, and not during a sync.
const Degraded = "Degraded"

// errorConditions are the conditions with which Argo CD says that it could not compare an Application.
var errorConditions = []string{"ComparisonError", "InvalidSpecError", "UnknownError"}

// reader reads the status of one Application.
type reader struct {
	app    *gitops.Object
	status *yamltree.Node
	// operation is the latest sync, unless that was a dry run.
	operation *yamltree.Node
	// compared is what the cluster was last compared with, and synced is what the last complete sync applied.
	compared, synced state
	syncedAt         time.Time
}

// verdict is the health of a whole Application.
type verdict struct {
	health pawlv1.Health
	reason string
	// about is the state that is healthy or has failed.
	about state
	since time.Time

	willRetry, wasFailing bool
}

func progressing(reason string) verdict {
	return verdict{health: pawlv1.Health_HEALTH_PROGRESSING, reason: reason}
}

func unknown(reason string) verdict {
	return verdict{health: pawlv1.Health_HEALTH_UNKNOWN, reason: reason}
}

// Read returns a status for each of an Application's sources that may have a chart.
func Read(app *gitops.Object) []*pawlv1.ReleaseStatus {
	r := newReader(app)
	v := r.judge()
	var statuses []*pawlv1.ReleaseStatus
	sources := source.Of(app)
	for i, name := range Names(sources) {
		if sources[i].Kind() != source.RefOnly && !r.isPlainFolder(i) {
			statuses = append(statuses, r.describe(name, v))
		}
	}
	return statuses
}

func newReader(app *gitops.Object) reader {
	r := reader{app: app, status: app.Get("status")}
	if operation := r.status.Get("operationState"); !operation.IsTrue("operation", "sync", "dryRun") {
		r.operation = operation
	}
	r.compared = newState(app, r.status.Get("sync", "comparedTo"), r.status.Get("sync"))
	if history := r.status.List("history"); len(history) > 0 {
		last := history[len(history)-1]
		r.synced = newState(app, last, last)
		r.syncedAt = timeAt(last, "deployedAt")
	}
	return r
}

// isPlainFolder reports whether Argo CD has found only plain manifests in a source.
func (r reader) isPlainFolder(index int) bool {
	sourceType := r.status.Text("sourceType")
	if len(r.app.Spec().List("sources")) > 0 {
		sourceType = r.status.Get("sourceTypes").Item(index).Text()
	}
	return sourceType == "Directory"
}

// describe returns the status of the source that has a name.
func (r reader) describe(name string, v verdict) *pawlv1.ReleaseStatus {
	running := r.synced
	if r.isInSync() {
		running = r.compared
	}
	isSettled := v.about.exists()
	about := v.about
	if !isSettled {
		about = r.compared
	}
	result := &pawlv1.ReleaseStatus{
		Namespace:  r.app.ID.Namespace,
		Name:       name,
		Health:     v.health,
		Reason:     v.reason,
		Version:    running.chartVersion(name),
		Attempted:  about.chartVersion(name),
		Tags:       about.tags(name),
		WillRetry:  v.willRetry,
		WasFailing: v.wasFailing,
		PausesSoak: !isSettled,
	}
	if !v.since.IsZero() {
		result.Since = timestamppb.New(v.since)
	}
	if about.hasGitSource() {
		result.Commits = &pawlv1.ReportedCommits{
			Ids:        about.commits(),
			ApplyId:    r.applyID(),
			IsCompared: v.health == pawlv1.Health_HEALTH_HEALTHY,
		}
	}
	return result
}

// applyID returns a number that changes with each sync. If the status records no sync, each commit may have been one.
func (r reader) applyID() int64 {
	parts := slices.Concat(r.attempted().revisions, r.synced.revisions)
	if len(parts) == 0 {
		parts = r.compared.revisions
	}
	text := r.operation.Text("startedAt") + strings.Join(parts, " ")
	return int64(crc32.ChecksumIEEE([]byte(text)))
}

func (r reader) judge() verdict {
	if reason := r.whyUnsupported(); reason != "" {
		return unknown(reason)
	}
	if phase := r.operation.Text("phase"); phase == "Running" || phase == "Terminating" {
		return r.judgeRunningSync()
	}
	if reason := r.comparisonError(); reason != "" {
		return unknown(reason)
	}
	if r.app.Get("operation", "sync") != nil && !r.app.IsTrue("operation", "sync", "dryRun") {
		return progressing("Syncing")
	}
	if !r.isComparisonCurrent() {
		return progressing("Refreshing")
	}
	if r.isUnsuccessfulSyncCurrent() {
		return r.judgeUnsuccessfulSync()
	}
	if reconciled := timeAt(r.status, "reconciledAt"); !reconciled.IsZero() && reconciled.Before(r.syncEnd()) {
		return progressing("Refreshing") // the health is still that of the resources before the sync
	}
	return r.judgeResources()
}

// whyUnsupported returns a reason if the status is not about the sources in the Application's spec, or "".
func (r reader) whyUnsupported() string {
	switch {
	case r.app.Text("metadata", "deletionTimestamp") != "":
		return "Deleting"
	case r.app.Spec("sourceHydrator") != nil:
		return "SourceHydrator"
	case len(r.operation.List("operation", "sync", "manifests")) > 0:
		return "LocalManifests"
	}
	return ""
}

// comparisonError returns the reason for which Argo CD could not compare the Application, or "".
func (r reader) comparisonError() string {
	for _, condition := range r.status.List("conditions") {
		if slices.Contains(errorConditions, condition.Text("type")) {
			return condition.Text("type")
		}
	}
	if r.status.Text("sync", "status") == "Unknown" {
		return "SyncUnknown"
	}
	return ""
}

// isComparisonCurrent reports whether the status is of the present spec. An Application has no observedGeneration.
func (r reader) isComparisonCurrent() bool {
	for _, key := range []string{"server", "name", "namespace"} {
		wanted := r.app.Spec().Text("destination", key)
		compared := r.status.Text("sync", "comparedTo", "destination", key)
		if wanted != "" && compared != "" && wanted != compared {
			return false
		}
	}
	return r.compared.exists() && r.compared.hasSameSources(newState(r.app, r.app.Spec(), nil))
}

// isInSync reports whether the cluster has all that was compared. Resources that only wait to be pruned do not count,
// because without pruning they stay for good.
func (r reader) isInSync() bool {
	if status := r.status.Text("sync", "status"); status != "OutOfSync" {
		return status == "Synced"
	}
	hasLeftover := false
	for _, resource := range r.status.List("resources") {
		if resource.IsTrue("requiresPruning") {
			hasLeftover = true
		} else if resource.Text("status") == "OutOfSync" {
			return false
		}
	}
	return hasLeftover
}

// judgeResources returns the verdict for an Application whose comparison is current, and that no sync stands against.
func (r reader) judgeResources() verdict {
	changed := timeAt(r.status.Get("health"), "lastTransitionTime")
	since := changed
	if !changed.IsZero() {
		since = schedule.Later(changed, schedule.Later(r.syncEnd(), r.syncedAt))
	}
	switch health := r.status.Text("health", "status"); health {
	case "Healthy":
		if r.isInSync() {
			return verdict{health: pawlv1.Health_HEALTH_HEALTHY, reason: health, about: r.compared, since: since}
		}
		if !r.syncsAutomatically() {
			return progressing("AwaitsManualSync")
		}
		return progressing("OutOfSync")
	case Degraded:
		failed := verdict{health: pawlv1.Health_HEALTH_FAILED, reason: Degraded, about: r.synced, since: since}
		failed.wasFailing = !changed.IsZero() && changed.Before(timeAt(r.operation, "startedAt"))
		if r.isInSync() {
			failed.about = r.compared
		}
		if !failed.about.exists() {
			return verdict{health: pawlv1.Health_HEALTH_NOT_READY, reason: Degraded}
		}
		return failed
	case "Progressing", "Suspended":
		return progressing(health)
	case "Missing":
		// Argo CD may also say this before a sync that adds a resource, so it is no failure.
		return unknown(health)
	default:
		return unknown("HealthUnknown")
	}
}

func (r reader) syncsAutomatically() bool {
	automated := r.app.Spec("syncPolicy", "automated")
	return automated != nil && automated.Kind == yamltree.Map && automated.Text("enabled") != "false"
}

// timeAt returns the time at a key, or the zero time if it is absent.
func timeAt(node *yamltree.Node, key string) time.Time {
	value, _ := time.Parse(time.RFC3339, node.Text(key))
	return value
}

// intAt returns the integer at a path of keys, or 0 if it is absent.
func intAt(node *yamltree.Node, keys ...string) int64 {
	value, _ := strconv.ParseInt(node.Text(keys...), 10, 64)
	return value
}
