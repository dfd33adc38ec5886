package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// use is an image as one release or workload has it.
type use struct {
	*images.Bound
	*owner
	image *pawlv1.Image
}

// owner is a release or a workload.
type owner struct {
	object      *flux.Object
	annotations []*pawlv1.Annotation
	// trail is nil for a workload. index is its place among the releases.
	trail *trail
	index int
	// noDefaults is why its chart's are not known, if they are not.
	noDefaults error
}

func (u *use) name() string {
	if u.trail != nil {
		return u.trail.name() + " " + u.image.GetPath()
	}
	return path.Join(u.image.GetCluster(), u.image.GetKind(), u.image.GetNamespace(), u.image.GetName()) + " " + u.image.GetPath()
}

// pending is a release whose images wait for its chart's defaults.
type pending struct {
	*owner
	tree     *images.Tree
	found    images.Found
	defaults func(context.Context) (*yamltree.Node, error)
}

var errNotRead = errors.New("Pawl reads a chart's defaults only for an image that has a policy") //nolint:staticcheck // a name

// errNoDownload starts the error for a chart that its source has not delivered.
var errNoDownload = errors.New("the chart's defaults cannot be read")

// findImages looks in every release and workload. It fetches the defaults of several charts at once.
func (s *stock) findImages(ctx context.Context) {
	check := newAnnotationCheck(s)
	var releases []pending
	for i, t := range s.trails {
		r := pending{owner: t.owner(i)}
		r.tree = r.images()
		r.found = r.tree.Find(r.annotations)
		if r.tree.WantsDefaults && s.mayManageImages(r.annotations) {
			r.defaults = s.defaultsOf(t)
		}
		releases = append(releases, r)
	}
	for _, r := range releases {
		if r.defaults != nil {
			s.addDefaults(ctx, &r)
		}
		s.addUses(r.owner, r.found)
		check.add(r.owner, r.found)
	}
	for _, w := range s.workloads() {
		var found images.Found
		if tree := w.images(); tree != nil {
			found = tree.Find(w.annotations)
		}
		s.addUses(w, found)
		check.add(w, found)
	}
	check.finish()
}

func (t *trail) owner(index int) *owner {
	return &owner{object: t.object(), annotations: t.release.GetAnnotations(), trail: t, index: index, noDefaults: errNotRead}
}

// workloads returns every object but the releases.
func (s *stock) workloads() (all []*owner) {
	for _, cluster := range s.fleet.Clusters {
		for _, o := range cluster.Objects {
			if s.fleet.Shows(o.Unit) && o.ID.Kind != flux.HelmRelease {
				all = append(all, &owner{object: o, annotations: annotationsOf(o)})
			}
		}
	}
	return all
}

// imageless are the groups and kinds that name images and run none.
var imageless = []string{".fluxcd.io", "CustomResourceDefinition."}

// images returns where to look for them, or nil.
func (w *owner) images() *images.Tree {
	o := w.object
	if w.trail == nil {
		if slices.ContainsFunc(imageless, func(part string) bool { return strings.Contains(o.Text("kind")+"."+o.Text("apiVersion"), part) }) {
			return nil
		}
		return &images.Tree{Root: o.Node, IsObject: true, Spell: spellingIn(o)}
	}
	return &images.Tree{Root: w.trail.all, Inline: o.Spec("values"), PostRenderers: o.PostRenderers(), Spell: spellingIn(o)}
}

func (w *owner) cluster() string {
	if w.trail != nil {
		return w.trail.release.GetCluster()
	}
	return w.object.Unit.Cluster.Name
}

func spellingIn(o *flux.Object) func(*yamltree.Node) string {
	return func(n *yamltree.Node) string { return asWritten(o, n) }
}

func (s *stock) mayManageImages(annotations []*pawlv1.Annotation) bool {
	return s.repository.Policy.HasImageRules() || slices.ContainsFunc(annotations, func(a *pawlv1.Annotation) bool {
		return policy.MeaningOf(a.GetKey()).IsAboutImages() && a.GetValue() != "false"
	})
}

// defaultsOf returns nil if there are none to wait for.
func (s *stock) defaultsOf(t *trail) func(context.Context) (*yamltree.Node, error) {
	answer := func(n *yamltree.Node, err error) func(context.Context) (*yamltree.Node, error) {
		return func(context.Context) (*yamltree.Node, error) { return n, err }
	}
	if chart := s.ownChart(t); chart.View != nil {
		return answer(valuesAnswer{stock: s, chart: chart}.subchartDefaults(chart.dir), nil)
	}
	switch ref, err := t.chartRef(); {
	case err != nil:
		return answer(nil, fmt.Errorf("the chart cannot be read: %w", err))
	case ref.Packaged == nil:
		return answer(nil, errors.New("the chart is in another git repository, so its defaults are not read"))
	case s.Defaults == nil:
		return nil
	default:
		wait := s.Defaults(ref.Packaged, t.valuesFiles())
		return func(ctx context.Context) (*yamltree.Node, error) {
			defaults, err := wait(ctx)
			if err != nil {
				s.inventory.Provisional = true
				err = fmt.Errorf("%w: %w", errNoDownload, err)
			}
			return defaults, err
		}
	}
}

func (s *stock) addDefaults(ctx context.Context, r *pending) {
	r.tree.Defaults, r.noDefaults = r.defaults(ctx)
	if r.noDefaults == nil {
		// A Secret may override a default under a key that only the chart names.
		r.tree.Root = values.RestoreKeys(r.tree.Root, r.tree.Defaults)
		r.found = r.tree.Find(r.annotations)
	}
}

func (s *stock) addUses(o *owner, found images.Found) {
	tree := o.images()
	for _, bound := range found.Images {
		field := tree.FieldOf(bound.Use)
		u := &use{Bound: bound, owner: o, image: &pawlv1.Image{
			Cluster: o.cluster(), Kind: o.object.Text("kind"), Namespace: cmp.Or(o.object.ID.Namespace, "default"), Name: o.object.ID.Name,
			Location: o.object.At(), Path: bound.Tag.Path.String(), Repository: withVariables(bound.Repository),
			Keys:        lists.Map(bound.Tag.Path.Keys(), secretkey.Shorten),
			Annotations: bound.Annotations, Suspended: suspended(o.object), Lineage: o.lineageOf(field), Field: field,
		}}
		if o.trail != nil {
			u.image.Release = new(int32(o.index))
			u.image.Suspended = o.trail.release.GetSuspended()
		}
		if u.PostRenderer > 0 {
			u.image.Path = fmt.Sprintf("postRenderers[%d].kustomize.%s", u.PostRenderer-1, u.image.GetPath())
			u.image.Keys = nil
		}
		u.image.Unresolved = cmp.Or(bound.Fault, u.resolve())
		s.uses = append(s.uses, u)
	}
}

// resolve sets the image's source, or returns why it has none.
func (u *use) resolve() *pawlv1.Problem {
	at := u.object.At(u.Tag.Node)
	const pathsHint = "name the paths in pawl.dev/image-tag.NAME, image-repository.NAME and image-registry.NAME"
	switch {
	case u.Ambiguity != "":
		return problem.Error(at, fmt.Sprintf("the image at %s is ambiguous: %s; mend that, or %s", u.image.GetPath(), u.Ambiguity, pathsHint))
	case u.Repository == "":
		why := cmp.Or(u.noDefaults, errors.New("the chart's defaults have none beside it"))
		return problem.Error(at, fmt.Sprintf("the repository of the tag at %s is not known: %v; set it beside the tag, or %s", u.image.GetPath(), why, pathsHint))
	case images.HasPlaceholder(u.Repository) || slices.ContainsFunc(u.Naming, flux.IsUnknown) && !u.IsWhole:
		return problem.Error(at, fmt.Sprintf("the repository %s is not known: some of it is a template, a Secret or a variable that git does not set; "+
			"supply a variable with assume in pawl.yaml", u.image.GetRepository()))
	}
	// To take it for Docker Hub's meanwhile could commit a tag that the real registry lacks.
	if u.MayHaveDefaultRegistry && errors.Is(u.noDefaults, errNoDownload) {
		u.image.AwaitsChart = fmt.Sprintf("%s waits for its chart, which may name its registry: %v", u.image.GetRepository(), u.noDefaults)
		return nil
	}
	var err error
	u.image.Source, err = source.ForImage(u.Repository)
	if err != nil {
		return problem.Error(at, err.Error())
	}
	return nil
}
