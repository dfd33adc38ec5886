package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/outbound"
)

// connect waits for the NATS server, which may be starting at the same time.
func (p *process) connect(ctx context.Context, settings config.Bus, log *slog.Logger) (*nats.Conn, error) {
	connected, closed := make(chan struct{}), make(chan struct{})
	options := []nats.Option{
		nats.Name("pawl-" + string(p.name)), nats.MaxReconnects(-1), nats.RetryOnFailedConnect(true), nats.ReconnectWait(time.Second),
		// A server that is gone without a word is left for another well within a lease.
		nats.PingInterval(max(settings.LeaseTTL.Std()/2, time.Second)),
		nats.ConnectHandler(func(*nats.Conn) { close(connected) }),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("waiting for NATS", "error", err) }),
	}
	if settings.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(settings.CredentialsFile))
	}
	if settings.Username != "" {
		if _, err := settings.Password.Read(); err != nil {
			return nil, err
		}
		options = append(options, nats.UserInfoHandler(func() (string, string) {
			password, _ := settings.Password.Read() // the server refuses an empty one, which is logged
			return settings.Username, password
		}))
	}
	if p.cluster.Name != "" {
		// An agent is far from whoever would restart it, so it outlasts being refused.
		options = append(options, nats.CustomInboxPrefix(bus.Inbox(p.cluster.Name)), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("the bus refuses", "error", err) }))
	}
	if settings.CAFile != "" {
		options = append(options, nats.RootCAs(settings.CAFile))
	}
	conn, err := nats.Connect(cmp.Or(p.natsURL, settings.URL), options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	select {
	case <-connected:
	case <-ctx.Done():
	case <-closed:
		return nil, fmt.Errorf("connecting to NATS: %w", conn.LastError())
	}
	return conn, nil
}

// openBus outlasts the election of a leader, which a cluster holds when it starts and when it loses a server.
func (p *process) openBus(ctx context.Context, conn *nats.Conn, env Env) (*bus.Bus, error) {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		opened, err := bus.Open(ctx, conn, env.BusOptions(p.name))
		if err == nil || errors.Is(err, bus.ErrNewer) || attempt == attempts || env.Config.Bus.Replicas <= 1 {
			return opened, err
		}
		if env.Log.Warn("waiting for JetStream", "error", err); outbound.Wait(ctx, env.Clock, time.Second) != nil {
			return nil, err
		}
	}
}
