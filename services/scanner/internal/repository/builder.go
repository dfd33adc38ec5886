package repository

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Builder builds the inventory of a repository's tip and stores it as a blob. It builds again only if the commit or the
// clusters' contents have changed since this process last did. An inventory that another process stored is never
// reused, because that process may have been an older Pawl.
type Builder struct {
	repositories *Set
	bus          *bus.Bus
	telemetry    telemetry.Scope

	mutex sync.Mutex
	// latest has the last successful build, by repository id.
	latest map[string]build
	// surveys has what the last build has shown of the other repositories, by repository id.
	surveys map[string]surveyed

	// building lets only one job at a time read a repository as a root.
	building locks
}

// build describes one stored inventory.
type build struct {
	revision string
	// branch is the branch that was fetched, or "" for a directory.
	branch string
	// clustersKey identifies the cluster contents that the inventory was built with.
	clustersKey   string
	inventoryBlob string
	// linkedBlobs are the blobs that the inventory points to.
	linkedBlobs []string
	// needs are the sources that the inventory uses. They have no scan generation.
	needs         []*pawlv1.SourceNeed
	isProvisional bool
	// claims are read with every listing of the refs, even if the commit is the same.
	claims []*pawlv1.Claim
	// membersKey identifies the members and their commits.
	membersKey string
	fleetFacts
}

// NewBuilder returns a builder that has built nothing yet.
func NewBuilder(repositories *Set, b *bus.Bus, scope telemetry.Scope) *Builder {
	return &Builder{
		repositories: repositories,
		bus:          b,
		telemetry:    scope,
		latest:       map[string]build{},
		surveys:      map[string]surveyed{},
	}
}

// FetchedBranch returns the branch that a repository's last build read. It is "" for a directory, and before any build.
func (b *Builder) FetchedBranch(repositoryID string) string {
	return b.latestBuild(repositoryID).branch
}

func (b *Builder) latestBuild(repositoryID string) build {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.latest[repositoryID]
}

// buildTip returns the build of the current tips of a fleet's repositories.
func (b *Builder) buildTip(ctx context.Context, fleet Fleet) (build, error) {
	target := fleet.Root
	id := target.Repository.GetId()
	result := b.latestBuild(id)
	clustersKey, err := b.repositories.LoadClusters(ctx, target, b.repositories.Readers[id], fleet.Members...)
	if err != nil {
		return build{}, err
	}
	err = b.repositories.WithTip(ctx, target, func(ctx context.Context, branch git.Branch, tree git.Tree) error {
		claims, err := branch.Claims(ctx)
		if err != nil {
			return err
		}
		mounted := b.repositories.mountTips(ctx, fleet, tree)
		defer mounted.close()
		// A directory's files can change without a commit.
		hasSameFiles := target.Directory == "" && result.revision == tree.Revision()
		hasSameMembers := !mounted.hasDirectory && result.membersKey == mounted.key
		hasSameInputs := hasSameFiles && hasSameMembers && result.clustersKey == clustersKey
		isReusable := hasSameInputs && !result.isProvisional && b.bus.HasBlob(ctx, result.inventoryBlob)
		if !isReusable {
			result, err = b.buildTree(ctx, target, mounted, clustersKey)
		}
		result.claims = claims
		result.members = mounted.members()
		return err
	})
	if err != nil {
		return build{}, err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.latest[id] = result
	return result, nil
}

func (b *Builder) buildTree(
	ctx context.Context, target config.Target, mounted mountedTip, clustersKey string,
) (build, error) {
	tree := mounted.tree
	reader := b.repositories.Readers[target.Repository.GetId()]
	current, err := bus.Inventories.Get(ctx, b.bus, target.Repository.GetId())
	if err != nil {
		return build{}, err
	}
	if !b.hasLinkedBlobs(ctx, b.latestBuild(target.Repository.GetId()), current) {
		reader.ForgetTraced()
	}
	spanCtx, span := b.telemetry.Start(ctx, "build")
	found, err := readInventory(spanCtx, reader, tree)
	name := telemetry.Repository.String(target.Repository.GetName())
	b.telemetry.Add(ctx, telemetry.Builds, reader.TakeBuildCount(), name)
	span.Finish(err)
	if err != nil {
		return build{}, err
	}
	facts := factsOf(tree, found)
	b.repositories.warnOfUnnamed(found, mounted.members(), facts.named)
	blob, err := b.bus.PutInventory(ctx, found, current.GetInventoryBlob())
	if err != nil {
		reader.ForgetTraced() // nothing will point to the blobs that the reader has stored
		return build{}, err
	}
	return build{
		revision:      tree.Revision(),
		branch:        tree.Branch(),
		clustersKey:   clustersKey,
		membersKey:    mounted.key,
		fleetFacts:    facts,
		inventoryBlob: blob,
		linkedBlobs:   LinkedBlobs(found),
		needs:         sourceNeeds(found),
		isProvisional: found.GetProvisional(),
	}, nil
}

// hasLinkedBlobs reports whether the blobs that a build points to are still stored. A reader that keeps a cluster's
// result does not store that cluster's blobs again.
func (b *Builder) hasLinkedBlobs(ctx context.Context, latest build, current *pawlv1.InventoryHead) bool {
	if latest.inventoryBlob == current.GetInventoryBlob() {
		return true // garbage collection spares what a head points to
	}
	return !slices.ContainsFunc(latest.linkedBlobs, func(blob string) bool { return !b.bus.HasBlob(ctx, blob) })
}

// LinkedBlobs returns the blobs of the repository's own charts, and of the clusters' CRDs and custom objects.
func LinkedBlobs(found *pawlv1.Inventory) []string {
	var blobs []string
	for _, cluster := range found.GetClusters() {
		blobs = append(blobs, cluster.GetDefinitionsBlob(), cluster.GetCustomObjectsBlob())
	}
	for _, release := range found.GetReleases() {
		blobs = append(blobs, release.GetChartBlob())
	}
	return lists.Set(slices.DeleteFunc(blobs, func(blob string) bool { return blob == "" }))
}

// sourceNeeds returns what an inventory's releases and watched images need from each source, sorted by source id.
func sourceNeeds(found *pawlv1.Inventory) []*pawlv1.SourceNeed {
	byID := map[string]*pawlv1.SourceNeed{}
	type neededChart struct{ sourceID, chart string }
	isAdded := map[neededChart]bool{}
	add := func(from *pawlv1.Source, chart string) {
		key := neededChart{sourceID: from.GetId(), chart: chart}
		if isAdded[key] {
			return
		}
		isAdded[key] = true
		need := byID[from.GetId()]
		if need == nil {
			need = &pawlv1.SourceNeed{Source: from}
			byID[from.GetId()] = need
		}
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
	var needs []*pawlv1.SourceNeed
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		need := byID[id]
		need.Charts = lists.Set(need.GetCharts())
		needs = append(needs, need)
	}
	return needs
}
