package controller

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	// Most of those at once only wait for their host, so that a slow one leaves room for the others.
	archivesAtOnce = 1024
	// An archive that is not named by its digest may be replaced, and one that is missing may appear.
	archiveLifetime = time.Hour
	faultLifetime   = 10 * time.Minute
)

// wantedArchives returns, for each archive, a want whose answer will do for all who ask.
func (s *scanner) wantedArchives() map[string]*pawlv1.ArchiveRequest {
	wanted := map[string]*pawlv1.ArchiveRequest{}
	for _, id := range bus.FetchRequests.IDs(s.view) {
		for _, want := range bus.FetchRequests.In(s.view, id).GetArchives() {
			wanted[want.GetId()] = fresherWant(wanted[want.GetId()], want)
		}
	}
	return wanted
}

// fresherWant takes the later sweep and the later time of two wants. The first may be nil.
func fresherWant(a, b *pawlv1.ArchiveRequest) *pawlv1.ArchiveRequest {
	if a.GetSweep() > b.GetSweep() {
		a, b = b, a
	}
	if a.GetServedAfter().AsTime().After(b.GetServedAfter().AsTime()) {
		b = proto.CloneOf(b)
		b.ServedAfter = a.GetServedAfter()
	}
	return b
}

func fulfils(head *pawlv1.ArchiveHead, want *pawlv1.ArchiveRequest) bool {
	return head != nil && head.GetSweep() >= want.GetSweep() && !head.GetServedAfter().AsTime().Before(want.GetServedAfter().AsTime())
}

// serveArchiveWants queues those that are open. asked holds the sweep of each that it has queued already.
func (s *scanner) serveArchiveWants(ctx context.Context, asked map[string]uint64) error {
	for _, asker := range bus.FetchRequests.IDs(s.view) {
		wants := bus.FetchRequests.In(s.view, asker)
		for _, want := range wants.GetArchives() {
			if fulfils(bus.Archives.In(s.view, want.GetId()), want) {
				continue
			}
			key := want.GetId() + want.GetServedAfter().AsTime().String()
			if sweep, known := asked[key]; known && sweep >= want.GetSweep() {
				continue
			}
			if err := s.Bus.Enqueue(telemetry.Resume(ctx, wants.GetTrace()), bus.FetchArchive, want.GetId()); err != nil {
				return err
			}
			asked[key] = want.GetSweep()
		}
		if err := s.queueKeeping(ctx, asker, wants, asked); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) forgetArchives(ctx context.Context) error {
	wanted := s.wantedArchives()
	pinned, err := s.pinnedArchives(ctx)
	if err != nil {
		return err
	}
	for _, id := range bus.Archives.IDs(s.view) {
		head := bus.Archives.In(s.view, id)
		switch {
		case head.GetWasPinned():
			err = s.agePinned(ctx, id, head, pinned[id] || wanted[id] != nil)
		case wanted[id] == nil:
			err = bus.Archives.Delete(ctx, s.Bus, id, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) fetchArchive(ctx context.Context, id string) error {
	if asker, isKeeping := strings.CutPrefix(id, keepPrefix); isKeeping {
		return s.keepPinned(ctx, asker)
	}
	before, err := bus.Archives.Get(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	// The replica that queued the job may have seen the want a moment before this one.
	var want *pawlv1.ArchiveRequest
	patience, cancel := context.WithTimeout(ctx, siblingWait)
	defer cancel()
	if s.view.Await(patience, func() bool { want = s.wantedArchives()[id]; return want != nil }) != nil || fulfils(before, want) {
		return ctx.Err()
	}
	head, err := s.answerWant(ctx, want)
	if err != nil {
		return err
	}
	_, err = bus.Archives.Update(ctx, s.Bus, id, func(stored *pawlv1.ArchiveHead) {
		switch {
		case stored.GetExpires() != nil && fulfils(stored, want): // a replica that took over has answered
		case stored.GetWasPinned() && head.GetArchiveBlob() == "": // it may be the only copy
			stored.Sweep = head.GetSweep()
		default:
			proto.Reset(stored)
			proto.Merge(stored, head)
		}
	})
	return err
}

// answerWant puts a source's failure in the answer. Its own error is the bus's.
func (s *scanner) answerWant(ctx context.Context, want *pawlv1.ArchiveRequest) (*pawlv1.ArchiveHead, error) {
	head := &pawlv1.ArchiveHead{
		Sweep: want.GetSweep(), ServedAfter: want.GetServedAfter(), Expires: timestamppb.New(s.Clock.Now().Add(archiveLifetime)),
	}
	var archive *chartArchive
	var err error
	if want.GetIsImage() {
		head.Digest, err = s.fetcher.Digest(ctx, want.GetSource(), want.GetVersion())
	} else {
		archive, err = s.downloadOrKept(ctx, want)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		head.ErrorKind = fetch.FaultOf(err)
		head.Error = text.Line(err.Error())
		head.Expires = timestamppb.New(s.Clock.Now().Add(faultLifetime))
		return head, nil
	case archive == nil:
		return head, nil
	}
	return head, s.storeArchive(ctx, head, want, archive)
}

// storeArchive puts an archive on the bus, and has head point to it.
func (s *scanner) storeArchive(ctx context.Context, head *pawlv1.ArchiveHead, want *pawlv1.ArchiveRequest, archive *chartArchive) (err error) {
	head.Digest = archive.digest
	head.Size = int64(len(archive.content))
	head.WasPinned = want.GetPinnedVersion() != ""
	head.ArchiveBlob, err = s.Bus.PutBlob(ctx, &pawlv1.Archive{Content: archive.content})
	return err
}
