package api

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
)

var (
	ann = &pawlv1.Author{Name: "ann"}
	bob = &pawlv1.Author{Name: "bob"}

	prod       = &pawlv1.Scope{Cluster: "prod"}
	shop       = &pawlv1.Scope{Release: "shop"}
	shopInProd = &pawlv1.Scope{Release: "web/shop", Cluster: "prod"}
)

func (f *fixture) suspend(author *pawlv1.Author, scope *pawlv1.Scope) {
	f.t.Helper()
	_, err := f.server.Suspend(f.t.Context(), &pawlv1.SuspendRequest{Author: author, Scope: scope})
	enginetest.Must(f.t, err)
}

func (f *fixture) resume(scope *pawlv1.Scope) error {
	_, err := f.server.Resume(f.t.Context(), &pawlv1.ResumeRequest{Author: ann, Scope: scope})
	return err
}

// expectControls checks the controls in force, each written as "ann: cluster prod".
func (f *fixture) expectControls(want ...string) {
	f.t.Helper()
	response, err := f.server.ListControls(f.t.Context(), &pawlv1.ListControlsRequest{})
	enginetest.Must(f.t, err)
	var got []string
	for _, control := range response.GetControls() {
		got = append(got, control.GetAuthor().GetName()+": "+text.FormatScope(control.GetScope()))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the controls in force are %q, want %q", got, want)
	}
}

func TestSuspend(t *testing.T) {
	t.Run("is stored, counted and announced", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		response, err := f.server.Suspend(t.Context(), &pawlv1.SuspendRequest{Author: ann, Scope: prod})
		enginetest.Must(t, err)
		f.expectControls("ann: cluster prod")
		if response.GetRecorded().GetControlsRevision() != 1 || f.Controls().GetSuspensionsMade() != 1 {
			t.Errorf("got %v and the record %v, want revision 1 and one suspension", response, f.Controls())
		}
		events := f.Events(pawlv1.EventKind_EVENT_KIND_CONTROL)
		if len(events) != 1 || events[0].GetId() != f.Controls().GetControls()[0].GetId() {
			t.Errorf("got the events %v, want one event with the control's id", events)
		}
	})
	t.Run("replaces only the same author's suspension", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		f.suspend(ann, prod)
		f.suspend(bob, prod)
		f.suspend(ann, prod)
		f.expectControls("bob: cluster prod", "ann: cluster prod")
	})
	t.Run("expires", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		_, err := f.server.Suspend(t.Context(), &pawlv1.SuspendRequest{Author: ann, Expires: f.After(time.Hour)})
		enginetest.Must(t, err)
		f.expectControls("ann: everything")
		f.Clock.Advance(time.Hour)
		f.expectControls()
	})
	t.Run("works while git is down", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		f.PublishInventory(2, enginetest.Unreadable)
		f.suspend(ann, shop)
		f.expectControls("ann: shop")
	})
}

func TestSuspendRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		request *pawlv1.SuspendRequest
		code    codes.Code
		message string
	}{
		"no author": {&pawlv1.SuspendRequest{}, codes.InvalidArgument, "author's name"},
		"an expiry in the past": {
			&pawlv1.SuspendRequest{Author: ann, Expires: timestamppb.New(time.Unix(1, 0))},
			codes.InvalidArgument, "in the past",
		},
		"an unknown repository": {
			&pawlv1.SuspendRequest{Author: ann, Scope: &pawlv1.Scope{RepositoryId: "other"}},
			codes.NotFound, `no repository with id "other"`,
		},
		"an unknown cluster": {
			&pawlv1.SuspendRequest{Author: ann, Scope: &pawlv1.Scope{Cluster: "pord"}},
			codes.NotFound, `no cluster "pord"`,
		},
		"an unknown release": {
			&pawlv1.SuspendRequest{Author: ann, Scope: &pawlv1.Scope{Release: "cart"}},
			codes.NotFound, "no release cart",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, runmode.Mode{})
			_, err := f.server.Suspend(t.Context(), c.request)
			expectStatus(t, err, c.code, c.message)
			f.expectControls()
		})
	}
}

func TestResume(t *testing.T) {
	t.Run("ends and announces every suspension of the scope", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		f.suspend(ann, prod)
		f.suspend(bob, prod)
		f.suspend(bob, shopInProd)
		enginetest.Must(t, f.resume(prod))
		f.expectControls("bob: web/shop in prod")
		if events := f.Events(pawlv1.EventKind_EVENT_KIND_CONTROL); len(events) != 5 {
			t.Errorf("got %d events, want 3 suspensions and 2 resumes", len(events))
		}
	})
	t.Run("a release without a cluster stands for every cluster", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		f.suspend(ann, shopInProd)
		enginetest.Must(t, f.resume(shop))
		f.expectControls()
	})
	t.Run("a wide resume ends a narrow suspension only with All", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		f.suspend(ann, prod)
		expectStatus(t, f.resume(nil), codes.NotFound, "those in force are for cluster prod")
		_, err := f.server.Resume(t.Context(), &pawlv1.ResumeRequest{Author: ann, All: true})
		enginetest.Must(t, err)
		expectStatus(t, f.resume(nil), codes.NotFound, "no suspension is in force")
	})
	t.Run("ends the suspension for a lost store first", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		lostStore := &pawlv1.Control{Id: "c1", Action: pawlv1.Action_ACTION_SUSPEND, LostStore: true}
		record := &pawlv1.Controls{Controls: []*pawlv1.Control{lostStore}}
		enginetest.Put(f.Fixture, bus.Controls, bus.ControlsKey, record)
		f.suspend(ann, nil)
		enginetest.Must(t, f.resume(nil))
		f.expectControls("ann: everything")
	})
	t.Run("accepts the new name of a renamed release", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		f.suspend(ann, shop)
		record := f.Controls()
		fleet := []*pawlv1.ReleaseRef{{Cluster: "prod", Namespace: "web", Name: "shop", Chart: "shop"}}
		record.Controls[0].Baselines = map[string]*pawlv1.Baseline{
			enginetest.RepositoryID: renames.NewBaseline(shop, fleet),
		}
		enginetest.Put(f.Fixture, bus.Controls, bus.ControlsKey, record)
		f.PublishInventory(2, enginetest.Named("store"))
		enginetest.Must(t, f.resume(&pawlv1.Scope{Release: "store"}))
		f.expectControls()
	})
}

func TestApprove(t *testing.T) {
	approve := func(f *fixture, version string, gates ...pawlv1.Gate) error {
		request := &pawlv1.ApproveRequest{Author: ann, Scope: shop, Version: version, Gates: gates}
		_, err := f.server.Approve(f.t.Context(), request)
		return err
	}
	revoke := func(f *fixture, version string) error {
		request := &pawlv1.ApproveRequest{Author: ann, Scope: shop, Version: version, Revoke: true}
		_, err := f.server.Approve(f.t.Context(), request)
		return err
	}
	const window = pawlv1.Gate_GATE_WINDOW
	t.Run("lasts for a week by default", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		enginetest.Must(t, approve(f, "1.4.9", window))
		f.Clock.Advance(7*24*time.Hour - time.Second)
		f.expectControls("ann: shop")
		f.Clock.Advance(time.Second)
		f.expectControls()
	})
	t.Run("replaces only an approval of the same gates", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		enginetest.Must(t, approve(f, "1.4.9", window))
		enginetest.Must(t, approve(f, "1.4.9", window))
		enginetest.Must(t, approve(f, "1.4.9", pawlv1.Gate_GATE_FREEZE))
		f.expectControls("ann: shop", "ann: shop")
	})
	t.Run("is revoked by its version", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		enginetest.Must(t, approve(f, "1.4.9", window))
		expectStatus(t, revoke(f, "1.4.8"), codes.NotFound, "those in force are for shop 1.4.9")
		enginetest.Must(t, revoke(f, "1.4.9"))
		f.expectControls()
	})
	t.Run("needs a gate and a newer version", func(t *testing.T) {
		f := newFixture(t, runmode.Mode{})
		expectStatus(t, approve(f, "", window), codes.InvalidArgument, "a release and a version")
		expectStatus(t, approve(f, "1.4.9"), codes.InvalidArgument, "gates")
		expectStatus(t, approve(f, "1.4.2", window), codes.NotFound, "no version 1.4.2 that is newer")
		f.expectControls()
	})
}

func TestRollbackRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		mode    runmode.Mode
		request *pawlv1.RollbackRequest
		code    codes.Code
		message string
	}{
		"no release": {
			request: &pawlv1.RollbackRequest{Author: ann},
			code:    codes.InvalidArgument,
			message: "needs a release",
		},
		"a dry run": {
			mode:    runmode.Mode{DryRun: true},
			request: &pawlv1.RollbackRequest{Author: ann, Scope: shop},
			code:    codes.FailedPrecondition,
			message: "dry run",
		},
		"an unknown image": {
			request: &pawlv1.RollbackRequest{Author: ann, Scope: shop, Image: "api"},
			code:    codes.NotFound,
			message: `has no image "api"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.mode)
			_, err := f.server.Rollback(t.Context(), c.request)
			expectStatus(t, err, c.code, c.message)
		})
	}
}
