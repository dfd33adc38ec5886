package bus

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// FileEditAnswerBlob returns the blob of the FileEditAnswer for the blob of a FileEditRequest. It returns "" while the
// scanner has yet to answer. An answer with an error counts only until the repository is read for a later scan
// generation, and the scanner then tries again.
func FileEditAnswerBlob(view *View, requestBlob string) string {
	head := FileEdits.FromView(view, requestBlob)
	if !IsFileEditAnswered(head, Inventories.FromView(view, head.GetRepositoryId())) {
		return ""
	}
	return head.GetAnswerBlob()
}

// IsFileEditAnswered reports whether head is an answer that still counts, given the repository's latest inventory.
func IsFileEditAnswered(head *pawlv1.FileEditHead, latest *pawlv1.InventoryHead) bool {
	if head == nil {
		return false
	}
	return !head.GetFailed() || head.GetSweep() >= latest.GetSweep()
}
