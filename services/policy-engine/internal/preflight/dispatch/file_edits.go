package dispatch

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// fileEditState is the edits of files that a Scheduler has asked the scanner for.
type fileEditState struct {
	// head is the inventory of this pass.
	head *pawlv1.InventoryHead
	// byRequest has the requests for edits of files of this pass and the one before, by a hash of the request.
	byRequest map[string]*fileEdit
}

// fileEdit is one request for edits of files.
type fileEdit struct {
	request *pawlv1.FileEditRequest
	// requestBlob is "" until the request has been sent, and answerBlob until the answer has been loaded.
	requestBlob, answerBlob string
	answer                  *pawlv1.FileEditAnswer
	// isAsked is true if this pass has asked for the edits, and isAwaited if the pass has got no answer.
	isAsked, isAwaited bool
}

// begin starts a pass, and forgets the requests that the last pass did not make.
func (f *fileEditState) begin(head *pawlv1.InventoryHead) {
	f.head = head
	maps.DeleteFunc(f.byRequest, func(_ string, edit *fileEdit) bool { return !edit.isAsked })
	for _, edit := range f.byRequest {
		edit.isAsked = false
		edit.isAwaited = false
	}
}

// Place implements fix.Files.
func (s *Scheduler) Place(request *pawlv1.FileEditRequest) *pawlv1.FileEditAnswer {
	head := s.fileEdits.head
	request.RepositoryId = head.GetRepository().GetId()
	request.InventoryBlob = head.GetInventoryBlob()
	request.Revision = head.GetRevision()
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request) // its parts were decoded from the bus
	key := text.HashID(string(encoded))
	edit := s.fileEdits.byRequest[key]
	if edit == nil {
		edit = &fileEdit{request: request}
		s.fileEdits.byRequest[key] = edit
	}
	edit.isAsked = true
	// An answer with a transient error stops counting at the next scan generation.
	edit.isAwaited = edit.answer == nil || edit.answerBlob != bus.FileEditAnswerBlob(s.view, edit.requestBlob)
	if edit.isAwaited {
		return nil
	}
	return edit.answer
}

// storeFileEditRequests returns the blobs of this pass's requests, sorted.
func (s *Scheduler) storeFileEditRequests(ctx context.Context) ([]string, error) {
	var blobs []string
	for _, edit := range s.fileEdits.byRequest {
		if !edit.isAsked {
			continue
		}
		if edit.requestBlob == "" {
			blob, err := s.bus.PutBlob(ctx, edit.request)
			if err != nil {
				return nil, err
			}
			edit.requestBlob = blob
		}
		blobs = append(blobs, edit.requestBlob)
	}
	slices.Sort(blobs)
	return blobs, nil
}

// HasUnreadAnswer reports whether the bus already has an edit of files that the last pass has lacked. Such an answer
// may have come before that pass, and then no later change of the bus announces it.
func (s *Scheduler) HasUnreadAnswer() bool {
	for _, edit := range s.fileEdits.byRequest {
		if edit.isAwaited && bus.FileEditAnswerBlob(s.view, edit.requestBlob) != "" {
			return true
		}
	}
	return false
}

// advanceFileEdits loads the answers that this pass has lacked, and reports whether there were any.
func (s *Scheduler) advanceFileEdits(ctx context.Context) (bool, error) {
	hasNews := false
	for _, edit := range s.fileEdits.byRequest {
		if !edit.isAwaited {
			continue
		}
		blob := bus.FileEditAnswerBlob(s.view, edit.requestBlob)
		if blob == "" {
			continue
		}
		answer, err := bus.GetBlob[*pawlv1.FileEditAnswer](ctx, s.bus, blob)
		if err != nil {
			return false, err
		}
		edit.answerBlob = blob
		edit.answer = answer
		edit.isAwaited = false
		hasNews = true
	}
	return hasNews, nil
}
