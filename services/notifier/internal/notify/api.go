package notify

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/paging"
)

type api struct {
	pawlv1.UnimplementedNotifierServiceServer
	bus          *bus.Bus
	destinations []*destination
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
		state, err := d.status(ctx, request.GetDrain())
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		response.Destinations = append(response.Destinations, state)
	}
	return response, nil
}
