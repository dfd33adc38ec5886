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

// Service implements pawlv1.NotifierServiceServer.
type Service struct {
	pawlv1.UnimplementedNotifierServiceServer
	bus          *bus.Bus
	destinations []*deliver.Destination
}

// NewService returns a service that reads events from b and reports on the destinations.
func NewService(b *bus.Bus, destinations []*deliver.Destination) *Service {
	return &Service{bus: b, destinations: destinations}
}

// ListEvents returns a page of the stored events, newest first.
func (s *Service) ListEvents(
	ctx context.Context, request *pawlv1.ListEventsRequest,
) (*pawlv1.ListEventsResponse, error) {
	page, err := paging.Parse(request)
	if err != nil {
		return nil, err
	}
	events, next, err := s.bus.ListEvents(ctx, uint64(page.Offset), page.Size, func(event *pawlv1.Event) bool {
		return concernsRepository(event, request.GetRepositoryId())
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

// concernsRepository reports whether an event passes a request's repository filter. An empty repositoryID selects
// every event, and an event without a repository concerns every repository.
func concernsRepository(event *pawlv1.Event, repositoryID string) bool {
	return repositoryID == "" || event.GetRepository() == nil || event.GetRepository().GetId() == repositoryID
}

// WatchEvents streams events from the requested position until the call ends.
func (s *Service) WatchEvents(
	request *pawlv1.WatchEventsRequest, stream grpc.ServerStreamingServer[pawlv1.WatchEventsResponse],
) error {
	from := bus.StartingPoint{After: request.GetAfter()}
	if request.GetSince() != nil {
		from.Since = request.GetSince().AsTime()
	}
	err := s.bus.FollowEvents(stream.Context(), from, func(event *pawlv1.Event, position string) error {
		if !concernsRepository(event, request.GetRepositoryId()) {
			return nil
		}
		return stream.Send(&pawlv1.WatchEventsResponse{Event: event, Position: position})
	})
	if errors.Is(err, bus.ErrInvalidPosition) {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return status.Error(codes.Unavailable, err.Error())
}

// ListDestinations returns the delivery status of each destination.
func (s *Service) ListDestinations(
	ctx context.Context, request *pawlv1.ListDestinationsRequest,
) (*pawlv1.ListDestinationsResponse, error) {
	readStatus := (*deliver.Destination).Status
	if request.GetDrain() {
		readStatus = (*deliver.Destination).Drain
	}
	response := &pawlv1.ListDestinationsResponse{}
	for _, destination := range s.destinations {
		state, err := readStatus(destination, ctx)
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		response.Destinations = append(response.Destinations, state)
	}
	return response, nil
}

// TestDestinations sends a test message to the named destination, or to every destination at once.
func (s *Service) TestDestinations(
	ctx context.Context, request *pawlv1.TestDestinationsRequest,
) (*pawlv1.TestDestinationsResponse, error) {
	destinations, err := s.selectDestinations(request.GetName())
	if err != nil {
		return nil, err
	}
	tests := make([]*pawlv1.DestinationTest, len(destinations))
	var running sync.WaitGroup
	for i, destination := range destinations {
		running.Go(func() { tests[i] = destination.Test(ctx) })
	}
	running.Wait()
	return &pawlv1.TestDestinationsResponse{Tests: tests}, nil
}

// selectDestinations returns the named destination, or every destination if name is empty.
func (s *Service) selectDestinations(name string) ([]*deliver.Destination, error) {
	if len(s.destinations) == 0 {
		return nil, status.Error(codes.FailedPrecondition,
			"there is no destination; add notifications to the configuration, or set "+config.SlackVariable)
	}
	if name == "" {
		return s.destinations, nil
	}
	names := lists.Map(s.destinations, (*deliver.Destination).Name)
	i := slices.Index(names, name)
	if i < 0 {
		return nil, status.Errorf(codes.NotFound, "no destination is named %q; %s", name, text.Suggest(name, names))
	}
	return s.destinations[i : i+1], nil
}
