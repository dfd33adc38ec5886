package slack

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// mergeSimilar merges each item into a copy of the first item that is similar to it. An update that was reported
// cluster by cluster then takes one line.
func mergeSimilar[T proto.Message](items []T, isSimilar func(a, b T) bool, merge func(into, item T)) []T {
	var merged []T
	for _, item := range items {
		if i := slices.IndexFunc(merged, func(first T) bool { return isSimilar(first, item) }); i >= 0 {
			merge(merged[i], item)
		} else {
			merged = append(merged, proto.CloneOf(item))
		}
	}
	return merged
}

// isSameDirectUpdate reports whether a and b are the same update, made directly in clusters. Git commits are never
// merged, because each has its own hash to show.
func isSameDirectUpdate(a, b *pawlv1.Commit) bool {
	return a.GetDirect() && b.GetDirect() &&
		a.GetName() == b.GetName() &&
		a.GetTo() == b.GetTo() &&
		a.GetRollback() == b.GetRollback() &&
		a.GetPreflight() == b.GetPreflight()
}

func mergeCommit(into, commit *pawlv1.Commit) {
	into.From = union(into.GetFrom(), commit.GetFrom())
	into.Clusters = union(into.GetClusters(), commit.GetClusters())
	into.Images = union(into.GetImages(), commit.GetImages())
	into.Reaches = append(into.Reaches, commit.GetReaches()...)
}

func isSameUpdate(a, b *pawlv1.BlockedUpdate) bool {
	return a.GetName() == b.GetName() && a.GetTo() == b.GetTo()
}

// isSameFailure reports whether two failed upgrades differ only in their clusters. Failures with different reasons
// stay apart, because one of the reasons may ask a person to act.
func isSameFailure(a, b *pawlv1.BlockedUpdate) bool {
	return isSameUpdate(a, b) && reasonWithoutClusters(a) == reasonWithoutClusters(b)
}

func reasonWithoutClusters(update *pawlv1.BlockedUpdate) string {
	reason := update.GetReason()
	for _, cluster := range update.GetClusters() {
		reason = strings.ReplaceAll(reason, " in "+cluster+" ", " ")
	}
	return reason
}

func mergeUpdate(into, update *pawlv1.BlockedUpdate) {
	into.From = union(into.GetFrom(), update.GetFrom())
	into.Clusters = union(into.GetClusters(), update.GetClusters())
	into.Reaches = append(into.Reaches, update.GetReaches()...)
	into.Fixes = append(into.Fixes, update.GetFixes()...)
}

// union returns the distinct items of a and b, sorted.
func union(a, b []string) []string { return lists.Set(slices.Concat(a, b)) }
