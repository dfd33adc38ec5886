package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

var errChartElsewhere = errors.New("the chart is in another repository, which only pawl values reads")

// readValues works out what a release is given, as far as this repository says.
func (s *stock) readValues(t *trail) {
	chart := s.ownChart(t)
	t.values = s.merge(t, chart, errChartElsewhere)
	s.report(t.values.Broken...)
	s.report(t.values.Notable...)
	hash := sha256.New()
	t.setup = setupOf(t)
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(t.setup) // addDetail reports a failure
	hash.Write(encoded)
	for _, unknown := range t.values.Unknown {
		_, _ = fmt.Fprintln(hash, unknown.GetMessage())
	}
	t.all = t.values.Values
	if chart.View != nil {
		defaults, faults := s.defaults(t, chart)
		t.all = values.Merge(defaults, values.RestoreKeys(t.values.Values, defaults))
		hash.Write(defaults.JSON())
		s.report(faults...)
	}
	t.release.HasClusterText = s.hasClusterText(t)
	t.release.ValuesDigest = hex.EncodeToString(hash.Sum(nil)[:16])
}

// hasClusterText reports whether a render may show what only a ConfigMap in the release's cluster says.
func (s *stock) hasClusterText(t *trail) bool {
	if !t.values.AreLive && !t.object().Unit.HasLiveVariables() {
		return false
	}
	configMaps := observation.Path(t.object().Unit.Cluster.Name, string(flux.ConfigMap), "", "") + "/"
	for _, given := range append(t.object().PostRenderers(), t.values.Values) {
		for _, file := range s.files.Sources(given) {
			if strings.HasPrefix(file, configMaps) {
				return true
			}
		}
	}
	return false
}

// merge takes unreadable as the reason when there is no view of the chart.
func (s *stock) merge(t *trail, chart chartView, unreadable error) values.Effective {
	return s.values.Of(t.object(), func(name string) (*yamltree.Node, error) {
		if t.git == nil {
			return nil, absentError{errors.New("Helm Operator reads files only from a chart in git")} //nolint:staticcheck // a name
		}
		if chart.View == nil {
			return nil, unreadable
		}
		file, err := chart.file(path.Join(chart.dir, name))
		if err != nil {
			return nil, err
		}
		return file.Data(), nil
	}, s.Options)
}

// defaults merges the valuesFiles, which take the place of the chart's own values.yaml.
func (s *stock) defaults(t *trail, chart chartView) (merged *yamltree.Node, faults []*pawlv1.Problem) {
	names := t.valuesFiles()
	nodes := t.valuesFileNodes()
	mayBeMissing := t.chart.IsTrue("ignoreMissingValuesFiles")
	if len(names) == 0 {
		names = []string{path.Join(chart.dir, helm.ValuesFile)}
		nodes = []*yamltree.Node{nil}
		mayBeMissing = true
	}
	var layers []*yamltree.Node
	for i, name := range names {
		if flux.IsUnknown(nodes[i]) {
			faults = append(faults, problem.Warning(t.holder.At(nodes[i]), "a Secret or an unknown variable names this values file, so it is unknown"))
			continue
		}
		file, err := chart.file(name)
		if err != nil {
			if !mayBeMissing || !errors.Is(err, fs.ErrNotExist) {
				faults = append(faults, problem.Error(t.holder.At(nodes[i]), "the values file "+err.Error()))
			}
			continue
		}
		if layer, fault := s.values.Parse(file.Data()); fault != nil {
			faults = append(faults, problem.Error(problem.At(file.Path, fault.Line), fault.Message))
		} else {
			layers = append(layers, layer)
		}
	}
	return values.Merge(layers...), faults
}
