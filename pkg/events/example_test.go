package events_test

import (
	"context"
	"fmt"
	"os"

	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/pkg/events"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/embedded"
)

// This follows an installation within the program. For one elsewhere, pawl would come from client.Dial.
func ExampleSubscribe() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "pawl")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	running, err := embedded.Start(ctx, embedded.Options{Repositories: []string{dir}, DataDir: dir, Once: true, DryRun: true})
	check(err)
	defer func() { _ = running.Close() }()
	pawl := client.New(running.Conn())
	onCall := &pawlv1.Author{Name: "on-call"}

	next := func(options events.Options) (position string) {
		for event, err := range events.Subscribe(ctx, pawl, options) {
			check(err)
			fmt.Println(event.GetControl().GetAuthor().GetName(), event.GetControl().GetAction())
			return event.Position
		}
		return ""
	}
	stored := next(events.Options{OnConnect: func() {
		_, err := pawl.Suspend(ctx, &pawlv1.SuspendRequest{Author: onCall})
		check(err)
	}})

	// What happens while nobody listens is there for a later run.
	_, err = pawl.Resume(ctx, &pawlv1.ResumeRequest{Author: onCall})
	check(err)
	next(events.Options{After: stored})
	// Output:
	// on-call ACTION_SUSPEND
	// on-call ACTION_RESUME
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
