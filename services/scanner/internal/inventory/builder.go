package inventory

import (
	"context"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/layout"
)

// builder builds the inventory of one tree.
type builder struct {
	reader   *Reader
	snapshot *origin.Snapshot
	// policy is what the fleet was built with. It is empty if pawl.yaml is missing or invalid.
	policy     *policy.File
	policyFile policyFile
	fleet      *gitops.Fleet
	releases   []*release.Release
	report     *release.Report
	// fluxVersions is nil until fluxVersionOf is called.
	fluxVersions map[string]string
	// unreached has those of the report's warnings that are about a file which no cluster builds.
	unreached []*pawlv1.Problem
	// annotatedFiles is that of the search for images.
	annotatedFiles []string
	// selection is the zero value for a builder that makes no inventory.
	selection selection
	// defaults has the charts' default values that were used, by the id of the chart's request.
	defaults map[string][]fetchedDefaults
	sources  gitops.SourceFiles
}

// newBuilder finds a repository's clusters, follows their Kustomizations and resolves their releases.
func (r *Reader) newBuilder(ctx context.Context, repository gitops.Repository, file policyFile) (*builder, error) {
	fleet, err := layout.Build(ctx, &r.builds, repository)
	if err != nil {
		return nil, err
	}
	return r.builderOf(fleet, file), nil
}

// builderOf resolves the releases of a fleet that has been built.
func (r *Reader) builderOf(fleet *gitops.Fleet, file policyFile) *builder {
	repository := fleet.Repository()
	report := &release.Report{}
	report.Add(file.problems...)
	report.Add(fleet.Problems...)
	return &builder{
		reader:     r,
		snapshot:   repository.Snapshot,
		policy:     repository.Policy,
		policyFile: file,
		fleet:      fleet,
		releases:   r.resolveReleases(fleet, report),
		report:     report,
		sources:    gitops.SourceFiles{},
	}
}

// build runs the steps that lead from resolved releases to the inventory.
func (b *builder) build(ctx context.Context) (*pawlv1.Inventory, error) {
	pins, found, err := b.tracePins(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.storeLocalCharts(ctx); err != nil {
		return nil, err
	}
	b.linkToReports(found.Uses)
	b.reportUnknownObservedClusters()
	b.reportUnreachedPolicies()
	b.reportHelmfiles()
	b.adviseOnPassedOverApplications()
	inventory := b.assemble(pins, found)
	return inventory, b.storeCustomResources(ctx, inventory.GetClusters())
}

// tracePins finds the images, and the pins of the charts and the images.
func (b *builder) tracePins(ctx context.Context) ([]*pin.Pin, images.SearchResult, error) {
	// Trace each version to its bytes. Charts come first, because finding images may need a chart at its version.
	finder := b.pinFinder()
	chartPins := finder.FindChartPins()
	chartPins = finder.AddFollowers(chartPins)
	pin.MarkDependencies(chartPins)
	found := b.imageSearch().Run(ctx)
	b.annotatedFiles = found.AnnotatedFiles
	imagePins := finder.FindImagePins(found.Uses, chartPins)
	pins := slices.Concat(chartPins, imagePins)

	// Check that each pin can be edited safely.
	finder.CheckUnbuiltFiles(pins)
	finder.CheckSOPS(pins)
	finder.CheckRepositories(pins)
	pin.MarkLive(pins, b.reader.mayWriteTo)
	return pins, found, b.pinVerifier(found.Uses).Verify(ctx, pins)
}

func (b *builder) pinFinder() pin.Finder {
	return pin.Finder{Fleet: b.fleet, Releases: b.releases, Report: b.report}
}

func (b *builder) imageSearch() images.Search {
	return images.Search{
		Fleet:         b.fleet,
		Releases:      b.releases,
		Values:        &b.reader.values,
		FetchDefaults: b.fetchAndRecordDefaults(),
		EngineOf:      b.engineOf,
		Report:        b.report,
	}
}

func (b *builder) pinVerifier(uses []*images.Use) pin.Verifier {
	return pin.Verifier{
		Fleet:    b.fleet,
		Releases: b.releases,
		Images:   uses,
		Resolve: func(edited *gitops.Fleet) []*release.Release {
			return b.reader.resolveReleases(edited, &release.Report{}) // a trial's problems are not the tree's
		},
		PlansAdoption: b.reader.PlansAdoption,
	}
}

// assemble puts the results of the steps into the message.
func (b *builder) assemble(pins []*pin.Pin, found images.SearchResult) *pawlv1.Inventory {
	inventory := &pawlv1.Inventory{
		PolicyFile:         b.policyFile.content,
		Clusters:           b.describeClusters(),
		Omitted:            b.describeOmitted(),
		Members:            b.describeMembers(),
		Pins:               pin.Finish(pins, b.sources),
		Structure:          b.fleet.StructureFiles(b.sources),
		NothingFound:       b.explainNothingFound(found.Uses),
		Provisional:        found.IsProvisional,
		Problems:           problem.Sorted(b.report.Problems),
		AnnotationProblems: problem.Sorted(b.report.AnnotationProblems),
		Advice:             problem.Sorted(b.report.Advice),
	}
	for _, r := range b.releases {
		r.EncodeDetail(&b.reader.files)
		if len(inventory.GetMembers()) > 0 && takesForeignText(r, &b.reader.files) {
			r.Message.HasPrivateText = true
		}
		r.Message.ManualSync = release.ManualSync(r.Object(), r.Message.GetPin().GetFile(), b.sources)
		inventory.Releases = append(inventory.Releases, r.Message)
	}
	for _, u := range found.Uses {
		o := u.Owner.Object
		u.Message.OtherRevision = b.fleet.OtherRevision(o.Unit)
		u.Message.ManualSync = release.ManualSync(o, u.Message.GetPin().GetFile(), b.sources)
		inventory.Images = append(inventory.Images, u.Message)
	}
	inventory.Folders = folderStates(inventory, b.snapshot.Entries)
	// This comes last, because it lists every file that a step has read.
	inventory.Files = b.listFiles()
	return inventory
}

// listFiles returns the state of each file that was read, or that might have been.
func (b *builder) listFiles() []*pawlv1.FileState {
	_ = slices.Collect(b.snapshot.SearchFiles(git.Entry.IsWatched)) // reading a file adds it to the listing
	return b.snapshot.Listing()
}
