package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const readTimeout = 10 * time.Minute

type built struct {
	revision string
	// branch is the one that was fetched, or "" for a directory.
	branch string
	blob   string
	// clusters stands for what they held.
	clusters string
	// needs have no sweep yet.
	needs []*pawlv1.SourceNeed
	// charts are the blobs that it names.
	charts        []string
	isProvisional bool
	// claims are read with every listing of the refs, even if the commit is the same.
	claims []*pawlv1.Claim
}

// indexOfTarget is -1 for a repository that is not configured.
func (s *scanner) indexOfTarget(id string) int {
	return slices.IndexFunc(s.targets, func(t config.Target) bool { return t.Repository.GetId() == id })
}

// readRepository brings a repository's inventory up to its demand, then asks for the
// scans that it needs.
func (s *scanner) readRepository(ctx context.Context, id string) error {
	i := s.indexOfTarget(id)
	if i < 0 {
		return nil
	}
	telemetry.Note(ctx, telemetry.Repository.String(s.targets[i].Repository.GetName()))
	demand, err := bus.RequestedScans.Get(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	head, revision, err := bus.Inventories.GetRevision(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	if head.GetSweep() < demand.GetSweep() {
		head, err = s.nextLoggedHead(ctx, s.targets[i], demand, head)
		if err != nil {
			return err
		}
		if _, err := bus.Inventories.Swap(ctx, s.Bus, id, head, revision); err != nil {
			return err
		}
	}
	for _, need := range head.GetNeeds() {
		if sourceID := need.GetSource().GetId(); !source.Answers(bus.Sources.In(s.view, sourceID), need) {
			if err := s.Bus.Enqueue(ctx, bus.ScanSource, sourceID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) nextHead(ctx context.Context, target config.Target, demand *pawlv1.RequestedScans, previous *pawlv1.InventoryHead) (*pawlv1.InventoryHead, error) {
	head := &pawlv1.InventoryHead{Repository: target.Repository, Sweep: demand.GetSweep(), Forced: demand.GetForced(), Trace: telemetry.Parent(ctx)}
	if demand.GetForced() > previous.GetForced() {
		s.defaults.forgetFailures()
	}
	result, err := s.build(ctx, target)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		head.Revision = previous.GetRevision()
		head.InventoryBlob = previous.GetInventoryBlob()
		head.Needs = previous.GetNeeds()
		head.ChartBlobs = previous.GetChartBlobs()
		telemetry.Fail(ctx, err.Error())
		head.Error = text.Line(err.Error())
		if head.GetError() != previous.GetError() {
			s.Log.WarnContext(ctx, "cannot read the repository", "repository", target.Repository.GetName(), "error", head.GetError())
		}
		return head, nil
	}
	head.Revision = result.revision
	head.InventoryBlob = result.blob
	head.ChartBlobs = result.charts
	head.Claims = result.claims
	head.Needs = lists.Map(result.needs, func(need *pawlv1.SourceNeed) *pawlv1.SourceNeed {
		sweep := max(demand.GetAllSources(), demand.GetSources()[need.GetSource().GetId()])
		return &pawlv1.SourceNeed{Source: need.GetSource(), Charts: need.GetCharts(), Sweep: sweep}
	})
	if !s.Mode.Once {
		head.Deadline = timestamppb.New(s.Clock.Now().Add(s.Config.RoundTimeout.Std()))
	}
	return head, nil
}

// onTip reads a repository as it is now.
func (s *scanner) onTip(ctx context.Context, target config.Target, read func(context.Context, git.Branch, git.Tree) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("it was not read within %s", readTimeout))
	defer cancel()
	branch, err := s.opener.Branch(ctx, target)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	tree, err := branch.Tip(ctx)
	if err != nil {
		return err
	}
	return read(ctx, branch, tree)
}

// build stores the inventory of a repository's tip, unless this process has already.
// One stored by another process is not trusted: that may have been an older Pawl.
func (s *scanner) build(ctx context.Context, target config.Target) (built, error) {
	id := target.Repository.GetId()
	s.mutex.Lock()
	result := s.built[id]
	s.mutex.Unlock()
	clusters, err := s.observe(ctx, target, s.readers[id])
	if err != nil {
		return built{}, err
	}
	var claims []*pawlv1.Claim
	err = s.onTip(ctx, target, func(ctx context.Context, branch git.Branch, tree git.Tree) (err error) {
		claims, err = branch.Claims(ctx)
		if err != nil {
			return err
		}
		if target.Directory == "" && result.revision == tree.Revision() && result.clusters == clusters && !result.isProvisional && s.Bus.HasBlob(ctx, result.blob) {
			return nil
		}
		reading, span := s.Telemetry.Start(ctx, "build")
		found, err := readInventory(reading, s.readers[id], tree)
		s.Telemetry.Add(ctx, telemetry.Builds, s.readers[id].TakeBuildCount(), telemetry.Repository.String(target.Repository.GetName()))
		span.Finish(err)
		if err != nil {
			return err
		}
		result = built{revision: tree.Revision(), clusters: clusters, needs: needsOf(found), isProvisional: found.GetProvisional()}
		result.branch = tree.Branch()
		result.charts = slices.DeleteFunc(lists.Set(lists.Map(found.GetReleases(), (*pawlv1.Release).GetChartBlob)), func(blob string) bool { return blob == "" })
		result.blob, err = s.Bus.PutBlob(ctx, found)
		return err
	})
	if err != nil {
		return built{}, err
	}
	result.claims = claims
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.built[id] = result
	return result, nil
}

func valueOptionsOf(env server.Env) values.Options {
	shared, err := env.Config.StandInKey.Read()
	masker := secret.From(shared)
	if err == nil && shared == "" {
		masker, err = secret.Load(env.Dir)
	}
	if err != nil {
		env.Log.Warn("stand-ins for Secrets will differ after a restart", "error", err)
		masker = secret.New()
	}
	return values.Options{Masker: masker, AllowCrossNamespace: env.Config.AllowCrossNamespace}
}

func (s *scanner) newReaders() map[string]*inventory.Reader {
	env := s.Env
	targets := s.targets
	readers := map[string]*inventory.Reader{}
	for _, target := range targets {
		url := target.Repository.GetUrl()
		reader := &inventory.Reader{URL: url, Adopts: env.Mode.Adopt, Options: s.valueOptions}
		reader.Keep = s.keepChart
		if !env.Mode.NoRounds || env.Mode.ReadsDefaults {
			reader.Defaults = s.defaults.start
		}
		for _, other := range targets {
			isSame := url == other.Repository.GetUrl() || flux.SameRepository(url, other.Repository.GetUrl())
			if isSame && other.Repository != target.Repository {
				reader.Siblings = append(reader.Siblings, other.Repository.GetBranch())
			}
		}
		readers[target.Repository.GetId()] = reader
	}
	return readers
}

func (s *scanner) keepChart(ctx context.Context, archive []byte) (string, error) {
	return s.Bus.PutBlob(ctx, &pawlv1.Archive{Content: archive})
}

func needsOf(found *pawlv1.Inventory) []*pawlv1.SourceNeed {
	byID := map[string]*pawlv1.SourceNeed{}
	add := func(from *pawlv1.Source, chart string) {
		need := cmp.Or(byID[from.GetId()], &pawlv1.SourceNeed{Source: from})
		byID[from.GetId()] = need
		need.Charts = append(need.Charts, source.CatalogName(from, chart))
	}
	for _, release := range found.GetReleases() {
		if release.GetSource() != nil {
			add(release.GetSource(), release.GetChart())
		}
	}
	for _, image := range found.GetImages() {
		if image.GetWatched() {
			add(image.GetSource(), "")
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(byID)), func(id string) *pawlv1.SourceNeed {
		byID[id].Charts = lists.Set(byID[id].GetCharts())
		return byID[id]
	})
}
