package kubeclient

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// LastUpdateAnnotation records the updates that Pawl patched directly into a cluster, as a commit would in git.
// With it, Pawl recognises and respects a revert even if it never saw the new version run.
const LastUpdateAnnotation = "pawl.dev/last-update"

// lastUpdateEntry is one item of the JSON list in LastUpdateAnnotation.
type lastUpdateEntry struct {
	// Image is the id of the image's field, or "" for the chart.
	Image      string `json:"image,omitempty"`
	From       string `json:"from"`
	To         string `json:"to"`
	FromDigest string `json:"fromDigest,omitempty"`
	ToDigest   string `json:"toDigest,omitempty"`
}

// LastUpdate returns the latest direct update of each field of an object, by field. The map is never nil.
func LastUpdate(o metav1.Object) map[string]*pawlv1.VersionChange {
	var entries []lastUpdateEntry
	// A damaged annotation counts as absent.
	_ = json.Unmarshal([]byte(o.GetAnnotations()[LastUpdateAnnotation]), &entries)
	changes := map[string]*pawlv1.VersionChange{}
	for _, entry := range entries {
		if entry.From == "" || entry.To == "" {
			continue
		}
		changes[entry.Image] = &pawlv1.VersionChange{
			Field: entry.Image,
			From:  &pawlv1.Pinned{Version: entry.From, Digest: entry.FromDigest},
			To:    &pawlv1.Pinned{Version: entry.To, Digest: entry.ToDigest},
		}
	}
	return changes
}

// FormatLastUpdate returns the value of LastUpdateAnnotation for version changes, which are keyed by field.
func FormatLastUpdate(changes map[string]*pawlv1.VersionChange) string {
	entries := make([]lastUpdateEntry, 0, len(changes))
	for _, field := range slices.Sorted(maps.Keys(changes)) {
		from := changes[field].GetFrom()
		to := changes[field].GetTo()
		entries = append(entries, lastUpdateEntry{
			Image:      field,
			From:       from.GetVersion(),
			To:         to.GetVersion(),
			FromDigest: from.GetDigest(),
			ToDigest:   to.GetDigest(),
		})
	}
	encoded, _ := json.Marshal(entries) // Encoding strings cannot fail.
	return string(encoded)
}
