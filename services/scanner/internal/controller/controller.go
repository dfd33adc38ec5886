// Package controller assembles the scanner from its parts, and schedules their work as scan generations.
package controller

import (
	"context"
	"errors"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// The most jobs of each queue that one replica runs at once.
const (
	repositoriesAtOnce = 8
	// A scan mostly waits, and sources that hang must leave room for the other sources.
	sourcesAtOnce = 64
	// Most running archive jobs only wait for their host, so a slow host must leave room for the other hosts.
	archivesAtOnce = 1024
	// Placing an edit builds a fleet several times, and must leave the cores to the scans.
	fileEditsAtOnce = 1
)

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

	s := newService(ctx, env, targets, view, network)
	defer s.chartDefaults.Stop()
	if err := errors.Join(s.routeAlerts(), s.routeWebhooks(ctx)); err != nil {
		return err
	}
	defer s.branchLogs.Save(context.WithoutCancel(ctx))
	registerGauges(env, view, targets)
	return s.serve(ctx)
}

// serve runs the API, the job queues and the leader's loops until ctx ends or one of them fails.
func (s *service) serve(ctx context.Context) error {
	grpcServer := s.env.NewServer()
	pawlv1.RegisterScannerServiceServer(grpcServer, s.api)
	return s.env.Serve(ctx, grpcServer,
		s.observeClusters,
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.ReadRepository, repositoriesAtOnce, s.inventories.Run)
		},
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.ScanSource, sourcesAtOnce, s.sources.Scan)
		},
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.FetchArchive, archivesAtOnce, s.archives.Fetch)
		},
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.ReadHistory, repositoriesAtOnce, s.histories.Run)
		},
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.EditFiles, fileEditsAtOnce, s.fileEdits.Run)
		},
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.PreviewMerges, repositoriesAtOnce, s.previews.Run)
		},
		func(ctx context.Context) error {
			return s.env.Bus.Serve(ctx, bus.ReadReleaseNotes, repositoriesAtOnce, s.notes.Run)
		},
		func(ctx context.Context) error {
			s.env.Bus.RunAsLeader(ctx, "schedule", func(ctx context.Context) error { return s.newScheduler().run(ctx) })
			return nil
		},
		func(ctx context.Context) error {
			if s.behavior.collectsBlobs {
				s.env.Bus.RunAsLeader(ctx, "tidy", s.env.Bus.CollectGarbage)
			}
			return nil
		},
	)
}
