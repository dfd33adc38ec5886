package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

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
)

// These keep the record well within one message.
const (
	maxControlsSize = 512 << 10
	maxName         = 100
	maxReason       = 500
)

// inForce returns the controls that have not expired, for one repository or given "" for all.
func inForce(record *pawlv1.Controls, repositoryID string, now time.Time) []*pawlv1.Control {
	return slices.DeleteFunc(slices.Clone(record.GetControls()), func(c *pawlv1.Control) bool {
		return c.GetExpires() != nil && !now.Before(c.GetExpires().AsTime()) || !overlaps(c.GetScope().GetRepositoryId(), repositoryID)
	})
}

func overlaps(a, b string) bool { return a == "" || b == "" || a == b }

func (e *engine) newControl(ctx context.Context, action pawlv1.Action, scope *pawlv1.Scope, author *pawlv1.Author) (*pawlv1.Control, error) {
	name := text.Cut(text.Line(author.GetName()), maxName)
	// What a caller says of itself is kept beside what its credential shows.
	if known := auth.NameOf(ctx); name != "" && known != "" && known != name {
		name += " (as " + known + ")"
	} else if name = cmp.Or(name, known); name == "" {
		return nil, status.Error(codes.InvalidArgument, "a control needs its author's name")
	}
	return &pawlv1.Control{
		Id: strings.ToLower(rand.Text()), Action: action, Scope: cmp.Or(scope, &pawlv1.Scope{}), Time: timestamppb.New(e.Clock.Now()),
		Author: &pawlv1.Author{Name: name, Reason: cmp.Or(text.Cut(text.Line(author.GetReason()), maxReason), "no reason given")},
	}, nil
}

// amend changes the controls in one step. Nothing is written if change fails.
func (e *engine) amend(ctx context.Context, change func(*pawlv1.Controls) error) (uint64, error) {
	var refusal error
	record, err := bus.Controls.Update(ctx, e.Bus, bus.ControlsKey, func(stored *pawlv1.Controls) {
		next := proto.CloneOf(stored)
		next.Controls = inForce(next, "", e.Clock.Now())
		before := lists.Map(next.GetControls(), (*pawlv1.Control).GetId)
		refusal = change(next)
		if refusal == nil && proto.Size(next) > maxControlsSize {
			refusal = status.Error(codes.ResourceExhausted, "too many controls are in force; end some first")
		}
		if !slices.Equal(before, lists.Map(next.GetControls(), (*pawlv1.Control).GetId)) {
			next.Revision++
		}
		if refusal == nil {
			proto.Reset(stored)
			proto.Merge(stored, next)
		}
	})
	if err != nil {
		return 0, status.Error(codes.Unavailable, err.Error())
	}
	return record.GetRevision(), refusal
}

func (e *engine) announceControl(ctx context.Context, control *pawlv1.Control) error {
	e.Log.InfoContext(ctx, text.DescribeControl(control))
	told := proto.CloneOf(control)
	told.Reversals = nil
	event := &pawlv1.Event{
		Id: control.GetId(), Kind: pawlv1.EventKind_EVENT_KIND_CONTROL, Time: control.GetTime(), Control: told,
		Repository: bus.Inventories.In(e.view, control.GetScope().GetRepositoryId()).GetRepository(),
	}
	repositories := bus.Inventories.IDs(e.view)
	if id := control.GetScope().GetRepositoryId(); id != "" {
		repositories = []string{id}
	}
	fleet, err := affected.Load(ctx, e.Bus, repositories...)
	if err != nil {
		return err
	}
	event.Reaches = fleet.OfScope(control.GetScope())
	fleet.Label(event)
	return e.Bus.Publish(ctx, event)
}

// dropSpent ends rollbacks that are in git, so that a person may raise the version again.
func (d *decider) dropSpent(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := d.amend(ctx, func(record *pawlv1.Controls) error {
		record.Controls = slices.DeleteFunc(record.Controls, func(c *pawlv1.Control) bool { return slices.Contains(ids, c.GetId()) })
		return nil
	})
	return err
}
