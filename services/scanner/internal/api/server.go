// Package api implements the scanner's gRPC service.
package api

import (
	"cmp"
	"context"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

// Server implements pawlv1.ScannerServiceServer.
type Server struct {
	pawlv1.UnimplementedScannerServiceServer

	Config       *config.Config
	Bus          *bus.Bus
	View         *bus.View
	Clock        clockwork.Clock
	Repositories *repository.Set
	Builder      *repository.Builder
	Downloader   *archives.Downloader
	// ForceScan starts a scan generation that ignores any back-off, and returns its number.
	ForceScan func(context.Context, Scan) (uint64, error)
	// ShowsSecrets makes GetValues reveal the values that come from Secrets.
	ShowsSecrets bool
	// PlansSplits allows PlanSplit.
	PlansSplits bool
	// ClonesAnyRepository lets GetValues fetch a chart from a git repository that the configuration does not mention.
	ClonesAnyRepository bool
}

// Scan says which repositories to read, and which of their sources to scan.
type Scan struct {
	Targets    []config.Target
	AllSources bool
	SourceIDs  []string
}

// Scan starts a forced scan generation, and releases all parked work.
func (s *Server) Scan(ctx context.Context, request *pawlv1.ScanRequest) (*pawlv1.ScanResponse, error) {
	targets, err := s.selectTargets(request.GetRepository())
	if err != nil {
		return nil, err
	}
	scan := Scan{Targets: targets}
	if selectors := request.GetSources(); len(selectors) > 0 {
		scan.SourceIDs, err = s.selectSources(ctx, targets, selectors)
		if err != nil {
			return nil, err
		}
	} else {
		scan.AllSources = !request.GetInventoryOnly()
	}
	unparkErr := s.Bus.Unpark(ctx, s.View)
	generation, scanErr := s.ForceScan(ctx, scan)
	if err := cmp.Or(scanErr, unparkErr); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	repositories := lists.Map(targets, func(target config.Target) *pawlv1.Repository { return target.Repository })
	return &pawlv1.ScanResponse{Sweep: generation, Repositories: repositories}, nil
}

// selectSources returns the ids of the targets' sources that the selectors match. Each selector must match a source.
func (s *Server) selectSources(ctx context.Context, targets []config.Target, selectors []string) ([]string, error) {
	var needs []*pawlv1.SourceNeed
	for _, target := range repository.WithRoots(s.View, targets, s.Repositories.Targets) {
		// This reads the bus, because the view may be a moment behind the inventory that the caller has seen.
		head, err := bus.Inventories.Get(ctx, s.Bus, target.Repository.GetId())
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		needs = append(needs, head.GetNeeds()...)
	}
	var ids []string
	for _, selector := range selectors {
		hasMatch := false
		for _, need := range needs {
			if source.Selects(selector, need) {
				hasMatch = true
				ids = append(ids, need.GetSource().GetId())
			}
		}
		if !hasMatch {
			return nil, status.Errorf(codes.NotFound,
				"nothing that is scanned has a source, a chart or an image %q", selector)
		}
	}
	return ids, nil
}

// selectTargets returns the repositories whose name, URL or id is selector. An empty selector selects all of them.
func (s *Server) selectTargets(selector string) ([]config.Target, error) {
	var selected []config.Target
	for _, target := range s.Repositories.Targets {
		if target.IsSelectedBy(selector) {
			selected = append(selected, target)
		}
	}
	if len(selected) == 0 {
		names := text.List(repositoryNames(s.Repositories.Targets), 10)
		return nil, status.Errorf(codes.NotFound, "there is no repository %q; there is %s", selector, names)
	}
	return selected, nil
}

// selectTarget returns the first repository that selector selects. An empty selector is an error.
func (s *Server) selectTarget(selector string) (config.Target, error) {
	targets, err := s.selectTargets(cmp.Or(selector, "(none given)"))
	if err != nil {
		return config.Target{}, err
	}
	return targets[0], nil
}

func repositoryNames(targets []config.Target) []string {
	return lists.Map(targets, func(target config.Target) string { return target.Repository.GetName() })
}
