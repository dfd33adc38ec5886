package enginetest

import (
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	sourceID = "s1"
	chart    = "shop"
	// ScanTimeout is the deadline that an inventory gives its source, unless the run mode is Once.
	ScanTimeout = 7 * time.Second
	// HeartbeatTimeout is how long a cluster's report stays fresh.
	HeartbeatTimeout = time.Minute
)

func chartSource() *pawlv1.Source {
	const address = "https://charts.example"
	return &pawlv1.Source{Id: sourceID, Kind: pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX, Url: address, Address: address}
}

// Option changes an inventory, or its head, before they are published.
type Option func(*pawlv1.InventoryHead, *pawlv1.Inventory)

// WithPreflight turns preflight on, so that an update waits for archives.
func WithPreflight(_ *pawlv1.InventoryHead, inventory *pawlv1.Inventory) {
	inventory.PolicyFile = []byte("rules: [{chart: patch}]")
}

// InGit gives the inventory a commit, so that a round waits for git history.
func InGit(head *pawlv1.InventoryHead, _ *pawlv1.Inventory) { head.Revision = "c0ffee" }

// Forced marks the scan generation as one that a person asked for.
func Forced(head *pawlv1.InventoryHead, _ *pawlv1.Inventory) { head.Forced = head.GetSweep() }

// Unreadable marks the latest read of the repository as failed.
func Unreadable(head *pawlv1.InventoryHead, _ *pawlv1.Inventory) { head.Error = "git is down" }

// Named gives the fleet's release another name.
func Named(name string) Option {
	return func(_ *pawlv1.InventoryHead, inventory *pawlv1.Inventory) { inventory.Releases[0].Name = name }
}

// PublishInventory publishes the fleet for a scan generation. By default the fleet is outside git, takes patch
// updates, and has preflight off.
func (f *Fixture) PublishInventory(generation uint64, options ...Option) {
	f.t.Helper()
	inventory := &pawlv1.Inventory{
		PolicyFile: []byte("rules: [{chart: patch, preflight: 'off'}]"),
		Clusters:   []*pawlv1.Cluster{{Name: "prod"}},
		Pins: []*pawlv1.Pin{{
			Id:       "p1",
			Field:    pawlv1.PinField_PIN_FIELD_CHART_VERSION,
			Location: problem.At("shop.yaml", 12),
			Version:  &pawlv1.Span{Text: "1.4.2", Value: "1.4.2"},
		}},
		Releases: []*pawlv1.Release{{
			Cluster:   "prod",
			Namespace: "web",
			Name:      "shop",
			Chart:     chart,
			Source:    chartSource(),
			Version:   "1.4.2",
			Field:     pawlv1.PinField_PIN_FIELD_CHART_VERSION,
			PinId:     "p1",
			Lineage:   "k1",
		}},
	}
	head := &pawlv1.InventoryHead{
		Repository: &pawlv1.Repository{Id: RepositoryID, Name: "fleet", Url: "https://git.example/fleet"},
		Sweep:      generation,
		Needs:      []*pawlv1.SourceNeed{{Source: chartSource(), Charts: []string{chart}, Sweep: generation}},
	}
	if !f.Env.Mode.Once {
		head.Deadline = f.After(ScanTimeout)
	}
	for _, option := range options {
		option(head, inventory)
	}
	head.InventoryBlob = f.Blob(inventory)
	Put(f, bus.RequestedScans, RepositoryID, &pawlv1.RequestedScans{Sweep: generation})
	Put(f, bus.Inventories, RepositoryID, head)
}

// PublishScan ends the source's scan for a generation. The source lists 1.4.2 and the newer versions.
func (f *Fixture) PublishScan(generation uint64, newer ...string) {
	f.t.Helper()
	catalog := &pawlv1.Catalog{Name: chart, Versions: []*pawlv1.Version{{Version: "1.4.2"}}}
	for _, version := range newer {
		catalog.Versions = append(catalog.Versions, &pawlv1.Version{Version: version})
	}
	Put(f, bus.Sources, sourceID, &pawlv1.SourceHead{
		Source:       chartSource(),
		Sweep:        generation,
		Charts:       []string{chart},
		CatalogsBlob: f.Blob(&pawlv1.Catalogs{Source: chartSource(), Catalogs: []*pawlv1.Catalog{catalog}}),
	})
}

// PublishFailedScan ends the source's scan for a generation with an error.
func (f *Fixture) PublishFailedScan(generation uint64) {
	f.t.Helper()
	head := &pawlv1.SourceHead{Source: chartSource(), Sweep: generation, Charts: []string{chart}, Error: "status 500"}
	Put(f, bus.Sources, sourceID, head)
}

// PublishHeartbeat publishes a report of the cluster prod, made at the fake clock's time.
func (f *Fixture) PublishHeartbeat() {
	f.t.Helper()
	head := &pawlv1.ObservationHead{Cluster: "prod", HeardAt: f.After(0), FreshUntil: f.After(HeartbeatTimeout)}
	Put(f, bus.Observations, "prod", head)
}

// AnswerArchivesMissing answers each of the round's archive requests: the source does not have the archive.
func (f *Fixture) AnswerArchivesMissing() {
	f.t.Helper()
	archives := f.fetchRequests().GetArchives()
	if len(archives) == 0 {
		f.t.Fatal("the round has requested no archive")
	}
	for _, request := range archives {
		Put(f, bus.Archives, request.GetId(), &pawlv1.ArchiveHead{
			Sweep:       bus.Inventories.FromView(f.View, RepositoryID).GetSweep(),
			ErrorKind:   pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING,
			Error:       "status 404",
			Expires:     f.After(time.Hour),
			ServedAfter: request.GetServedAfter(),
		})
	}
}

// AnswerHistory answers the round's history request. The store is the id in the newest Pawl-Store trailer, or "".
func (f *Fixture) AnswerHistory(store string) {
	f.t.Helper()
	requestBlob := f.fetchRequests().GetHistoryBlob()
	if requestBlob == "" {
		f.t.Fatal("the round has requested no history")
	}
	request, err := bus.GetBlob[*pawlv1.HistoryRequest](f.t.Context(), f.Env.Bus, requestBlob)
	Must(f.t, err)
	Put(f, bus.Histories, RepositoryID, &pawlv1.HistoryHead{
		RequestBlob:   requestBlob,
		HistoryBlob:   f.Blob(&pawlv1.History{Answered: request, Store: store}),
		RepositoryId:  RepositoryID,
		Revision:      request.GetRevision(),
		InventoryBlob: request.GetInventoryBlob(),
	})
}

func (f *Fixture) fetchRequests() *pawlv1.FetchRequests {
	f.t.Helper()
	requests, err := bus.FetchRequests.Get(f.t.Context(), f.Env.Bus, RepositoryID)
	Must(f.t, err)
	return requests
}
