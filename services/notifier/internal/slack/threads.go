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
	// Nobody would see a reply to a thread that has been quiet for longer.
	threadLifetime = 30 * 24 * time.Hour
	// maxRollouts keeps the record well within one message on the bus.
	maxRollouts = 5000
)

// part is the lines that go to one thread, or with none, to the channel.
type part struct {
	thread string
	lines  []line
}

// divide always returns a part, and puts the channel's first.
func divide(lines []line, threads map[string]string) []part {
	parts := []part{{}}
	for _, l := range lines {
		i := slices.IndexFunc(parts, func(p part) bool { return p.thread == threads[l.rollout] })
		if i < 0 {
			i = len(parts)
			parts = append(parts, part{thread: threads[l.rollout]})
		}
		parts[i].lines = append(parts[i].lines, l)
	}
	if len(parts) > 1 && parts[0].lines == nil {
		return parts[1:]
	}
	return parts
}

// live leaves out the threads that are too old, too many, or in a channel that is no longer the destination's.
func (c *Channel) live(record *pawlv1.Threads) []*pawlv1.Thread {
	if record.GetChannel() != c.slack.Channel {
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

// threads returns each rollout's. Of two, the later counts.
func (c *Channel) threads(ctx context.Context) (map[string]string, error) {
	record, err := bus.Threads.Get(ctx, c.bus, c.name)
	threads := map[string]string{}
	for _, thread := range c.live(record) {
		for _, rollout := range thread.GetRollouts() {
			threads[rollout] = thread.GetTs()
		}
	}
	return threads, err
}

// remember records that a thread has told of the lines' rollouts.
func (c *Channel) remember(ctx context.Context, ts string, lines []line) error {
	var rollouts []string
	for _, l := range lines {
		if l.rollout != "" && !l.isSetback {
			rollouts = append(rollouts, l.rollout)
		}
	}
	if ts == "" || rollouts == nil {
		return nil
	}
	_, err := bus.Threads.Update(ctx, c.bus, c.name, func(record *pawlv1.Threads) {
		threads := c.live(record)
		latest := &pawlv1.Thread{Ts: ts, Time: timestamppb.New(c.client.Clock.Now())}
		if i := slices.IndexFunc(threads, func(t *pawlv1.Thread) bool { return t.GetTs() == ts }); i >= 0 {
			latest.Rollouts = threads[i].GetRollouts()
			threads = slices.Delete(threads, i, i+1)
		}
		latest.Rollouts = union(latest.GetRollouts(), rollouts)
		threads = append(threads, latest)
		record.Channel = c.slack.Channel
		record.Threads = threads
	})
	return err
}
