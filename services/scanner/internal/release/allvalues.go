package release

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// FinishValues sets AllValues and the digest of the values, once Values and RenderInput are complete. It returns the
// problems in the defaults of a local chart.
func (r *Release) FinishValues(parsed *values.Cache) []*pawlv1.Problem {
	r.AllValues = r.Values.Values
	var defaults *yamltree.Node
	var problems []*pawlv1.Problem
	if r.LocalChart.View != nil {
		defaults, problems = r.ChartDefaults(r.LocalChart, parsed)
		r.AllValues = values.Merge(defaults, values.RestoreKeys(r.Values.Values, defaults))
	}
	r.Message.ValuesDigest = r.valuesDigest(defaults)
	return problems
}

// valuesDigest hashes all that a release brings to a render. defaults are those of its local chart, or nil.
func (r *Release) valuesDigest(defaults *yamltree.Node) string {
	hash := sha256.New()
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(r.RenderInput) // EncodeDetail reports a failure
	hash.Write(encoded)
	for _, unknown := range r.Values.Unknown {
		_, _ = fmt.Fprintln(hash, unknown.GetMessage())
	}
	if defaults != nil {
		hash.Write(defaults.JSON())
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// UsesLiveConfigMap reports whether a render may show text that only a ConfigMap in the release's cluster has.
func (r *Release) UsesLiveConfigMap() bool {
	unit := r.Object().Unit
	configMaps := observation.Path(unit.Cluster.Name, string(gitops.ConfigMap), "", "") + "/"
	for _, input := range append(slices.Clip(r.PostRenderers()), r.Values.Values) {
		for _, file := range unit.View.SourceFiles(input) {
			if strings.HasPrefix(file, configMaps) {
				return true
			}
		}
	}
	return false
}
