package controller

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/scanner/internal/webhook"
)

// prepareHooks opens the route for webhooks, and refuses ones that could never arrive.
func (s *scanner) prepareHooks(ctx context.Context) error {
	switch {
	case s.Routes != nil:
		s.Routes.Handle(webhook.Route, webhook.NewHandler(ctx, s.Env, webhook.Fleet{
			Targets: s.targets, FetchedURL: s.fetcher.URL,
			Needs: func(id string) []*pawlv1.SourceNeed { return bus.Inventories.In(s.view, id).GetNeeds() },
			Sweep: func(ctx context.Context, sweep webhook.Sweep) error {
				_, err := s.sweep(ctx, sweep.Targets, scope{allSources: sweep.AllSources, sourceIDs: sweep.SourceIDs})
				return err
			},
		}))
	case len(s.Config.Webhooks) > 0 && !s.Mode.Once:
		return s.Config.Fault(s.Config.Webhooks[0].Line, "there are webhooks, so --http is needed")
	}
	return nil
}
