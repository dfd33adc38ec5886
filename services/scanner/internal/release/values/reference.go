package values

import (
	"cmp"
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const defaultKey = "values.yaml"

// reference is one source of a release's values, in the API of either Flux v2 or Helm Operator.
type reference struct {
	// node is the reference as it is written.
	node *yamltree.Node
	// One of id, chartFile and isExternal says where the values are.
	id         gitops.ID
	chartFile  string
	isExternal bool

	key, targetPath       string
	isOptional, isLiteral bool
	// skipsInvalidYAML is true for Helm Operator's optional references, which may be invalid as well as missing.
	skipsInvalidYAML bool
}

func (ref reference) String() string {
	switch {
	case ref.isExternal:
		return "externalSourceRef"
	case ref.chartFile != "":
		return "the chart's file " + ref.chartFile
	}
	return fmt.Sprintf("key %s of %s", ref.key, ref.id)
}

func (ref reference) use() pawlv1.KeyUse {
	switch {
	case ref.targetPath == "":
		return pawlv1.KeyUse_KEY_USE_VALUES
	case ref.isLiteral:
		return pawlv1.KeyUse_KEY_USE_LITERAL
	}
	return pawlv1.KeyUse_KEY_USE_TARGET
}

// referencesOf returns the sources of a release's values, from weakest to strongest.
func referencesOf(release *gitops.Object) []reference {
	if release.IsFluxV1() {
		return fluxV1References(release)
	}
	var references []reference
	for _, n := range release.Spec().List("valuesFrom") {
		references = append(references, reference{
			node: n,
			id: gitops.ID{
				Kind:      gitops.Kind(n.Text("kind")),
				Namespace: release.ID.Namespace,
				Name:      n.Text("name"),
			},
			key:        cmp.Or(n.Text("valuesKey"), defaultKey),
			targetPath: n.Text("targetPath"),
			isOptional: n.IsTrue("optional"),
			isLiteral:  n.IsTrue("literal"),
		})
	}
	return references
}

func fluxV1References(release *gitops.Object) []reference {
	return lists.Map(fluxv1.ValuesSources(release.Node), func(from fluxv1.ValuesSource) reference {
		namespace := cmp.Or(from.Namespace, release.ID.Namespace)
		return reference{
			node:             from.Node,
			id:               gitops.ID{Kind: gitops.Kind(from.Kind), Namespace: namespace, Name: from.Name},
			chartFile:        from.ChartFile,
			isExternal:       from.IsExternal,
			key:              cmp.Or(from.Key, defaultKey),
			isOptional:       from.IsOptional,
			skipsInvalidYAML: from.IsOptional,
		}
	})
}

// InputKey is one key of a ConfigMap or a Secret that a release reads, and how the release uses it.
type InputKey struct {
	ID  gitops.ID
	Key string
	Use pawlv1.KeyUse
}

// InputKeys returns the keys of ConfigMaps and Secrets that a release reads, from weakest to strongest.
func InputKeys(release *gitops.Object, options Options) []InputKey {
	var keys []InputKey
	for _, ref := range referencesOf(release) {
		mayRead := ref.id.Namespace == release.ID.Namespace || options.AllowCrossNamespace
		if ref.id.Kind != "" && mayRead {
			keys = append(keys, InputKey{ID: ref.id, Key: ref.key, Use: ref.use()})
		}
	}
	return keys
}
