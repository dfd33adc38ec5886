// Package events subscribes to the events of a Pawl installation. A subscription survives lost connections and
// restarts of the installation.
package events

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const reconnectDelay = 500 * time.Millisecond

// Options selects events. The zero value selects all events from now on.
type Options struct {
	// RepositoryID selects the events of one repository. Empty selects all repositories.
	RepositoryID string
	// Since starts the subscription with the stored events from this time on.
	Since time.Time
	// After starts the subscription after the event with this Position. It overrides Since.
	After string
	// OnConnect is called each time the subscription is established. From then on no event is missed. It may be nil.
	OnConnect func()
}

// Event is an event together with its position in the stream of events.
type Event struct {
	*pawlv1.Event
	// Position can be saved, and passed as Options.After to resume the subscription later.
	Position string
}

// Subscribe yields events in order until ctx ends. While the installation is unavailable, it keeps reconnecting. Any
// other error, such as a rejected token, is yielded and ends the subscription.
//
// An event may be delivered twice, with the same id. The installation keeps the last 100,000 events.
func Subscribe(ctx context.Context, notifier pawlv1.NotifierServiceClient, options Options) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		request := &pawlv1.WatchEventsRequest{RepositoryId: options.RepositoryID, After: options.After}
		if !options.Since.IsZero() {
			request.Since = timestamppb.New(options.Since)
		}
		for ctx.Err() == nil {
			err := yieldFromStream(ctx, notifier, request, options.OnConnect, yield)
			if err == nil || ctx.Err() != nil {
				return
			}
			isDisconnected := status.Code(err) == codes.Unavailable || errors.Is(err, io.EOF)
			if !isDisconnected {
				yield(Event{}, err)
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(reconnectDelay):
			}
		}
	}
}

// yieldFromStream opens one stream and yields its events. It keeps request.After up to date, so that the request
// resumes where the stream ended. It returns the error that ended the stream, or nil if yield returned false.
func yieldFromStream(
	ctx context.Context,
	notifier pawlv1.NotifierServiceClient,
	request *pawlv1.WatchEventsRequest,
	onConnect func(),
	yield func(Event, error) bool,
) error {
	stream, err := notifier.WatchEvents(ctx, request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		if response.GetPosition() != "" {
			request.After = response.GetPosition()
		}
		// A stream's first response has no event, and confirms the subscription.
		if response.GetEvent() == nil {
			if onConnect != nil {
				onConnect()
			}
			continue
		}
		if !yield(Event{Event: response.GetEvent(), Position: response.GetPosition()}, nil) {
			return nil
		}
	}
}
