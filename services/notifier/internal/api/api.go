package api

import (
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver"
)

type api struct {
	pawlv1.UnimplementedNotifierServiceServer
	bus          *bus.Bus
	destinations []*deliver.Destination
}

func (a *api) ListEvents(ctx context.Context, request *pawlv1.ListEventsRequest) (*pawlv1.ListEventsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	events, next, err := a.bus.History(ctx, uint64(page.Offset), page.Size, func(event *pawlv1.Event) bool {
		return concerns(event, request.GetRepositoryId())
	})
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	response := &pawlv1.ListEventsResponse{Events: events}
	if next > 0 {
		response.NextPageToken = page.Token(int(next))
	}
	return response, nil
}

func concerns(event *pawlv1.Event, repositoryID string) bool {
	return repositoryID == "" || event.GetRepository() == nil || event.GetRepository().GetId() == repositoryID
}

func (a *api) WatchEvents(request *pawlv1.WatchEventsRequest, stream grpc.ServerStreamingServer[pawlv1.WatchEventsResponse]) error {
	from := bus.Start{After: request.GetAfter()}
	if request.GetSince() != nil {
		from.Since = request.GetSince().AsTime()
	}
	err := a.bus.Follow(stream.Context(), from, func(event *pawlv1.Event, position string) error {
		if !concerns(event, request.GetRepositoryId()) {
			return nil
		}
		return stream.Send(&pawlv1.WatchEventsResponse{Event: event, Position: position})
	})
	if errors.Is(err, bus.ErrPosition) {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return status.Error(codes.Unavailable, err.Error())
}

func (a *api) ListDestinations(ctx context.Context, request *pawlv1.ListDestinationsRequest) (*pawlv1.ListDestinationsResponse, error) {
	response := &pawlv1.ListDestinationsResponse{}
	for _, d := range a.destinations {
		state, err := d.Status(ctx, request.GetDrain())
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		response.Destinations = append(response.Destinations, state)
	}
	return response, nil
}

func (a *api) TestDestinations(ctx context.Context, request *pawlv1.TestDestinationsRequest) (*pawlv1.TestDestinationsResponse, error) {
	chosen := a.destinations
	names := lists.Map(a.destinations, (*deliver.Destination).Name)
	if len(chosen) == 0 {
		return nil, status.Error(codes.FailedPrecondition, "there is no destination; add notifications to the configuration, or set "+config.SlackVariable)
	}
	if name := request.GetName(); name != "" {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, status.Errorf(codes.NotFound, "no destination is named %q; %s", name, text.Suggest(name, names))
		}
		chosen = chosen[i : i+1]
	}
	tests := make([]*pawlv1.DestinationTest, len(chosen))
	var running sync.WaitGroup
	for i, d := range chosen {
		running.Go(func() { tests[i] = d.Test(ctx) })
	}
	running.Wait()
	return &pawlv1.TestDestinationsResponse{Tests: tests}, nil
}
