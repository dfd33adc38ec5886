package api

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
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

// ListRepositories returns the inventory head of each selected repository.
func (s *Server) ListRepositories(
	_ context.Context, request *pawlv1.ListRepositoriesRequest,
) (*pawlv1.ListRepositoriesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	targets, err := s.selectTargets(request.GetRepository())
	if err != nil {
		return nil, err
	}
	response := &pawlv1.ListRepositoriesResponse{NextPageToken: page.Next(len(targets))}
	for _, target := range paging.Slice(page, 0, targets) {
		stored := bus.Inventories.FromView(s.View, target.Repository.GetId())
		head := cmp.Or(proto.CloneOf(stored), &pawlv1.InventoryHead{})
		head.Repository = target.Repository
		head.Needs = nil
		response.Repositories = append(response.Repositories, head)
	}
	return response, nil
}

// pagedInventory returns the inventory that a page is taken from, and sets the page's blob. For the first page it waits
// until the repository is read for that scan generation, and also returns the head. For later pages the head is nil.
func (s *Server) pagedInventory(
	ctx context.Context, page *paging.Page, repositoryID string, generation uint64,
) (*pawlv1.Inventory, *pawlv1.InventoryHead, error) {
	var head *pawlv1.InventoryHead
	if page.Blob == "" {
		target, err := s.selectTarget(repositoryID)
		if err != nil {
			return nil, nil, err
		}
		err = s.View.Await(ctx, func() bool {
			head = bus.Inventories.FromView(s.View, target.Repository.GetId())
			return head != nil && head.GetSweep() >= generation
		})
		if err != nil {
			return nil, nil, status.FromContextError(err).Err()
		}
		page.Blob = head.GetInventoryBlob()
	}
	found, err := bus.GetBlob[*pawlv1.Inventory](ctx, s.Bus, page.Blob)
	if err != nil {
		return nil, nil, paging.BlobError(err)
	}
	return found, head, nil
}

// ListImages returns the images in a repository's inventory.
func (s *Server) ListImages(
	ctx context.Context, request *pawlv1.ListImagesRequest,
) (*pawlv1.ListImagesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	found, _, err := s.pagedInventory(ctx, &page, request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return nil, err
	}
	return &pawlv1.ListImagesResponse{
		Images:        paging.Slice(page, 0, found.GetImages()),
		NextPageToken: page.Next(len(found.GetImages())),
	}, nil
}

// ListReleases returns the releases and the problems in a repository's inventory.
func (s *Server) ListReleases(
	ctx context.Context, request *pawlv1.ListReleasesRequest,
) (*pawlv1.ListReleasesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	found, head, err := s.pagedInventory(ctx, &page, request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return nil, err
	}
	allProblems := found.GetProblems()
	if nothing := found.GetNothingFound(); nothing != nil {
		allProblems = append(slices.Clip(allProblems), nothing.GetProblem())
	}
	releases, problems, nextPageToken := paging.SliceBoth(page, found.GetReleases(), allProblems)
	return &pawlv1.ListReleasesResponse{
		Revision:      head.GetRevision(),
		Error:         head.GetError(),
		Releases:      lists.Map(releases, publicRelease),
		Problems:      problems,
		NextPageToken: nextPageToken,
	}, nil
}

// publicRelease returns a copy of a release without the parts that only the services may see.
func publicRelease(release *pawlv1.Release) *pawlv1.Release {
	release = proto.CloneOf(release)
	release.Detail = nil
	release.Verification = nil
	release.Source = source.WithoutQuery(release.GetSource())
	for _, dependency := range release.GetUmbrella().GetDependencies() {
		dependency.Source = source.WithoutQuery(dependency.GetSource())
	}
	return release
}

// ListSources returns the head of each source that a repository needs, sorted by address.
func (s *Server) ListSources(
	_ context.Context, request *pawlv1.ListSourcesRequest,
) (*pawlv1.ListSourcesResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	var heads []*pawlv1.SourceHead
	downloadErrors := s.downloadErrors()
	for _, needed := range repository.NeededSources(s.View, s.Repositories.Targets) {
		stored := bus.Sources.FromView(s.View, needed.GetId())
		head := cmp.Or(proto.CloneOf(stored), &pawlv1.SourceHead{Source: needed})
		head.Source = source.WithoutQuery(head.GetSource())
		head.DownloadError = downloadErrors[needed.GetId()]
		heads = append(heads, head)
	}
	slices.SortFunc(heads, func(a, b *pawlv1.SourceHead) int {
		return cmp.Compare(a.GetSource().GetAddress(), b.GetSource().GetAddress())
	})
	return &pawlv1.ListSourcesResponse{Sources: paging.Slice(page, 0, heads), NextPageToken: page.Next(len(heads))}, nil
}

// downloadErrors returns, by source id, a transient error in downloading a chart that a round needs. A lasting error,
// such as a missing archive, is a finding about that version instead.
func (s *Server) downloadErrors() map[string]string {
	found := map[string]string{}
	for _, target := range s.Repositories.Targets {
		for _, request := range bus.FetchRequests.FromView(s.View, target.Repository.GetId()).GetArchives() {
			head := bus.Archives.FromView(s.View, request.GetId())
			isNeeded := !request.GetIsImage() && !request.GetIsOptional()
			if isNeeded && head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT {
				chart := strings.TrimSpace(request.GetChart() + " " + request.GetVersion())
				id := request.GetSource().GetId()
				found[id] = cmp.Or(found[id], "cannot download "+chart+": "+head.GetError())
			}
		}
	}
	return found
}

// ListParked returns the jobs that have been parked because they keep failing.
func (s *Server) ListParked(_ context.Context, request *pawlv1.ListParkedRequest) (*pawlv1.ListParkedResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	parked := bus.ParkedJobs(s.View)
	return &pawlv1.ListParkedResponse{Parked: paging.Slice(page, 0, parked), NextPageToken: page.Next(len(parked))}, nil
}

// ListVersions returns the catalog of one chart or image.
func (s *Server) ListVersions(
	ctx context.Context, request *pawlv1.ListVersionsRequest,
) (*pawlv1.ListVersionsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	if page.Blob == "" {
		page.Blob = bus.Sources.FromView(s.View, request.GetSourceId()).GetCatalogsBlob()
	}
	catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, s.Bus, page.Blob)
	if err != nil {
		return nil, paging.BlobError(err)
	}
	found := source.Catalog(catalogs, source.CatalogName(catalogs.GetSource(), request.GetChart()))
	if found == nil {
		return nil, status.Errorf(codes.NotFound,
			"no chart %q is known in source %q", request.GetChart(), request.GetSourceId())
	}
	versions := found.GetVersions()
	return &pawlv1.ListVersionsResponse{
		Versions:      lists.Map(paging.Slice(page, 0, versions), publicVersion),
		NextPageToken: page.Next(len(versions)),
	}, nil
}

// publicVersion returns a copy of a version whose URL has no login or query. The URL may be relative.
func publicVersion(version *pawlv1.Version) *pawlv1.Version {
	version = proto.CloneOf(version)
	version.Url, _, _ = strings.Cut(redact.URL(version.GetUrl()), "?")
	return version
}

// ListClusters returns the observation head of each configured cluster.
func (s *Server) ListClusters(
	_ context.Context, request *pawlv1.ListClustersRequest,
) (*pawlv1.ListClustersResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	response := &pawlv1.ListClustersResponse{NextPageToken: page.Next(len(s.Config.Clusters))}
	for _, entry := range paging.Slice(page, 0, s.Config.Clusters) {
		response.Clusters = append(response.Clusters, s.describeCluster(entry.Value))
	}
	return response, nil
}

func (s *Server) describeCluster(cluster config.Cluster) *pawlv1.ObservationHead {
	head := cmp.Or(proto.CloneOf(bus.Observations.FromView(s.View, cluster.Name)), &pawlv1.ObservationHead{})
	head.Error = observation.StaleReason(head, s.Clock.Now())
	head.Cluster = cluster.Name
	head.Watch = cluster.Watch()
	if cluster.Write.Status || cluster.Write.Reconcile {
		head.WriteError = bus.WriteBacks.FromView(s.View, cluster.Name).GetError()
	}
	return head
}
