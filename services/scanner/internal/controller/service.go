package controller

import (
	"context"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/scanner/internal/api"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/chartdefaults"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/signature"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository/branchlog"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository/preview"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// service holds the scanner's parts. Each part is given only what it needs, and none of them refers to the service.
type service struct {
	env      server.Env
	behavior behavior
	view     *bus.View
	targets  []config.Target
	// valueOptions are loaded once, because the masker that seals a key must also unseal it.
	valueOptions values.Options

	generations   *generations
	fetcher       *fetch.Fetcher
	sources       *catalog.Scanner
	downloader    *archives.Downloader
	archives      *archives.Store
	chartDefaults *chartdefaults.Cache
	repositories  *repository.Set
	inventories   *repository.InventoryJob
	histories     *repository.HistoryJob
	previews      *preview.Job
	fileEdits     *repository.FileEditJob
	notes         *notes.Job
	branchLogs    *branchlog.Keeper
	recorder      *cluster.Recorder
	api           *api.Server
}

// newService connects the parts. Downloads of chart defaults run until ctx ends or chartDefaults is stopped.
func newService(
	ctx context.Context, env server.Env, targets []config.Target, view *bus.View, network *httpclient.Network,
) *service {
	s := &service{
		env:          env,
		behavior:     behaviorFor(env.Mode),
		view:         view,
		targets:      targets,
		valueOptions: loadValueOptions(env),
		generations:  &generations{bus: env.Bus, view: view, all: targets, telemetry: env.Telemetry},
	}
	s.addCatalogs(ctx, network)
	s.addNotes(network)
	s.addRepositories(network)
	s.addRepositoryJobs()
	s.addRecorder()
	s.addAPI()
	return s
}

func (s *service) addCatalogs(ctx context.Context, network *httpclient.Network) {
	env := s.env
	catalogDisk := catalog.Disk{Dir: env.Dir}
	s.fetcher = fetch.New(env.Config, network, env.Clock)
	s.sources = &catalog.Scanner{
		Bus:           env.Bus,
		View:          s.view,
		Fetcher:       s.fetcher,
		Disk:          catalogDisk,
		RepositoryIDs: s.repositoryIDs(),
		Interval:      env.Config.Interval.Std(),
		Clock:         env.Clock,
		Log:           env.Log,
		Telemetry:     env.Telemetry,
	}
	s.downloader = &archives.Downloader{
		Bus:      env.Bus,
		View:     s.view,
		Fetcher:  s.fetcher,
		Disk:     archives.Disk{Dir: env.Dir},
		Catalogs: catalogDisk,
		Clock:    env.Clock,
		Log:      env.Log,
	}
	signatures := &signature.Verifier{
		Fetcher: s.fetcher,
		Masker:  s.valueOptions.Masker,
		Roots: &signature.Roots{
			Settings: env.Config.Sigstore.Value, Fetcher: s.fetcher, Dir: env.Dir, Clock: env.Clock,
		},
	}
	s.archives = &archives.Store{
		Bus:              env.Bus,
		View:             s.view,
		Downloader:       s.downloader,
		VerifySignature:  signatures.Verify,
		RepositoryIDs:    s.repositoryIDs(),
		PinnedOnDiskOnly: s.behavior.keepsStateOnDisk,
		Clock:            env.Clock,
		Log:              env.Log,
	}
	s.chartDefaults = chartdefaults.New(ctx, chartdefaults.Options{
		Downloader:      s.downloader,
		SkipsSlowCharts: s.behavior.hasLaterRounds,
		Clock:           env.Clock,
		Log:             env.Log,
	})
}

func (s *service) addRepositories(network *httpclient.Network) {
	env := s.env
	opener := open.Opener{
		Config:   env.Config,
		Mode:     env.Mode,
		Network:  network,
		Dir:      env.Dir,
		Tokens:   forgeauth.New(env.Config, network, env.Clock, forgeauth.Read),
		Listings: &cache.Memo[string, *git.Listing]{},
	}
	if s.behavior.pushesCheckout {
		opener.Writes = runmode.CatchUpOnly
	}
	clusterWait := repository.ReadTimeout
	if s.behavior.hasLaterRounds {
		clusterWait = env.Config.RoundTimeout.Std()
	}
	s.repositories = &repository.Set{
		Targets:     s.targets,
		Opener:      opener,
		Readers:     s.newInventoryReaders(),
		Bus:         env.Bus,
		View:        s.view,
		Clusters:    configuredClusters(env.Config),
		ClusterWait: clusterWait,
	}
}

// newInventoryReaders returns a reader for each repository, by repository id.
func (s *service) newInventoryReaders() map[string]*inventory.Reader {
	storeChart := func(ctx context.Context, archive []byte) (string, error) {
		return s.env.Bus.PutBlob(ctx, &pawlv1.Archive{Content: archive})
	}
	storeResources := func(ctx context.Context, resources *pawlv1.CustomResources) (string, error) {
		return s.env.Bus.PutBlob(ctx, resources)
	}
	readers := map[string]*inventory.Reader{}
	for _, target := range s.targets {
		reader := &inventory.Reader{
			URL:            target.Repository.GetUrl(),
			Siblings:       repository.SiblingBranches(target, s.targets),
			PlansAdoption:  s.behavior.adoptsFloatingPins,
			Options:        s.valueOptions,
			KeepsTraced:    s.behavior.keepsTraced,
			StoreChart:     storeChart,
			StoreResources: storeResources,
		}
		if s.behavior.readsChartDefaults {
			reader.FetchDefaults = s.chartDefaults.Start
		}
		readers[target.Repository.GetId()] = reader
	}
	return readers
}

func (s *service) addRepositoryJobs() {
	env := s.env
	historyReaders := repository.NewHistoryReaders(s.repositories.Readers, env.Dir)
	builder := repository.NewBuilder(s.repositories, env.Bus, env.Telemetry)
	s.branchLogs = &branchlog.Keeper{
		Bus:            env.Bus,
		Targets:        s.targets,
		HistoryReaders: historyReaders,
		FetchedBranch:  builder.FetchedBranch,
		PushesCheckout: s.behavior.pushesCheckout,
		KeepsOnDisk:    s.behavior.keepsStateOnDisk,
		Dir:            env.Dir,
		Log:            env.Log,
	}
	s.inventories = &repository.InventoryJob{
		Bus:          env.Bus,
		View:         s.view,
		Repositories: s.repositories,
		Builder:      builder,
		BranchLogs:   s.branchLogs,
		OnForcedScan: s.chartDefaults.ForgetFailures,
		SetsDeadline: s.behavior.hasLaterRounds,
		RoundTimeout: env.Config.RoundTimeout.Std(),
		Clock:        env.Clock,
		Log:          env.Log,
	}
	s.previews = preview.NewJob(env.Bus, s.repositories, env.Log)
	s.histories = &repository.HistoryJob{
		Bus:          env.Bus,
		Repositories: s.repositories,
		Readers:      historyReaders,
		Clock:        env.Clock,
		Log:          env.Log,
	}
	s.fileEdits = &repository.FileEditJob{
		Bus:          env.Bus,
		Repositories: s.repositories,
		Readers:      s.newInventoryReaders(),
		Log:          env.Log,
	}
}

func (s *service) addRecorder() {
	s.recorder = &cluster.Recorder{Bus: s.env.Bus, Clock: s.env.Clock}
	if s.behavior.keepsStateOnDisk {
		s.recorder.Disk = &cluster.HealthDisk{
			Dir:          s.env.Dir,
			RepositoryID: s.targets[0].Repository.GetId(),
			Log:          s.env.Log,
		}
	}
}

func (s *service) addAPI() {
	s.api = &api.Server{
		Config:              s.env.Config,
		Bus:                 s.env.Bus,
		View:                s.view,
		Clock:               s.env.Clock,
		Repositories:        s.repositories,
		Builder:             s.inventories.Builder,
		Downloader:          s.downloader,
		ForceScan:           s.generations.force,
		ShowsSecrets:        s.behavior.showsSecrets,
		PlansSplits:         s.behavior.plansSplits,
		ClonesAnyRepository: s.behavior.clonesAnyRepository,
	}
}

func (s *service) repositoryIDs() []string {
	return lists.Map(s.targets, func(target config.Target) string { return target.Repository.GetId() })
}

// loadValueOptions returns the options for reading Helm values. The stand-ins for Secrets are keyed by the configured
// standInKey, or else by a key in the data directory.
func loadValueOptions(env server.Env) values.Options {
	sharedKey, err := env.Config.StandInKey.Read()
	masker := secret.FromSharedSecret(sharedKey)
	if err == nil && sharedKey == "" {
		masker, err = secret.Load(env.Dir)
	}
	if err != nil {
		env.Log.Warn("stand-ins for Secrets will differ after a restart", "error", err)
		masker = secret.New()
	}
	return values.Options{Masker: masker, AllowCrossNamespace: env.Config.AllowCrossNamespace}
}
