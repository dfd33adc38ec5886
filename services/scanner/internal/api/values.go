package api

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

// maxListed is how many clusters, releases or repositories an error message names.
const maxListed = 20

// releaseSearch is the result of looking for a release in the selected repositories.
type releaseSearch struct {
	// all has every release of those repositories, and matches has the releases that the request selects.
	all, matches []*pawlv1.Release
	// fleets are the fleets that have a match.
	fleets []repository.Fleet
	// answer is from the last repository that has a match.
	answer inventory.Answer
}

// GetValues returns the values of one release, with their origins.
func (s *Server) GetValues(ctx context.Context, request *pawlv1.GetValuesRequest) (*pawlv1.GetValuesResponse, error) {
	query := inventory.Query{GetValuesRequest: request}
	search, err := s.findRelease(ctx, request.GetRepository(), query)
	if err != nil {
		return nil, err
	}
	if len(search.matches) != 1 {
		return nil, search.selectionError(request)
	}
	answer := search.answer
	if answer.NeededChart != nil {
		// The values depend on a chart that is not in the repository, so the query is repeated with that chart.
		query.Chart = s.fetchChart(ctx, answer.NeededChart)
		answer, err = s.queryValues(ctx, search.fleets[0], query)
		if err != nil {
			return nil, err
		}
		if answer.Response == nil {
			return nil, status.Error(codes.Aborted, "the release changed while its chart was fetched; ask again")
		}
	}
	if answer.Response != nil {
		answer.Response.Release = publicRelease(answer.Response.GetRelease())
	}
	return answer.Response, nil
}

func (s *Server) findRelease(ctx context.Context, selector string, query inventory.Query) (*releaseSearch, error) {
	targets, err := s.selectTargets(selector)
	if err != nil {
		return nil, err
	}
	search := &releaseSearch{}
	isSearched := map[string]bool{}
	for _, target := range targets {
		fleet, err := s.Builder.FleetOf(ctx, target)
		if err != nil {
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
		if isSearched[fleet.Root.Repository.GetId()] {
			continue
		}
		isSearched[fleet.Root.Repository.GetId()] = true
		answer, err := s.queryValues(ctx, fleet, query)
		if err != nil {
			return nil, err
		}
		search.all = append(search.all, answer.Releases...)
		search.matches = append(search.matches, answer.Matches...)
		if len(answer.Matches) > 0 {
			search.answer = answer
			search.fleets = append(search.fleets, fleet)
		}
	}
	return search, nil
}

// queryValues runs a query on the tips of one fleet.
func (s *Server) queryValues(
	ctx context.Context, fleet repository.Fleet, query inventory.Query,
) (inventory.Answer, error) {
	target := fleet.Root
	reader := s.Repositories.Readers[target.Repository.GetId()]
	if s.ShowsSecrets {
		// Only a separate reader reveals secrets, because the tip's reader also builds the inventories on the bus.
		reader = &inventory.Reader{Options: reader.Options, URL: reader.URL, Siblings: reader.Siblings}
		reader.Options.Masker.Reveal = true
	}
	var answer inventory.Answer
	if _, err := s.Repositories.LoadClusters(ctx, target, reader, fleet.Members...); err != nil {
		return answer, status.Error(codes.Unavailable, err.Error())
	}
	err := s.Repositories.WithFleetTip(ctx, fleet, func(ctx context.Context, tree git.Tree) (err error) {
		answer, err = reader.Values(ctx, tree, query)
		return err
	})
	if err != nil {
		return answer, status.Error(codes.FailedPrecondition, err.Error())
	}
	return answer, nil
}

// selectionError says why a request selects no release or several, and how to select exactly one.
func (r *releaseSearch) selectionError(request *pawlv1.GetValuesRequest) error {
	name := request.GetRelease()
	withName := slices.DeleteFunc(slices.Clone(r.all), func(release *pawlv1.Release) bool {
		return name != release.GetName() && name != qualifiedName(release)
	})
	clusters := clusterNames(r.matches)
	qualifiedNames := lists.Set(lists.Map(r.matches, qualifiedName))
	switch {
	case len(withName) == 0:
		return status.Errorf(codes.NotFound, "there is no release %q; %s", name, suggestRelease(name, r.all))
	case len(r.matches) == 0:
		return status.Errorf(codes.NotFound, "%s is not in cluster %q; it is in %s",
			name, request.GetCluster(), text.List(clusterNames(withName), maxListed))
	case len(clusters) > 1:
		return status.Errorf(codes.InvalidArgument, "%s is in several clusters; choose with --cluster from %s",
			name, text.List(clusters, maxListed))
	case len(qualifiedNames) > 1:
		return status.Errorf(codes.InvalidArgument, "%s is in several namespaces; name one of %s",
			name, text.List(qualifiedNames, maxListed))
	case len(r.fleets) > 1:
		roots := lists.Map(r.fleets, func(fleet repository.Fleet) config.Target { return fleet.Root })
		return status.Errorf(codes.InvalidArgument, "%s is in several repositories; choose with --repo from %s",
			name, text.List(repositoryNames(roots), maxListed))
	default:
		return status.Errorf(codes.FailedPrecondition, "%s is defined twice, at %s and %s",
			name, problem.Where(r.matches[0].GetLocation()), problem.Where(r.matches[1].GetLocation()))
	}
}

// suggestRelease returns a hint for a release name that does not exist.
func suggestRelease(name string, releases []*pawlv1.Release) string {
	known := slices.Concat(lists.Map(releases, (*pawlv1.Release).GetName), lists.Map(releases, qualifiedName))
	if closest := text.Closest(name, known); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "see pawl list"
}

func qualifiedName(release *pawlv1.Release) string {
	return release.GetNamespace() + "/" + release.GetName()
}

func clusterNames(releases []*pawlv1.Release) []string {
	return lists.Set(lists.Map(releases, (*pawlv1.Release).GetCluster))
}
