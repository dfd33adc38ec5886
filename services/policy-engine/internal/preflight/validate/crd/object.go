package crd

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	kubejson "sigs.k8s.io/json"
)

// ValidateServed returns a fault if the CRD does not serve an apiVersion. It compiles nothing.
func (d *Definition) ValidateServed(apiVersion string) field.ErrorList {
	crd := d.decoded().crd
	if crd == nil {
		return nil
	}
	var served []string
	for _, version := range servedVersions(crd) {
		served = append(served, crd.Spec.Group+"/"+version)
	}
	if slices.Contains(served, apiVersion) {
		return nil
	}
	return field.ErrorList{field.NotSupported(field.NewPath("apiVersion"), apiVersion, served)}
}

// ValidateObject returns the reasons why the API server would refuse a custom object, sorted by field. old is the
// object that it updates, or nil for a create. Neither object is changed. A CRD that does not decode or compile
// refuses nothing, because that fault is the CRD's.
func (d *Definition) ValidateObject(object, old map[string]any, options Options) field.ErrorList {
	crd := d.decoded().crd
	if crd == nil {
		return nil
	}
	apiVersion, _ := object["apiVersion"].(string)
	if faults := d.ValidateServed(apiVersion); len(faults) > 0 {
		return faults
	}
	faults := validateMetadata(object, crd.Spec.Scope == apiextensions.NamespaceScoped, options)
	_, version, _ := strings.Cut(apiVersion, "/")
	compiled := d.schemaOf(version)
	if compiled == nil {
		return faults
	}
	hasWebhook := crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensions.WebhookConverter
	if hasWebhook && old["apiVersion"] != apiVersion {
		old = nil // Only the webhook knows the old object in the new version.
	}
	faults = append(faults, withoutNewerFaults(compiled.validate(object, old, options))...)
	slices.SortStableFunc(faults, func(a, b *field.Error) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Detail, b.Detail))
	})
	return faults
}

// ValidateLabels returns the faults in any object's labels and annotations, which need no CRD to be found.
func ValidateLabels(object map[string]any) field.ErrorList {
	metadata, _ := object["metadata"].(map[string]any)
	labelled := map[string]any{"name": "a", "labels": metadata["labels"], "annotations": metadata["annotations"]}
	faults := validateMetadata(map[string]any{"metadata": labelled}, false, Options{})
	slices.SortFunc(faults, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	return faults
}

// validateMetadata checks what the API server checks of every custom object's metadata.
func validateMetadata(object map[string]any, isNamespaced bool, options Options) field.ErrorList {
	path := field.NewPath("metadata")
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object,
		objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return field.ErrorList{field.TypeInvalid(path, field.OmitValueType{}, err.Error())}
	}
	metadata = cmp.Or(metadata, &metav1.ObjectMeta{})
	if metadata.Name == "" && metadata.GenerateName != "" {
		metadata.Name = metadata.GenerateName + "x"
	}
	// The client fills in a namespace that is missing, and the API server clears a namespace that is not wanted.
	if isNamespaced {
		metadata.Namespace = cmp.Or(metadata.Namespace, metav1.NamespaceDefault)
	} else {
		metadata.Namespace = ""
	}
	faults := metavalidation.ValidateObjectMeta(metadata, isNamespaced, metavalidation.NameIsDNSSubdomain, path)
	if options.ServerSide {
		for _, name := range unknown {
			faults = append(faults, undeclared(field.NewPath(name)))
		}
	}
	return faults
}

// validate takes an object through the API server's steps, in their order.
func (s *schema) validate(sent, old map[string]any, options Options) field.ErrorList {
	var faults field.ErrorList
	object := clone(sent)
	if options.ServerSide {
		faults = undeclaredFields(nil, object, s.structure)
	} else {
		defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
	}
	s.pruneAndDefault(object)

	var stored map[string]any
	if old != nil {
		stored = clone(old)
		stored["apiVersion"] = object["apiVersion"]
		defaulting.PruneNonNullableNullsWithoutDefaults(stored, s.structure)
		s.pruneAndDefault(stored)
	}
	return append(faults, s.validateContent(object, stored, options)...)
}

func (s *schema) pruneAndDefault(object map[string]any) {
	pruning.Prune(object, s.structure, true)
	defaulting.Default(object, s.structure)
	if s.subresources.Status != nil {
		delete(object, "status") // Only a request to the subresource sets it.
	}
}

// validateContent checks an object that has been pruned and defaulted. stored is nil for a create.
func (s *schema) validateContent(object, stored map[string]any, options Options) field.ErrorList {
	ctx := context.Background()
	var faults field.ErrorList
	var ruleOptions []cel.Option
	if stored == nil || options.NoRatcheting {
		faults = validation.ValidateCustomResource(nil, object, s.openAPI)
	} else {
		// Ratcheting forgives a fault in a field that the update leaves as it is.
		pair := common.NewCorrelatedObject(object, stored, &model.Structural{Structural: s.structure})
		ratcheting := validation.WithRatcheting(pair)
		faults = validation.ValidateCustomResourceUpdate(nil, object, stored, s.openAPI, ratcheting)
		ruleOptions = append(ruleOptions, cel.WithRatcheting(pair))
	}
	faults = append(faults, s.validateReplicas(object)...)
	faults = append(faults, objectmeta.Validate(ctx, nil, object, s.structure, false)...)
	if len(listtype.ValidateListSetsAndMaps(nil, s.structure, stored)) == 0 {
		faults = append(faults, listtype.ValidateListSetsAndMaps(nil, s.structure, object)...)
	}
	if s.rules == nil || slices.ContainsFunc(faults, preventsRules) {
		return faults
	}
	var oldSelf any // The rules tell a create by a nil that has no type.
	if stored != nil {
		oldSelf = stored
	}
	const budget = celconfig.RuntimeCELCostBudget
	broken, _ := s.rules.Validate(ctx, nil, s.structure, object, oldSelf, budget, ruleOptions...)
	return append(faults, broken...)
}

// validateReplicas checks the field that the scale subresource reads.
func (s *schema) validateReplicas(object map[string]any) field.ErrorList {
	if s.subresources.Scale == nil {
		return nil
	}
	name := strings.TrimPrefix(s.subresources.Scale.SpecReplicasPath, ".")
	replicas, _, err := unstructured.NestedInt64(object, strings.Split(name, ".")...)
	if err == nil && replicas >= 0 && replicas <= math.MaxInt32 {
		return nil
	}
	const detail = "must be a number of replicas, from 0 to 2147483647"
	return field.ErrorList{field.Invalid(field.NewPath(name), field.OmitValueType{}, detail)}
}

// preventsRules reports whether a fault keeps the API server from evaluating CEL rules, which rely on the schema.
func preventsRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}, fault.Type)
}

// clone returns a deep copy in which whole numbers are int64, as they are in the API server.
func clone(object map[string]any) map[string]any {
	encoded, _ := json.Marshal(object) // It was decoded from JSON.
	copied := map[string]any{}
	_ = kubejson.UnmarshalCaseSensitivePreserveInts(encoded, &copied)
	return copied
}
