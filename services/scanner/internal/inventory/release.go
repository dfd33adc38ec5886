package inventory

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

type objectKey struct {
	kind kind
	name string
}

// trail is a release followed to its version field.
type trail struct {
	release *pawlv1.Release
	// objects holds the HelmRelease, then each object that it led to.
	objects []*object
	// holder has the version field, or would have.
	holder          *object
	field           pawlv1.PinField
	version, digest *yaml.Node
	// anchor stands for the field when there is none.
	anchor   *yaml.Node
	external string
}

func (r *reader) findReleases() {
	whole, patches := map[objectKey][]*object{}, map[objectKey][]*object{}
	for _, o := range r.objects {
		r.place(o)
		key := objectKey{o.kind, o.name}
		if !o.isPatch() {
			whole[key] = append(whole[key], o)
		} else if patches[key] = append(patches[key], o); o.kind == helmRelease {
			r.report(problem.Warning(o.at(nil), fmt.Sprintf("passed over: %s names no chart and source; if it is a kustomize patch, those are not applied", o)))
		}
	}
	pins := newPins(patches, r.unreadable)
	for _, o := range r.objects {
		for _, cluster := range o.clusters {
			if o.kind != helmRelease || o.isPatch() || r.isIgnored(cluster) {
				continue
			}
			t := follow(o, cluster, whole)
			if t.release.GetUnresolved() != nil {
				r.report(t.release.GetUnresolved())
			}
			pins.add(t)
			r.inventory.Releases = append(r.inventory.Releases, t.release)
		}
	}
	r.inventory.Pins = pins.finish()
	r.describeClusters()
}

type follower struct {
	trail
	index map[objectKey][]*object
}

func follow(o *object, cluster string, index map[objectKey][]*object) *trail {
	f := &follower{index: index, trail: trail{objects: []*object{o}, holder: o, release: &pawlv1.Release{
		Cluster: cluster, Namespace: cmp.Or(o.namespace, "default"), Name: o.name, Location: o.at(nil),
	}}}
	if ref := o.spec("chartRef"); ref != nil {
		f.followChartRef(o, ref)
	} else {
		f.followChartSpec(o, o.spec("chart", "spec"))
	}
	if f.holder != o {
		f.release.Annotations, f.release.Suspended = f.holder.annotations(), f.holder.suspended()
	}
	f.release.Annotations = append(f.release.Annotations, o.annotations()...)
	f.release.Suspended = cmp.Or(o.suspended(), f.release.GetSuspended())
	return &f.trail
}

func (f *follower) fail(o *object, at *yaml.Node, message string) {
	f.release.Unresolved = cmp.Or(f.release.GetUnresolved(), problem.Error(o.at(at), message))
}

func (f *follower) followChartRef(o *object, ref *yaml.Node) {
	f.anchor = ref
	refKind := kind(yamldoc.Text(ref, "kind"))
	switch {
	case o.spec("chart") != nil:
		f.fail(o, ref, fmt.Sprintf("%s has both chart and chartRef; Flux accepts only one", o))
		return
	case refKind == "ExternalArtifact":
		f.external = "the chart comes from an ExternalArtifact"
		return
	case refKind != helmChart && refKind != ociRepository:
		f.fail(o, ref, fmt.Sprintf("chartRef.kind is %q; expected OCIRepository, HelmChart or ExternalArtifact", refKind))
		return
	}
	target := f.lookUp(o, ref)
	if target == nil {
		return
	}
	if f.holder = target; refKind == helmChart {
		f.followChartSpec(target, target.spec())
		return
	}
	f.setSource(target, "")
	f.release.Chart = path.Base(yamldoc.Text(target.spec("url")))
	f.anchor, f.digest = cmp.Or(target.spec("ref"), target.spec()), target.spec("ref", "digest")
	// Flux takes the digest, else the range, else the tag.
	if f.field, f.version = pawlv1.PinField_PIN_FIELD_TAG, target.spec("ref", "tag"); f.digest == nil && target.spec("ref", "semver") != nil {
		f.field, f.version = pawlv1.PinField_PIN_FIELD_RANGE, target.spec("ref", "semver")
	}
	if f.digest != nil && f.version == nil {
		f.external = "ref.digest fixes the chart, and there is no ref.tag to say which version that is"
	}
}

func (f *follower) followChartSpec(o *object, spec *yaml.Node) {
	f.release.Chart, f.anchor = yamldoc.Text(spec, "chart"), spec
	ref := yamldoc.Get(spec, "sourceRef")
	refKind := kind(yamldoc.Text(ref, "kind"))
	if refKind == "GitRepository" || refKind == "Bucket" {
		f.external = fmt.Sprintf("the chart is taken from %s %s", refKind, yamldoc.Text(ref, "name"))
		return
	}
	f.field, f.version = pawlv1.PinField_PIN_FIELD_CHART_VERSION, yamldoc.Get(spec, "version")
	if refKind != helmRepository {
		f.fail(o, cmp.Or(ref, spec), fmt.Sprintf("sourceRef.kind is %q; expected HelmRepository, GitRepository or Bucket", refKind))
	} else if repository := f.lookUp(o, ref); repository != nil {
		f.setSource(repository, f.release.GetChart())
	}
}

func (f *follower) setSource(o *object, chart string) {
	found, err := source.New(yamldoc.Text(o.spec("url")), chart)
	switch {
	case err != nil:
		f.fail(o, o.spec("url"), fmt.Sprintf("the url of %s is invalid: %v", o, err))
	case o.kind == ociRepository && found.GetKind() != pawlv1.SourceKind_SOURCE_KIND_OCI:
		f.fail(o, o.spec("url"), fmt.Sprintf("the url of %s must start with oci://", o))
	default:
		f.release.Source = found
	}
}

// lookUp finds the object that ref names. Of several, the nearest to from is taken.
func (f *follower) lookUp(from *object, ref *yaml.Node) *object {
	key := objectKey{kind(yamldoc.Text(ref, "kind")), yamldoc.Text(ref, "name")}
	namespace := cmp.Or(yamldoc.Text(ref, "namespace"), from.namespace)
	wanted := &object{kind: key.kind, name: key.name, namespace: namespace}
	var best []*object
	bestScore, hint := -1, ""
	for _, o := range f.index[key] {
		inCluster := slices.Contains(o.clusters, f.release.GetCluster())
		if !inCluster && !slices.Contains(o.clusters, defaultCluster) && f.release.GetCluster() != defaultCluster {
			continue
		}
		if !o.mayBe(namespace) {
			hint = fmt.Sprintf("; there is one in namespace %s, at %s", o.namespace, problem.Where(o.at(nil)))
			continue
		}
		if score := nearness(from, o, inCluster); score > bestScore {
			best, bestScore = []*object{o}, score
		} else if score == bestScore {
			best = append(best, o)
		}
	}
	if len(best) == 0 {
		f.fail(from, ref, fmt.Sprintf("%s was not found%s", wanted, hint))
		return nil
	}
	for _, other := range best[1:] {
		if key.kind != helmRepository || yamldoc.Text(other.spec("url")) != yamldoc.Text(best[0].spec("url")) {
			f.fail(from, ref, fmt.Sprintf("%s is defined at both %s and %s", wanted, problem.Where(best[0].at(nil)), problem.Where(other.at(nil))))
			return nil
		}
	}
	f.objects = append(f.objects, best[0])
	return best[0]
}

func nearness(from, to *object, inCluster bool) int {
	const sameCluster = 1 << 16
	score, folders := 0, append(ancestors(to.path), to.path)
	for _, folder := range append(ancestors(from.path), from.path) {
		if slices.Contains(folders, folder) {
			score++
		}
	}
	if inCluster {
		score += sameCluster
	}
	return score
}
