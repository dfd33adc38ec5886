package argostatus

import (
	"cmp"
	"slices"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// This file reads status.operationState, which describes the latest sync.

func (r reader) syncEnd() time.Time { return timeAt(r.operation, "finishedAt") }

// attempted returns what the latest sync has tried to apply.
func (r reader) attempted() state {
	described := cmp.Or(r.operation.Get("syncResult"), r.operation.Get("operation", "sync"))
	return newState(r.app, described, described)
}

// hasFailedResource reports whether the cluster refused a resource during the latest sync, or a hook failed.
func (r reader) hasFailedResource() bool {
	return slices.ContainsFunc(r.operation.List("syncResult", "resources"), func(resource *yamltree.Node) bool {
		return resource.Text("status") == "SyncFailed" || resource.Text("hookPhase") == "Failed"
	})
}

func (r reader) failedSync() verdict {
	attempted := r.attempted()
	if !attempted.exists() {
		return unknown("SyncFailed")
	}
	return verdict{health: pawlv1.Health_HEALTH_FAILED, reason: "SyncFailed", about: attempted, since: r.syncEnd()}
}

// judgeRunningSync returns the verdict while a sync goes on. Between two attempts the phase stays Running, and the
// result is that of the attempt that failed.
func (r reader) judgeRunningSync() verdict {
	if intAt(r.operation, "retryCount") == 0 {
		return progressing("Syncing")
	}
	if r.syncEnd().IsZero() || !r.hasFailedResource() {
		return progressing("Retrying")
	}
	failed := r.failedSync()
	// A wait for unlimited retries would never end.
	failed.willRetry = intAt(r.operation, "operation", "retry", "limit") >= 0
	return failed
}

// isUnsuccessfulSyncCurrent reports whether the latest sync ended badly, and still says something about the cluster.
// Argo CD does not sync an Application that has no differences, so a failure stays in the status after a revert.
func (r reader) isUnsuccessfulSyncCurrent() bool {
	if phase := r.operation.Text("phase"); phase != "Failed" && phase != "Error" {
		return false
	}
	if !r.isInSync() {
		return true
	}
	if isPartial := len(r.operation.List("operation", "sync", "resources")) > 0; isPartial {
		return false
	}
	// A sync that has reached its last hooks has applied everything. As there is no difference, the cluster still has
	// what those hooks failed on, whatever has been committed since.
	isPostSync := func(resource *yamltree.Node) bool { return resource.Text("syncPhase") == "PostSync" }
	hasAppliedAll := slices.ContainsFunc(r.operation.List("syncResult", "resources"), isPostSync)
	return hasAppliedAll || r.attempted().equals(r.compared)
}

func (r reader) judgeUnsuccessfulSync() verdict {
	switch {
	case strings.HasPrefix(r.operation.Text("message"), "Operation terminat"):
		return unknown("SyncTerminated")
	case r.operation.Text("phase") == "Error" && !r.hasFailedResource():
		// Argo CD itself had trouble, as when it cannot reach the repository or the cluster.
		return unknown("SyncError")
	}
	return r.failedSync()
}
