// Package observation interprets the cluster observations and health histories on the bus, so that every service reads
// them in the same way.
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

// StatusAnnotation is the annotation in which Pawl writes its decisions back to a HelmRelease.
const StatusAnnotation = "pawl.dev/status"

// ChartField is the key of the chart wherever a release's versions are keyed by the fields of its images.
const ChartField = ""

// StaleReason says why a cluster's observation cannot be relied on, or returns "" if the observation is fresh.
// The reason completes the sentence "the cluster ...".
func StaleReason(head *pawlv1.ObservationHead, now time.Time) string {
	switch {
	case head.GetError() != "":
		return "cannot be read: " + head.GetError()
	case head.GetHeardAt() == nil:
		return "has not reported yet"
	case head.GetFreshUntil() != nil && !now.Before(head.GetFreshUntil().AsTime()):
		heardAt := head.GetHeardAt().AsTime().UTC().Format("Mon 2006-01-02 15:04:05 MST")
		return "has a stale observation: it was last heard from on " + heardAt
	}
	return ""
}

// compareReleases is the order of the releases in a health history.
func compareReleases(a, b *pawlv1.ReleaseStatus) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// Index returns the position of a release in a health history. If the release is not found, it returns the position
// at which the release must be inserted.
func Index(history *pawlv1.HealthHistory, release *pawlv1.ReleaseStatus) (position int, found bool) {
	compare := func(health *pawlv1.ReleaseHealth, target *pawlv1.ReleaseStatus) int {
		return compareReleases(health.GetStatus(), target)
	}
	return slices.BinarySearchFunc(history.GetReleases(), release, compare)
}

// Find returns the health of a release, or nil.
//
// If git gives a release no namespace, the inventory says "default", although the release may be applied elsewhere.
// So for that namespace, Find falls back on the release of that name in any namespace, provided that there is only one.
// It does the same for an empty namespace.
func Find(history *pawlv1.HealthHistory, namespace, name string) *pawlv1.ReleaseHealth {
	if i, found := Index(history, &pawlv1.ReleaseStatus{Namespace: namespace, Name: name}); found {
		return history.GetReleases()[i]
	}
	if namespace != "default" && namespace != "" {
		return nil
	}
	var only *pawlv1.ReleaseHealth
	for _, health := range history.GetReleases() {
		if health.GetStatus().GetName() != name {
			continue
		}
		if only != nil {
			return nil
		}
		only = health
	}
	return only
}

// Hash returns an id that changes whenever a release's health changes. health may be nil.
func Hash(health *pawlv1.ReleaseHealth) string {
	// Marshal cannot fail, because the message was decoded from the bus.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(health)
	return text.HashID(string(encoded))
}

// Path returns the text that is used in place of a file's path for an object that exists only in a cluster.
func Path(cluster, kind, namespace, name string) string {
	return "cluster:" + path.Join(cluster, kind, namespace, name)
}
