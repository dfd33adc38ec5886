package images

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// FetchDefaultsFunc starts to fetch a chart's default values, and returns a function that waits for them.
type FetchDefaultsFunc func(chart *pawlv1.ArchiveRequest, engine helm.Engine, valuesFiles []string) WaitFunc

// WaitFunc waits for a chart's default values.
type WaitFunc = func(context.Context) (*yamltree.Node, error)

// Search finds the images of every release and workload in a fleet.
type Search struct {
	Fleet *gitops.Fleet
	// Releases must have had their versions traced, so that their charts can be fetched.
	Releases []*release.Release
	Values   *values.Cache
	// FetchDefaults may be nil, and then the defaults of packaged charts are not read.
	FetchDefaults FetchDefaultsFunc
	// EngineOf returns the Helm that reads the defaults of a release's chart.
	EngineOf func(*release.Release) helm.Engine
	Report   *release.Report
}

// SearchResult is what a Search has found.
type SearchResult struct {
	Uses []*Use
	// IsProvisional is true if a chart could not be downloaded, so that another search may find more.
	IsProvisional bool
	// AnnotatedFiles has the files with an annotation that has no effect on some object. Whether that is reported
	// depends on every other object that the annotation reaches.
	AnnotatedFiles []string
}

var (
	//nolint:staticcheck // Pawl is a name
	errDefaultsNotRead = errors.New("Pawl reads a chart's defaults only for an image that has a policy")
	// errDownloadFailed starts the error for a chart that its source has not delivered.
	errDownloadFailed = errors.New("the chart's defaults cannot be read")
)

// ownerSearch is the search for the images of one owner.
type ownerSearch struct {
	owner  *Owner
	tree   *Tree
	result treeResult
	// waitForDefaults is nil unless the search is to be repeated with the chart's defaults.
	waitForDefaults WaitFunc
	// defaultsErr is why a release's chart's defaults are not known.
	defaultsErr error
}

// Run finds the images, and reports the annotations that are invalid or have no effect.
func (s Search) Run(ctx context.Context) SearchResult {
	// Every download is started before any is waited for, so that they run concurrently.
	owners := slices.Concat(ReleaseOwners(s.Releases), WorkloadOwners(s.Fleet))
	searches := lists.Map(owners, s.start)

	var found SearchResult
	check := newAnnotationCheck(s.Report)
	for _, search := range searches {
		search.finish(ctx)
		found.Uses = append(found.Uses, search.uses()...)
		found.IsProvisional = found.IsProvisional || errors.Is(search.defaultsErr, errDownloadFailed)
		check.add(search.owner, search.result)
	}
	check.finish(found.Uses)
	for line := range check.ineffective {
		found.AnnotatedFiles = append(found.AnnotatedFiles, line.file)
	}
	return found
}

// start searches an owner's own tree, and asks for the chart's defaults if those may matter.
func (s Search) start(owner *Owner) *ownerSearch {
	search := &ownerSearch{owner: owner, tree: owner.Tree()}
	if search.tree != nil {
		search.result = search.tree.find(owner.Annotations)
	}
	if owner.Release != nil {
		search.defaultsErr = errDefaultsNotRead
		if search.tree.needsDefaults && s.mayManageImages(owner.Annotations) {
			search.waitForDefaults = s.requestDefaults(owner.Release)
		}
	}
	return search
}

// finish waits for the chart's defaults, if they were asked for, and searches again with them.
func (s *ownerSearch) finish(ctx context.Context) {
	if s.waitForDefaults == nil {
		return
	}
	s.tree.defaults, s.defaultsErr = s.waitForDefaults(ctx)
	if s.defaultsErr == nil {
		// A Secret may override a default under a key that only the chart names.
		s.tree.Root = values.RestoreKeys(s.tree.Root, s.tree.defaults)
		s.result = s.tree.find(s.owner.Annotations)
	}
}

func (s *ownerSearch) uses() []*Use {
	// A field's id must not depend on the chart's defaults, so it is taken from a tree without restored keys.
	tree := s.owner.Tree()
	return lists.Map(s.result.images, func(image *AnnotatedImage) *Use {
		return newUse(s.owner, image, tree.FieldID(image.Image), s.defaultsErr)
	})
}

func (s Search) mayManageImages(annotations []*pawlv1.Annotation) bool {
	givesImagesAPolicy := func(a *pawlv1.Annotation) bool {
		return policy.MeaningOf(a.GetKey()).IsAboutImages() && a.GetValue() != "false"
	}
	return s.Fleet.Repository().Policy.HasImageRules() || slices.ContainsFunc(annotations, givesImagesAPolicy)
}

// requestDefaults starts to read the defaults of a release's chart. It returns nil if there are none to wait for.
func (s Search) requestDefaults(r *release.Release) WaitFunc {
	if r.LocalChart.View != nil {
		// AllValues has the chart's own defaults already.
		return s.requestSubchartDefaults(r)
	}
	ref, err := r.ChartRef()
	switch {
	case err != nil:
		return immediately(nil, fmt.Errorf("the chart cannot be read: %w", err))
	case ref.Packaged == nil:
		return immediately(nil, errors.New("the chart is in another git repository, so its defaults are not read"))
	case s.FetchDefaults == nil:
		return nil
	}
	files, err := r.FilesWithDefaults()
	if err != nil {
		return immediately(nil, err)
	}
	wait := s.FetchDefaults(ref.Packaged, s.EngineOf(r), files)
	return func(ctx context.Context) (*yamltree.Node, error) {
		defaults, err := wait(ctx)
		if err != nil {
			err = fmt.Errorf("%w: %w", errDownloadFailed, err)
		}
		return defaults, err
	}
}

func immediately(defaults *yamltree.Node, err error) WaitFunc {
	return func(context.Context) (*yamltree.Node, error) { return defaults, err }
}
