package embedded

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/diskspace"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// host has everything that stays the same when the services are restarted: the configuration and the open ports.
type host struct {
	config  *config.Config
	mode    runmode.Mode
	clock   clockwork.Clock
	log     *slog.Logger
	dataDir string
	// keepsStateOnDisk is true for an installation. A single command keeps the bus in memory, so it has no store to
	// lock, check or watch, and is not restarted when the disk is full.
	keepsStateOnDisk bool
	// needsTelemetry is false if nothing would read the metrics and traces.
	needsTelemetry bool

	authorizer *auth.Authorizer
	// apiPorts has the in-memory port behind Pawl.Conn, and the port of Options.Listen if that is set.
	apiPorts []*port
	// httpPort is nil unless Options.HTTP is set.
	httpPort *port
}

// newHost checks the options, loads the configuration and prepares the data directory.
func newHost(options Options, clock clockwork.Clock) (*host, error) {
	settings, err := options.loadConfig()
	if err != nil {
		return nil, err
	}
	mode, err := options.runMode(settings)
	if err != nil {
		return nil, err
	}
	h := &host{
		config:           settings,
		mode:             mode,
		clock:            clock,
		log:              cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		dataDir:          options.DataDir,
		keepsStateOnDisk: !mode.Once,
		needsTelemetry:   !mode.Once || options.HTTP != "" || telemetry.IsExportConfigured(),
	}
	if h.keepsStateOnDisk {
		if h.dataDir == "" {
			return nil, &OptionError{"a running installation needs a data directory"}
		}
		if err := diskspace.CheckRoom(h.dataDir); diskspace.IsFull(err) {
			return nil, err
		}
	} else if h.dataDir == "" {
		h.dataDir = server.CacheDir()
	}
	if err := prepareDataDir(h.dataDir); err != nil {
		return nil, err
	}
	return h, nil
}

// openPorts listens on each address that is not empty. It returns the actual addresses as log attributes.
func (h *host) openPorts(ctx context.Context, apiAddress, httpAddress string) ([]slog.Attr, error) {
	var addresses []slog.Attr
	if apiAddress != "" {
		listener, err := h.authorizer.ListenAPI(ctx, apiAddress)
		if err != nil {
			return nil, fmt.Errorf("--listen: %w", err)
		}
		h.apiPorts = append(h.apiPorts, newPort(listener))
		addresses = append(addresses, slog.String("api", listener.Addr().String()))
	}
	if httpAddress != "" {
		listener, err := h.authorizer.Listen(ctx, httpAddress)
		if err != nil {
			return nil, fmt.Errorf("--http: %w", err)
		}
		h.httpPort = newPort(listener)
		addresses = append(addresses, slog.String("http", listener.Addr().String()))
	}
	return addresses, nil
}

// newAPIListeners returns listeners for one gRPC server. Closing them leaves the ports open.
func (h *host) newAPIListeners() []net.Listener { return lists.Map(h.apiPorts, (*port).newListener) }

func (h *host) closePorts() {
	for _, apiPort := range h.apiPorts {
		apiPort.close()
	}
	if h.httpPort != nil {
		h.httpPort.close()
	}
}

// startTelemetry returns a nil process, whose methods do nothing, if no telemetry is needed.
func (h *host) startTelemetry(ctx context.Context) (*telemetry.Process, error) {
	if !h.needsTelemetry {
		return nil, nil
	}
	return telemetry.Start(ctx, "pawl", h.log)
}
