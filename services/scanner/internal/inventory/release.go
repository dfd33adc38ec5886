package inventory

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// trail is a release followed to its version field.
type trail struct {
	release *pawlv1.Release
	// objects holds the HelmRelease, then each object that it led to.
	objects []*flux.Object
	// holder has the version field, or would have.
	holder          *flux.Object
	field           pawlv1.PinField
	version, digest *yamltree.Node
	// chart is what says which chart it is: a chart's spec, or an OCIRepository's.
	chart    *yamltree.Node
	external string
	// git is set for a chart that is not packaged.
	git    *gitChart
	values values.Effective
	setup  *pawlv1.RenderInput
	// all is its values over those in the files of a chart that is in this repository.
	all *yamltree.Node
	// moving has the values that change with a pin, and tokens what each pin in them holds now.
	moving map[string]*pawlv1.MovingValue
	tokens map[string]string
	// chartFiles are those that its packed chart has.
	chartFiles []string
}

func (t *trail) object() *flux.Object { return t.objects[0] }

// name is unique in a fleet. A release that a hub sends may share all else with one of the cluster's own.
func (t *trail) name() string {
	name := path.Join(t.release.GetCluster(), t.release.GetNamespace(), t.release.GetName())
	if home := t.object().Unit.Cluster.Name; home != t.release.GetCluster() {
		return name + " from " + home
	}
	return name
}

func (s *stock) findReleases() {
	s.report(s.fleet.Problems...)
	for _, cluster := range s.fleet.Clusters {
		for _, o := range cluster.Objects {
			switch {
			case o.Unit.IsSiblings || o.Text("kind") != "HelmRelease" && o.ID.Kind != flux.HelmRelease:
			case s.repository.Policy.Ignores(s.fleet.TargetOf(o)):
			case o.ID.Kind != flux.HelmRelease:
				s.report(problem.Warning(o.At(), fmt.Sprintf("passed over: %s is not one of Flux's APIs", o.Text("apiVersion"))))
			default:
				s.trails = append(s.trails, s.follow(o))
			}
		}
	}
	slices.SortStableFunc(s.trails, func(x, y *trail) int {
		a := x.release
		b := y.release
		return cmp.Or(cmp.Compare(a.GetCluster(), b.GetCluster()), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

func (s *stock) follow(o *flux.Object) *trail {
	t := &trail{objects: []*flux.Object{o}, holder: o, release: &pawlv1.Release{
		Cluster: s.fleet.TargetOf(o), Namespace: cmp.Or(o.ID.Namespace, "default"), Name: o.ID.Name, Location: o.At(),
	}}
	switch {
	case o.IsOperators():
		t.followOperators(o)
	case o.Spec("chartRef") != nil:
		t.followChartRef(o, o.Spec("chartRef"))
	default:
		t.followChartSpec(o, o.Spec("chart", "spec"))
	}
	t.release.Overlay = t.holder.Unit.Overlay()
	if t.holder != o {
		t.release.Annotations = annotationsOf(t.holder)
	}
	t.release.Annotations, t.release.Suspended = append(t.release.Annotations, annotationsOf(o)...), cmp.Or(suspended(o), suspended(t.holder))
	if t.release.GetUnresolved() != nil {
		s.report(t.release.GetUnresolved())
	}
	t.release.Field, t.release.Digest = t.field, t.digest.Text()
	s.readValues(t)
	t.release.HasLiveValues = t.values.AreLive || o.Unit.HasLiveVariables()
	if o.Unit.Cluster.Name != t.release.GetCluster() {
		t.release.Hub = o.Unit.Cluster.Name
	}
	t.release.HelmName = t.setup.GetName()
	t.release.TargetNamespace = t.setup.GetNamespace()
	t.release.OtherRevision = cmp.Or(s.fleet.OtherRevision(t.holder.Unit), s.fleet.OtherRevision(o.Unit))
	t.release.Lineage = text.HashID(t.release.GetChart(), t.setup.GetNamespace(), t.setup.GetName())
	return t
}

func annotationsOf(o *flux.Object) []*pawlv1.Annotation {
	var found []*pawlv1.Annotation
	annotations := o.Get("metadata", "annotations")
	for _, key := range annotations.Keys() {
		if value := annotations.Field(key); policy.IsAnnotation(key) {
			found = append(found, &pawlv1.Annotation{
				Key: key, Value: asWritten(o, value), Location: o.At(value), NotText: isCollection(o, value),
			})
		}
	}
	return append(found, misplacedAnnotations(o)...)
}

// asWritten returns a scalar's text. One that YAML took for a number keeps its spelling, as 1.10 does.
func asWritten(o *flux.Object, n *yamltree.Node) string {
	if n != nil && n.Kind == yamltree.Number && !flux.IsUnknown(n) {
		if site := o.Unit.View.Origin(n); site != nil && yamltree.Scalar("!!float", site.Value).Value == n.Value {
			return site.Value
		}
	}
	return n.Text()
}

// suspended also looks at the Kustomization that would have to apply a change.
func suspended(o *flux.Object) *pawlv1.Location {
	for _, each := range []*flux.Object{o, o.Unit.Owner} {
		if each != nil && each.Spec().IsTrue("suspend") {
			return each.At(each.Spec("suspend"))
		}
	}
	return nil
}

func (t *trail) fail(o *flux.Object, at *yamltree.Node, message string) {
	t.release.Unresolved = cmp.Or(t.release.GetUnresolved(), problem.Error(o.At(at), message))
}

// isKnown fails the release if some of a reference is not in git.
func (t *trail) isKnown(o *flux.Object, n *yamltree.Node, what string) bool {
	if !flux.IsUnknown(n) {
		return true
	}
	fault := problem.Warning(o.At(n), fmt.Sprintf("the %s of %s is unknown: it comes from a Secret, or a variable that git does not set", what, o.ID))
	t.release.Unresolved = cmp.Or(t.release.GetUnresolved(), fault)
	return false
}

func (t *trail) followOperators(o *flux.Object) {
	t.chart = o.Spec("chart")
	if dir := cmp.Or(o.Spec().Text("chartGitPath"), t.chart.Text("path")); dir != "" || t.chart.Get("git") != nil {
		t.release.Chart = cmp.Or(dir, ".")
		t.external = "the chart is taken from git"
		t.git = &gitChart{dir: path.Clean(dir), url: t.chart.Text("git"), ref: t.chart.Text("ref")}
		return
	}
	t.release.Chart, t.field, t.version = t.chart.Text("name"), pawlv1.PinField_PIN_FIELD_CHART_VERSION, t.chart.Get("version")
	if t.release.GetChart() == "" || t.chart.Get("repository") == nil {
		t.fail(o, t.chart, o.ID.String()+" needs chart.name and chart.repository, or chart.git and chart.path")
	} else if t.isKnown(o, t.chart.Get("name"), "chart") {
		t.setSource(o, t.chart.Get("repository"), t.release.GetChart())
	}
}

func (t *trail) followChartRef(o *flux.Object, ref *yamltree.Node) {
	t.chart = ref
	switch kind := flux.Kind(ref.Text("kind")); {
	case o.Spec("chart") != nil:
		t.fail(o, ref, o.ID.String()+" has both chart and chartRef; Flux accepts only one")
		return
	case kind == flux.ExternalArtifact:
		t.external = "the chart comes from an ExternalArtifact"
		t.git = &gitChart{source: o.Refers(ref), dir: "."}
		t.release.Chart = ref.Text("name")
		return
	case kind != flux.HelmChart && kind != flux.OCIRepository:
		t.fail(o, ref, fmt.Sprintf("chartRef.kind is %q; expected OCIRepository, HelmChart or ExternalArtifact", kind))
		return
	}
	target := t.lookUp(o, ref)
	if target == nil {
		return
	}
	t.holder = target
	if target.ID.Kind == flux.HelmChart {
		t.followChartSpec(target, target.Spec())
		return
	}
	t.setSource(target, target.Spec("url"), "")
	t.release.Chart = path.Base(t.release.GetSource().GetUrl())
	t.chart = cmp.Or(target.Spec("ref"), target.Spec())
	t.digest = target.Spec("ref", "digest")
	if t.release.GetSource() == nil {
		t.release.Chart = target.ID.Name
	}
	// Flux takes the digest, else the range, else the tag.
	t.field = pawlv1.PinField_PIN_FIELD_TAG
	t.version = target.Spec("ref", "tag")
	if t.digest == nil && target.Spec("ref", "semver") != nil {
		t.field = pawlv1.PinField_PIN_FIELD_RANGE
		t.version = target.Spec("ref", "semver")
	}
	if t.digest != nil && t.version == nil {
		t.external = "ref.digest fixes the chart, and there is no ref.tag to say which version that is"
	}
}

func (t *trail) followChartSpec(o *flux.Object, spec *yamltree.Node) {
	t.release.Chart = spec.Text("chart")
	t.chart = spec
	ref := spec.Get("sourceRef")
	kind := flux.Kind(ref.Text("kind"))
	if kind == flux.GitRepository || kind == flux.Bucket {
		t.external = fmt.Sprintf("the chart is taken from %s %s", kind, ref.Text("name"))
		t.git = &gitChart{source: o.Refers(ref), dir: path.Clean(strings.TrimLeft(t.release.GetChart(), "/"))}
		return
	}
	t.field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	t.version = spec.Get("version")
	switch {
	case t.release.GetChart() == "" || ref == nil:
		t.fail(o, spec, o.ID.String()+" names no chart and source; if it is a patch, no kustomization applies it as one")
	case kind != flux.HelmRepository:
		t.fail(o, ref, fmt.Sprintf("sourceRef.kind is %q; expected HelmRepository, GitRepository or Bucket", kind))
	case t.isKnown(o, spec.Get("chart"), "chart"):
		if repository := t.lookUp(o, ref); repository != nil {
			t.setSource(repository, repository.Spec("url"), t.release.GetChart())
		}
	}
}

func (t *trail) setSource(o *flux.Object, url *yamltree.Node, chart string) {
	if !t.isKnown(o, url, "url") {
		return
	}
	switch found, err := source.New(url.Text(), chart); {
	case err != nil:
		t.fail(o, url, fmt.Sprintf("the url of %s is invalid: %v", o.ID, err))
	case o.ID.Kind == flux.OCIRepository && found.GetKind() != pawlv1.SourceKind_SOURCE_KIND_OCI:
		t.fail(o, url, fmt.Sprintf("the url of %s must start with oci://", o.ID))
	default:
		t.release.Source = found
	}
}

func (t *trail) lookUp(from *flux.Object, ref *yamltree.Node) *flux.Object {
	if !t.isKnown(from, ref, "source") {
		return nil
	}
	id := from.Refers(ref)
	cluster := from.Unit.Cluster
	if found := cluster.Find(id); found != nil {
		t.objects = append(t.objects, found)
		return found
	}
	hint := ""
	if others := cluster.Named(id.Kind, id.Name); len(others) > 0 {
		hint = fmt.Sprintf("; there is one in namespace %s, at %s", others[0].ID.Namespace, problem.Where(others[0].At()))
	}
	t.fail(from, ref, fmt.Sprintf("%s was not found%s", id, hint))
	return nil
}
