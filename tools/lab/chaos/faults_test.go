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

// fault is one thing that goes wrong while an update is in progress. It has either begin or run.
type fault struct {
	name  string
	begin beginFunc
	// subject is the chart or image that must be published for the fault to matter. If it is empty, any will do.
	subject string
	// run carries out a fault that has steps of its own. It returns once Pawl has recovered.
	run func(h *harness, random *rand.Rand)
}

// beginFunc sets up a fault, which calls hit when it occurs. The caller calls end once the update has landed.
type beginFunc func(h *harness, random *rand.Rand, hit func()) (end func())

// anyService makes signalReplica choose a service at random.
const anyService = ""

var faults = []fault{
	{name: "kill a scanner", begin: signalReplica("scanner", syscall.SIGKILL)},
	{name: "kill a policy-engine", begin: signalReplica("policy-engine", syscall.SIGKILL)},
	{name: "kill a git-committer", begin: signalReplica("git-committer", syscall.SIGKILL)},
	{name: "kill a notifier", begin: signalReplica("notifier", syscall.SIGKILL)},
	{name: "stop any replica gracefully", begin: signalReplica(anyService, syscall.SIGTERM)},
	{name: "pause any replica", begin: signalReplica(anyService, syscall.SIGSTOP)},
	{name: "kill the writer between its push and the acknowledgement", begin: killAfterPush},
	{name: "pause the writer until another has pushed", subject: "cart", begin: pauseWriter},
	{name: "kill a NATS leader", begin: killLeader},
	{name: "git fails or hangs", begin: failRequests(gitServer, anyRequest, fromRandomRequest)},
	{name: "a push fails or hangs", begin: failRequests(gitServer, isPush, fromFirstRequest)},
	{
		name:    "the chart repository fails or hangs",
		subject: "shop",
		begin:   failRequests(chartServer, anyRequest, fromRandomRequest),
	},
	{
		name:    "the registry fails or hangs",
		subject: "api",
		begin:   failRequests(registryServer, anyRequest, fromRandomRequest),
	},
	{name: "Slack fails or hangs", begin: failRequests(slackServer, anyRequest, fromFirstRequest)},
	{name: "cut the chart index", subject: "shop", begin: truncateIndex},
	{name: "prune a running version's archive", run: pruneArchive},
	{name: "revert over several versions", run: revertSeveral},
	{name: "damage the store", run: damageStore},
	{name: "fill the disk", run: fillDisk},
}

func gitServer(h *harness) *world.Server      { return h.remote.Server }
func chartServer(h *harness) *world.Server    { return h.charts.Server }
func registryServer(h *harness) *world.Server { return h.registry.Server }
func slackServer(h *harness) *world.Server    { return h.slack.Server }

func noFault(_ *harness, _ *rand.Rand, hit func()) func() {
	hit()
	return func() {}
}

// onRequest lets act handle the nth matching request in place of the server.
func onRequest(server *world.Server, nth int, matches func(*http.Request) bool, act world.Interceptor) (end func()) {
	var seen atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) && int(seen.Add(1)) == nth {
			act(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	return func() { server.Intercept(nil) }
}

func anyRequest(*http.Request) bool { return true }

func isPush(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, world.PushSuffix) }

// atAnyMoment calls strike once, at a random point of an update: at one of the first requests to git, just before or
// after git accepts the push, or when Slack is notified.
func atAnyMoment(h *harness, random *rand.Rand, strike func(*http.Request)) (end func()) {
	before := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		strike(r)
		next.ServeHTTP(w, r)
	}
	switch random.IntN(4) {
	case 0:
		return onRequest(h.remote.Server, 1+random.IntN(6), anyRequest, before)
	case 1:
		return onRequest(h.remote.Server, 1, isPush, before)
	case 2:
		return onRequest(h.remote.Server, 1, isPush, beforeReply(func(r *http.Request, _ string) { strike(r) }))
	}
	return onRequest(h.slack.Server, 1, anyRequest, before)
}

// beforeReply calls act after the server has carried out a request, and before the client gets the reply.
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

// signalReplica sends a signal to a replica of a service, at a random point of an update. If the request at that
// point comes from a replica of the service, that replica gets the signal.
func signalReplica(service string, signal syscall.Signal) beginFunc {
	return func(h *harness, random *rand.Rand, hit func()) func() {
		service := cmp.Or(service, services[random.IntN(len(services))])
		name := fmt.Sprint(service, "-", random.IntN(2))
		end := atAnyMoment(h, random, func(r *http.Request) {
			if caller, _, _ := r.BasicAuth(); strings.HasPrefix(caller, service) {
				name = caller
			}
			h.signal(name, signal)
			hit()
		})
		return func() {
			end()
			h.signal(name, syscall.SIGCONT)
		}
	}
}

// killAfterPush kills the git-committer whose push git has accepted, before the git-committer gets the reply.
func killAfterPush(h *harness, _ *rand.Rand, hit func()) func() {
	var once sync.Once
	h.remote.Intercept(beforeReply(func(r *http.Request, reply string) {
		if isPush(r) && strings.Contains(reply, "ok refs/heads/main") {
			once.Do(func() {
				writer, _, _ := r.BasicAuth()
				h.signal(writer, syscall.SIGKILL)
				hit()
			})
		}
	}))
	return func() { h.remote.Intercept(nil) }
}

// pauseWriter pauses a git-committer that has checked its preconditions and sent its push, and holds that push back.
// The push reaches git only after the git-committer has lost its lease and a still newer version has landed.
func pauseWriter(h *harness, _ *rand.Rand, hit func()) func() {
	wake := make(chan struct{})
	woken := make(chan struct{})
	end := onRequest(h.remote.Server, 1, isPush, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		defer close(woken)
		writer, _, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		h.signal(writer, syscall.SIGSTOP)
		hit()
		<-wake
		h.signal(writer, syscall.SIGCONT)
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
	return func() {
		end()
		defer func() {
			close(wake)
			<-woken
		}()
		newer := h.publish("cart")
		h.await("a newer version has landed behind the paused writer's", func() bool {
			return h.hasLanded("cart", newer)
		})
	}
}

func killLeader(h *harness, random *rand.Rand, hit func()) func() {
	streams := []string{
		"KV_pawl_state", "KV_pawl_leases", "KV_pawl_blobs", "KV_pawl_verdicts", "PAWL_JOBS", "PAWL_EVENTS",
	}
	stream := streams[random.IntN(len(streams))]
	killed := make(chan int, 1)
	end := atAnyMoment(h, random, func(*http.Request) {
		killed <- h.nats.KillLeader(stream)
		hit()
	})
	return func() {
		end()
		h.nats.Start(<-killed)
	}
}

// failureStart says at which matching request a server starts to fail.
type failureStart int

const (
	// fromFirstRequest is for a request that an update makes only once.
	fromFirstRequest failureStart = iota
	// fromRandomRequest starts at one of the first four requests.
	fromRandomRequest
)

// failRequests makes a server fail a few matching requests in a row: with an error, by hanging, or by dropping the
// reply to a request that it has carried out.
func failRequests(pick func(*harness) *world.Server, matches func(*http.Request) bool, start failureStart) beginFunc {
	return func(h *harness, random *rand.Rand, hit func()) func() {
		kinds := []world.Interceptor{world.Answer(http.StatusBadGateway, ""), hang, dropReply}
		kind := kinds[random.IntN(len(kinds))]
		first := int32(1)
		count := int32(1 + random.IntN(3))
		if start == fromRandomRequest {
			first += int32(random.IntN(4))
		}
		var seen atomic.Int32
		server := pick(h)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if matches(r) {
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

// dropReply carries out a request, and closes the connection without replying.
func dropReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// hang never answers. It reads the body first, because otherwise the server would not notice the client disconnect.
func hang(w http.ResponseWriter, r *http.Request, next http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	world.Hang(w, r, next)
}
