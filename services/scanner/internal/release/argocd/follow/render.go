package follow

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gotemplate"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// maxWork limits each of the two runs of a chart. Package gotemplate says how work is counted.
const maxWork = 256 << 20

// argoCDAPIs are the APIs that a chart may test for before it makes Applications.
var argoCDAPIs = []string{
	"v1", "argoproj.io/v1alpha1", "argoproj.io/v1alpha1/Application", "argoproj.io/v1alpha1/ApplicationSet",
	"argoproj.io/v1alpha1/AppProject",
}

// renderRequest is a chart with everything that its output depends on.
//
// Like a kustomize build, the chart runs twice. The real run gives the values. The traced run has markers in the
// templates and in the values, and only shows where each value came from.
type renderRequest struct {
	chart           *chart
	name, namespace string
	// values are given to Helm. defaults are the chart's own, and are needed only for their markers.
	values, defaults *yamltree.Node
	// at is where a failure is reported if no template has caused it.
	at *pawlv1.Location
	// inputs are the files that decide the result.
	inputs []*origin.File
}

func (r renderRequest) key() [sha256.Size]byte {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%x %q %q %q\n", r.chart.key, r.name, r.namespace, problem.Where(r.at))
	hash.Write(r.values.JSON())
	for _, leaf := range r.values.Leaves() {
		_, _ = fmt.Fprintf(hash, "%q\n", leaf.Marked)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// run returns the objects for Argo CD that the chart makes, or else one problem.
func (r renderRequest) run() *kustomize.Result {
	documents, failure := r.execute(gotemplate.NewGuard(maxWork), r.values, r.realTemplate)
	if failure != nil {
		return &kustomize.Result{Problems: []*pawlv1.Problem{failure}}
	}
	// If the markers break the run, the objects get none, and so lead to no pin.
	marked := values.Merge(r.defaults, r.values).MapLeaves(withMarkersInValue)
	tracedDocuments, _ := r.execute(gotemplate.NewTracedGuard(maxWork), marked, r.tracedTemplate)
	traced := map[gitops.ID]*yamltree.Node{}
	for _, document := range tracedDocuments {
		if object, err := parseDocument(document); err == nil {
			object = object.MapKeys(origin.Unmarked)
			traced[gitops.IDOf(object.MapLeaves(withoutMarkers))] = object
		}
	}

	result := &kustomize.Result{}
	others := sha256.New()
	for _, document := range documents {
		if !MentionsArgoCD([]byte(document.Text)) {
			_, _ = fmt.Fprintf(others, "%q\n", document.Text)
			continue
		}
		object, err := parseDocument(document)
		if err != nil {
			failure := problem.ErrorHidingPins(r.locate(r.pathOf(document), 1), "this template "+err.Error())
			return &kustomize.Result{Problems: []*pawlv1.Problem{failure}}
		}
		gotemplate.CopyMarkers("", object, traced[gitops.IDOf(object)], "")
		for _, item := range append([]*yamltree.Node{object}, object.List("items")...) {
			if gitops.KindOf(item).IsForArgoCD() || destination.IsClusterSecret(item) {
				result.Objects = append(result.Objects, kustomize.Object{Node: item})
			} else if item.Get("items") == nil {
				others.Write(item.JSON())
			}
		}
	}
	result.OtherOutput = [sha256.Size]byte(others.Sum(nil))
	return result
}

// withMarkersInValue leaves a text of several lines alone, because a template may copy it out as YAML.
func withMarkersInValue(leaf yamltree.Node) yamltree.Node {
	if leaf.Kind == yamltree.String && !strings.Contains(leaf.Value, "\n") {
		leaf.Value = gotemplate.MarkedInput(&leaf)
	}
	return leaf
}

func withoutMarkers(leaf yamltree.Node) yamltree.Node {
	leaf.Value = origin.Unmarked(leaf.Value)
	return leaf
}

// parseDocument takes the last of duplicate keys, as Argo CD does. Its errors never quote a value.
func parseDocument(document helm.Document) (*yamltree.Node, error) {
	parsed, syntaxErr := yamldoc.Parse([]byte(document.Text))
	if syntaxErr == nil {
		syntaxErr = parsed.CheckAliases()
	}
	if syntaxErr != nil {
		return nil, errors.New("makes invalid YAML: " + syntaxErr.Message)
	}
	object, err := yamltree.FromYAML([]byte(document.Text))
	if err != nil {
		return nil, errors.New("makes YAML that Kubernetes cannot read")
	}
	return object, nil
}

func (r renderRequest) realTemplate(name string) string { return string(r.chart.contents[name]) }

func (r renderRequest) tracedTemplate(name string) string {
	if file := r.chart.files[name]; file != nil && file.Template().Marked != "" {
		return file.Template().Marked
	}
	return r.realTemplate(name)
}

// execute is one run of the chart.
func (r renderRequest) execute(
	guard *gotemplate.Guard, given *yamltree.Node, textOf func(name string) string,
) ([]helm.Document, *pawlv1.Problem) {
	files := helm.Files{}
	for _, name := range slices.Sorted(maps.Keys(r.chart.contents)) {
		files[name] = r.chart.contents[name]
		if !templatePath.MatchString(name) {
			continue
		}
		rewritten, err := guard.Rewrite(name, textOf(name))
		if err != nil {
			at := r.locate(name, gotemplate.LineOf(err))
			return nil, problem.ErrorHidingPins(at, "this template does not parse: "+gotemplate.Describe(err))
		}
		files[name] = []byte(rewritten)
	}
	prepared, absent, err := prepare(files, given)
	if err != nil {
		return nil, problem.ErrorHidingPins(r.at, "the chart cannot be loaded: "+err.Error())
	}
	documents, err := prepared.Render(helm.Release{
		Name:        r.name,
		Namespace:   r.namespace,
		Revision:    1,
		KubeVersion: "v" + strings.TrimPrefix(kubeversion.DefaultVersion, "v"),
		APIVersions: argoCDAPIs,
		Functions:   guard.Functions(),
	})
	if err == nil {
		return documents, nil
	}
	at := r.locate(guard.Position())
	message := "the Applications that this chart makes are not read: " + guard.Describe(err)
	if len(absent) > 0 {
		return nil, problem.Warning(at, message+"; it may need its dependency "+absent[0]+", which is not in git")
	}
	return nil, problem.ErrorHidingPins(at, message)
}

func prepare(files helm.Files, given *yamltree.Node) (_ *helm.Prepared, absentSubcharts []string, _ error) {
	loaded, err := files.LoadWith(helm.Helm4)
	if err != nil {
		return nil, nil, err
	}
	decoded := helm.Values{}
	if err := json.Unmarshal(given.JSON(), &decoded); err != nil {
		return nil, nil, errors.New("its values are not a map")
	}
	absentSubcharts = loaded.AbsentSubcharts()
	prepared, err := loaded.Prepare(decoded)
	return prepared, absentSubcharts, err
}

// pathOf returns the path of a document's template below the chart's folder. Helm starts it with the chart's name.
func (renderRequest) pathOf(document helm.Document) string {
	_, below, _ := strings.Cut(path.Clean(document.Template), "/")
	return below
}

// locate returns a line of one of the chart's files, or else where the chart is named.
func (r renderRequest) locate(name string, line int) *pawlv1.Location {
	if file := r.chart.files[name]; file != nil {
		return problem.At(file.Path, cmp.Or(line, 1))
	}
	return r.at
}
