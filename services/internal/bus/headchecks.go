package bus

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// FindMergePreview returns the scanner's answer for a merge, or nil while that is still to come. An answer with a
// transient error counts only until the repository is read for a later scan generation.
func FindMergePreview(previews *pawlv1.MergePreviews, merge *pawlv1.Merge, generation uint64) *pawlv1.MergePreview {
	for _, preview := range previews.GetPreviews() {
		willBeRetried := preview.GetFailedIn() != 0 && preview.GetFailedIn() < generation
		if proto.Equal(preview.GetMerge(), merge) && !willBeRetried {
			return preview
		}
	}
	return nil
}

// addHeadCheckBlobs calls add with the blobs, other than inventories, that head checks and merge previews point to.
func addHeadCheckBlobs(view *View, add func(ids ...string)) {
	for _, id := range HeadChecks.IDs(view) {
		for _, check := range HeadChecks.FromView(view, id).GetChecks() {
			add(check.GetResultBlob())
		}
	}
	for _, id := range MergePreviews.IDs(view) {
		for _, preview := range MergePreviews.FromView(view, id).GetPreviews() {
			add(preview.GetManifestsBlob())
			add(preview.GetLinkedBlobs()...)
		}
	}
}
