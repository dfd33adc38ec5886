package controller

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
)

func (a *api) GetValues(ctx context.Context, request *pawlv1.GetValuesRequest) (*pawlv1.GetValuesResponse, error) {
	targets, err := a.selectTargets(request.GetRepository())
	if err != nil {
		return nil, err
	}
	query := inventory.Query{GetValuesRequest: request}
	var all, matches []*pawlv1.Release
	var holders []config.Target
	var answer inventory.Answer
	for _, target := range targets {
		each, err := a.ask(ctx, target, query)
		if err != nil {
			return nil, err
		}
		all = append(all, each.Releases...)
		matches = append(matches, each.Matches...)
		if len(each.Matches) > 0 {
			answer = each
			holders = append(holders, target)
		}
	}
	if len(matches) != 1 {
		return nil, notOne(request, all, matches, holders)
	}
	if answer.Wanted != nil {
		query.Chart = a.fetchChart(ctx, answer.Wanted)
		answer, err = a.ask(ctx, holders[0], query)
		if err == nil && answer.Response == nil {
			err = status.Error(codes.Aborted, "the release changed while its chart was fetched; ask again")
		}
	}
	if answer.Response != nil {
		answer.Response.Release = shownRelease(answer.Response.GetRelease())
	}
	return answer.Response, err
}

func (a *api) ask(ctx context.Context, target config.Target, query inventory.Query) (inventory.Answer, error) {
	reader := a.readers[target.Repository.GetId()]
	if a.Mode.ShowSecrets {
		// The reader that feeds the bus never learns to reveal them.
		reader = &inventory.Reader{Options: reader.Options, URL: reader.URL, Siblings: reader.Siblings}
		reader.Options.Masker.Reveal = true
	}
	var answer inventory.Answer
	if _, err := a.observe(ctx, target, reader); err != nil {
		return answer, status.Error(codes.Unavailable, err.Error())
	}
	err := a.onTip(ctx, target, func(ctx context.Context, _ git.Branch, tree git.Tree) (err error) {
		answer, err = reader.Values(ctx, tree, query)
		return err
	})
	if err != nil {
		return answer, status.Error(codes.FailedPrecondition, err.Error())
	}
	return answer, nil
}

func notOne(request *pawlv1.GetValuesRequest, all, matches []*pawlv1.Release, holders []config.Target) error {
	name := request.GetRelease()
	fullName := func(r *pawlv1.Release) string { return r.GetNamespace() + "/" + r.GetName() }
	clustersOf := func(releases []*pawlv1.Release) []string {
		return lists.Set(lists.Map(releases, (*pawlv1.Release).GetCluster))
	}
	named := slices.DeleteFunc(slices.Clone(all), func(r *pawlv1.Release) bool { return name != r.GetName() && name != fullName(r) })
	switch clusters, names := clustersOf(matches), lists.Set(lists.Map(matches, fullName)); {
	case len(named) == 0:
		hint := "see pawl list"
		if closest := text.Closest(name, slices.Concat(lists.Map(all, (*pawlv1.Release).GetName), lists.Map(all, fullName))); closest != "" {
			hint = fmt.Sprintf("did you mean %q?", closest)
		}
		return status.Errorf(codes.NotFound, "there is no release %q; %s", name, hint)
	case len(matches) == 0:
		return status.Errorf(codes.NotFound, "%s is not in cluster %q; it is in %s", name, request.GetCluster(), text.List(clustersOf(named), 20))
	case len(clusters) > 1:
		return status.Errorf(codes.InvalidArgument, "%s is in several clusters; choose with --cluster from %s", name, text.List(clusters, 20))
	case len(names) > 1:
		return status.Errorf(codes.InvalidArgument, "%s is in several namespaces; name one of %s", name, text.List(names, 20))
	case len(holders) > 1:
		repositories := lists.Map(lists.Map(holders, repositoryOf), (*pawlv1.Repository).GetName)
		return status.Errorf(codes.InvalidArgument, "%s is in several repositories; choose with --repo from %s", name, text.List(repositories, 20))
	}
	return status.Errorf(codes.FailedPrecondition, "%s is defined twice, at %s and %s", name, problem.Where(matches[0].GetLocation()), problem.Where(matches[1].GetLocation()))
}
