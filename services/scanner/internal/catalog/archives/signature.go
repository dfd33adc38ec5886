package archives

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// unsignedBackOff divides the time for which a chart has been unsigned, to give the wait until the next look.
const unsignedBackOff = 4

// verify checks the signature that a request asks about.
func (s *Store) verify(ctx context.Context, request *pawlv1.ArchiveRequest) error {
	timeoutErr := fmt.Errorf("the signatures were not read within %s", downloadTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, downloadTimeout, timeoutErr)
	defer cancel()
	return s.VerifySignature(ctx, request)
}

// scheduleSignatureRetry sets when a chart whose signature was refused is looked at again. Charts are often signed
// moments after they are pushed, so the first retry is at the next scan. The waits then grow, because a registry may
// count each look as a pull.
func scheduleSignatureRetry(head, previous *pawlv1.ArchiveHead, now time.Time) {
	if head.GetErrorKind() != pawlv1.ArchiveError_ARCHIVE_ERROR_SIGNATURE {
		return
	}
	head.UnsignedSince = previous.GetUnsignedSince()
	if head.GetUnsignedSince() == nil {
		head.UnsignedSince = timestamppb.New(now)
	}
	wait := now.Sub(head.GetUnsignedSince().AsTime()) / unsignedBackOff
	head.Expires = timestamppb.New(now.Add(min(wait, failureLifetime)))
}
