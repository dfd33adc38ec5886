// Package checkresult sums up the result of a check, in the same words for pawl check and for a pull request's comment.
package checkresult

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/unidiff"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const maxNames = 5

// Warning says that a change may lose data.
type Warning struct {
	Message  string   `json:"message"`
	Clusters []string `json:"clusters"`
}

// Warnings returns the ways in which removing manifests and releases may lose data. Each message appears once.
func Warnings(result *pawlv1.HeadCheckResult) []Warning {
	warnings := []Warning{}
	add := func(message string, clusters ...string) {
		i := slices.IndexFunc(warnings, func(w Warning) bool { return w.Message == message })
		if i < 0 {
			i = len(warnings)
			warnings = append(warnings, Warning{Message: message})
		}
		warnings[i].Clusters = append(warnings[i].Clusters, clusters...)
	}
	for _, change := range result.GetManifests().GetChanges() {
		if change.GetWarning() != "" {
			add(change.GetWarning(), change.GetClusters()...)
		}
	}
	for _, comparison := range result.GetComparisons() {
		for _, message := range removalWarnings(comparison) {
			add(message, comparison.GetRelease().GetCluster())
		}
	}
	return warnings
}

func removalWarnings(comparison *pawlv1.Comparison) (messages []string) {
	if comparison.GetTo() != "" {
		return nil
	}
	name := ReleaseName(comparison)
	lead := name + " is uninstalled: "
	if comparison.GetKept() != "" {
		lead = name + " may be uninstalled: "
	}
	for _, finding := range comparison.GetFindings() {
		messages = append(messages, lead+finding.GetMessage())
	}
	if len(messages) == 0 && len(comparison.GetUnverified()) > 0 {
		messages = append(messages, lead+"Pawl cannot tell whether it holds data")
	}
	return messages
}

// ReleaseName returns NAMESPACE/NAME.
func ReleaseName(comparison *pawlv1.Comparison) string {
	return comparison.GetRelease().GetNamespace() + "/" + comparison.GetRelease().GetName()
}

// ObjectName returns the kind and the name of the object that a diff is for, as "Service web/shop".
func ObjectName(diff *pawlv1.ResourceDiff) string {
	return diff.GetKind() + " " + path.Join(diff.GetNamespace(), diff.GetName())
}

// ChangeWord returns "added", "removed" or "changed".
func ChangeWord(diff *pawlv1.ResourceDiff) string {
	return text.Word(diff.GetChange(), "RESOURCE_CHANGE_")
}

// UnbuiltLead starts the reason why a release is kept, if the release is missing only because its build fails.
const UnbuiltLead = "git may still have it, but "

// DescribeVersions says how a release moves. from is empty for a new release, and to for a missing release. kept is the
// reason why a missing release stays, or "".
func DescribeVersions(from, to, kept string) string {
	switch {
	case strings.HasPrefix(kept, UnbuiltLead):
		return "not built"
	case to == "":
		return "removed"
	case from == "":
		return "new at " + to
	case from == to:
		return "at " + to
	}
	return from + " → " + to
}

// DescribeManifests counts what differs, as "cluster edge added, 2 manifests removed". It returns "" if nothing does.
func DescribeManifests(manifests *pawlv1.ManifestChanges) string {
	var parts []string
	if added := manifests.GetAddedClusters(); len(added) > 0 {
		parts = append(parts, describeClusters(added)+" added")
	}
	if removed := manifests.GetRemovedClusters(); len(removed) > 0 {
		parts = append(parts, describeClusters(removed)+" removed")
	}
	counts := map[string]int{}
	for _, change := range manifests.GetChanges() {
		counts[ChangeWord(change.GetDiff())]++
	}
	for _, word := range []string{"removed", "changed", "added"} {
		if counts[word] > 0 {
			parts = append(parts, text.Count(counts[word], "manifest")+" "+word)
		}
	}
	if omitted := int(manifests.GetOmittedChanges()); omitted > 0 {
		parts = append(parts, text.Count(omitted, "more manifest")+" not listed")
	}
	if unseen := len(manifests.GetUnseen()); unseen > 0 {
		parts = append(parts, text.Count(unseen, "change")+" that Pawl cannot see through")
	}
	return strings.Join(parts, ", ")
}

func describeClusters(names []string) string {
	if len(names) == 1 {
		return "cluster " + names[0]
	}
	return "clusters " + text.List(names, maxNames)
}

// IsEmpty reports whether a check has ended, and has found no difference and nothing to mention.
func IsEmpty(result *pawlv1.HeadCheckResult) bool {
	hasItems := len(result.GetComparisons()) > 0 || len(result.GetProblems()) > 0
	return result.GetError() == "" && !hasItems && proto.Size(result.GetManifests()) == 0
}

// MergeKey returns a key that is equal for the comparisons of different clusters that are shown as one. It leaves out
// the locations of findings, and the context lines of diffs.
func MergeKey(comparison *pawlv1.Comparison) string {
	parts := []string{
		ReleaseName(comparison),
		comparison.GetFrom(),
		comparison.GetTo(),
		comparison.GetError(),
		comparison.GetKept(),
		fmt.Sprint(comparison.GetPreflight(), comparison.GetRefused()),
	}
	for _, finding := range comparison.GetFindings() {
		parts = append(parts, finding.GetCheck(), finding.GetPath(), finding.GetMessage())
	}
	for _, diff := range comparison.GetDiffs() {
		parts = append(parts, ObjectName(diff), unidiff.ChangedLines(diff.GetText()))
	}
	return text.HashID(parts...)
}

// ForComment returns a copy of a result without the text that no comment has room for. Comparisons that have the same
// MergeKey get the same diffs, so that they can still be shown as one.
func ForComment(result *pawlv1.HeadCheckResult) *pawlv1.HeadCheckResult {
	const maxDiffSize, maxTotalSize = 16 << 10, 64 << 10
	result = proto.CloneOf(result)
	bytesLeft := maxTotalSize
	shorten := func(diff *pawlv1.ResourceDiff) {
		diff.Text = unidiff.Truncate(diff.GetText(), min(bytesLeft, maxDiffSize))
		bytesLeft -= len(diff.GetText())
	}
	for _, change := range result.GetManifests().GetChanges() {
		shorten(change.GetDiff())
	}
	bytesLeft = maxTotalSize
	shortened := map[string][]*pawlv1.ResourceDiff{}
	for _, comparison := range result.GetComparisons() {
		key := MergeKey(comparison)
		if shortened[key] == nil {
			for _, diff := range comparison.GetDiffs() {
				shorten(diff)
			}
			shortened[key] = comparison.GetDiffs()
		}
		comparison.Diffs = shortened[key]
	}
	return result
}
