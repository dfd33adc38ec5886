package inventory

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

var documentSeparator = regexp.MustCompile(`(?m)^---`)

// definitionCache packs the CRDs that are in git. Builds drop the schemas of CRDs to save time and memory, so the
// cache reads those from the files again, once for each content.
type definitionCache struct {
	// schemas is keyed by the blob id of a file.
	schemas cache.Memo[string, map[schemaID]json.RawMessage]
	packed  cache.Memo[builtDefinition, []byte]
}

// schemaID names the schema of one version of a CRD.
type schemaID struct{ definition, version string }

// builtDefinition is the JSON of a CRD as it was built, with the blob id of the file that has its schemas.
type builtDefinition struct{ json, blob string }

// writtenDefinition is the part of a CRD's document that holds the schemas.
type writtenDefinition struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Versions []struct {
			Name   string          `json:"name"`
			Schema json.RawMessage `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
}

// describeAll returns a cluster's observed CRDs, and those among git's objects that the cluster has not reported.
func (c *definitionCache) describeAll(
	objects []*gitops.Object, observed []*pawlv1.CustomDefinition,
) []*pawlv1.CustomDefinition {
	all := slices.Clone(observed)
	for _, o := range objects {
		if o.Text("kind") != customkind.DefinitionKind {
			continue
		}
		kind := customkind.Name(o.Spec().Text("group"), o.Spec().Text("names", "kind"))
		if slices.ContainsFunc(observed, func(d *pawlv1.CustomDefinition) bool { return d.GetKind() == kind }) {
			continue
		}
		described := &pawlv1.CustomDefinition{Kind: kind, Location: o.At()}
		// Nearly every repository has Flux's large CRDs, and hardly any chart has objects of them.
		if !isFluxKind(kind) && o.Uncertainty == nil && !gitops.IsUnknown(o.Spec()) {
			described.Packed = c.pack(o)
		}
		all = append(all, described)
	}
	return all
}

// pack returns a CRD with its schemas, or nil if they are not known.
func (c *definitionCache) pack(o *gitops.Object) []byte {
	site := o.Unit.View.WrittenAt(o.Field("kind"))
	if site == nil {
		return nil
	}
	file := site.File()
	return c.packed.Get(builtDefinition{json: string(o.JSON()), blob: file.Blob}, func() []byte {
		schemas := c.schemas.Get(file.Blob, func() map[schemaID]json.RawMessage { return readSchemas(file) })
		return packWithSchemas(o.Node, schemas)
	})
}

func (c *definitionCache) prune() {
	c.schemas.Prune()
	c.packed.Prune()
}

// readSchemas returns the schemas of the CRDs that are whole documents of a file.
func readSchemas(file *origin.File) map[schemaID]json.RawMessage {
	schemas := map[schemaID]json.RawMessage{}
	for _, document := range documentSeparator.Split(string(file.Content), -1) {
		if !strings.Contains(document, customkind.DefinitionKind) {
			continue
		}
		written, err := parseDefinition(document)
		if err != nil {
			continue
		}
		for _, version := range written.Spec.Versions {
			schemas[schemaID{definition: written.Metadata.Name, version: version.Name}] = version.Schema
		}
	}
	return schemas
}

// parseDefinition reads a document as kustomize does, for which an unquoted n, y or on is a string and no boolean.
func parseDefinition(document string) (writtenDefinition, error) {
	var written writtenDefinition
	node, err := yaml.Parse(document)
	if err != nil {
		return written, err
	}
	encoded, err := node.MarshalJSON()
	if err != nil {
		return written, err
	}
	err = json.Unmarshal(encoded, &written)
	return written, err
}

// packWithSchemas puts the written schemas back into a built CRD. It returns nil if a schema is missing or patched.
func packWithSchemas(built *yamltree.Node, schemas map[schemaID]json.RawMessage) []byte {
	for i, version := range built.List("spec", "versions") {
		id := schemaID{definition: built.Text("metadata", "name"), version: version.Text("name")}
		schema, err := yamltree.FromJSON(schemas[id])
		dropped := version.Get("schema", "openAPIV3Schema")
		if err != nil || dropped == nil || !dropped.IsLeaf() {
			return nil
		}
		versions := yamltree.Path{}.Below("spec").Below("versions")
		built = built.With(append(versions, yamltree.Step{Index: i}).Below("schema"), schema)
	}
	var content map[string]any
	if err := json.Unmarshal(built.JSON(), &content); err != nil {
		return nil
	}
	return customkind.Pack(content)
}
