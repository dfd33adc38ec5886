package controller

import (
	"context"
	"log/slog"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// announcedStore keeps the record of what has been announced for one repository.
type announcedStore interface {
	load(ctx context.Context) (*pawlv1.AnnouncedUpdates, error)
	save(ctx context.Context, record *pawlv1.AnnouncedUpdates) error
}

// announcedOnBus is the announcedStore of an installation.
type announcedOnBus struct {
	repositoryID string
	bus          *bus.Bus
}

func (s announcedOnBus) load(ctx context.Context) (*pawlv1.AnnouncedUpdates, error) {
	return bus.Announced.Get(ctx, s.bus, s.repositoryID)
}

func (s announcedOnBus) save(ctx context.Context, record *pawlv1.AnnouncedUpdates) error {
	_, err := bus.Announced.Update(ctx, s.bus, s.repositoryID, func(stored *pawlv1.AnnouncedUpdates) {
		stored.Blocked = record.GetBlocked()
		stored.Failed = record.GetFailed()
	})
	return err
}

// announcedOnDisk is the announcedStore of a single command, whose bus is in memory. Its methods never fail, because a
// record that is lost or damaged costs only a repeated announcement.
type announcedOnDisk struct {
	repositoryID string
	dir          cache.Dir
	log          *slog.Logger
}

func (s announcedOnDisk) load(context.Context) (*pawlv1.AnnouncedUpdates, error) {
	record := &pawlv1.AnnouncedUpdates{}
	_ = proto.Unmarshal(s.dir.Get(s.repositoryID), record)
	return record, nil
}

func (s announcedOnDisk) save(ctx context.Context, record *pawlv1.AnnouncedUpdates) error {
	content, err := proto.Marshal(record)
	if err == nil {
		err = s.dir.Put(s.repositoryID, content)
	}
	if err != nil {
		s.log.WarnContext(ctx, "cannot record which blocked updates were announced", "error", err)
	}
	return nil
}
