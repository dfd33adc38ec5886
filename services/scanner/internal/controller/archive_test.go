package controller_test

import (
	"bytes"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// archiveRequest returns a request for a version in the catalog.
func (f *fixture) archiveRequest(version string) *pawlv1.ArchiveRequest {
	f.t.Helper()
	request := source.PublishedArchive(f.release().GetSource(), "shop", f.catalog()[version])
	request.Sweep = f.inventoryHead().GetSweep()
	return request
}

// fetchArchive makes a request the only archive request, and returns its answer.
func (f *fixture) fetchArchive(request *pawlv1.ArchiveRequest) *pawlv1.ArchiveHead {
	f.t.Helper()
	f.updateRequests(func(requests *pawlv1.FetchRequests) { requests.Archives = []*pawlv1.ArchiveRequest{request} })
	f.await("an archive", func() bool {
		return bus.Archives.FromView(f.view, request.GetId()).GetSweep() >= request.GetSweep()
	})
	return bus.Archives.FromView(f.view, request.GetId())
}

// pin names the only pinned chart, and returns the id of the list's blob.
func (f *fixture) pin(request *pawlv1.ArchiveRequest) string {
	f.t.Helper()
	blob, err := f.bus.PutBlob(f.t.Context(), &pawlv1.PinnedArchives{Archives: []*pawlv1.ArchiveRequest{request}})
	must(f.t, err)
	f.updateRequests(func(requests *pawlv1.FetchRequests) { requests.PinnedBlob = blob })
	return blob
}

func (f *fixture) expectChart(head *pawlv1.ArchiveHead, version string) {
	f.t.Helper()
	archive, err := bus.GetBlob[*pawlv1.Archive](f.t.Context(), f.bus, head.GetArchiveBlob())
	must(f.t, err)
	if !bytes.Equal(archive.GetContent(), packChart(f.t, version)) {
		f.t.Errorf("%v does not point to version %s of the chart", head, version)
	}
}

func TestFetchingArchives(t *testing.T) {
	t.Parallel()
	t.Run("an archive is downloaded once", func(t *testing.T) {
		f := startInstallation(t)
		for range 2 {
			f.expectChart(f.fetchArchive(f.archiveRequest("1.1.0")), "1.1.0")
			f.tick()
		}
		if got := f.charts.downloadCount(); got != 1 {
			t.Errorf("got %d downloads", got)
		}
	})
	t.Run("a missing archive is answered with an error that soon expires", func(t *testing.T) {
		f := startInstallation(t)
		f.charts.publish(t, "1.0.0")
		head := f.fetchArchive(f.archiveRequest("1.1.0"))
		isMissing := head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING
		if !isMissing || !head.GetExpires().AsTime().Equal(startTime.Add(10*time.Minute)) {
			t.Errorf("got %v", head)
		}
	})
	t.Run("an archive that is no longer requested is deleted", func(t *testing.T) {
		f := startInstallation(t)
		first := f.archiveRequest("1.1.0")
		f.fetchArchive(first)
		f.fetchArchive(f.archiveRequest("1.0.0"))
		f.tick()
		f.await("the deletion", func() bool { return bus.Archives.FromView(f.view, first.GetId()) == nil })
	})
	t.Run("an installation keeps a pinned chart on the bus unasked", func(t *testing.T) {
		f := startInstallation(t)
		request := source.PinnedArchive(f.archiveRequest("1.0.0"), "1.0.0", "")
		f.pin(request)
		f.await("the pinned chart", func() bool {
			return bus.Archives.FromView(f.view, request.GetId()).GetWasPinned()
		})
		f.expectChart(bus.Archives.FromView(f.view, request.GetId()), "1.0.0")
	})
	t.Run("a command keeps a pinned chart on disk for when its source drops it", func(t *testing.T) {
		f := newFixture(t)
		f.start(singleCommand)
		f.scan(&pawlv1.ScanRequest{})
		request := source.PinnedArchive(f.archiveRequest("1.0.0"), "1.0.0", "")
		blob := f.pin(request)
		f.await("the record that the charts are kept", func() bool {
			return bus.Archives.FromView(f.view, blob) != nil
		})
		if head := bus.Archives.FromView(f.view, request.GetId()); head != nil {
			t.Errorf("the chart is on the bus: %v", head)
		}
		f.stop()

		f.charts.publish(t, "1.1.0")
		f.start(singleCommand)
		f.scan(&pawlv1.ScanRequest{})
		request = source.PinnedArchive(source.WrittenArchive(f.release()), "1.0.0", "")
		request.Sweep = f.inventoryHead().GetSweep()
		f.expectChart(f.fetchArchive(request), "1.0.0")
	})
}
