// Package controller turns demands for freshness into inventories and catalogs on the bus.
package controller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"

	"golang.org/x/sync/semaphore"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const (
	repositoriesAtOnce = 8
	// Most of a scan is waiting, and hung sources must leave room for the others.
	sourcesAtOnce = 64
)

type scanner struct {
	server.Env
	view         *bus.View
	targets      []config.Target
	opener       open.Opener
	fetcher      *fetch.Fetcher
	disk         catalog.Disk
	valueOptions values.Options
	// downloads is by host, and versionTurns by a chart's name on the disk.
	downloads, versionTurns cache.Memo[string, *semaphore.Weighted]
	// keepRetries has the Unix time before which a pinned chart that failed to download is not tried again.
	keepRetries cache.Memo[string, *atomic.Int64]
	// readers and histories are by repository.
	histories map[string]*history.Reader
	readers   map[string]*inventory.Reader
	defaults  *chartDefaults

	mutex sync.Mutex
	// built holds, by repository, the last inventory that this process made.
	built map[string]built
}

// Run runs the scanner until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	targets, err := env.Config.Targets()
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return errors.New("there is nothing to scan: list repositories in the --config file")
	}
	view, err := env.Bus.Watch(ctx)
	if err != nil {
		return err
	}
	network := httpclient.New(env.Config.Network)
	defer network.Close()
	s := &scanner{
		Env: env, view: view, targets: targets, built: map[string]built{}, disk: catalog.Disk{Dir: env.Dir},
		opener:  open.Opener{Config: env.Config, Mode: env.Mode, Network: network, Dir: env.Dir, Tokens: forgeauth.New(env.Config, network, env.Clock, forgeauth.Read)},
		fetcher: fetch.New(env.Config, network, env.Clock), valueOptions: valueOptionsOf(env),
	}
	if err := errors.Join(s.prepareClusters(), s.prepareHooks(ctx)); err != nil {
		return err
	}
	s.defaults = newChartDefaults(ctx, s)
	defer s.defaults.stop()
	s.readers = s.newReaders()
	s.histories = s.newHistories()
	if env.Mode.PushesCheckout() && !env.Mode.DryRun {
		s.opener.Writes = runmode.CatchUpOnly
	}
	defer s.saveBranchLogs(context.WithoutCancel(ctx))
	s.offerGauges()
	server := env.NewServer()
	pawlv1.RegisterScannerServiceServer(server, &api{scanner: s})
	return env.Serve(ctx, server, s.observeClusters,
		func(ctx context.Context) error {
			return env.Bus.Serve(ctx, bus.ReadRepository, repositoriesAtOnce, s.readRepository)
		},
		func(ctx context.Context) error {
			return env.Bus.Serve(ctx, bus.ScanSource, sourcesAtOnce, s.scanSource)
		},
		func(ctx context.Context) error {
			return env.Bus.Serve(ctx, bus.FetchArchive, archivesAtOnce, s.fetchArchive)
		},
		func(ctx context.Context) error {
			return env.Bus.Serve(ctx, bus.ReadHistory, repositoriesAtOnce, s.readHistory)
		},
		func(ctx context.Context) error {
			env.Bus.Lead(ctx, "schedule", s.schedule)
			return nil
		},
		func(ctx context.Context) error {
			if !env.Mode.Once {
				env.Bus.Lead(ctx, "tidy", env.Bus.Collect)
			}
			return nil
		},
	)
}
