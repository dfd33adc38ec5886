//go:build e2e

package chaos

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// fault is one thing that goes wrong while an update is on its way.
type fault struct {
	name string
	// begin sets it up, and returns what ends it once the update has landed. hit is called when it has struck.
	begin func(s *stage, random *rand.Rand, hit func()) (end func())
	// subject is what must be published for it to matter; "" for any.
	subject string
}

var faults = []fault{
	{name: "kill a scanner", begin: signalAny("scanner", syscall.SIGKILL)},
	{name: "kill a policy-engine", begin: signalAny("policy-engine", syscall.SIGKILL)},
	{name: "kill a git-committer", begin: signalAny("git-committer", syscall.SIGKILL)},
	{name: "kill a notifier", begin: signalAny("notifier", syscall.SIGKILL)},
	{name: "stop any replica gracefully", begin: signalAny("", syscall.SIGTERM)},
	{name: "pause any replica", begin: signalAny("", syscall.SIGSTOP)},
	{name: "kill the writer between its push and the acknowledgement", begin: killAfterPush},
	{name: "pause the writer until another has pushed", begin: pauseWriter},
	{name: "kill a NATS leader", begin: killLeader},
	{name: "git fails or hangs", begin: misbehave(func(s *stage) *world.Server { return s.remote.Server })},
	{name: "the chart repository fails or hangs", subject: "shop", begin: misbehave(func(s *stage) *world.Server { return s.charts.Server })},
	{name: "the registry fails or hangs", subject: "api", begin: misbehave(func(s *stage) *world.Server { return s.registry.Server })},
	{name: "Slack fails or hangs", begin: misbehave(func(s *stage) *world.Server { return s.slack.Server })},
}

// onRequest acts on the nth request that fits, in place of the server.
func onRequest(server *world.Server, nth int, fits func(*http.Request) bool, act world.Interceptor) (end func()) {
	var seen atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if fits(r) && int(seen.Add(1)) == nth {
			act(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	return func() { server.Intercept(nil) }
}

func anyRequest(*http.Request) bool { return true }

func isPush(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, world.PushSuffix) }

// signalAny strikes at one of the requests that git gets on the update's way, from the first read to the push.
func signalAny(service string, signal syscall.Signal) func(*stage, *rand.Rand, func()) func() {
	return func(s *stage, random *rand.Rand, hit func()) func() {
		name := fmt.Sprint(cmp.Or(service, services[random.IntN(len(services))]), "-", random.IntN(2))
		end := onRequest(s.remote.Server, 1+random.IntN(6), anyRequest, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			s.signal(name, signal)
			hit()
			next.ServeHTTP(w, r)
		})
		return func() {
			end()
			s.signal(name, syscall.SIGCONT)
		}
	}
}

func killAfterPush(s *stage, _ *rand.Rand, hit func()) func() {
	var once sync.Once
	s.remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		if next.ServeHTTP(reply, r); isPush(r) && strings.Contains(reply.Body.String(), "ok refs/heads/main") {
			once.Do(func() {
				writer, _, _ := r.BasicAuth()
				s.signal(writer, syscall.SIGKILL)
				hit()
			})
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	return func() { s.remote.Intercept(nil) }
}

// pauseWriter stops it with its push made and checked. That arrives only once it has lost its lease and its work has been done.
func pauseWriter(s *stage, _ *rand.Rand, hit func()) func() {
	wake, woken := make(chan struct{}), make(chan struct{})
	end := onRequest(s.remote.Server, 1, isPush, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		defer close(woken)
		writer, _, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		s.signal(writer, syscall.SIGSTOP)
		hit()
		<-wake
		s.signal(writer, syscall.SIGCONT)
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
	return func() {
		end()
		close(wake)
		<-woken
	}
}

func killLeader(s *stage, random *rand.Rand, hit func()) func() {
	streams := []string{"KV_pawl_state", "KV_pawl_leases", "KV_pawl_blobs", "KV_pawl_verdicts", "PAWL_JOBS", "PAWL_EVENTS"}
	leader := s.nats.KillLeader(streams[random.IntN(len(streams))])
	hit()
	return func() { s.nats.Start(leader) }
}

// misbehave fails the next few requests: with an error, with silence, or by dropping the reply to what it has carried out.
func misbehave(pick func(*stage) *world.Server) func(*stage, *rand.Rand, func()) func() {
	return func(s *stage, random *rand.Rand, hit func()) func() {
		kinds := []world.Interceptor{world.Answer(http.StatusBadGateway, ""), hang, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}}
		kind, first, count := kinds[random.IntN(len(kinds))], int32(1), int32(1+random.IntN(3))
		if pick(s) != s.slack.Server {
			first += int32(random.IntN(4))
		}
		var seen atomic.Int32
		pick(s).Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if n := seen.Add(1); n < first || n >= first+count {
				next.ServeHTTP(w, r)
				return
			}
			hit()
			kind(w, r, next)
		})
		return func() { pick(s).Intercept(nil) }
	}
}

// hang reads the body first, or the server would not notice the client leave.
func hang(w http.ResponseWriter, r *http.Request, next http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	world.Hang(w, r, next)
}
