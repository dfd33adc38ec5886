// Package events follows an installation's events, across lost connections and its restarts.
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

// Options says which events are wanted. The zero value is all that come from now on.
type Options struct {
	// RepositoryID is empty for all.
	RepositoryID string
	// Since starts with the events from then on.
	Since time.Time
	// After starts behind an earlier event's Position, and overrides Since.
	After string
	// OnConnect, unless it is nil, is called each time that no later event can be missed.
	OnConnect func()
}

// Event is one, and its place among the others.
type Event struct {
	*pawlv1.Event
	// Position can be stored, and given as Options.After by a later run.
	Position string
}

// Subscribe yields events in order until ctx ends, and connects again for as long as the installation is unavailable.
// Any other failure, such as a token that is refused, is yielded and ends it.
//
// An event may happen to be published twice, with the same id. The installation keeps the last 100,000.
func Subscribe(ctx context.Context, notifier pawlv1.NotifierServiceClient, options Options) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		request := &pawlv1.WatchEventsRequest{RepositoryId: options.RepositoryID, After: options.After}
		if !options.Since.IsZero() {
			request.Since = timestamppb.New(options.Since)
		}
		for ctx.Err() == nil {
			err := follow(ctx, notifier, request, options.OnConnect, yield)
			if err == nil || ctx.Err() != nil {
				return
			}
			if status.Code(err) != codes.Unavailable && !errors.Is(err, io.EOF) {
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

// follow moves the request on as events come. It returns nil once no more are wanted.
func follow(ctx context.Context, notifier pawlv1.NotifierServiceClient, request *pawlv1.WatchEventsRequest, onConnect func(), yield func(Event, error) bool) error {
	stream, err := notifier.WatchEvents(ctx, request)
	for err == nil {
		var response *pawlv1.WatchEventsResponse
		response, err = stream.Recv()
		if err != nil {
			break
		}
		if response.GetPosition() != "" {
			request.After = response.GetPosition()
		}
		switch {
		case response.GetEvent() != nil && !yield(Event{response.GetEvent(), response.GetPosition()}, nil):
			return nil
		case response.GetEvent() == nil && onConnect != nil:
			onConnect()
		}
	}
	return err
}
