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

// This example subscribes to an installation in the same process. For a remote installation, use client.Dial.
func ExampleSubscribe() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "pawl")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	options := embedded.Options{Repositories: []string{dir}, DataDir: dir, Once: true, DryRun: true}
	running, err := embedded.Start(ctx, options)
	check(err)
	defer func() { _ = running.Close() }()
	pawl := client.New(running.Conn())
	onCall := &pawlv1.Author{Name: "on-call"}

	printNextEvent := func(options events.Options) (position string) {
		for event, err := range events.Subscribe(ctx, pawl, options) {
			check(err)
			fmt.Println(event.GetControl().GetAuthor().GetName(), event.GetControl().GetAction())
			return event.Position
		}
		return ""
	}
	savedPosition := printNextEvent(events.Options{OnConnect: func() {
		_, err := pawl.Suspend(ctx, &pawlv1.SuspendRequest{Author: onCall})
		check(err)
	}})

	// A later subscription gets the events that happened while nothing was subscribed.
	_, err = pawl.Resume(ctx, &pawlv1.ResumeRequest{Author: onCall})
	check(err)
	printNextEvent(events.Options{After: savedPosition})
	// Output:
	// on-call ACTION_SUSPEND
	// on-call ACTION_RESUME
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
