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
	i := launchShopAndCart(t)
	cartMayAnswer := make(chan struct{})
	i.shop.setHandler(serveIndex("shop", "1.1.0"))
	i.cart.setHandler(func(w http.ResponseWriter, r *http.Request) {
		<-cartMayAnswer
		serveIndex("cart", "1.2.0")(w, r)
	})
	generation := i.startNextScan()
	i.await("shop is scanned", func() bool { return i.sourceHead(i.shop).GetSweep() >= generation })
	i.expectCommits()
	i.clock.Advance(10 * time.Second)
	if round := i.awaitRound(generation).GetRound(); round.GetLateSources() != 1 {
		t.Errorf("round = %v", round)
	}
	i.expectCommits("Update shop chart to 1.1.0")
	close(cartMayAnswer)
	i.await("cart is committed", func() bool { return strings.Contains(i.git("log", "-1", "--format=%s"), "cart") })
	i.expectCommits("Update shop chart to 1.1.0", "Update cart chart to 1.2.0")
}

func TestFailingSourceIsBackedOffFromAndKeepsItsVersions(t *testing.T) {
	t.Parallel()
	i := launchShopAndCart(t)
	i.cart.setHandler(http.NotFound)
	var requestMinutes []int
	for minute := 1; minute <= 8; minute++ {
		before := i.cart.requests.Load()
		generation := i.startNextScan()
		i.await("both sources are scanned or skipped", func() bool {
			return i.sourceHead(i.cart).GetSweep() >= generation && i.sourceHead(i.shop).GetSweep() >= generation
		})
		if i.cart.requests.Load() > before {
			requestMinutes = append(requestMinutes, minute)
		}
	}
	if !slices.Equal(requestMinutes, []int{1, 2, 4, 8}) || i.shop.requests.Load() != 9 {
		t.Errorf("cart was asked in minutes %v, and shop %d times", requestMinutes, i.shop.requests.Load())
	}
	cartID := i.sourceHead(i.cart).GetSource().GetId()
	known, err := i.ListVersions(t.Context(), &pawlv1.ListVersionsRequest{SourceId: cartID, Chart: "cart"})
	if len(known.GetVersions()) != 1 {
		t.Errorf("known versions: %v, %v", known, err)
	}

	// A scan that is requested through the API does not wait for the back-off.
	i.cart.setHandler(serveIndex("cart", "1.1.0"))
	scan, err := i.Scan(t.Context(), &pawlv1.ScanRequest{Sources: []string{"cart"}})
	must(t, err)
	i.awaitRound(scan.GetSweep())
	i.expectCommits("Update cart chart to 1.1.0")
}

func TestSourceThatFlapsMakesOneCommit(t *testing.T) {
	t.Parallel()
	i := launchShopAndCart(t)
	for _, version := range []string{"1.3.0", "1.2.0", "1.3.0", "1.2.0"} {
		i.shop.setHandler(serveIndex("shop", version))
		i.runNextRound()
	}
	i.expectCommits("Update shop chart to 1.3.0")
	i.drainSlack()
	if i.slack.requests.Load() != 1 {
		t.Errorf("Slack got %d messages, want 1", i.slack.requests.Load())
	}
}

func TestRejectedPushIsNotifiedOnceAndRetriedWithBackOff(t *testing.T) {
	t.Parallel()
	i := launchShopAndCart(t)
	hook := filepath.Join(i.gitDir, "hooks", "pre-receive")
	must(t, os.MkdirAll(filepath.Dir(hook), 0o700))
	const script = "#!/bin/sh\necho main is protected >&2\nexit 1\n"
	must(t, os.WriteFile(hook, []byte(script), 0o700)) //nolint:gosec // a hook must be executable
	i.shop.setHandler(serveIndex("shop", "1.1.0"))
	var attempts []int32
	for range 7 {
		outcome := i.runNextRound().GetOutcome()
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
		i.runNextRound()
	}
	i.expectCommits("Update shop chart to 1.1.0")
}

func TestSlackRetryAfterIsRespected(t *testing.T) {
	t.Parallel()
	i := launchShopAndCart(t)
	i.slack.setHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	i.shop.setHandler(serveIndex("shop", "1.1.0"))
	i.runNextRound()
	i.await("Slack has refused", func() bool { return i.slack.requests.Load() == 1 })
	refused := i.clock.Now()
	sent := make(chan time.Time, 1)
	i.slack.setHandler(func(http.ResponseWriter, *http.Request) { sent <- i.clock.Now() })
	i.await("the message is sent again", func() bool {
		i.clock.Advance(time.Second)
		return len(sent) > 0
	})
	sentAt := <-sent
	waited := sentAt.Sub(refused)
	state := i.drainSlack()
	if waited < 30*time.Second || state.GetPending() != 0 {
		t.Errorf("sent again after %s, leaving %v", waited, state)
	}
}

func TestAllPagesOfDecisionsComeFromOneRound(t *testing.T) {
	t.Parallel()
	i := launchShopAndCart(t)
	var got []string
	listDecisions := func(token string) (*pawlv1.ListDecisionsResponse, error) {
		request := &pawlv1.ListDecisionsRequest{RepositoryId: i.repositoryID, PageSize: 1, PageToken: token}
		return i.ListDecisions(t.Context(), request)
	}
	for page, err := range client.Pages(listDecisions) {
		must(t, err)
		got = append(got, page.GetDecisions()[0].GetName()+" "+page.GetDecisions()[0].GetLatest())
		i.shop.setHandler(serveIndex("shop", "2.0.0"))
		i.runNextRound()
	}
	if !slices.Equal(got, []string{"cart 1.0.0", "shop 1.0.0"}) {
		t.Errorf("got %q", got)
	}
}
