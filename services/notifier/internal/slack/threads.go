package slack

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

const (
	// noThread, in the place of a thread's id, means the channel itself.
	noThread = ""
	// threadLifetime is how long a quiet thread is still replied to. Nobody would see a reply to an older thread.
	threadLifetime = 30 * 24 * time.Hour
	// maxRollouts keeps a destination's record of threads well within the size of one message on the bus.
	maxRollouts = 5000
)

// threadLines is the lines that go into one thread, or to the channel.
type threadLines struct {
	thread string
	lines  []line
}

// groupByThread groups lines by the thread of their rollout, with the channel's group first. It returns at least
// one group, even for no lines.
func groupByThread(lines []line, threadByRollout map[string]string) []threadLines {
	groups := []threadLines{{thread: noThread}}
	for _, l := range lines {
		thread := threadByRollout[l.rolloutID]
		i := slices.IndexFunc(groups, func(group threadLines) bool { return group.thread == thread })
		if i < 0 {
			i = len(groups)
			groups = append(groups, threadLines{thread: thread})
		}
		groups[i].lines = append(groups[i].lines, l)
	}
	if len(groups) > 1 && groups[0].lines == nil {
		return groups[1:]
	}
	return groups
}

// activeThreads returns the newest threads of a record, within threadLifetime and maxRollouts. It returns none if
// the destination has since been configured with another channel.
func (c *Channel) activeThreads(record *pawlv1.Threads) []*pawlv1.Thread {
	if record.GetChannel() != c.settings.Channel {
		return nil
	}
	rollouts := 0
	for i, thread := range slices.Backward(record.GetThreads()) {
		rollouts += len(thread.GetRollouts())
		if rollouts > maxRollouts || c.client.Clock.Since(thread.GetTime().AsTime()) > threadLifetime {
			return record.GetThreads()[i+1:]
		}
	}
	return record.GetThreads()
}

// loadThreads returns the thread of each rollout, by the rollout's id. Of two threads, the later is used.
func (c *Channel) loadThreads(ctx context.Context) (map[string]string, error) {
	record, err := bus.Threads.Get(ctx, c.bus, c.destination)
	if err != nil {
		return nil, err
	}
	threadByRollout := map[string]string{}
	for _, thread := range c.activeThreads(record) {
		for _, rolloutID := range thread.GetRollouts() {
			threadByRollout[rolloutID] = thread.GetTs()
		}
	}
	return threadByRollout, nil
}

// saveThread records that later messages about the lines' rollouts belong in a thread.
func (c *Channel) saveThread(ctx context.Context, threadID string, lines []line) error {
	var rolloutIDs []string
	for _, l := range lines {
		if l.rolloutID != "" && !l.isBadNews {
			rolloutIDs = append(rolloutIDs, l.rolloutID)
		}
	}
	if threadID == noThread || rolloutIDs == nil {
		return nil
	}
	_, err := bus.Threads.Update(ctx, c.bus, c.destination, func(record *pawlv1.Threads) {
		threads := c.activeThreads(record)
		latest := &pawlv1.Thread{Ts: threadID, Time: timestamppb.New(c.client.Clock.Now())}
		// The record is ordered by last use, so a known thread moves to the end.
		if i := slices.IndexFunc(threads, func(t *pawlv1.Thread) bool { return t.GetTs() == threadID }); i >= 0 {
			latest.Rollouts = threads[i].GetRollouts()
			threads = slices.Delete(threads, i, i+1)
		}
		latest.Rollouts = union(latest.GetRollouts(), rolloutIDs)
		threads = append(threads, latest)
		record.Channel = c.settings.Channel
		record.Threads = threads
	})
	return err
}
