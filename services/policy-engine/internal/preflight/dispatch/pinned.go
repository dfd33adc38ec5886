package dispatch

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// keepPatience is how long a single command waits for charts that no decision of its own needs. The next command goes on with them.
const keepPatience = 10 * time.Second

// Keep names the charts that the scanner must keep a copy of. The next Dispatch tells the scanner.
func (t *Tower) Keep(ctx context.Context, archives []*pawlv1.ArchiveRequest) error {
	pinned := &pawlv1.PinnedArchives{Archives: archives}
	if proto.Equal(pinned, t.pinned) || t.pinned == nil && len(archives) == 0 {
		return nil
	}
	blob, err := t.Bus.PutBlob(ctx, pinned)
	if err != nil {
		return err
	}
	t.pinned = pinned
	t.pinnedBlob = blob
	return nil
}

// AwaitKept is for a single command, whose scanner ends with it.
func (t *Tower) AwaitKept(ctx context.Context) {
	if t.pinnedBlob == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, keepPatience)
	defer cancel()
	_ = t.view.Await(ctx, func() bool { return bus.Archives.In(t.view, t.pinnedBlob) != nil }) // its only error is the context's
}
