package dispatch

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// requestArchive adds a request to this pass, and returns the scanner's answer, or nil while that is still to come.
// A nil request gets an empty head, and a request whose archive is on the bus already needs no scanner.
func (s *Scheduler) requestArchive(request *pawlv1.ArchiveRequest) *pawlv1.ArchiveHead {
	if request == nil || request.GetArchiveBlob() != "" {
		return &pawlv1.ArchiveHead{ArchiveBlob: request.GetArchiveBlob(), Digest: request.GetDigest()}
	}
	id := request.GetId()
	head := bus.Archives.FromView(s.view, id)
	s.noteConfirmation(id, head)
	if head != nil && !s.needsRefetch(request, head) {
		if s.archiveRequests[id] == nil {
			s.archiveRequests[id] = request
		}
		return head
	}
	if s.archiveRequests[id].GetSweep() < s.generation {
		fresh := proto.CloneOf(request)
		fresh.Sweep = s.generation
		s.archiveRequests[id] = fresh
	}
	return nil
}

// needsRefetch reports whether the scanner's answer is from an earlier scan generation, and might differ now.
func (s *Scheduler) needsRefetch(request *pawlv1.ArchiveRequest, head *pawlv1.ArchiveHead) bool {
	if head.GetSweep() >= s.generation {
		return false
	}
	isExpired := s.clock.Now().After(head.GetExpires().AsTime()) || head.GetSweep() < s.forcedGeneration
	isPinned := request.GetPinnedVersion() != ""
	switch {
	case request.GetIsOptional():
		// A missing image holds an update, so it is looked up in each generation. A registry that does not answer holds
		// nothing, and must not slow each round.
		return isExpired || head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING
	case head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT:
		return true
	case isPinned && hasError(head):
		// Every update of the release waits for its pinned chart, so the download is retried in each generation.
		return isExpired || head.GetErrorKind() != pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE
	case hasError(head), request.GetDigest() == "":
		return isExpired
	}
	return isPinned && head.GetDigest() != request.GetDigest()
}

func hasError(head *pawlv1.ArchiveHead) bool {
	return head.GetErrorKind() != pawlv1.ArchiveError_ARCHIVE_ERROR_UNSPECIFIED
}
