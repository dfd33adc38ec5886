// Package archives downloads packaged charts, and keeps them on the bus and on disk.
//
// A source may drop a version while clusters still run it, and preflight needs that version to compare with. So every
// pinned chart is kept: on disk, and in an installation also on the bus, where the replicas share it. The policy-engine
// says which charts are pinned.
package archives

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	// Lifetime is how long a downloaded archive counts as current. A source may replace an archive that is not named
	// by its digest.
	Lifetime = time.Hour
	// failureLifetime is how long a failed download counts as current. A missing archive may appear later.
	failureLifetime = 10 * time.Minute
	// requestWait is how long a job waits for its request to reach this replica's view.
	requestWait = 2 * time.Second
)

// Store serves the bus.FetchArchive queue: it answers the policy-engine's archive requests, and keeps pinned charts.
type Store struct {
	Bus        *bus.Bus
	View       *bus.View
	Downloader *Downloader
	// VerifySignature answers a request that has a verification. fetch.ErrorKind gives the kind of its error.
	VerifySignature func(ctx context.Context, request *pawlv1.ArchiveRequest) error
	// RepositoryIDs are the configured repositories.
	RepositoryIDs []string
	// PinnedOnDiskOnly leaves the pinned charts off the bus until they are requested. It suits a single command, whose
	// bus ends with the process.
	PinnedOnDiskOnly bool
	Clock            clockwork.Clock
	Log              *slog.Logger

	// pinnedRetries has the Unix time before which a pinned chart that failed to download is not tried again.
	pinnedRetries cache.Memo[string, *atomic.Int64]
	pruning       cache.Daily
}

// Fetch runs one job from a Queue. The id is that of an archive request, or names a repository whose pinned charts are
// to be kept.
func (s *Store) Fetch(ctx context.Context, id string) error {
	s.pruneMemory()
	if repositoryID, isKeepJob := strings.CutPrefix(id, keepJobPrefix); isKeepJob {
		return s.keepPinned(ctx, repositoryID)
	}
	previous, err := bus.Archives.Get(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	request := s.awaitRequest(ctx, id)
	if request == nil || fulfils(previous, request) {
		return ctx.Err()
	}
	head, err := s.answer(ctx, request)
	if err != nil {
		return err
	}
	scheduleSignatureRetry(head, previous, s.Clock.Now())
	_, err = bus.Archives.Update(ctx, s.Bus, id, func(stored *pawlv1.ArchiveHead) {
		switch {
		case stored.GetExpires() != nil && fulfils(stored, request):
			// A replica that took over the job has answered already.
		case stored.GetWasPinned() && head.GetArchiveBlob() == "":
			// The stored chart may be the only copy, so a failure does not replace it.
			stored.Sweep = head.GetSweep()
		case request.GetIsOptional() && isStillMissing(stored, head):
			stored.Sweep = head.GetSweep()
			stored.Expires = head.GetExpires()
		default:
			proto.Reset(stored)
			proto.Merge(stored, head)
		}
	})
	return err
}

// awaitRequest returns the request for an archive, or nil if there is none. It waits briefly, because the replica that
// queued the job may have seen the request a moment before this replica.
func (s *Store) awaitRequest(ctx context.Context, id string) *pawlv1.ArchiveRequest {
	ctx, cancel := context.WithTimeout(ctx, requestWait)
	defer cancel()
	var request *pawlv1.ArchiveRequest
	_ = s.View.Await(ctx, func() bool { // after a timeout, the request is nil
		request = s.requests()[id]
		return request != nil
	})
	return request
}

// requests returns, by archive id, one request whose answer satisfies every requester of that archive.
func (s *Store) requests() map[string]*pawlv1.ArchiveRequest {
	byID := map[string]*pawlv1.ArchiveRequest{}
	for _, requester := range bus.FetchRequests.IDs(s.View) {
		for _, request := range bus.FetchRequests.FromView(s.View, requester).GetArchives() {
			byID[request.GetId()] = combineRequests(byID[request.GetId()], request)
		}
	}
	return byID
}

// combineRequests returns a request with the later scan generation and the later ServedAfter of a and b. a may be nil.
func combineRequests(a, b *pawlv1.ArchiveRequest) *pawlv1.ArchiveRequest {
	if a.GetSweep() > b.GetSweep() {
		a, b = b, a
	}
	if a.GetServedAfter().AsTime().After(b.GetServedAfter().AsTime()) {
		b = proto.CloneOf(b)
		b.ServedAfter = a.GetServedAfter()
	}
	return b
}

// fulfils reports whether head is recent enough to answer a request.
func fulfils(head *pawlv1.ArchiveHead, request *pawlv1.ArchiveRequest) bool {
	if head == nil || head.GetSweep() < request.GetSweep() {
		return false
	}
	return !head.GetServedAfter().AsTime().Before(request.GetServedAfter().AsTime())
}

// answer fetches what a request asks for. A source's failure goes into the head; an error is from the bus or ctx.
func (s *Store) answer(ctx context.Context, request *pawlv1.ArchiveRequest) (*pawlv1.ArchiveHead, error) {
	head := &pawlv1.ArchiveHead{
		Sweep:       request.GetSweep(),
		ServedAfter: request.GetServedAfter(),
		Expires:     timestamppb.New(s.Clock.Now().Add(Lifetime)),
	}
	var archive *Archive
	var err error
	switch {
	case request.GetVerification() != nil:
		err = s.verify(ctx, request)
	case request.GetIsImage():
		head.Digest, err = s.lookUpImage(ctx, request)
	default:
		archive, err = s.Downloader.download(ctx, request)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		head.ErrorKind = fetch.ErrorKind(err)
		head.Error = text.Line(err.Error())
		head.Expires = timestamppb.New(s.Clock.Now().Add(failureLifetime))
		return head, nil
	case archive == nil:
		return head, nil
	}
	return head, s.putArchive(ctx, head, request, archive)
}

// putArchive stores an archive as a blob, and makes head point to the blob.
func (s *Store) putArchive(
	ctx context.Context, head *pawlv1.ArchiveHead, request *pawlv1.ArchiveRequest, archive *Archive,
) (err error) {
	head.Digest = archive.Digest
	head.Artifact = archive.Artifact
	head.Size = int64(len(archive.Content))
	head.WasPinned = request.GetPinnedVersion() != ""
	head.ArchiveBlob, err = s.Bus.PutBlob(ctx, &pawlv1.Archive{Content: archive.Content})
	return err
}
