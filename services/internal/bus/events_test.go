package bus

import (
	"errors"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func publishEvents(t *testing.T, b *Bus, ids ...string) {
	t.Helper()
	for _, id := range ids {
		must(t, b.Publish(t.Context(), &pawlv1.Event{Id: id, Repository: &pawlv1.Repository{Id: "r"}}))
	}
}

func TestEventsAreListedInPagesWithoutRepeats(t *testing.T) {
	b, _ := openFastBus(t)
	publishEvents(t, b, "a", "b", "a", "c")
	var pages []string
	var before uint64
	for {
		events, next, err := b.ListEvents(t.Context(), before, 2, func(*pawlv1.Event) bool { return true })
		must(t, err)
		page := ""
		for _, event := range events {
			page += event.GetId()
		}
		pages = append(pages, page)
		if next == 0 {
			break
		}
		before = next
	}
	if want := []string{"cb", "a"}; !slices.Equal(pages, want) {
		t.Errorf("got the pages %q, want %q", pages, want)
	}
}

func TestWhereFollowingEventsStarts(t *testing.T) {
	b, _ := openFastBus(t)
	publishEvents(t, b, "a", "b")
	position := func(sequence string) string { return b.StoreID + "." + sequence }
	errDone := errors.New("done")
	for _, test := range []struct {
		name string
		from StartingPoint
		// want has the event's id and the position of each call.
		want    []string
		wantErr error
	}{
		{name: "at the end", want: []string{"@" + position("2")}, wantErr: errDone},
		{
			name:    "after a position",
			from:    StartingPoint{After: position("1"), Since: time.Unix(1, 0)},
			want:    []string{"@" + position("1"), "b@" + position("2")},
			wantErr: errDone,
		},
		{
			name:    "after a position in a lost store",
			from:    StartingPoint{After: "lost.1"},
			want:    []string{"@" + position("0"), "a@" + position("1")},
			wantErr: errDone,
		},
		{
			name:    "at a time",
			from:    StartingPoint{Since: time.Unix(1, 0)},
			want:    []string{"@", "a@" + position("1")},
			wantErr: errDone,
		},
		{name: "after an invalid position", from: StartingPoint{After: "nonsense"}, wantErr: ErrInvalidPosition},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			err := b.FollowEvents(t.Context(), test.from, func(event *pawlv1.Event, position string) error {
				got = append(got, event.GetId()+"@"+position)
				if len(got) >= len(test.want) {
					return errDone
				}
				return nil
			})
			if !errors.Is(err, test.wantErr) || !slices.Equal(got, test.want) {
				t.Errorf("got %q, %v; want %q, %v", got, err, test.want, test.wantErr)
			}
		})
	}
}

func TestReplicasThatSubscribeAtOnceAllSucceed(t *testing.T) {
	b, _ := openFastBus(t)
	var replicas errgroup.Group
	for range 8 {
		replicas.Go(func() error {
			_, err := b.Subscribe(t.Context(), "slack")
			return err
		})
	}
	must(t, replicas.Wait())
}
