// Package observation reads what the bus holds about clusters, in the same way for every service.
package observation

import (
	"cmp"
	"path"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// StatusAnnotation holds the decisions that are written back to a HelmRelease.
const StatusAnnotation = "pawl.dev/status"

// ChartField stands for the chart where a course goes by images' fields.
const ChartField = ""

// StaleReason completes "the cluster ..." if its observation cannot be relied on. It is "" if it can.
func StaleReason(head *pawlv1.ObservationHead, now time.Time) string {
	switch {
	case head.GetError() != "":
		return "cannot be read: " + head.GetError()
	case head.GetHeardAt() == nil:
		return "has not reported yet"
	case head.GetFreshUntil() != nil && !now.Before(head.GetFreshUntil().AsTime()):
		return "has a stale observation: it was last heard from on " + head.GetHeardAt().AsTime().UTC().Format("Mon 2006-01-02 15:04:05 MST")
	}
	return ""
}

// Compare orders releases as a ledger has them.
func Compare(a, b *pawlv1.ReleaseStatus) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// Index returns the place that a release has in a ledger, or would have.
func Index(ledger *pawlv1.HealthHistory, release *pawlv1.ReleaseStatus) (_ int, found bool) {
	return slices.BinarySearchFunc(ledger.GetReleases(), release, func(c *pawlv1.ReleaseHealth, r *pawlv1.ReleaseStatus) int { return Compare(c.GetStatus(), r) })
}

// Find returns a release's course, or nil. Git may have left the namespace open, which an
// inventory spells "default", so for that one the only release of the name is taken.
func Find(ledger *pawlv1.HealthHistory, namespace, name string) *pawlv1.ReleaseHealth {
	if i, found := Index(ledger, &pawlv1.ReleaseStatus{Namespace: namespace, Name: name}); found {
		return ledger.GetReleases()[i]
	}
	if namespace != "default" {
		return nil
	}
	if named := slices.DeleteFunc(slices.Clone(ledger.GetReleases()), func(c *pawlv1.ReleaseHealth) bool { return c.GetStatus().GetName() != name }); len(named) == 1 {
		return named[0]
	}
	return nil
}

// Hash changes whenever a course does. It takes nil too.
func Hash(course *pawlv1.ReleaseHealth) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(course) // it came off the bus
	return text.HashID(string(encoded))
}

// Path stands where a file's would, for what only a cluster has.
func Path(cluster, kind, namespace, name string) string {
	return "cluster:" + path.Join(cluster, kind, namespace, name)
}
