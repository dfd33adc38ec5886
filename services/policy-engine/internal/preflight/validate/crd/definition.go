// Package crd validates CustomResourceDefinitions, and custom objects against them, as the API server would. It runs
// the API server's own validation code, and needs no cluster. It knows nothing of admission webhooks.
//
// Charts have megabytes of CRDs, so a [Definition] decodes and compiles only what a caller asks about, and [Load]
// shares that work among CRDs with the same content.
package crd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubejson "sigs.k8s.io/json"

	"github.com/pawl-dev/pawl/services/internal/cache"
)

// cacheBytes bounds the cached definitions by the size of their JSON. A compiled schema is many times larger.
const cacheBytes = 4 << 20

var definitions = cache.NewLRU[*Definition](cacheBytes)

// Options say how a request reaches the API server.
type Options struct {
	// ServerSide is true for server-side apply, which refuses the unknown fields and the nulls that other requests
	// have pruned.
	ServerSide bool
	// NoRatcheting is true for Kubernetes before 1.30, which also validates the fields that an update leaves alone.
	NoRatcheting bool
}

// Definition is a CRD of the API apiextensions.k8s.io/v1. It is safe for concurrent use.
type Definition struct {
	decoded func() decodedDefinition
	// withoutNulls is nil for a CRD that has no nulls.
	withoutNulls func() *Definition

	mutex sync.Mutex
	// schemas has the versions that have been compiled so far, by name.
	schemas map[string]*schema
}

// decodedDefinition is a CRD with the API server's defaults.
type decodedDefinition struct {
	// crd is nil if the JSON does not decode. malformed then says why.
	crd           *apiextensions.CustomResourceDefinition
	malformed     field.ErrorList
	unknownFields field.ErrorList
}

// Load returns the definition with some content, which is a CRD as decoded from JSON or YAML.
func Load(content map[string]any) *Definition {
	encoded, _ := json.Marshal(content) // It was decoded from JSON.
	sum := sha256.Sum256(encoded)
	key := string(sum[:])
	if cached := definitions.Get(key); cached != nil {
		return cached
	}
	definition := &Definition{
		decoded: sync.OnceValue(func() decodedDefinition { return decode(encoded) }),
		schemas: map[string]*schema{},
	}
	if bytes.Contains(encoded, []byte(`":null`)) {
		definition.withoutNulls = func() *Definition { return Load(dropNulls(encoded)) }
	}
	definitions.Add(key, definition, len(encoded))
	return definition
}

// dropNulls decodes a JSON object without the fields that are null, as a merge patch leaves it.
func dropNulls(encoded []byte) map[string]any {
	var content map[string]any
	_ = json.Unmarshal(encoded, &content) // Load has encoded it.
	dropNullFields(content)
	return content
}

func dropNullFields(value any) {
	fields, _ := value.(map[string]any)
	maps.DeleteFunc(fields, func(_ string, content any) bool { return content == nil })
	for _, content := range fields {
		dropNullFields(content)
	}
	items, _ := value.([]any)
	for _, item := range items {
		dropNullFields(item)
	}
}

func decode(encoded []byte) decodedDefinition {
	external := &apiextensionsv1.CustomResourceDefinition{}
	unknown, err := kubejson.UnmarshalStrict(encoded, external, kubejson.DisallowUnknownFields)
	if err != nil {
		return decodedDefinition{malformed: undecodable(err)}
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(external)
	internal := &apiextensions.CustomResourceDefinition{}
	err = apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(
		external, internal, nil)
	if err != nil {
		return decodedDefinition{malformed: undecodable(err)}
	}
	// The API server clears the namespace of an object that cannot have one.
	internal.Namespace = ""
	decoded := decodedDefinition{crd: internal}
	for _, err := range unknown {
		name := strings.Trim(strings.TrimPrefix(err.Error(), "unknown field "), `"`)
		if strings.Contains(name, "subresources.status.") {
			continue // Its schema lists no fields, so server-side apply allows any.
		}
		decoded.unknownFields = append(decoded.unknownFields, undeclared(field.NewPath(name)))
	}
	return decoded
}

// undecodable describes an error of the JSON decoder, which names the field in its own words.
func undecodable(err error) field.ErrorList {
	return field.ErrorList{{Type: field.ErrorTypeTypeInvalid, BadValue: field.OmitValueType{}, Detail: err.Error()}}
}

func undeclared(path *field.Path) *field.Error {
	return field.Forbidden(path, "the schema does not declare this field, so server-side apply refuses it")
}

// Name returns the CRD's own name, or "" if the CRD does not decode.
func (d *Definition) Name() string {
	if crd := d.decoded().crd; crd != nil {
		return crd.Name
	}
	return ""
}

// ValidateCreate returns the reasons why the API server would refuse to create the CRD.
func (d *Definition) ValidateCreate(options Options) field.ErrorList {
	if faults := d.decodingFaults(options); len(faults) > 0 {
		return faults
	}
	created := withStoredVersions(d.decoded().crd, nil)
	return withoutNewerFaults(validation.ValidateCustomResourceDefinition(context.Background(), created))
}

// ValidateUpdate returns the reasons why the API server would refuse to replace an established CRD by this one.
// storedVersions is the old CRD's status.storedVersions, as far as it is known. The old storage version is always
// among them.
func (d *Definition) ValidateUpdate(old *Definition, storedVersions []string, options Options) field.ErrorList {
	if d.withoutNulls != nil && !options.ServerSide {
		d = d.withoutNulls()
	}
	if old.decoded().crd == nil {
		return d.ValidateCreate(options)
	}
	if faults := d.decodingFaults(options); len(faults) > 0 {
		return faults
	}
	before := withStoredVersions(old.decoded().crd, storedVersions)
	before.Status.Conditions = []apiextensions.CustomResourceDefinitionCondition{
		{Type: apiextensions.Established, Status: apiextensions.ConditionTrue},
	}
	after := withStoredVersions(d.decoded().crd, before.Status.StoredVersions)
	after.Status.Conditions = before.Status.Conditions
	if options.ServerSide && after.Spec.Conversion.Strategy == "" && after.Spec.Conversion.WebhookClientConfig == nil {
		// Server-side apply removes a map that has lost its fields, and so the default applies.
		after.Spec.Conversion = &apiextensions.CustomResourceConversion{Strategy: apiextensions.NoneConverter}
	}
	return withoutNewerFaults(validation.ValidateCustomResourceDefinitionUpdate(context.Background(), after, before))
}

// withoutNewerFaults drops the faults of a field whose minimum or maximum does not fit its type, as 1.5 does not fit an
// integer. The libraries refuse such a bound, and Kubernetes 1.34 rounds it.
func withoutNewerFaults(faults field.ErrorList) field.ErrorList {
	hasUnfitBound := map[string]bool{}
	for _, fault := range faults {
		if strings.Contains(fault.Detail, "boundary value must be of type") {
			hasUnfitBound[fault.Field] = true
		}
	}
	return slices.DeleteFunc(faults, func(fault *field.Error) bool { return hasUnfitBound[fault.Field] })
}

func (d *Definition) decodingFaults(options Options) field.ErrorList {
	decoded := d.decoded()
	if options.ServerSide {
		return slices.Concat(decoded.malformed, decoded.unknownFields)
	}
	return decoded.malformed
}

// withStoredVersions returns a shallow copy of a CRD with the fields that the API server sets: the resource version,
// and a status in which the CRD's storage version has joined the versions that were stored earlier.
func withStoredVersions(
	crd *apiextensions.CustomResourceDefinition, earlier []string,
) *apiextensions.CustomResourceDefinition {
	stored := slices.Clone(earlier)
	storage, err := apiextensions.GetCRDStorageVersion(crd)
	if err == nil && !slices.Contains(stored, storage) {
		stored = append(stored, storage)
	}
	copied := *crd
	copied.ResourceVersion = "1"
	copied.Generation = 1
	copied.Status = apiextensions.CustomResourceDefinitionStatus{StoredVersions: stored}
	return &copied
}

// servedVersions returns the names of the versions that a CRD serves.
func servedVersions(crd *apiextensions.CustomResourceDefinition) []string {
	var names []string
	for _, version := range crd.Spec.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}
