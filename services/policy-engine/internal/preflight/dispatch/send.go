package dispatch

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

const (
	casesPerJob = 16
	// A large chart takes about a second for each case, so its jobs are smaller, to keep several cores busy.
	casesPerLargeJob  = 3
	largeArchiveBytes = 200 << 10
)

// chartPair names the two archives that the cases of a job share.
type chartPair struct {
	currentBlob, candidateBlob string
	casesPerJob                int
	isFixWork                  bool
	assemblies                 assemblyPair
}

func newChartPair(current, candidate *pawlv1.ArchiveHead, work pawlv1.FixWork) chartPair {
	pair := chartPair{
		currentBlob:   current.GetArchiveBlob(),
		candidateBlob: candidate.GetArchiveBlob(),
		casesPerJob:   casesPerJob,
		isFixWork:     work != pawlv1.FixWork_FIX_WORK_UNSPECIFIED,
	}
	if candidate.GetSize() >= largeArchiveBytes {
		pair.casesPerJob = casesPerLargeJob
	}
	if pair.isFixWork {
		pair.casesPerJob = 1
	}
	return pair
}

// Needs is what a pass of deciding needs from the other services, besides the archives of its checks.
type Needs struct {
	decide.Needs
	// StoreTrailer requests git history even if no decision needs it, to learn which store last wrote to the branch.
	StoreTrailer bool
	// PullRequestsOf says, by id, which of a fleet's repositories the field PullRequests is for. nil means all.
	PullRequestsOf map[string]bool
}

// Dispatch ends a pass. It asks the scanner for archives, digests and history, asks git-committer for the pull
// requests, and queues the renders.
func (s *Scheduler) Dispatch(ctx context.Context, head *pawlv1.InventoryHead, needs Needs) error {
	historyBlob, err := s.storeHistoryRequest(ctx, head, needs)
	if err != nil {
		return err
	}
	if err := s.requestListings(ctx, head, needs); err != nil {
		return err
	}
	return s.send(ctx, needs.Digests, historyBlob)
}

// requestListings asks git-committer for the pull requests of each repository whose list is needed and out of date.
func (s *Scheduler) requestListings(ctx context.Context, head *pawlv1.InventoryHead, needs Needs) error {
	ids := []string{head.GetRepository().GetId()}
	for _, member := range head.GetMembers() {
		if member.GetError() == "" {
			ids = append(ids, member.GetRepository().GetId())
		}
	}
	for _, id := range ids {
		listing := bus.PullRequests.FromView(s.view, id)
		isAsked := needs.PullRequests && (needs.PullRequestsOf == nil || needs.PullRequestsOf[id])
		needsListing := isAsked || listing.GetAnyOpen() || listing.GetStatusRequired()
		if needsListing && listing.GetSweep() < head.GetSweep() {
			if err := s.bus.Enqueue(ctx, bus.ReconcilePullRequests, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeHistoryRequest returns the blob of the history request, or "" if no history is needed or git cannot be read.
func (s *Scheduler) storeHistoryRequest(ctx context.Context, head *pawlv1.InventoryHead, needs Needs) (string, error) {
	needsHistory := len(needs.Histories) > 0 || needs.StoreTrailer
	if !needsHistory || head.GetError() != "" {
		return "", nil
	}
	return s.bus.PutBlob(ctx, &pawlv1.HistoryRequest{
		RepositoryId:  head.GetRepository().GetId(),
		Revision:      head.GetRevision(),
		InventoryBlob: head.GetInventoryBlob(),
		BranchLogBlob: head.GetBranchLogBlob(),
		Releases:      needs.Histories,
	})
}

// send puts the fetch requests and the preflight jobs on the bus.
func (s *Scheduler) send(ctx context.Context, digests []*pawlv1.DigestRequest, historyBlob string) error {
	if err := s.loadWantedKinds(ctx); err != nil {
		return err
	}
	fileEditBlobs, err := s.storeFileEditRequests(ctx)
	if err != nil {
		return err
	}
	requests := &pawlv1.FetchRequests{
		FileEditBlobs: fileEditBlobs,
		Archives:      lists.Map(slices.Sorted(maps.Keys(s.archiveRequests)), s.archiveRequestToSend),
		Digests:       digests,
		HistoryBlob:   historyBlob,
		PinnedBlob:    s.pinnedBlob,
	}
	if !s.hasSent(requests) {
		if err := s.storeFetchRequests(ctx, requests); err != nil {
			return err
		}
		s.sent = requests
	}
	return s.enqueueJobs(ctx)
}

// hasSent reports whether the same requests were the last to be stored. It runs at every Advance, so it compares
// pointers and not contents.
func (s *Scheduler) hasSent(requests *pawlv1.FetchRequests) bool {
	return s.sent != nil &&
		requests.GetHistoryBlob() == s.sent.GetHistoryBlob() &&
		requests.GetPinnedBlob() == s.sent.GetPinnedBlob() &&
		slices.Equal(requests.GetFileEditBlobs(), s.sent.GetFileEditBlobs()) &&
		slices.Equal(requests.GetArchives(), s.sent.GetArchives()) &&
		slices.Equal(requests.GetDigests(), s.sent.GetDigests())
}

func (s *Scheduler) storeFetchRequests(ctx context.Context, requests *pawlv1.FetchRequests) error {
	_, err := bus.FetchRequests.Update(ctx, s.bus, s.id, func(stored *pawlv1.FetchRequests) {
		// A write makes the scanner look again, and a new trace alone is no reason for that.
		requests.Trace = stored.GetTrace()
		if proto.Equal(stored, requests) {
			return
		}
		stored.Archives = requests.GetArchives()
		stored.Digests = requests.GetDigests()
		stored.HistoryBlob = requests.GetHistoryBlob()
		stored.PinnedBlob = requests.GetPinnedBlob()
		stored.FileEditBlobs = requests.GetFileEditBlobs()
		stored.Trace = telemetry.TraceParent(ctx)
	})
	return err
}

func (s *Scheduler) enqueueJobs(ctx context.Context) error {
	for charts, cases := range s.unsentCases {
		for chunk := range slices.Chunk(cases, charts.casesPerJob) {
			blob, err := s.bus.PutBlob(ctx, &pawlv1.PreflightJob{
				CurrentBlob:   charts.currentBlob,
				CandidateBlob: charts.candidateBlob,
				Cases:         chunk,
				RendererId:    s.rendererID,

				CurrentAssembly:   decodeAssembly(charts.assemblies.current),
				CandidateAssembly: decodeAssembly(charts.assemblies.candidate),
			})
			if err != nil {
				return err
			}
			switch id := jobID(blob, s.generation); {
			case charts.isFixWork:
				err = s.bus.Enqueue(ctx, bus.FixValues, id)
			case s.usesOthersQueue:
				err = s.bus.Enqueue(ctx, bus.CheckOthers, id)
			default:
				err = s.bus.Enqueue(ctx, bus.Preflight, id)
			}
			if err != nil {
				return err
			}
		}
		delete(s.unsentCases, charts)
	}
	return nil
}
