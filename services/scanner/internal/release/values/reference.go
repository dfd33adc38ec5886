package values

import (
	"cmp"
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

const defaultKey = "values.yaml"

// reference is one source of values, in any API.
type reference struct {
	node *yamltree.Node
	// One of id, chartFile and isExternal says where the values are.
	id         flux.ID
	chartFile  string
	isExternal bool

	key, targetPath       string
	isOptional, isLiteral bool
	// forgivesSyntax is Helm Operator's wider sense of optional.
	forgivesSyntax bool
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

// referencesOf returns them from weakest to strongest.
func referencesOf(release *flux.Object) []reference {
	var references []reference
	namespace := release.ID.Namespace
	if !release.IsOperators() {
		for _, n := range release.Spec().List("valuesFrom") {
			references = append(references, reference{
				node: n, id: flux.ID{Kind: flux.Kind(n.Text("kind")), Namespace: namespace, Name: n.Text("name")},
				key: cmp.Or(n.Text("valuesKey"), defaultKey), targetPath: n.Text("targetPath"), isOptional: n.IsTrue("optional"), isLiteral: n.IsTrue("literal"),
			})
		}
		return references
	}
	for _, n := range release.Spec().List("valueFileSecrets") {
		references = append(references, reference{node: n, id: flux.ID{Kind: flux.Secret, Namespace: namespace, Name: n.Text("name")}, key: defaultKey})
	}
	for _, entry := range release.Spec().List("valuesFrom") {
		n := cmp.Or(entry.Get("configMapKeyRef"), entry.Get("secretKeyRef"), entry.Get("externalSourceRef"), entry.Get("chartFileRef"), entry)
		ref := reference{
			node: n, id: flux.ID{Namespace: namespace, Name: n.Text("name")}, key: cmp.Or(n.Text("key"), defaultKey),
			isOptional: n.IsTrue("optional"), forgivesSyntax: n.IsTrue("optional"),
		}
		if release.Text("apiVersion") == "helm.fluxcd.io/v1" {
			ref.id.Namespace = cmp.Or(n.Text("namespace"), namespace)
		}
		switch n {
		case entry.Get("configMapKeyRef"):
			ref.id.Kind = flux.ConfigMap
		case entry.Get("secretKeyRef"):
			ref.id.Kind = flux.Secret
		case entry.Get("externalSourceRef"):
			ref.isExternal = true
		case entry.Get("chartFileRef"):
			ref.chartFile = n.Text("path")
		}
		references = append(references, ref)
	}
	return references
}
