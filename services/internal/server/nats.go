package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// replyPrefix starts each service's own inbox, so that none need be allowed to read another's replies.
const replyPrefix = "pawl.replies."

// connect waits for the NATS server, which may be starting at the same time.
func (p *process) connect(ctx context.Context, settings config.Bus, log *slog.Logger) (*nats.Conn, error) {
	servers := cmp.Or(p.natsURL, settings.URL)
	if err := checkNATSURL(servers); err != nil {
		return nil, fmt.Errorf("the URL of NATS is invalid: %w", err)
	}
	options, err := login(settings)
	if err != nil {
		return nil, err
	}
	connected := make(chan struct{})
	closed := make(chan struct{})
	options = append(options,
		nats.Name("pawl-"+string(p.name)), nats.MaxReconnects(-1), nats.RetryOnFailedConnect(true), nats.ReconnectWait(time.Second),
		// A server that is gone without a word is left for another well within a lease.
		nats.PingInterval(max(settings.LeaseTTL.Std()/2, time.Second)),
		// A rotated login reaches the server and the client at different times, so a refusal is outlasted.
		nats.IgnoreAuthErrorAbort(), nats.CustomInboxPrefix(replyPrefix+string(p.name)),
		nats.ConnectHandler(func(*nats.Conn) { close(connected) }),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("waiting for NATS", "error", err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("the bus reports an error", "error", err)
		}),
	)
	if p.cluster.Name != "" {
		options = append(options, nats.CustomInboxPrefix(bus.Inbox(p.cluster.Name)), nats.ReconnectBufSize(-1))
	}
	conn, err := nats.Connect(servers, options...)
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

// login has every file read again at each connection.
func login(settings config.Bus) (options []nats.Option, _ error) {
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
	if settings.CAFile != "" {
		options = append(options, nats.RootCAs(settings.CAFile))
	}
	if (settings.CertFile == "") != (settings.KeyFile == "") {
		return nil, errors.New("bus.certFile and bus.keyFile go together")
	}
	if settings.CertFile != "" {
		options = append(options, nats.ClientCert(settings.CertFile, settings.KeyFile))
	}
	return options, nil
}

// openBus outlasts the election of a leader, which a cluster holds when it starts and when it loses a
// server. It waits for the scanner to create the streams for as long as that takes.
func (p *process) openBus(ctx context.Context, conn *nats.Conn, env Env) (*bus.Bus, error) {
	const attempts, poll = 8, 200 * time.Millisecond
	options := env.BusOptions(p.name)
	options.AwaitsKeeper = !options.IsKeeper
	sayWaiting := sync.OnceFunc(func() { env.Log.Info("waiting for the scanner to set up the bus") })
	for failures := 0; ; {
		opened, err := bus.Open(ctx, conn, options)
		// At random, so that scanners that got in each other's way do not again.
		pause := time.Second/2 + rand.N(time.Second) //nolint:gosec // it is no secret
		if errors.Is(err, bus.ErrNotSetUp) {
			sayWaiting()
			failures = 0
			pause = poll
		} else if failures++; err == nil || errors.Is(err, bus.ErrNewer) || failures == attempts || options.Replicas <= 1 {
			return opened, err
		} else {
			env.Log.Warn("waiting for JetStream", "error", err)
		}
		if httpclient.Wait(ctx, env.Clock, pause) != nil {
			return nil, ctx.Err()
		}
	}
}
