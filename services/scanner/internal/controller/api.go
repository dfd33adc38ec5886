package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/internal/source"
)

type api struct {
	pawlv1.UnimplementedScannerServiceServer
	*scanner
}

func repositoryOf(target config.Target) *pawlv1.Repository { return target.Repository }

func (a *api) selectTargets(selector string) ([]config.Target, error) {
	selected := slices.DeleteFunc(slices.Clone(a.targets), func(t config.Target) bool { return !t.IsSelectedBy(selector) })
	if len(selected) == 0 {
		names := lists.Map(lists.Map(a.targets, repositoryOf), (*pawlv1.Repository).GetName)
		return nil, status.Errorf(codes.NotFound, "there is no repository %q; there is %s", selector, text.List(names, 10))
	}
	return selected, nil
}

func (s *scanner) needs(targets []config.Target) []*pawlv1.SourceNeed {
	var needs []*pawlv1.SourceNeed
	for _, target := range targets {
		needs = append(needs, bus.Inventories.In(s.view, target.Repository.GetId()).GetNeeds()...)
	}
	return needs
}

func (a *api) Scan(ctx context.Context, request *pawlv1.ScanRequest) (*pawlv1.ScanResponse, error) {
	targets, err := a.selectTargets(request.GetRepository())
	if err != nil {
		return nil, err
	}
	scope := scope{forced: true, allSources: len(request.GetSources()) == 0 && !request.GetInventoryOnly()}
	var needs []*pawlv1.SourceNeed
	for i := 0; i < len(targets) && len(request.GetSources()) > 0; i++ {
		// The view may be a moment behind the inventory that the caller has seen.
		head, err := bus.Inventories.Get(ctx, a.Bus, targets[i].Repository.GetId())
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		needs = append(needs, head.GetNeeds()...)
	}
	for _, selector := range request.GetSources() {
		matching := slices.DeleteFunc(slices.Clone(needs), func(need *pawlv1.SourceNeed) bool { return !source.Selects(selector, need) })
		if len(matching) == 0 {
			return nil, status.Errorf(codes.NotFound, "nothing that is scanned has a source, a chart or an image %q", selector)
		}
		scope.sourceIDs = append(scope.sourceIDs, lists.Map(matching, func(need *pawlv1.SourceNeed) string { return need.GetSource().GetId() })...)
	}
	unparked := a.Bus.Unpark(ctx, a.view)
	number, err := a.sweep(ctx, targets, scope)
	if err := cmp.Or(err, unparked); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.ScanResponse{Sweep: number, Repositories: lists.Map(targets, repositoryOf)}, nil
}

func (a *api) ListRepositories(_ context.Context, request *pawlv1.ListRepositoriesRequest) (*pawlv1.ListRepositoriesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	targets, err := a.selectTargets(request.GetRepository())
	if err != nil {
		return nil, err
	}
	heads := lists.Map(paging.Slice(page, 0, targets), func(target config.Target) *pawlv1.InventoryHead {
		head := cmp.Or(proto.CloneOf(bus.Inventories.In(a.view, target.Repository.GetId())), &pawlv1.InventoryHead{})
		head.Repository = target.Repository
		head.Needs = nil
		return head
	})
	return &pawlv1.ListRepositoriesResponse{Repositories: heads, NextPageToken: page.Next(len(targets))}, nil
}

// inventoryFor returns the inventory that a page is of. The head is nil unless it is the first page.
func (a *api) inventoryFor(ctx context.Context, page *paging.Page, id string, sweep uint64) (_ *pawlv1.Inventory, head *pawlv1.InventoryHead, _ error) {
	if page.Blob == "" {
		targets, err := a.selectTargets(cmp.Or(id, "(none given)"))
		if err != nil {
			return nil, nil, err
		}
		err = a.view.Await(ctx, func() bool {
			head = bus.Inventories.In(a.view, targets[0].Repository.GetId())
			return head != nil && head.GetSweep() >= sweep
		})
		if err != nil {
			return nil, nil, status.FromContextError(err).Err()
		}
		page.Blob = head.GetInventoryBlob()
	}
	found, err := bus.GetBlob[*pawlv1.Inventory](ctx, a.Bus, page.Blob)
	if err != nil {
		return nil, nil, paging.BlobError(err)
	}
	return found, head, nil
}

func (a *api) ListImages(ctx context.Context, request *pawlv1.ListImagesRequest) (*pawlv1.ListImagesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	found, _, err := a.inventoryFor(ctx, &page, request.GetRepositoryId(), request.GetSweep())
	return &pawlv1.ListImagesResponse{Images: paging.Slice(page, 0, found.GetImages()), NextPageToken: page.Next(len(found.GetImages()))}, err
}

func (a *api) ListReleases(ctx context.Context, request *pawlv1.ListReleasesRequest) (*pawlv1.ListReleasesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	found, head, err := a.inventoryFor(ctx, &page, request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return nil, err
	}
	response := &pawlv1.ListReleasesResponse{Revision: head.GetRevision(), Error: head.GetError()}
	response.Releases, response.Problems, response.NextPageToken = paging.Both(page, found.GetReleases(), found.GetProblems())
	response.Releases = lists.Map(response.GetReleases(), shownRelease)
	return response, nil
}

// shownRelease returns a copy without what only the services need.
func shownRelease(release *pawlv1.Release) *pawlv1.Release {
	release = proto.CloneOf(release)
	release.Detail = nil
	release.Source = source.WithoutQuery(release.GetSource())
	return release
}

func (a *api) ListSources(_ context.Context, request *pawlv1.ListSourcesRequest) (*pawlv1.ListSourcesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	var heads []*pawlv1.SourceHead
	listed := map[string]bool{}
	for _, need := range a.needs(a.targets) {
		if id := need.GetSource().GetId(); !listed[id] {
			listed[id] = true
			head := cmp.Or(proto.CloneOf(bus.Sources.In(a.view, id)), &pawlv1.SourceHead{Source: need.GetSource()})
			head.Source = source.WithoutQuery(head.GetSource())
			heads = append(heads, head)
		}
	}
	slices.SortFunc(heads, func(a, b *pawlv1.SourceHead) int {
		return cmp.Compare(a.GetSource().GetAddress(), b.GetSource().GetAddress())
	})
	return &pawlv1.ListSourcesResponse{Sources: paging.Slice(page, 0, heads), NextPageToken: page.Next(len(heads))}, nil
}

func (a *api) ListParked(_ context.Context, request *pawlv1.ListParkedRequest) (*pawlv1.ListParkedResponse, error) {
	page, err := paging.Parse(request)
	parked := bus.Parked(a.view)
	return &pawlv1.ListParkedResponse{Parked: paging.Slice(page, 0, parked), NextPageToken: page.Next(len(parked))}, err
}

func (a *api) ListVersions(ctx context.Context, request *pawlv1.ListVersionsRequest) (*pawlv1.ListVersionsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	page.Blob = cmp.Or(page.Blob, bus.Sources.In(a.view, request.GetSourceId()).GetCatalogsBlob())
	catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, a.Bus, page.Blob)
	if err != nil {
		return nil, paging.BlobError(err)
	}
	found := source.Catalog(catalogs, source.CatalogName(catalogs.GetSource(), request.GetChart()))
	if found == nil {
		return nil, status.Errorf(codes.NotFound, "no chart %q is known in source %q", request.GetChart(), request.GetSourceId())
	}
	versions := found.GetVersions()
	shown := lists.Map(paging.Slice(page, 0, versions), shownVersion)
	return &pawlv1.ListVersionsResponse{Versions: shown, NextPageToken: page.Next(len(versions))}, nil
}

// shownVersion returns a copy whose URL, which may be relative, has no login or query.
func shownVersion(version *pawlv1.Version) *pawlv1.Version {
	version = proto.CloneOf(version)
	version.Url, _, _ = strings.Cut(redact.URL(version.GetUrl()), "?")
	return version
}
