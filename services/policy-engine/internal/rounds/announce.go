package rounds

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/diskcache"
	"github.com/pawl-dev/pawl/services/internal/ident"
)

// maxAnnounced keeps an event within a message. The rest follow in the next round.
const maxAnnounced = 300

// announceBlocked tells of each pin once for each version that it cannot take. It
// publishes before it records, and the event's id makes a repeat harmless.
func (d *decider) announceBlocked(ctx context.Context, round *pawlv1.Round, decisions []*pawlv1.Decision) error {
	before, err := d.announced(ctx)
	if err != nil {
		return err
	}
	now := &pawlv1.Announced{Blocked: map[string]string{}}
	news, ids := map[string]*pawlv1.BlockedUpdate{}, []string{d.id}
	for _, decision := range decisions {
		id, version, key := decision.GetId(), decision.GetWithheld(), decision.GetName()+" "+decision.GetWithheld()
		if told := before.GetBlocked()[id]; told != "" {
			now.Blocked[id] = told
		}
		if decision.GetState() != pawlv1.State_STATE_BLOCKED || version == "" || now.GetBlocked()[id] == version || news[key] == nil && len(news) == maxAnnounced {
			continue
		}
		if now.Blocked[id], ids = version, append(ids, id, version); news[key] == nil {
			news[key] = &pawlv1.BlockedUpdate{Name: decision.GetName(), To: version, Reason: text.Cut(decision.GetReason(), 800)}
		}
		update := news[key]
		update.From = lists.Set(append(update.From, decision.GetCurrent()))
		update.Clusters = lists.Set(append(update.Clusters, lists.Map(decision.GetReleases(), (*pawlv1.ReleaseRef).GetCluster)...))
	}
	if len(news) > 0 {
		err = d.Bus.Publish(ctx, &pawlv1.Event{
			Id: ident.Of(ids...), Kind: pawlv1.EventKind_EVENT_KIND_BLOCKED, Time: timestamppb.New(d.Clock.Now()), Repository: round.GetRepository(), RoundId: round.GetId(),
			Blocked: lists.Map(slices.Sorted(maps.Keys(news)), func(key string) *pawlv1.BlockedUpdate { return news[key] }),
		})
	}
	if err != nil || maps.Equal(before.GetBlocked(), now.GetBlocked()) {
		return err
	}
	return d.recordAnnounced(ctx, now)
}

// A single command's bus is in memory, so it keeps the record on disk.
func (d *decider) announcedOnDisk() diskcache.Dir {
	return diskcache.Dir(filepath.Join(d.Dir, "announced-v1"))
}

func (d *decider) announced(ctx context.Context) (*pawlv1.Announced, error) {
	if !d.Config.Once {
		return bus.Announced.Get(ctx, d.Bus, d.id)
	}
	record := &pawlv1.Announced{}
	_ = proto.Unmarshal(d.announcedOnDisk().Get(d.id), record) // a damaged one costs a repeat
	return record, nil
}

func (d *decider) recordAnnounced(ctx context.Context, record *pawlv1.Announced) error {
	if !d.Config.Once {
		_, err := bus.Announced.Update(ctx, d.Bus, d.id, func(stored *pawlv1.Announced) { stored.Blocked = record.GetBlocked() })
		return err
	}
	content, err := proto.Marshal(record)
	if err == nil {
		err = d.announcedOnDisk().Put(d.id, content)
	}
	if err != nil {
		d.Log.Warn("cannot record which blocked updates were announced", "error", err)
	}
	return nil
}
