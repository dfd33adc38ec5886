package inventory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/umbrella"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Query asks for one release's values.
type Query struct {
	*pawlv1.GetValuesRequest
	// Chart is the chart that an earlier Answer asked for, or nil.
	Chart *FetchedChart
}

// Answer is the result of a Query.
type Answer struct {
	// Releases has every release of the tree, and Matches has those that the query names.
	Releases, Matches []*pawlv1.Release
	// NeededChart is set if the caller must fetch this chart, and repeat the query with it.
	NeededChart *ChartRef
	// Response is set only if exactly one release matches, and its chart is at hand or is not needed.
	Response *pawlv1.GetValuesResponse
}

// ChartRef says how to fetch the chart that an Answer asks for.
type ChartRef = release.ChartRef

// FetchedChart is the result of fetching a ChartRef.
type FetchedChart struct {
	Files git.Memory
	// Name describes the chart to a person.
	Name string
	// Err is why the chart could not be fetched.
	Err error
}

// Values answers a query. It fetches nothing itself, so that a slow source cannot keep the reader locked.
func (r *Reader) Values(ctx context.Context, tree git.Tree, query Query) (Answer, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	b, err := r.open(ctx, tree)
	if err != nil {
		return Answer{}, err
	}
	if b.policyFile.isInvalid() {
		return Answer{}, errors.New(problem.String(b.policyFile.problems[0]))
	}
	message := func(r *release.Release) *pawlv1.Release { return r.Message }
	matches := query.find(b.releases)
	answer := Answer{Releases: lists.Map(b.releases, message), Matches: lists.Map(matches, message)}
	if len(matches) != 1 {
		return answer, nil
	}
	match := matches[0]
	b.pinFinder().TraceRelease(match) // this fills in the version
	if query.Chart == nil && query.needsRemoteChart(match) {
		answer.NeededChart, err = match.ChartRef()
		if err == nil {
			return answer, nil
		}
		query.Chart = &FetchedChart{Err: err}
	}
	answer.Response, err = b.valuesResponse(match, query)
	return answer, err
}

// find returns the releases that the query names. A release's whole name wins over the other names that it goes by, so
// that an umbrella chart can be told from its dependencies.
func (q Query) find(releases []*release.Release) []*release.Release {
	var named, exact []*release.Release
	for _, r := range releases {
		if !q.matches(r) {
			continue
		}
		named = append(named, r)
		if path.Base(q.GetRelease()) == r.Message.GetName() {
			exact = append(exact, r)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return named
}

func (q Query) matches(r *release.Release) bool {
	isInCluster := q.GetCluster() == "" || q.GetCluster() == r.Message.GetCluster()
	return isInCluster && r.IsNamed(q.GetRelease())
}

// needsRemoteChart reports whether the answer needs the files of a chart that is not in this repository.
func (q Query) needsRemoteChart(r *release.Release) bool {
	if r.LocalChart.View != nil {
		return false
	}
	return q.GetAll() || r.ValuesWithChart != nil || values.HasMaskedKeys(r.Values.Values)
}

// shownValues is the values that answer a query.
type shownValues struct {
	values *yamltree.Node
	// layers are where the values may come from, from strongest to weakest.
	layers  []*yamltree.Node
	unknown []*pawlv1.Problem
}

func (b *builder) valuesResponse(r *release.Release, query Query) (*pawlv1.GetValuesResponse, error) {
	chart := r.LocalChart
	effective := r.Values
	if r.IsDependency() {
		effective.Values = umbrella.ValuesOf(r)
	}
	fetched := query.Chart
	if fetched != nil {
		if fetched.Err != nil && query.GetAll() {
			return nil, fmt.Errorf("the chart of %s cannot be read: %w", r.Message.GetName(), fetched.Err)
		}
		chart = b.openFetchedChart(r, fetched)
		if r.ValuesWithChart != nil {
			effective = r.ValuesWithChart(chart, fetched.Err)
		}
	}

	restored := restoreSecretKeys(effective.Values, chart)
	shown := shownValues{
		values:  restored,
		layers:  []*yamltree.Node{restored},
		unknown: slices.Concat(effective.Unknown, effective.Errors),
	}
	if uncertainty := r.Object().Uncertainty; uncertainty != nil {
		warning := problem.Warning(uncertainty.GetLocation(), "the values may differ: "+uncertainty.GetMessage())
		shown.unknown = append(shown.unknown, warning)
	}
	if query.GetAll() {
		if err := shown.addChartDefaults(r, b.engineOf(r), chart, &b.reader.values); err != nil {
			return nil, fmt.Errorf("the chart of %s cannot be used: %w", r.Message.GetName(), err)
		}
	}
	return &pawlv1.GetValuesResponse{
		Release:     r.Message,
		ValuesFiles: r.ValuesFilePaths(),
		Values: &pawlv1.Values{
			Json:    shown.values.JSON(),
			Unknown: problem.Sorted(shown.unknown),
			Origins: b.valueOrigins(shown, chart, fetched),
		},
	}, nil
}

// openFetchedChart returns a view of a fetched chart. If the fetch failed, it returns the release's local chart.
func (b *builder) openFetchedChart(r *release.Release, fetched *FetchedChart) release.Chart {
	snapshot, err := b.reader.files.Open(fetched.Files)
	if err != nil || fetched.Err != nil {
		return r.LocalChart
	}
	chart := release.Chart{View: snapshot.FullView(), Dir: "."}
	if r.Git != nil {
		chart.Dir = r.Git.Dir
	}
	return chart
}

// restoreSecretKeys restores the masked keys that the chart names, and shortens the stand-ins for the other keys.
func restoreSecretKeys(masked *yamltree.Node, chart release.Chart) *yamltree.Node {
	if !bytes.Contains(masked.JSON(), []byte(secretkey.Prefix)) {
		return masked
	}
	words := chartWords(chart)
	restored := masked.MapKeys(func(key string) string { return secretkey.Shorten(words.Restore(key)) })
	return restored.MapLeaves(func(leaf yamltree.Node) yamltree.Node {
		leaf.Value = secretkey.RestoreIn(leaf.Value, words.Restore)
		return leaf
	})
}

// chartWords returns the words in a chart. There are none if the chart cannot be read, so every key stays masked.
func chartWords(chart release.Chart) *secretkey.Words {
	if chart.View == nil {
		return &secretkey.Words{}
	}
	files, err := chart.Files()
	if err != nil {
		return &secretkey.Words{}
	}
	loaded, err := files.Load()
	if err != nil {
		return &secretkey.Words{}
	}
	return loaded.Words()
}

// addChartDefaults has Helm merge the values with the defaults of the chart and its subcharts.
func (s *shownValues) addChartDefaults(
	r *release.Release, engine helm.Engine, chart release.Chart, parsed *values.Cache,
) error {
	files, err := chart.Files()
	if err != nil {
		return err
	}
	defaults, problems := r.ChartDefaults(chart, parsed)
	s.unknown = append(s.unknown, problems...)
	if len(r.ValuesFiles) > 0 {
		files[helm.ValuesFile] = defaults.JSON()
	}
	computed, err := files.Compute(engine, s.values.JSON())
	if err != nil {
		return err
	}
	for _, name := range computed.Absent {
		message := "the chart does not contain its subchart " + name + ", so the subchart's defaults are unknown"
		s.unknown = append(s.unknown, problem.Warning(r.VersionObject.At(r.ChartSpec), message))
	}
	s.layers = append(s.layers, defaults, chart.SubchartDefaults(parsed))
	s.values, err = yamltree.FromJSON(computed.JSON)
	return err
}

// valueOrigins returns where each shown value was written. fetched is nil unless the chart is from outside.
func (b *builder) valueOrigins(shown shownValues, chart release.Chart, fetched *FetchedChart) []*pawlv1.ValueOrigin {
	files := &b.reader.files
	var origins []*pawlv1.ValueOrigin
	for at, leaf := range shown.values.Leaves() {
		written := shown.findInLayers(at, leaf)
		// Helm copies the globals into every subchart.
		if global := slices.Index(at, yamltree.Step{Key: "global", Index: -1}); global > 0 {
			written = cmp.Or(shown.findInLayers(at[global:], leaf), written)
		}
		if written == nil {
			continue
		}
		valueOrigin := release.ValueOrigin(files, at, written)
		if valueOrigin == nil {
			continue
		}
		file := files.Origin(written).File()
		if fetched != nil && chart.View != nil && chart.View.Lookup(file.Path) == file {
			valueOrigin.Within = fetched.Name
		}
		origins = append(origins, valueOrigin)
	}
	return origins
}

// findInLayers returns the leaf at a path in the strongest layer that has the shown value there, or nil.
func (s *shownValues) findInLayers(at yamltree.Path, leaf *yamltree.Node) *yamltree.Node {
	for _, layer := range s.layers {
		n := layer.At(at)
		if n == nil || n.Kind != leaf.Kind {
			continue
		}
		// Helm may write a number in another form.
		if n.Value == leaf.Value || n.Kind == yamltree.Number {
			return n
		}
	}
	return nil
}
