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
	"github.com/pawl-dev/pawl/services/internal/retry"
)

const (
	// replyPrefix starts each service's own inbox, so that no service needs permission to read another's replies.
	replyPrefix = "pawl.replies."
	// maxOpenFailures is how often in a row opening the bus may fail on a NATS cluster.
	maxOpenFailures = 8
	// setUpPollInterval is how often a service checks whether the scanner has set up the bus.
	setUpPollInterval = 200 * time.Millisecond
)

// connect connects to NATS, and waits for the server, which may be starting at the same time. If ctx ends first, it
// returns a connection that is not connected, and no error.
func (p *process) connect(ctx context.Context, settings config.Bus, log *slog.Logger) (*nats.Conn, error) {
	servers := cmp.Or(p.args.natsURL, settings.URL)
	if err := checkNATSURL(servers); err != nil {
		return nil, fmt.Errorf("the URL of NATS is invalid: %w", err)
	}
	options, err := loginOptions(settings)
	if err != nil {
		return nil, err
	}
	connected := make(chan struct{})
	closed := make(chan struct{})
	options = append(options,
		nats.Name(p.name.program()),
		nats.MaxReconnects(-1),
		nats.RetryOnFailedConnect(true),
		nats.ReconnectWait(time.Second),
		// Frequent pings detect a server that has silently gone, so the client moves to another before leases expire.
		nats.PingInterval(max(settings.LeaseTTL.Std()/2, time.Second)),
		// A rotated login reaches the server and the client at different times, so keep trying after a refusal.
		nats.IgnoreAuthErrorAbort(),
		nats.CustomInboxPrefix(replyPrefix+string(p.name)),
		nats.ConnectHandler(func(*nats.Conn) { close(connected) }),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("waiting for NATS", "error", err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("the bus reports an error", "error", err)
		}),
	)
	if p.args.isAgent() {
		// An agent has its cluster's inbox, and does not buffer reports while it is disconnected.
		inbox := bus.AgentInbox(p.args.cluster.Name)
		options = append(options, nats.CustomInboxPrefix(inbox), nats.ReconnectBufSize(-1))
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

// loginOptions returns the options for authentication and TLS. They read their files again for each connection, so
// the files can be rotated.
func loginOptions(settings config.Bus) ([]nats.Option, error) {
	var options []nats.Option
	if settings.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(settings.CredentialsFile))
	}
	if settings.Username != "" {
		if _, err := settings.Password.Read(); err != nil {
			return nil, err
		}
		options = append(options, nats.UserInfoHandler(func() (string, string) {
			password, _ := settings.Password.Read() // the server refuses an empty password, and that is logged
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

// openBus opens the bus, and waits for as long as the scanner takes to set it up. On a NATS cluster it also retries
// other errors a few times, because a cluster elects a leader when it starts and when it loses a server.
func (p *process) openBus(ctx context.Context, conn *nats.Conn, env Env) (*bus.Bus, error) {
	options := env.BusOptions(p.name)
	options.AwaitsOwner = !options.IsOwner
	isCluster := options.Replicas > 1
	logWaiting := sync.OnceFunc(func() { env.Log.Info("waiting for the scanner to set up the bus") })
	failures := 0
	for {
		opened, err := bus.Open(ctx, conn, options)
		if err == nil {
			return opened, nil
		}
		delay := setUpPollInterval
		if errors.Is(err, bus.ErrNotSetUp) {
			logWaiting()
			failures = 0
		} else {
			failures++
			if !isCluster || failures == maxOpenFailures || errors.Is(err, bus.ErrNewerFormat) {
				return nil, err
			}
			env.Log.Warn("waiting for JetStream", "error", err)
			// The delay is random, so that two scanners that got in each other's way do not collide again.
			delay = time.Second/2 + rand.N(time.Second) //nolint:gosec // the delay is not a secret
		}
		if err := retry.Wait(ctx, env.Clock, delay); err != nil {
			return nil, ctx.Err()
		}
	}
}
