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
	// run, in place of begin, is a fault with steps of its own. It returns once Pawl has got over it.
	run func(s *stage, random *rand.Rand)
}

var faults = []fault{
	{name: "kill a scanner", begin: signalAny("scanner", syscall.SIGKILL)},
	{name: "kill a policy-engine", begin: signalAny("policy-engine", syscall.SIGKILL)},
	{name: "kill a git-committer", begin: signalAny("git-committer", syscall.SIGKILL)},
	{name: "kill a notifier", begin: signalAny("notifier", syscall.SIGKILL)},
	{name: "stop any replica gracefully", begin: signalAny("", syscall.SIGTERM)},
	{name: "pause any replica", begin: signalAny("", syscall.SIGSTOP)},
	{name: "kill the writer between its push and the acknowledgement", begin: killAfterPush},
	{name: "pause the writer until another has pushed", subject: "cart", begin: pauseWriter},
	{name: "kill a NATS leader", begin: killLeader},
	{name: "git fails or hangs", begin: misbehave(func(s *stage) *world.Server { return s.remote.Server }, anyRequest, false)},
	{name: "a push fails or hangs", begin: misbehave(func(s *stage) *world.Server { return s.remote.Server }, isPush, true)},
	{name: "the chart repository fails or hangs", subject: "shop", begin: misbehave(func(s *stage) *world.Server { return s.charts.Server }, anyRequest, false)},
	{name: "the registry fails or hangs", subject: "api", begin: misbehave(func(s *stage) *world.Server { return s.registry.Server }, anyRequest, false)},
	{name: "Slack fails or hangs", begin: misbehave(func(s *stage) *world.Server { return s.slack.Server }, anyRequest, true)},
	{name: "cut the chart index", subject: "shop", begin: cutIndex},
	{name: "prune a running version's archive", run: pruneArchive},
	{name: "revert over several versions", run: revertSeveral},
	{name: "damage the store", run: damageStore},
	{name: "fill the disk", run: fillDisk},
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

// atAnyMoment strikes once on the update's way: at one of git's first requests, before or after git has taken the push, or as Slack is told.
func atAnyMoment(s *stage, random *rand.Rand, strike func(*http.Request)) (end func()) {
	before := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		strike(r)
		next.ServeHTTP(w, r)
	}
	switch random.IntN(4) {
	case 0:
		return onRequest(s.remote.Server, 1+random.IntN(6), anyRequest, before)
	case 1:
		return onRequest(s.remote.Server, 1, isPush, before)
	case 2:
		return onRequest(s.remote.Server, 1, isPush, beforeReply(func(r *http.Request, _ string) { strike(r) }))
	}
	return onRequest(s.slack.Server, 1, anyRequest, before)
}

// beforeReply acts once a request has been carried out.
func beforeReply(act func(r *http.Request, reply string)) world.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		act(r, reply.Body.String())
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

// signalAny takes the replica that has made the request, if that is one of the service's.
func signalAny(service string, signal syscall.Signal) func(*stage, *rand.Rand, func()) func() {
	return func(s *stage, random *rand.Rand, hit func()) func() {
		service := cmp.Or(service, services[random.IntN(len(services))])
		name := fmt.Sprint(service, "-", random.IntN(2))
		end := atAnyMoment(s, random, func(r *http.Request) {
			if caller, _, _ := r.BasicAuth(); strings.HasPrefix(caller, service) {
				name = caller
			}
			s.signal(name, signal)
			hit()
		})
		return func() {
			end()
			s.signal(name, syscall.SIGCONT)
		}
	}
}

func killAfterPush(s *stage, _ *rand.Rand, hit func()) func() {
	var once sync.Once
	s.remote.Intercept(beforeReply(func(r *http.Request, reply string) {
		if isPush(r) && strings.Contains(reply, "ok refs/heads/main") {
			once.Do(func() {
				writer, _, _ := r.BasicAuth()
				s.signal(writer, syscall.SIGKILL)
				hit()
			})
		}
	}))
	return func() { s.remote.Intercept(nil) }
}

// pauseWriter stops it with its push made and checked. That arrives only once it has lost its lease, and git has a newer version still.
func pauseWriter(s *stage, _ *rand.Rand, hit func()) func() {
	wake := make(chan struct{})
	woken := make(chan struct{})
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
		defer func() { close(wake); <-woken }()
		newer := s.publish("cart")
		s.await("a newer version has landed behind the paused writer's", func() bool { return s.hasLanded("cart", newer) })
	}
}

func killLeader(s *stage, random *rand.Rand, hit func()) func() {
	streams := []string{"KV_pawl_state", "KV_pawl_leases", "KV_pawl_blobs", "KV_pawl_verdicts", "PAWL_JOBS", "PAWL_EVENTS"}
	stream := streams[random.IntN(len(streams))]
	killed := make(chan int, 1)
	end := atAnyMoment(s, random, func(*http.Request) {
		killed <- s.nats.KillLeader(stream)
		hit()
	})
	return func() {
		end()
		s.nats.Start(<-killed)
	}
}

// misbehave fails the next few requests: with an error, with silence, or by dropping the reply to what it has carried out.
// isOnce is for a request that an update makes only one of.
func misbehave(pick func(*stage) *world.Server, fits func(*http.Request) bool, isOnce bool) func(*stage, *rand.Rand, func()) func() {
	return func(s *stage, random *rand.Rand, hit func()) func() {
		kinds := []world.Interceptor{world.Answer(http.StatusBadGateway, ""), hang, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}}
		kind := kinds[random.IntN(len(kinds))]
		first := int32(1)
		count := int32(1 + random.IntN(3))
		if !isOnce {
			first += int32(random.IntN(4))
		}
		var seen atomic.Int32
		server := pick(s)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if fits(r) {
				if n := seen.Add(1); first <= n && n < first+count {
					hit()
					kind(w, r, next)
					return
				}
			}
			next.ServeHTTP(w, r)
		})
		return func() { server.Intercept(nil) }
	}
}

// hang reads the body first, or the server would not notice the client leave.
func hang(w http.ResponseWriter, r *http.Request, next http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	world.Hang(w, r, next)
}
