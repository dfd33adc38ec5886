package inventory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Query asks for one release's values.
type Query struct {
	*pawlv1.GetValuesRequest
	// Chart is what an earlier answer wanted.
	Chart *Fetched
}

// Answer has values only if exactly one release matches, and its chart is at hand or not needed.
type Answer struct {
	// Releases has them all, and Matches those that were asked for.
	Releases, Matches []*pawlv1.Release
	Wanted            *ChartRef
	Response          *pawlv1.GetValuesResponse
}

// Values answers a query. It contacts nobody, so that a slow source cannot hold the repository up.
func (r *Reader) Values(ctx context.Context, tree git.Tree, query Query) (Answer, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s, err := r.open(ctx, tree, nil)
	if err != nil {
		return Answer{}, err
	}
	if s.policyFault != nil {
		return Answer{}, errors.New(problem.String(s.policyFault))
	}
	var answer Answer
	var t *trail
	for _, each := range s.trails {
		answer.Releases = append(answer.Releases, each.release)
		if isNamed(each.release, query.GetRelease()) && (query.GetCluster() == "" || query.GetCluster() == each.release.GetCluster()) {
			t = each
			answer.Matches = append(answer.Matches, each.release)
		}
	}
	if len(answer.Matches) != 1 {
		return answer, nil
	}
	s.placesOf(t)
	needsFile := slices.ContainsFunc(t.object().Spec().List("valuesFrom"), func(n *yamltree.Node) bool { return n.Get("chartFileRef") != nil }) && t.git != nil
	needsChart := query.GetAll() || needsFile || values.HasMaskedKeys(t.values.Values)
	if s.ownChart(t).View == nil && query.Chart == nil && needsChart {
		answer.Wanted, err = t.chartRef()
		if err == nil {
			return answer, nil
		}
		query.Chart = &Fetched{Err: err}
	}
	answer.Response, err = s.respond(t, query)
	return answer, err
}

// valuesAnswer is the making of one response.
type valuesAnswer struct {
	*stock
	*pawlv1.Values
	chart chartView
	// fetched is nil unless the chart is from outside.
	fetched *Fetched
}

func (s *stock) respond(t *trail, query Query) (*pawlv1.GetValuesResponse, error) {
	a := valuesAnswer{stock: s, Values: &pawlv1.Values{}, chart: s.ownChart(t), fetched: query.Chart}
	effective := t.values
	if a.fetched != nil {
		if a.fetched.Err != nil && query.GetAll() {
			return nil, fmt.Errorf("the chart of %s cannot be read: %w", t.release.GetName(), a.fetched.Err)
		}
		if snapshot, err := s.files.Open(a.fetched.Files); err == nil && a.fetched.Err == nil {
			a.chart = (chartView{snapshot.Whole(), "."})
			if t.git != nil {
				a.chart.dir = t.git.dir
			}
		}
		effective = s.merge(t, a.chart, a.fetched.Err)
	}
	a.Unknown = slices.Concat(effective.Unknown, effective.Broken)
	if doubt := t.object().Doubt; doubt != nil {
		a.Unknown = append(a.Unknown, problem.Warning(doubt.GetLocation(), "the values may differ: "+doubt.GetMessage()))
	}
	effective.Values = a.restoreKeys(effective.Values)
	shown := effective.Values
	layers := []*yamltree.Node{effective.Values}
	if query.GetAll() {
		var err error
		shown, layers, err = a.withDefaults(t, effective.Values)
		if err != nil {
			return nil, fmt.Errorf("the chart of %s cannot be used: %w", t.release.GetName(), err)
		}
	}
	a.Json, a.Unknown = shown.JSON(), problem.Sorted(a.GetUnknown())
	a.addOrigins(shown, layers)
	return &pawlv1.GetValuesResponse{Release: t.release, Values: a.Values, ValuesFiles: t.valuesFiles()}, nil
}

// restoreKeys restores the keys of Secrets that the chart names, and shortens the stand-ins for the others.
func (a valuesAnswer) restoreKeys(given *yamltree.Node) *yamltree.Node {
	if !bytes.Contains(given.JSON(), []byte(secretkey.Prefix)) {
		return given
	}
	words := a.chartWords()
	restored := given.MapKeys(func(key string) string { return secretkey.Shorten(words.Restore(key)) })
	return restored.MapLeaves(func(leaf yamltree.Node) yamltree.Node {
		leaf.Value = secretkey.RestoreIn(leaf.Value, words.Restore)
		return leaf
	})
}

// chartWords is empty if the chart cannot be read, and then every key stays masked.
func (a valuesAnswer) chartWords() *secretkey.Words {
	if a.chart.View == nil {
		return &secretkey.Words{}
	}
	content, err := a.chart.content()
	if err != nil {
		return &secretkey.Words{}
	}
	chart, err := content.Load()
	if err != nil {
		return &secretkey.Words{}
	}
	defer chart.Close()
	return chart.Words()
}

// withDefaults has Helm compute the values. The layers, strongest first, say where each may come from.
func (a valuesAnswer) withDefaults(t *trail, given *yamltree.Node) (all *yamltree.Node, layers []*yamltree.Node, err error) {
	content, err := a.chart.content()
	if err != nil {
		return nil, nil, err
	}
	defaults, faults := a.defaults(t, a.chart)
	a.Unknown = append(a.Unknown, faults...)
	if len(t.valuesFiles()) > 0 {
		content[helm.ValuesFile] = defaults.JSON()
	}
	computed, err := content.Compute(given.JSON())
	if err != nil {
		return nil, nil, err
	}
	for _, name := range computed.Absent {
		a.Unknown = append(a.Unknown, problem.Warning(t.holder.At(t.chart), "the chart does not hold its subchart "+name+", so that one's defaults are unknown"))
	}
	all, err = yamltree.FromJSON(computed.JSON)
	return all, []*yamltree.Node{given, defaults, a.subchartDefaults(a.chart.dir)}, err
}

// subchartDefaults has the values of each subchart that is a folder, under its name.
func (a valuesAnswer) subchartDefaults(dir string) *yamltree.Node {
	defaults := yamltree.NewMap()
	for _, subchart := range a.chart.Children(path.Join(dir, "charts")) {
		if file, err := a.chart.file(path.Join(subchart, helm.ValuesFile)); err == nil {
			own, _ := a.values.Parse(file.Data()) // Helm has read it already
			defaults.Fields[path.Base(subchart)] = values.Merge(a.subchartDefaults(subchart), own)
		}
	}
	return defaults
}

func (a valuesAnswer) addOrigins(shown *yamltree.Node, layers []*yamltree.Node) {
	for at, leaf := range shown.Leaves() {
		marked := find(layers, at, leaf)
		// Helm copies globals into every subchart.
		if global := slices.Index(at, yamltree.Step{Key: "global", Index: -1}); global > 0 {
			marked = cmp.Or(find(layers, at[global:], leaf), marked)
		}
		if marked == nil {
			continue
		}
		if origin := originOf(&a.files, at, marked); origin != nil {
			if file := a.files.Origin(marked).File(); a.fetched != nil && a.chart.View != nil && a.chart.Lookup(file.Path) == file {
				origin.Within = a.fetched.Name
			}
			a.Origins = append(a.Origins, origin)
		}
	}
}

// find returns the strongest layer's leaf at a path, if it is the one that is shown.
func find(layers []*yamltree.Node, at yamltree.Path, shown *yamltree.Node) *yamltree.Node {
	for _, layer := range layers {
		n := layer.At(at)
		if n != nil && n.Kind == shown.Kind && (n.Value == shown.Value || n.Kind == yamltree.Number) {
			return n
		}
	}
	return nil
}
