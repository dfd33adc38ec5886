package cluster

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// definitionsPerPage bounds the memory that listing CRDs takes, as one CRD may have a megabyte.
const definitionsPerPage = 25

func isDefinition(raw *unstructured.Unstructured) bool {
	return raw.GetKind() == customkind.DefinitionKind && raw.GetAPIVersion() == customkind.DefinitionAPI
}

// newDefinitionObject keeps only the metadata and the packed form of a CRD.
func newDefinitionObject(raw *unstructured.Unstructured) *object {
	group, _, _ := unstructured.NestedString(raw.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(raw.Object, "spec", "names", "kind")
	storedVersions, _, _ := unstructured.NestedStringSlice(raw.Object, "status", "storedVersions")
	raw.SetManagedFields(nil)
	raw.SetAnnotations(nil) // kubectl keeps a copy of the whole CRD there
	return &object{
		Object: &gitops.Object{ID: gitops.ID{Kind: customkind.DefinitionKind, Name: raw.GetName()}},
		meta:   meta.AsPartialObjectMetadata(raw),
		definition: &pawlv1.CustomDefinition{
			Kind:           customkind.Name(group, kind),
			Packed:         customkind.Pack(raw.Object),
			IsObserved:     true,
			StoredVersions: storedVersions,
		},
	}
}

// definitionsOf returns the CRDs of a snapshot, sorted by kind.
func definitionsOf(crds snapshot) []*pawlv1.CustomDefinition {
	slices.SortFunc(crds.objects, func(a, b *object) int {
		return cmp.Or(cmp.Compare(a.definition.GetKind(), b.definition.GetKind()), cmp.Compare(a.ID.Name, b.ID.Name))
	})
	return lists.Map(crds.objects, func(o *object) *pawlv1.CustomDefinition { return o.definition })
}
