package preflight

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Both versions are rendered as the same upgrade, so that only the charts differ.
const (
	install     = 1
	upgrade     = 2
	nextUpgrade = 3
)

// side is a chart with a release's setup.
type side struct {
	*pawlv1.RenderInput
	chart *helm.Chart
	// given has the values as the scanner knows them, and values has the placeholders too.
	given, values manifest.Value
	stage         Stage
	// unusable is why no values would make it render.
	unusable error

	// rendered is the chart's own output, and final the post-renderers'.
	rendered, final manifest.Set
	err             error
}

func newSide(chart *helm.Chart, setup *pawlv1.RenderInput, stage Stage) *side {
	s := &side{RenderInput: setup, chart: chart, stage: stage}
	values := manifest.Map{}
	_ = json.Unmarshal(setup.GetValues(), &values) // the scanner has written it
	s.given.Raw = values
	s.values = s.given
	switch withFiles, err := chart.WithDefaults(setup.GetValuesFiles(), setup.GetIgnoreMissingValuesFiles()); {
	case err != nil:
		s.unusable = err
	case chart.IsLibrary():
		s.unusable = errors.New("a library chart cannot be installed")
	case len(chart.AbsentSubcharts()) > 0:
		s.unusable = fmt.Errorf("the chart does not hold its subchart %s", text.List(chart.AbsentSubcharts(), 5))
	default:
		s.chart = withFiles
	}
	return s
}

func (r *run) render(s *side, values manifest.Value, revision int, stage Stage) (manifest.Set, error) {
	if s.unusable != nil {
		return nil, s.unusable
	}
	r.Starting(stage)
	prepared, err := s.chart.With(values.Map())
	if err != nil {
		return nil, err
	}
	documents, err := prepared.Render(helm.Release{
		Name: s.GetName(), Namespace: s.GetNamespace(), Revision: revision, KubeVersion: r.version.Full,
		APIVersions: append(slices.Clip(r.apis), r.assumed.apis...), Lookup: r.lookup,
	})
	if err != nil {
		return nil, err
	}
	set, err := r.parser.Parse(documents)
	if set == nil && err == nil {
		set = manifest.Set{}
	}
	return set, err
}

func (r *run) postRender(s *side, set manifest.Set) (_ manifest.Set, err error) {
	for i, renderer := range s.GetPostRenderers() {
		set, err = r.parser.PostRender(set, renderer)
		if err != nil {
			return nil, fmt.Errorf("postRenderers[%d]: %w", i, err)
		}
	}
	return append(manifest.Set{}, set...), nil
}

var errNoProbes = errors.New("no probes are left")

// probe renders with other values, while the budget lasts.
func (r *run) probe(s *side, values manifest.Value) (manifest.Set, error) {
	if r.probes == 0 {
		return nil, errNoProbes
	}
	r.probes--
	return r.render(s, values, upgrade, Probe)
}

func (r *run) renderSide(s *side) {
	if s == nil {
		return
	}
	revision := upgrade
	if r.GetCurrent() == nil {
		revision = install
	}
	s.rendered, s.err = r.render(s, s.values, revision, s.stage)
	if s.err == nil {
		s.final, s.err = r.postRender(s, s.rendered)
	}
	if s.err == nil && s.GetCrds() {
		var crds manifest.Set
		crds, s.err = r.parser.Parse(s.chart.CRDs())
		// Like hooks they are applied, and are not Helm's to delete.
		s.final = append(s.final, lists.Map(crds, func(o *manifest.Object) *manifest.Object {
			hook := *o
			hook.Hook = "crds"
			return &hook
		})...)
	}
}

// renderBoth takes it that the current version runs. If that does not render, the
// cluster must have something that it was not told of.
func (r *run) renderBoth() {
	r.renderSide(r.old)
	if r.old != nil && r.old.err != nil {
		r.apis = append(r.apis, apisAskedFor(r.old.chart)...)
		r.renderSide(r.old)
	}
	if r.learnAPIs() {
		r.renderSide(r.old)
	}
	r.renderSide(r.new)
	if r.old != nil && (r.old.err != nil || r.new.err != nil) && r.assumeInstalledSecrets() {
		r.renderSide(r.old)
		r.renderSide(r.new)
	}
}

// learnAPIs adds those that the current version uses, and reports whether that one asks for any of them.
func (r *run) learnAPIs() bool {
	known := len(r.apis)
	for _, o := range r.before() {
		if api := o.Text("apiVersion"); !kubeversion.IsBuiltIn(api) && !slices.Contains(r.apis, api+"/"+o.ID.Kind) {
			r.apis = append(r.apis, api, api+"/"+o.ID.Kind)
		}
	}
	return len(r.apis) > known && slices.ContainsFunc(apisAskedFor(r.old.chart), func(api string) bool { return slices.Contains(r.apis[known:], api) })
}

var (
	asksForAPI  = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)
	callsLookup = regexp.MustCompile(`\b(lookup) `)
)

// apisAskedFor returns those that a chart tests for and that only a cluster can know of.
func apisAskedFor(chart *helm.Chart) []string {
	return slices.DeleteFunc(lists.Set(chart.Search(asksForAPI)), kubeversion.IsBuiltIn)
}

// assumeInstalledSecrets lets lookup find the Secrets that an install has made. Many charts
// refuse an upgrade without the passwords in them.
func (r *run) assumeInstalledSecrets() bool {
	if r.old.chart.Search(callsLookup) == nil && r.new.chart.Search(callsLookup) == nil {
		return false
	}
	installed, _ := r.render(r.old, r.old.values, install, Current)
	secrets := installed.ByID()
	r.installed = func(kind, namespace, name string) helm.Values {
		if namespace == r.parser.Namespace {
			namespace = ""
		}
		if secret := secrets[manifest.ID{Kind: kind, Namespace: namespace, Name: name}]; secret != nil && kind == "Secret" {
			return asStored(secret.Value).Map()
		}
		return nil
	}
	return installed != nil
}

func asStored(secret manifest.Value) manifest.Value {
	for _, key := range secret.Get("stringData").Keys() {
		secret = path{"data", key}.with(secret, manifest.Value{Raw: base64.StdEncoding.EncodeToString([]byte(secret.Text("stringData", key)))})
	}
	return secret.Copy()
}
