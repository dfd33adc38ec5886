package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// inventoryHeads returns the inventory head of each selected repository.
func (s *session) inventoryHeads(ctx context.Context) ([]*pawlv1.InventoryHead, error) {
	return s.headsOf(ctx, s.repository)
}

// headsOf returns the heads of the repositories that a name or a URL selects, or of all repositories if it is empty.
func (s *session) headsOf(ctx context.Context, repository string) ([]*pawlv1.InventoryHead, error) {
	var heads []*pawlv1.InventoryHead
	request := &pawlv1.ListRepositoriesRequest{Repository: repository}
	err := grpcclient.EachPage(ctx, s.ListRepositories, request, func(page *pawlv1.ListRepositoriesResponse) {
		heads = append(heads, page.GetRepositories()...)
	})
	return heads, err
}

// selectedRepositories returns the repositories that the command works on.
func (s *session) selectedRepositories(ctx context.Context) ([]*pawlv1.Repository, error) {
	heads, err := s.inventoryHeads(ctx)
	return lists.Map(heads, (*pawlv1.InventoryHead).GetRepository), err
}

// selectedRepositoryID returns the id of the repository that --repo names, or "" if the flag is not set.
func (s *session) selectedRepositoryID(ctx context.Context) (string, error) {
	if s.repository == "" {
		return "", nil
	}
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return "", err
	}
	return onlyRepositoryID(s.repository, repositories)
}

// onlyRepositoryID returns the id of the one repository that --repo has selected, or "" if the flag is not set.
func onlyRepositoryID(flag string, selected []*pawlv1.Repository) (string, error) {
	switch {
	case flag == "":
		return "", nil
	case len(selected) > 1:
		return "", usageErrorf("--repo %s matches several branches; "+
			"give the name that pawl status shows for one of them", flag)
	}
	return selected[0].GetId(), nil
}

// readRepositories returns the roots of the selected fleets, and the scan generation that later calls must wait for.
// Local services are asked to read git first. An installation has already read it, so there the generation is 0.
func (s *session) readRepositories(ctx context.Context) (_ []*pawlv1.Repository, generation uint64, _ error) {
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return nil, 0, err
	}
	if s.isLocal {
		scan, err := s.Scan(ctx, &pawlv1.ScanRequest{InventoryOnly: true})
		if err != nil {
			return nil, 0, err
		}
		generation = scan.GetSweep()
	}
	roots, err := s.fleetsOf(ctx, repositories, generation)
	return roots, generation, err
}

func (s *session) allReleases(ctx context.Context, repositoryID string, generation uint64) ([]*pawlv1.Release, error) {
	var releases []*pawlv1.Release
	request := &pawlv1.ListReleasesRequest{RepositoryId: repositoryID, Sweep: generation}
	err := grpcclient.EachPage(ctx, s.ListReleases, request, func(page *pawlv1.ListReleasesResponse) {
		releases = append(releases, page.GetReleases()...)
	})
	return releases, err
}

// releaseNotFoundError suggests the most similar name among the known releases. cluster may be empty.
func releaseNotFoundError(release, cluster string, known []*pawlv1.Release) error {
	message := fmt.Sprintf("there is no release %q", release)
	if cluster != "" {
		message += fmt.Sprintf(" in cluster %q", cluster)
	}
	hint := text.Hint(release, lists.Map(known, (*pawlv1.Release).GetName))
	return errors.New(message + cmp.Or(hint, "; see pawl list"))
}
