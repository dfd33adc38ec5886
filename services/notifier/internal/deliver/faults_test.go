package deliver

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/notifier/internal/post"
)

func (r *rig) publishRounds(charts ...string) {
	r.publish(lists.Map(charts, func(chart string) *pawlv1.Event { return committed(commit(chart, "prod")) })...)
}

func TestAnOutageLosesNothingAndItsBacklogKeepsThePace(t *testing.T) {
	r := newRig(t, hook, "{name: again, slack: {webhook: $HOOK}}")
	r.intercept(answer(http.StatusServiceUnavailable, ""))
	stop := r.start()
	charts := numbered("chart", 8)
	r.publishRounds(charts...)
	r.await("it shows as failing", func() bool { return r.status("hook").GetError() == "Slack answered 503" })
	stop()
	if r.status("hook").GetPending() != 8 {
		t.Errorf("got %v", r.status("hook"))
	}
	r.intercept(nil)
	r.start()
	r.settle()
	for _, chart := range charts {
		if strings.Count(r.shown(hooked), chart) != 2 {
			t.Errorf("%s is not told of once by each:\n%s", chart, r.shown(hooked))
		}
	}
	if all := r.slack.In(hooked); all[len(all)-1].Time.Sub(all[0].Time) < 13*time.Second || r.status("hook").GetError() != "" {
		t.Errorf("from %s to %s, leaving %v", all[0].Time, all[len(all)-1].Time, r.status("hook"))
	}
}

func TestRetryAfterOutlastsTheProcess(t *testing.T) {
	r := newRig(t, bot)
	r.intercept(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		http.Error(w, `{"ok": false, "error": "ratelimited"}`, http.StatusTooManyRequests)
	})
	stop := r.start()
	r.publishRounds("shop")
	r.awaitWhile(0, "Slack has refused", func() bool { return r.status("bot").GetError() == "Slack answered 429 ratelimited" })
	stop()
	r.intercept(nil)
	r.start()
	if got := r.destinations[0].Test(t.Context()).GetError(); !strings.Contains(got, "another 30s") {
		t.Errorf("a test meanwhile: %q", got)
	}
	r.awaitWhile(0, "it waits or sends", func() bool { return r.isWaiting() || r.shown("ops") != "" })
	r.settle()
	r.expect("ops", "shop")
	if r.slack.In("ops")[0].Time.Sub(monday) < 30*time.Second {
		t.Errorf("sent at %s", r.slack.In("ops")[0].Time)
	}
}

func TestADeadDestinationHoldsUpNoOther(t *testing.T) {
	r := newRig(t, "{name: silent, webhook: {url: $SERVER/silent, secret: s}}", "{name: uninvited, slack: {$BOT, channel: '"+fakeslack.Private+"'}}", hook)
	r.intercept(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/silent" {
			<-t.Context().Done()
		} else {
			r.slack.ServeHTTP(w, request)
		}
	})
	r.start()
	r.publishRounds("shop", "cart")
	r.settle("hook")
	r.expect(hooked, "shop", "cart")
	r.await("it says what to do", func() bool {
		return r.status("uninvited").GetError() == "Slack answered not_in_channel; invite the app to the channel"
	})
	if silent, uninvited := r.status("silent"), r.status("uninvited"); silent.GetPending() != 2 || uninvited.GetPending() != 2 {
		t.Errorf("got %v and %v", silent, uninvited)
	}
}

func TestOnlyAMessageThatIsAtFaultIsPassedOver(t *testing.T) {
	const endpoint = "{name: endpoint, webhook: {url: $HOOK, secret: s}}"
	for _, c := range []struct {
		destination string
		status      int
		body        string
		isFinal     bool
	}{
		{hook, 400, "invalid_payload", true}, {hook, 400, "some_new_code", true}, {bot, 200, `{"ok": false, "error": "invalid_blocks"}`, true}, {endpoint, 422, "", true},
		{hook, 404, "no_service", false}, {hook, 410, "channel_is_archived", false}, {hook, 400, "user_not_found", false},
		{hook, 400, "<h1>Bad request</h1>", false}, {hook, 200, "<html>Sign in</html>", false}, {hook, 302, "", false},
		{bot, 200, `{"ok": false, "error": "token_revoked"}`, false}, {bot, 200, "ok", false}, {endpoint, 401, "", false},
	} {
		t.Run(fmt.Sprint(c.status, c.body), func(t *testing.T) {
			r := newRig(t, c.destination)
			r.intercept(answer(c.status, c.body))
			r.start()
			name := r.destinations[0].Name()
			r.publishRounds("shop")
			r.awaitWhile(0, "it is refused", func() bool { return r.status(name).GetError() != "" })
			r.intercept(answer(http.StatusOK, `{"ok": true, "ts": "1.1"}`))
			r.publishRounds("cart")
			r.settle()
			got := r.status(name)
			isPassedOver := got.GetPassedOver() == 1 && strings.HasPrefix(got.GetPassedOverReason(), "the committed event of 2025-01-06T07:00:00Z: ")
			if isPassedOver != c.isFinal || got.GetError() != "" {
				t.Errorf("got %v", got)
			}
		})
	}
}

// brittle panics on a chart named poison.
type brittle struct{ outlet }

func (b brittle) Announce(ctx context.Context, events []*pawlv1.Event, send post.Courier) error {
	if slices.ContainsFunc(events, func(e *pawlv1.Event) bool { return e.GetCommits()[0].GetName() == "poison" }) {
		panic("poisoned")
	}
	return b.outlet.Announce(ctx, events, send)
}

func TestADamagedOrPoisonEventIsPassedOverAlone(t *testing.T) {
	r := newRig(t, hook)
	_, err := r.conn.Request("pawl.events.committed.r1", []byte{0xff}, time.Minute)
	must(t, err)
	r.publish(patched("shop", "prod"), patched("poison", "prod"), patched("cart", "prod"))
	r.start(func(d *Destination) { d.outlet = brittle{d.outlet} })
	r.settle()
	r.expect(hooked, "shop", "cart")
	if got := r.status("hook"); got.GetPassedOver() != 2 || !strings.HasSuffix(got.GetPassedOverReason(), "a bug in Pawl: poisoned") {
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
				_, _ = fmt.Fprintf(conn, "%s%s\r\n\r\n", r.URL, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
				_ = conn.Close()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, hook, bot, "{name: endpoint, webhook: {url: '$SERVER/in?key=url-secret', secret: s}}")
			r.intercept(echo)
			r.start()
			r.publishRounds("shop")
			for _, d := range r.destinations {
				r.await("it has logged a failure", func() bool { return strings.Contains(r.logged(), "destination="+d.Name()) })
				if said := r.status(d.Name()).GetError() + r.logged(); strings.Contains(said, "-secret") {
					t.Errorf("got %s", said)
				}
			}
		})
	}
}
