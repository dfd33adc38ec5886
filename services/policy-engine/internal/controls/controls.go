// Package controls stores the suspensions, approvals and rollbacks that are in force. They share one record on the
// bus, so that each change to them is atomic. The errors of a Store's New and Update are gRPC statuses.
package controls

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// These limits keep the record well within the size of one message.
const (
	maxRecordBytes  = 512 << 10
	maxNameLength   = 100
	maxReasonLength = 500
)

// Store creates, changes and announces controls.
type Store struct {
	bus   *bus.Bus
	view  *bus.View
	clock clockwork.Clock
	log   *slog.Logger
}

// NewStore returns a Store for the service's bus.
func NewStore(env server.Env, view *bus.View) *Store {
	return &Store{bus: env.Bus, view: view, clock: env.Clock, log: env.Log}
}

// New returns a control with a random id, and does not store it. A nil scope covers everything.
func (s *Store) New(
	ctx context.Context, action pawlv1.Action, scope *pawlv1.Scope, author *pawlv1.Author,
) (*pawlv1.Control, error) {
	name := authorName(text.Cut(text.Line(author.GetName()), maxNameLength), auth.CallerName(ctx))
	if name == "" {
		return nil, status.Error(codes.InvalidArgument, "a control needs its author's name")
	}
	reason := text.Cut(text.Line(author.GetReason()), maxReasonLength)
	return &pawlv1.Control{
		Id:     strings.ToLower(rand.Text()),
		Action: action,
		Scope:  cmp.Or(scope, &pawlv1.Scope{}),
		Time:   timestamppb.New(s.clock.Now()),
		Author: &pawlv1.Author{Name: name, Reason: cmp.Or(reason, "no reason given")},
	}, nil
}

// authorName keeps the name that a caller gives beside the name that the caller's credential shows.
func authorName(claimed, authenticated string) string {
	if claimed != "" && authenticated != "" && claimed != authenticated {
		return claimed + " (as " + authenticated + ")"
	}
	return cmp.Or(claimed, authenticated)
}

// Update changes the record atomically, drops the controls that have expired, and returns the record's revision. The
// revision rises if change alters the list of controls. Nothing is written if change fails. After a conflict with
// another writer, change is called again.
func (s *Store) Update(ctx context.Context, change func(*pawlv1.Controls) error) (uint64, error) {
	var changeErr error
	record, err := bus.Controls.Update(ctx, s.bus, bus.ControlsKey, func(stored *pawlv1.Controls) {
		next := proto.CloneOf(stored)
		changeErr = s.apply(next, change)
		if changeErr == nil {
			proto.Reset(stored)
			proto.Merge(stored, next)
		}
	})
	if err != nil {
		return 0, status.Error(codes.Unavailable, err.Error())
	}
	return record.GetRevision(), changeErr
}

func (s *Store) apply(record *pawlv1.Controls, change func(*pawlv1.Controls) error) error {
	record.Controls = InForce(record, AllRepositories, s.clock.Now())
	idsBefore := IDs(record)
	if err := change(record); err != nil {
		return err
	}
	if proto.Size(record) > maxRecordBytes {
		return status.Error(codes.ResourceExhausted,
			"too many controls are in force; end some suspensions or approvals first")
	}
	if !slices.Equal(idsBefore, IDs(record)) {
		record.Revision++
	}
	return nil
}

// Announce logs a control and publishes its event. The event has the control's id, so a repeat is dropped.
func (s *Store) Announce(ctx context.Context, control *pawlv1.Control) error {
	s.log.InfoContext(ctx, text.DescribeControl(control))
	scope := control.GetScope()
	summary := proto.CloneOf(control)
	summary.Reversals = nil
	event := &pawlv1.Event{
		Id:         control.GetId(),
		Kind:       pawlv1.EventKind_EVENT_KIND_CONTROL,
		Time:       control.GetTime(),
		Control:    summary,
		Repository: bus.Inventories.FromView(s.view, scope.GetRepositoryId()).GetRepository(),
	}
	fleet, err := affected.Load(ctx, s.bus, s.withMembers(s.RepositoriesIn(scope))...)
	if err != nil {
		return err
	}
	event.Reaches = fleet.ReleasesInScope(scope)
	fleet.SetClusterLabels(event)
	return s.bus.Publish(ctx, event)
}

// RepositoriesIn returns the ids of the repositories that a scope covers.
func (s *Store) RepositoriesIn(scope *pawlv1.Scope) []string {
	if id := scope.GetRepositoryId(); id != AllRepositories {
		return []string{id}
	}
	return bus.Inventories.IDs(s.view)
}

// withMembers adds the members of the fleets whose roots are among some repositories.
func (s *Store) withMembers(ids []string) []string {
	all := slices.Clone(ids)
	for _, id := range ids {
		for _, member := range bus.Inventories.FromView(s.view, id).GetMembers() {
			all = append(all, member.GetRepository().GetId())
		}
	}
	return lists.Set(all)
}

// IDs returns the ids of a record's controls, in order.
func IDs(record *pawlv1.Controls) []string {
	return lists.Map(record.GetControls(), (*pawlv1.Control).GetId)
}

// InForce returns the controls that apply to a repository, or to AllRepositories, and have not expired.
func InForce(record *pawlv1.Controls, repositoryID string, now time.Time) []*pawlv1.Control {
	return slices.DeleteFunc(slices.Clone(record.GetControls()), func(control *pawlv1.Control) bool {
		isExpired := control.GetExpires() != nil && !now.Before(control.GetExpires().AsTime())
		return isExpired || !RepositoriesOverlap(control.GetScope().GetRepositoryId(), repositoryID)
	})
}
