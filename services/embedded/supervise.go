package embedded

import (
	"cmp"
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

// maxRestartDelay bounds the delay before a restart, which doubles while runs keep being interrupted.
const maxRestartDelay = time.Minute

// supervise keeps the services running until ctx ends or one of them fails. After a failed write NATS takes no more
// until it starts again, so a run that meets a fault of the store is replaced as a whole.
func (s *setup) supervise(ctx context.Context, current *run) error {
	var delay time.Duration
	for {
		began := time.Now()
		<-current.stopping
		if current.fault() == nil || ctx.Err() != nil {
			err := current.close()
			if err == nil || s.options.Once || ctx.Err() != nil || diskspace.CheckRoom(s.options.DataDir) == nil {
				return err
			}
			current.interrupt(cmp.Or(diskspace.CheckRoom(s.options.DataDir), err)) // the service failed for lack of room
		}
		if time.Since(began) > maxRestartDelay {
			delay = 0
		}
		next, err := s.restart(ctx, current, delay)
		if next == nil {
			return err
		}
		current = next
		delay = min(2*delay+time.Second, maxRestartDelay)
	}
}

// restart waits until the disk has room, and starts another run. It returns nil and no error if ctx ends first.
func (s *setup) restart(ctx context.Context, interrupted *run, delay time.Duration) (*run, error) {
	fault := interrupted.fault()
	s.options.Logger.Error("the services are paused, and start again by themselves", "error", fault)
	for {
		stopAnswering, err := s.answerWithFault(ctx, fault)
		_ = interrupted.close() // fault is the cause
		if err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
		diskspace.AwaitRoom(ctx, s.options.DataDir)
		stopAnswering()
		if ctx.Err() != nil {
			return nil, nil
		}
		next, err := startRun(ctx, s)
		_, isDiskFault := errors.AsType[*diskspace.Error](err)
		switch {
		case err == nil:
			s.options.Logger.Info("the services are running again")
			return next, nil
		case ctx.Err() != nil:
			return nil, nil
		case !isDiskFault && !diskspace.IsFull(err) && diskspace.CheckRoom(s.options.DataDir) == nil:
			return nil, err
		}
		delay = min(2*delay+time.Second, maxRestartDelay)
	}
}

// answerWithFault serves the ports while no service does. Health checks and metrics work, and all else gets the fault.
func (s *setup) answerWithFault(ctx context.Context, fault error) (stop func(), _ error) {
	exporters, err := s.startTelemetry(ctx)
	if err != nil {
		return nil, err
	}
	var scope telemetry.Scope
	for _, each := range services {
		scope = exporters.For(string(each.name))
	}
	_, isDiskFault := errors.AsType[*diskspace.Error](fault)
	scope.Observe(telemetry.DiskFull, func(_ context.Context, report telemetry.Report) {
		report(telemetry.Bit(isDiskFault))
	})
	if isDiskFault {
		fault = fmt.Errorf("%w; Pawl goes on by itself once there is room", fault)
	}
	outage, end := context.WithCancelCause(context.Background())
	end(fault)
	env := server.Env{
		Config: s.settings, Mode: s.mode, Clock: s.clock, Log: s.options.Logger, Gate: s.gate, Telemetry: scope,
		Listeners: s.lendAPIPorts(), Started: func() {}, Outage: outage,
	}
	refuse := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return fault })

	ctx, cancel := context.WithCancel(ctx)
	var servers errgroup.Group
	servers.Go(func() error { return env.Serve(ctx, env.NewServer(refuse)) })
	if s.http != nil {
		started := make(chan struct{})
		close(started)
		site := server.Site{
			Gate: s.gate, Telemetry: exporters, Routes: http.NewServeMux(), Started: started,
			Fault: func() error { return fault },
		}
		site.Routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, fault.Error(), http.StatusServiceUnavailable)
		})
		servers.Go(func() error { return site.Serve(ctx, s.http.lend()) })
	}
	return func() {
		cancel()
		_ = servers.Wait() // a lent port fails only by being closed
		exporters.Close()
	}, nil
}
