package helmrelease

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// followChartRef follows a HelmRelease's spec.chartRef.
func (s Resolver) followChartRef(r *release.Release) {
	o := r.Object()
	ref := o.Spec("chartRef")
	setChartSpec(r, ref)
	kind := gitops.Kind(ref.Text("kind"))
	switch {
	case o.Spec("chart") != nil:
		fail(r, o.At(ref), o.ID.String()+" has both chart and chartRef; Flux accepts only one")
		return
	case kind == gitops.ExternalArtifact:
		r.Message.Chart = ref.Text("name")
		r.External = "the chart comes from an ExternalArtifact"
		s.setChartInSource(r, o.ReferencedID(ref), ".")
		return
	case kind != gitops.HelmChart && kind != gitops.OCIRepository:
		message := fmt.Sprintf("chartRef.kind is %q; expected OCIRepository, HelmChart or ExternalArtifact", kind)
		fail(r, o.At(ref), message)
		return
	}
	target := followReference(r, o, ref)
	if target == nil {
		return
	}
	r.VersionObject = target
	if target.ID.Kind == gitops.HelmChart {
		s.followChartSpec(r, target.Spec())
	} else {
		followOCIRepository(r, target)
	}
}

func followOCIRepository(r *release.Release, repository *gitops.Object) {
	setChartSpec(r, cmp.Or(repository.Spec("ref"), repository.Spec()))
	setSource(r, repository, repository.Spec("url"), "")
	r.Message.Chart = repository.ID.Name
	if r.Message.GetSource() != nil {
		r.Message.Chart = path.Base(r.Message.GetSource().GetUrl())
	}
	// Flux takes the digest, or else the range, or else the tag.
	r.Digest = repository.Spec("ref", "digest")
	if semver := repository.Spec("ref", "semver"); r.Digest == nil && semver != nil {
		r.Message.Field = pawlv1.PinField_PIN_FIELD_RANGE
		r.Version = semver
		return
	}
	r.Message.Field = pawlv1.PinField_PIN_FIELD_TAG
	r.Version = repository.Spec("ref", "tag")
	if r.Digest != nil && r.Version == nil {
		r.External = "ref.digest fixes the chart, and there is no ref.tag to say which version that is"
	}
}

// followChartSpec follows a HelmRelease's spec.chart.spec, or a HelmChart's spec.
func (s Resolver) followChartSpec(r *release.Release, spec *yamltree.Node) {
	o := r.VersionObject
	setChartSpec(r, spec)
	chart := spec.Text("chart")
	r.Message.Chart = chart
	ref := spec.Get("sourceRef")
	kind := gitops.Kind(ref.Text("kind"))
	if kind == gitops.GitRepository || kind == gitops.Bucket {
		r.External = fmt.Sprintf("the chart is taken from %s %s", kind, ref.Text("name"))
		s.setChartInSource(r, o.ReferencedID(ref), path.Clean(strings.TrimLeft(chart, "/")))
		return
	}
	r.Message.Field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	r.Version = spec.Get("version")
	switch {
	case chart == "" || ref == nil:
		const reason = " names no chart and source; if it is a patch, no kustomization applies it as one"
		fail(r, o.At(spec), o.ID.String()+reason)
	case kind != gitops.HelmRepository:
		fail(r, o.At(ref), fmt.Sprintf("sourceRef.kind is %q; expected HelmRepository, GitRepository or Bucket", kind))
	case checkKnown(r, o, spec.Get("chart"), "chart"):
		if repository := followReference(r, o, ref); repository != nil {
			setSource(r, repository, repository.Spec("url"), chart)
		}
	}
}

// followFluxV1Chart follows the chart of a release for Helm Operator.
func (s Resolver) followFluxV1Chart(r *release.Release) {
	o := r.Object()
	chart := fluxv1.ChartOf(o.Node)
	setChartSpec(r, chart.Spec)
	if chart.Git != nil {
		r.Message.Chart = cmp.Or(chart.Git.Path, ".")
		r.External = "the chart is taken from git"
		s.setFluxV1GitChart(r, chart.Git)
		return
	}
	r.Message.Chart = chart.Name.Text()
	r.Message.Field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	r.Version = chart.Version
	if chart.Name.Text() == "" || chart.Repository == nil {
		fail(r, o.At(chart.Spec), o.ID.String()+" needs "+fluxv1.RequiredChartFields)
	} else if checkKnown(r, o, chart.Name, "chart") {
		setSource(r, o, chart.Repository, chart.Name.Text())
	}
}

// setChartSpec sets the node that names the chart, and reads the values files that it lists.
func setChartSpec(r *release.Release, spec *yamltree.Node) {
	r.ChartSpec = spec
	r.IgnoresMissingValuesFiles = spec.IsTrue("ignoreMissingValuesFiles")
	r.ValuesFiles = spec.List("valuesFiles")
	if single := spec.Get("valuesFile"); single.Text() != "" {
		r.ValuesFiles = slices.Concat([]*yamltree.Node{single}, r.ValuesFiles)
	}
}

// setSource sets the release's source from the url field of an object.
func setSource(r *release.Release, o *gitops.Object, url *yamltree.Node, chart string) {
	if !checkKnown(r, o, url, "url") {
		return
	}
	found, err := source.New(url.Text(), chart)
	switch {
	case err != nil:
		fail(r, o.At(url), fmt.Sprintf("the url of %s is invalid: %v", o.ID, err))
	case o.ID.Kind == gitops.OCIRepository && found.GetKind() != pawlv1.SourceKind_SOURCE_KIND_OCI:
		fail(r, o.At(url), fmt.Sprintf("the url of %s must start with oci://", o.ID))
	default:
		r.Message.Source = found
	}
}

// followReference returns the object that a reference names, and adds it to the release's objects. If there is no
// such object, it marks the release as unresolved and returns nil.
func followReference(r *release.Release, from *gitops.Object, ref *yamltree.Node) *gitops.Object {
	if !checkKnown(r, from, ref, "source") {
		return nil
	}
	id := from.ReferencedID(ref)
	cluster := from.Unit.Cluster
	if found := cluster.Find(id); found != nil {
		r.Objects = append(r.Objects, found)
		return found
	}
	message := id.String() + " was not found"
	if others := cluster.Named(id.Kind, id.Name); len(others) > 0 {
		other := others[0]
		message += fmt.Sprintf("; there is one in namespace %s, at %s", other.ID.Namespace, problem.Where(other.At()))
	}
	fail(r, from.At(ref), message)
	return nil
}

// checkKnown reports whether git holds all of an object's field. If not, it marks the release as unresolved.
func checkKnown(r *release.Release, o *gitops.Object, field *yamltree.Node, fieldName string) bool {
	if !gitops.IsUnknown(field) {
		return true
	}
	message := fmt.Sprintf("the %s of %s is unknown: it comes from a Secret, or a variable that git does not set",
		fieldName, o.ID)
	r.MarkUnresolved(problem.Warning(o.At(field), message))
	return false
}

func fail(r *release.Release, at *pawlv1.Location, message string) {
	r.MarkUnresolved(problem.Error(at, message))
}
