package controller

import (
	"context"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/alerts"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
	"github.com/pawl-dev/pawl/services/scanner/internal/webhook"
)

// routeAlerts serves Flux's alerts on the HTTP port. It first refuses a cluster that is configured wrongly.
func (s *service) routeAlerts() error {
	if s.behavior.expectsReports {
		if err := s.checkClusters(); err != nil {
			return err
		}
	}
	if s.env.Routes != nil {
		s.env.Routes.Handle(alerts.Route, alerts.Handler{
			Config: s.env.Config,
			Clock:  s.env.Clock,
			Log:    s.env.Log,
			Record: cluster.AlertRecorder{Recorder: s.recorder, Targets: s.targets}.Record,
		})
	}
	return nil
}

// checkClusters returns an error for a cluster that names an unknown repository, or whose alerts could never arrive.
func (s *service) checkClusters() error {
	for _, entry := range s.env.Config.Clusters {
		configured := entry.Value
		isNamed := func(target config.Target) bool { return repository.IsNamedBy(target, configured) }
		if configured.Repository != "" && !slices.ContainsFunc(s.targets, isNamed) {
			return s.env.Config.ErrorAt(entry.Line, fmt.Sprintf(
				"cluster %s names the repository %q, which is not configured", configured.Name, configured.Repository))
		}
		if configured.Watch() == pawlv1.Watch_WATCH_ALERTS && s.env.Routes == nil {
			message := fmt.Sprintf("cluster %s sends alerts, so --http is needed", configured.Name)
			return s.env.Config.ErrorAt(entry.Line, message)
		}
	}
	return nil
}

// routeWebhooks serves incoming webhooks on the HTTP port. It returns an error if they could never arrive.
func (s *service) routeWebhooks(ctx context.Context) error {
	if s.env.Routes == nil {
		if hooks := s.env.Config.Webhooks; len(hooks) > 0 && s.behavior.expectsReports {
			return s.env.Config.ErrorAt(hooks[0].Line, "there are webhooks, so --http is needed")
		}
		return nil
	}
	fleet := webhook.Fleet{
		Targets:    s.targets,
		FetchedURL: s.fetcher.URL,
		Needs: func(repositoryID string) []*pawlv1.SourceNeed {
			return bus.Inventories.FromView(s.view, repositoryID).GetNeeds()
		},
		StartScan: func(ctx context.Context, scan webhook.ScanRequest) error {
			covered := scope{allSources: scan.AllSources, sourceIDs: scan.SourceIDs}
			_, err := s.generations.start(ctx, scan.Targets, covered)
			return err
		},
	}
	s.env.Routes.Handle(webhook.Route, webhook.NewHandler(ctx, s.env, fleet))
	return nil
}
