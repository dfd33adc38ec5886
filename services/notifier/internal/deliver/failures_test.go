package deliver

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

// publishRounds publishes, for each chart, a round with one commit.
func (f *fixture) publishRounds(charts ...string) {
	for _, chart := range charts {
		f.publish(commitEvent(newCommit(chart, "prod")))
	}
}

func TestAnOutageLosesNothingAndItsBacklogIsRateLimited(t *testing.T) {
	f := newFixture(t, hookDestination, "{name: again, slack: {webhook: $HOOK}}")
	f.intercept(respondWith(http.StatusServiceUnavailable, ""))
	stop := f.start()
	charts := numberedNames("chart", 8)
	f.publishRounds(charts...)
	f.await("it shows as failing", func() bool { return f.status("hook").GetError() == "Slack answered 503" })
	stop()
	if f.status("hook").GetPending() != 8 {
		t.Errorf("got %v", f.status("hook"))
	}
	f.intercept(nil)
	f.start()
	f.awaitDelivery()
	for _, chart := range charts {
		if strings.Count(f.shown(webhookChannel), chart) != 2 {
			t.Errorf("%s is not announced once by each destination:\n%s", chart, f.shown(webhookChannel))
		}
	}
	all := f.slack.MessagesIn(webhookChannel)
	if took := all[len(all)-1].Time.Sub(all[0].Time); took < 13*time.Second {
		t.Errorf("%d messages were sent within %s", len(all), took)
	}
	if got := f.status("hook").GetError(); got != "" {
		t.Errorf("the destination still has the error %q", got)
	}
}

func TestRetryAfterOutlastsTheProcess(t *testing.T) {
	f := newFixture(t, botDestination)
	f.intercept(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		http.Error(w, `{"ok": false, "error": "ratelimited"}`, http.StatusTooManyRequests)
	})
	stop := f.start()
	f.publishRounds("shop")
	f.awaitWithStep(0, "Slack has refused", func() bool {
		return f.status("bot").GetError() == "Slack answered 429 ratelimited"
	})
	stop()
	f.intercept(nil)
	f.start()
	if got := f.destinations[0].Test(t.Context()).GetError(); !strings.Contains(got, "another 30s") {
		t.Errorf("a test message during the wait gave %q", got)
	}
	f.awaitWithStep(0, "it waits or sends", func() bool { return f.hasTimer() || f.shown("ops") != "" })
	f.awaitDelivery()
	f.expectMessages("ops", "shop")
	if f.slack.MessagesIn("ops")[0].Time.Sub(monday) < 30*time.Second {
		t.Errorf("sent at %s", f.slack.MessagesIn("ops")[0].Time)
	}
}

func TestADeadDestinationHoldsUpNoOther(t *testing.T) {
	f := newFixture(t,
		"{name: silent, webhook: {url: $SERVER/silent, secret: s}}",
		"{name: uninvited, slack: {$BOT, channel: '"+fakeslack.PrivateChannel+"'}}",
		hookDestination,
	)
	f.intercept(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/silent" {
			<-t.Context().Done()
		} else {
			f.slack.ServeHTTP(w, request)
		}
	})
	f.start()
	f.publishRounds("shop", "cart")
	f.awaitDelivery("hook")
	f.expectMessages(webhookChannel, "shop", "cart")
	f.await("it says what to do", func() bool {
		return f.status("uninvited").GetError() == "Slack answered not_in_channel; invite the app to the channel"
	})
	for _, name := range []string{"silent", "uninvited"} {
		if got := f.status(name); got.GetPending() != 2 {
			t.Errorf("got %v, want 2 pending events", got)
		}
	}
}

func TestAMessageIsSkippedOnlyIfItCausedTheRefusal(t *testing.T) {
	const endpoint = "{name: endpoint, webhook: {url: $HOOK, secret: s}}"
	for _, c := range []struct {
		destination string
		status      int
		body        string
		isFinal     bool
	}{
		{hookDestination, 400, "invalid_payload", true},
		{hookDestination, 400, "some_new_code", true},
		{botDestination, 200, `{"ok": false, "error": "invalid_blocks"}`, true},
		{endpoint, 422, "", true},
		{hookDestination, 404, "no_service", false},
		{hookDestination, 410, "channel_is_archived", false},
		{hookDestination, 400, "user_not_found", false},
		{hookDestination, 400, "<h1>Bad request</h1>", false},
		{hookDestination, 200, "<html>Sign in</html>", false},
		{hookDestination, 302, "", false},
		{botDestination, 200, `{"ok": false, "error": "token_revoked"}`, false},
		{botDestination, 200, "ok", false},
		{endpoint, 401, "", false},
	} {
		t.Run(fmt.Sprint(c.status, c.body), func(t *testing.T) {
			f := newFixture(t, c.destination)
			f.intercept(respondWith(c.status, c.body))
			f.start()
			name := f.destinations[0].Name()
			f.publishRounds("shop")
			f.awaitWithStep(0, "it is refused", func() bool { return f.status(name).GetError() != "" })
			f.intercept(respondWith(http.StatusOK, `{"ok": true, "ts": "1.1"}`))
			f.publishRounds("cart")
			f.awaitDelivery()
			got := f.status(name)
			const reason = "the committed event of 2025-01-06T07:00:00Z: "
			isSkipped := got.GetPassedOver() == 1 && strings.HasPrefix(got.GetPassedOverReason(), reason)
			if isSkipped != c.isFinal || got.GetError() != "" {
				t.Errorf("got %v", got)
			}
		})
	}
}

// panickingChannel panics on an event about the chart named "poison".
type panickingChannel struct{ channel }

func (p panickingChannel) SendEvents(ctx context.Context, events []*pawlv1.Event, send post.Sender) error {
	if slices.ContainsFunc(events, func(e *pawlv1.Event) bool { return e.GetCommits()[0].GetName() == "poison" }) {
		panic("poisoned")
	}
	return p.channel.SendEvents(ctx, events, send)
}

func TestADamagedOrPoisonEventIsSkippedAlone(t *testing.T) {
	f := newFixture(t, hookDestination)
	_, err := f.conn.Request("pawl.events.committed.r1", []byte{0xff}, time.Minute)
	must(t, err)
	f.publish(patchEvent("shop", "prod"), patchEvent("poison", "prod"), patchEvent("cart", "prod"))
	f.start(func(d *Destination) { d.channel = panickingChannel{d.channel} })
	f.awaitDelivery()
	f.expectMessages(webhookChannel, "shop", "cart")
	got := f.status("hook")
	if got.GetPassedOver() != 2 || !strings.HasSuffix(got.GetPassedOverReason(), "a bug in Pawl: poisoned") {
		t.Errorf("got %v", got)
	}
}

func TestSecretsAreInNoErrorOrLog(t *testing.T) {
	for name, echo := range map[string]http.HandlerFunc{
		"in a page": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"error": "%s %s"}`, r.URL, r.Header.Get("Authorization")), http.StatusNotFound)
		},
		"instead of HTTP": func(w http.ResponseWriter, r *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
				_, _ = fmt.Fprintf(conn, "%s%s\r\n\r\n", r.URL, token)
				_ = conn.Close()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			const endpoint = "{name: endpoint, webhook: {url: '$SERVER/in?key=url-secret', secret: s}}"
			f := newFixture(t, hookDestination, botDestination, endpoint)
			f.intercept(echo)
			f.start()
			f.publishRounds("shop")
			for _, d := range f.destinations {
				f.await("it has logged a failure", func() bool {
					return strings.Contains(f.logged(), "destination="+d.Name())
				})
				if output := f.status(d.Name()).GetError() + f.logged(); strings.Contains(output, "-secret") {
					t.Errorf("got %s", output)
				}
			}
		})
	}
}
