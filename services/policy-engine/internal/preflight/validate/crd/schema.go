package crd

import (
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// schema is one version of a CRD, compiled.
type schema struct {
	structure *structural.Structural
	openAPI   validation.SchemaValidator
	// rules is nil if the schema has no CEL rules.
	rules        *cel.Validator
	subresources apiextensions.CustomResourceSubresources
}

// schemaOf returns a version's schema, or nil if the version has no schema that compiles. The CRD must have decoded.
func (d *Definition) schemaOf(version string) *schema {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	compiled, isCompiled := d.schemas[version]
	if !isCompiled {
		compiled = compile(d.decoded().crd, version)
		d.schemas[version] = compiled
	}
	return compiled
}

func compile(crd *apiextensions.CustomResourceDefinition, version string) *schema {
	written, err := apiextensions.GetSchemaForVersion(crd, version)
	if err != nil || written == nil || written.OpenAPIV3Schema == nil {
		return nil
	}
	structure, err := structural.NewStructural(written.OpenAPIV3Schema)
	if err != nil {
		return nil
	}
	structure = structure.DeepCopy() // Its defaults are shared with the CRD, and are about to be pruned.
	if err := defaulting.PruneDefaults(structure); err != nil {
		return nil
	}
	openAPI, _, err := validation.NewSchemaValidator(written.OpenAPIV3Schema)
	if err != nil {
		return nil
	}
	compiled := &schema{
		structure: structure,
		openAPI:   openAPI,
		rules:     cel.NewValidator(structure, true, celconfig.PerCallLimit),
	}
	subresources, err := apiextensions.GetSubresourcesForVersion(crd, version)
	if err == nil && subresources != nil {
		compiled.subresources = *subresources
	}
	return compiled
}

// resourceFields are the fields that every object has, whether or not its schema lists them.
var resourceFields = []string{"apiVersion", "kind", "metadata"}

// undeclaredFields returns the fields of a value that server-side apply refuses. It accepts more than pruning keeps:
// any field of an object whose schema lists no properties, and any field at any depth below
// x-kubernetes-preserve-unknown-fields. The path is nil for a whole object.
func undeclaredFields(path *field.Path, value any, structure *structural.Structural) field.ErrorList {
	if structure == nil || structure.XPreserveUnknownFields {
		return nil
	}
	var faults field.ErrorList
	items, _ := value.([]any)
	for i, item := range items {
		faults = append(faults, undeclaredFields(path.Index(i), item, structure.Items)...)
	}
	fields, _ := value.(map[string]any)
	isResource := path == nil || structure.XEmbeddedResource
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property, isDeclared := structure.Properties[name]
		switch {
		case isResource && slices.Contains(resourceFields, name):
		case isDeclared:
			faults = append(faults, undeclaredFields(path.Child(name), fields[name], &property)...)
		case structure.AdditionalProperties != nil:
			values := structure.AdditionalProperties.Structural
			faults = append(faults, undeclaredFields(path.Child(name), fields[name], values)...)
		case isResource || len(structure.Properties) > 0:
			faults = append(faults, undeclared(path.Child(name)))
		}
	}
	return faults
}
