package dispatch

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// pinnedTimeout is how long a single command waits for pinned charts that none of its own decisions needs. The next
// command downloads the rest.
const pinnedTimeout = 10 * time.Second

// SetPinned names the charts that the scanner must keep a copy of. The next Dispatch sends the list to the scanner.
func (s *Scheduler) SetPinned(ctx context.Context, archives []*pawlv1.ArchiveRequest) error {
	if s.pinned == nil && len(archives) == 0 {
		return nil
	}
	pinned := &pawlv1.PinnedArchives{Archives: archives}
	if proto.Equal(pinned, s.pinned) {
		return nil
	}
	blob, err := s.bus.PutBlob(ctx, pinned)
	if err != nil {
		return err
	}
	s.pinned = pinned
	s.pinnedBlob = blob
	return nil
}

// AwaitPinned gives the scanner some time to copy the pinned charts. A single command needs this, because its scanner
// ends with the command.
func (s *Scheduler) AwaitPinned(ctx context.Context) {
	if s.pinnedBlob == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pinnedTimeout)
	defer cancel()
	// The only error is the context's, and the round goes on without the copies.
	_ = s.view.Await(ctx, func() bool { return bus.Archives.FromView(s.view, s.pinnedBlob) != nil })
}
