//go:build e2e

package e2e

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/pkg/events"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestASubscriberSurvivesARestart(t *testing.T) {
	t.Parallel()
	fleet := t.TempDir()
	home := t.TempDir()
	address := anyPort
	config := writeConfigFile(t, home,
		"api: {timeout: 1s, tokens: [{name: on-call, role: admin, token: "+adminToken+"}]}")
	start := func() (*world.Process, *client.Client) {
		up := startPawlUp(t, home, fleet, "--listen", address, "--config", config)
		address = up.Address(t, "api")
		pawl, err := client.Dial(address, client.Options{Token: adminToken})
		world.Must(t, err)
		t.Cleanup(func() { _ = pawl.Close() })
		return up, pawl
	}
	up, pawl := start()
	connections := 0
	options := events.Options{OnConnect: func() {
		connections++
		if connections > 1 {
			return
		}
		// The suspension and the resumption happen while the subscriber is disconnected and has seen no event yet.
		up.Kill()
		_, restarted := start()
		_, err := restarted.Suspend(t.Context(), &pawlv1.SuspendRequest{})
		world.Must(t, err)
		_, err = restarted.Resume(t.Context(), &pawlv1.ResumeRequest{})
		world.Must(t, err)
	}}
	var seen []string
	for event, err := range events.Subscribe(t.Context(), pawl, options) {
		world.Must(t, err)
		seen = append(seen, fmt.Sprint(event.GetControl().GetAuthor().GetName(), " ", event.GetControl().GetAction()))
		if len(seen) == 2 {
			break
		}
	}
	want := []string{"on-call ACTION_SUSPEND", "on-call ACTION_RESUME"}
	if !slices.Equal(seen, want) || connections != 2 {
		t.Errorf("saw %q over %d connections", seen, connections)
	}

	// The server's timeout ends a call that waits for a scan generation that will never come.
	repositories, err := pawl.ListRepositories(t.Context(), &pawlv1.ListRepositoriesRequest{})
	world.Must(t, err)
	_, err = pawl.ListReleases(t.Context(), &pawlv1.ListReleasesRequest{
		RepositoryId: repositories.GetRepositories()[0].GetRepository().GetId(),
		Sweep:        math.MaxInt64,
	})
	if status.Code(err) != codes.DeadlineExceeded {
		t.Errorf("a call with no end gives %v", err)
	}
}
