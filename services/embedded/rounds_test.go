package embedded

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestSlowSourceJoinsTheNextRound(t *testing.T) {
	t.Parallel()
	i := install(t)
	answer := make(chan struct{})
	i.shop.become(index("shop", "1.1.0"))
	i.cart.become(func(w http.ResponseWriter, r *http.Request) {
		<-answer
		index("cart", "1.2.0")(w, r)
	})
	sweep := i.tick()
	i.await("shop is scanned", func() bool { return i.source(i.shop).GetSweep() >= sweep })
	i.expectCommits()
	i.clock.Advance(10 * time.Second)
	if round := i.settle(sweep).GetRound(); round.GetLateSources() != 1 {
		t.Errorf("round = %v", round)
	}
	i.expectCommits("Update shop chart to 1.1.0")
	close(answer)
	i.await("cart is committed", func() bool { return strings.Contains(i.git("log", "-1", "--format=%s"), "cart") })
	i.expectCommits("Update shop chart to 1.1.0", "Update cart chart to 1.2.0")
}

func TestFailingSourceIsBackedOffFromAndKeepsItsVersions(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.cart.become(http.NotFound)
	var asked []int
	for minute := 1; minute <= 8; minute++ {
		before := i.cart.requests.Load()
		sweep := i.tick()
		i.await("both are dealt with", func() bool { return min(i.source(i.cart).GetSweep(), i.source(i.shop).GetSweep()) >= sweep })
		if i.cart.requests.Load() > before {
			asked = append(asked, minute)
		}
	}
	if !slices.Equal(asked, []int{1, 2, 4, 8}) || i.shop.requests.Load() != 9 {
		t.Errorf("cart was asked in minutes %v, and shop %d times", asked, i.shop.requests.Load())
	}
	known, err := i.ListVersions(t.Context(), &pawlv1.ListVersionsRequest{SourceId: i.source(i.cart).GetSource().GetId(), Chart: "cart"})
	if len(known.GetVersions()) != 1 {
		t.Errorf("known versions: %v, %v", known, err)
	}

	// A person's scan does not wait for the back-off.
	i.cart.become(index("cart", "1.1.0"))
	scan, err := i.Scan(t.Context(), &pawlv1.ScanRequest{Sources: []string{"cart"}})
	must(t, err)
	i.settle(scan.GetSweep())
	i.expectCommits("Update cart chart to 1.1.0")
}

func TestSourceThatFlapsMakesOneCommit(t *testing.T) {
	t.Parallel()
	i := install(t)
	for _, version := range []string{"1.3.0", "1.2.0", "1.3.0", "1.2.0"} {
		i.shop.become(index("shop", version))
		i.round()
	}
	i.expectCommits("Update shop chart to 1.3.0")
	i.drainSlack()
	if i.slack.requests.Load() != 1 {
		t.Errorf("%d messages", i.slack.requests.Load())
	}
}

func TestRefusalIsToldOnceAndRetriedSlowly(t *testing.T) {
	t.Parallel()
	i := install(t)
	hook := filepath.Join(i.bare, "hooks", "pre-receive")
	must(t, os.MkdirAll(filepath.Dir(hook), 0o700))
	must(t, os.WriteFile(hook, []byte("#!/bin/sh\necho main is protected >&2\nexit 1\n"), 0o700)) //nolint:gosec // a hook must be executable
	i.shop.become(index("shop", "1.1.0"))
	var attempts []int32
	for range 7 {
		outcome := i.round().GetOutcome()
		attempts = append(attempts, outcome.GetFailures())
		if !strings.Contains(outcome.GetReason(), "main is protected") {
			t.Fatalf("outcome = %v", outcome)
		}
	}
	i.drainSlack()
	if !slices.Equal(attempts, []int32{1, 1, 1, 1, 1, 2, 2}) || i.slack.requests.Load() != 1 {
		t.Errorf("attempts by minute: %v, with %d messages", attempts, i.slack.requests.Load())
	}
	must(t, os.Remove(hook))
	for range 9 {
		i.round()
	}
	i.expectCommits("Update shop chart to 1.1.0")
}

func TestSlacksRetryAfterIsKept(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.slack.become(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	i.shop.become(index("shop", "1.1.0"))
	i.round()
	i.await("Slack has refused", func() bool { return i.slack.requests.Load() == 1 })
	refused := i.clock.Now()
	sent := make(chan time.Time, 1)
	i.slack.become(func(http.ResponseWriter, *http.Request) { sent <- i.clock.Now() })
	i.await("it is sent again", func() bool {
		i.clock.Advance(time.Second)
		return len(sent) > 0
	})
	if waited, state := (<-sent).Sub(refused), i.drainSlack(); waited < 30*time.Second || state.GetPending() != 0 {
		t.Errorf("sent again after %s, leaving %v", waited, state)
	}
}

func TestPagesAreOfOneRound(t *testing.T) {
	t.Parallel()
	i := install(t)
	var got []string
	for page, err := range client.Pages(func(token string) (*pawlv1.ListDecisionsResponse, error) {
		return i.ListDecisions(t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: i.id, PageSize: 1, PageToken: token})
	}) {
		must(t, err)
		got = append(got, page.GetDecisions()[0].GetName()+" "+page.GetDecisions()[0].GetLatest())
		i.shop.become(index("shop", "2.0.0"))
		i.round()
	}
	if !slices.Equal(got, []string{"cart 1.0.0", "shop 1.0.0"}) {
		t.Errorf("got %q", got)
	}
}
