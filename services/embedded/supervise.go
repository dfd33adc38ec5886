package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/pawl-dev/pawl/services/internal/diskspace"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// maxRestartDelay is the longest delay before a restart. An instance that runs for longer than this resets the delay.
const maxRestartDelay = time.Minute

func nextRestartDelay(delay time.Duration) time.Duration {
	return min(2*delay+time.Second, maxRestartDelay)
}

// supervise keeps the services running until ctx ends or a service fails. After a failed write, NATS accepts no more
// writes until it is restarted, so an instance that has a store error is replaced as a whole.
func (h *host) supervise(ctx context.Context, current *instance) error {
	var delay time.Duration
	for {
		startedAt := time.Now()
		<-current.stopping
		isInterrupted := current.storeError() != nil && ctx.Err() == nil
		if !isInterrupted {
			err := current.close()
			if err == nil || !h.keepsStateOnDisk || ctx.Err() != nil {
				return err
			}
			diskErr := diskspace.CheckRoom(h.dataDir)
			if diskErr == nil {
				return err
			}
			// The service failed because the disk is full, so treat its failure as a store error.
			current.interrupt(diskErr)
		}
		if time.Since(startedAt) > maxRestartDelay {
			delay = 0
		}
		next, err := h.restart(ctx, current, delay)
		if next == nil {
			return err
		}
		current = next
		delay = nextRestartDelay(delay)
	}
}

// restart closes an interrupted instance, waits for the delay and until the disk has room, and starts a new instance.
// If ctx ends first, it returns no instance and no error.
func (h *host) restart(ctx context.Context, interrupted *instance, delay time.Duration) (*instance, error) {
	storeErr := interrupted.storeError()
	h.log.Error("the services are paused, and start again by themselves", "error", storeErr)
	for {
		stopServing, err := h.serveOutage(ctx, storeErr)
		_ = interrupted.close() // storeErr is the cause of any error from close
		if err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
		diskspace.AwaitRoom(ctx, h.dataDir)
		stopServing()
		if ctx.Err() != nil {
			return nil, nil
		}

		next, err := startInstance(ctx, h)
		switch {
		case err == nil:
			h.log.Info("the services are running again")
			return next, nil
		case ctx.Err() != nil:
			return nil, nil
		case !h.mayBeCausedByDisk(err):
			return nil, err
		}
		delay = nextRestartDelay(delay)
	}
}

func (h *host) mayBeCausedByDisk(err error) bool {
	return isDiskError(err) || diskspace.IsFull(err) || diskspace.CheckRoom(h.dataDir) != nil
}

func isDiskError(err error) bool {
	_, ok := errors.AsType[*diskspace.Error](err)
	return ok
}

// serveOutage answers on the ports while the services are paused. Health checks and metrics still work, and every other
// request fails with the cause of the outage.
func (h *host) serveOutage(ctx context.Context, cause error) (stop func(), _ error) {
	exporters, err := h.startTelemetry(ctx)
	if err != nil {
		return nil, err
	}
	// Create every service's scope, so that each service still has metrics. The last scope is the notifier's.
	var scope telemetry.Scope
	for _, service := range services {
		scope = exporters.For(string(service.name))
	}
	isDiskFull := isDiskError(cause)
	scope.Observe(telemetry.DiskFull, func(_ context.Context, report telemetry.Report) {
		report(telemetry.BoolValue(isDiskFull))
	})
	if isDiskFull {
		cause = fmt.Errorf("%w; Pawl resumes by itself once the disk has room", cause)
	}

	ctx, cancel := context.WithCancel(ctx)
	var servers errgroup.Group
	servers.Go(func() error { return h.serveOutageAPI(ctx, scope, cause) })
	if h.httpPort != nil {
		servers.Go(func() error { return h.serveOutageHTTP(ctx, exporters, cause) })
	}
	return func() {
		cancel()
		_ = servers.Wait() // a port's listener fails only because it is closed
		exporters.Close()
	}, nil
}

func (h *host) serveOutageAPI(ctx context.Context, scope telemetry.Scope, cause error) error {
	outage, beginOutage := context.WithCancelCause(context.Background())
	beginOutage(cause)
	env := server.Env{
		Config:     h.config,
		Mode:       h.mode,
		Clock:      h.clock,
		Log:        h.log,
		Authorizer: h.authorizer,
		Telemetry:  scope,
		Listeners:  h.newAPIListeners(),
		Started:    func() {},
		Outage:     outage,
	}
	failEveryCall := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return cause })
	return env.Serve(ctx, env.NewServer(failEveryCall))
}

func (h *host) serveOutageHTTP(ctx context.Context, exporters *telemetry.Process, cause error) error {
	alreadyStarted := make(chan struct{})
	close(alreadyStarted)
	httpServer := server.HTTPServer{
		Authorizer: h.authorizer,
		Telemetry:  exporters,
		Routes:     http.NewServeMux(),
		Started:    alreadyStarted,
		CheckReady: func() error { return cause },
	}
	httpServer.Routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, cause.Error(), http.StatusServiceUnavailable)
	})
	return httpServer.Serve(ctx, h.httpPort.newListener())
}
