package archives

import (
	"context"
	"fmt"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// optionalTimeout bounds an optional look-up with all its retries, because a round waits for the answer.
const optionalTimeout = 4 * time.Second

// lookUpImage returns the digest of the image that a request names.
func (s *Store) lookUpImage(ctx context.Context, request *pawlv1.ArchiveRequest) (string, error) {
	if !request.GetIsOptional() {
		return s.Downloader.Fetcher.Digest(ctx, request.GetSource(), request.GetVersion())
	}
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	digest, err := s.Downloader.Fetcher.Digest(ctx, request.GetSource(), request.GetVersion())
	if err != nil && ctx.Err() != nil {
		return "", fmt.Errorf("the registry did not answer within %s", optionalTimeout)
	}
	return digest, err
}

// isStillMissing reports whether a registry has denied having an image, and has not answered since. The denial then
// stands, so that an outage of the registry does not let an update through.
func isStillMissing(stored, latest *pawlv1.ArchiveHead) bool {
	return stored.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING &&
		latest.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT
}
