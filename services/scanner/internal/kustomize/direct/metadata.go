package direct

import (
	"maps"
	"slices"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// SetNamespace applies a kustomization's namespace, which may be empty.
func (s *Objects) SetNamespace(namespace string) bool {
	if namespace == "" {
		return true
	}
	name := yamltree.NewString(namespace)
	if !isUsualName(name) {
		return false
	}
	list := s.list
	*s = Objects{}
	for _, o := range list {
		if mayGetNamespaceElsewhere(o) {
			return false
		}
		if o.id.namespace != resid.TotallyNotANamespace {
			o.node = withMetadata(o.node, "namespace", name)
		} else if o.id.kind == "Namespace" {
			o.node = withMetadata(o.node, "name", name)
		}
		o.earlierIDs = append(o.earlierIDs, o.id)
		o.id = idOf(o.node)
		if !s.add(o) {
			return false
		}
	}
	return true
}

// mayGetNamespaceElsewhere reports whether kustomize may set a namespace outside an object's metadata.
func mayGetNamespaceElsewhere(o *object) bool {
	switch o.id.kind {
	case "APIService":
		return true
	case "CustomResourceDefinition":
		spec := o.node.Field("spec")
		return spec == nil || spec.Kind != yamltree.Map || spec.Field("conversion") != nil
	case "RoleBinding", "ClusterRoleBinding":
		isDefault := func(subject *yamltree.Node) bool { return subject.Text("name") == "default" }
		return !hasUsualSubjects(o.node) || slices.ContainsFunc(o.node.List("subjects"), isDefault)
	default:
		return false
	}
}

// AddLabels applies an entry of a kustomization's labels.
func (s *Objects) AddLabels(entry types.Label) bool {
	goesBeyondMetadata := entry.IncludeSelectors || entry.IncludeTemplates || entry.IncludeVolumeClaimTemplates
	if len(entry.FieldSpecs) > 0 || goesBeyondMetadata && slices.ContainsFunc(s.list, mayHaveTemplateOrSelector) {
		return false
	}
	return s.addPairs("labels", entry.Pairs)
}

// AddAnnotations applies a kustomization's commonAnnotations.
func (s *Objects) AddAnnotations(pairs map[string]string) bool {
	if len(pairs) == 0 {
		return true
	}
	return !slices.ContainsFunc(s.list, mayHaveTemplateOrSelector) && s.addPairs("annotations", pairs)
}

func mayHaveTemplateOrSelector(o *object) bool {
	return referrerKinds[o.id.kind] || o.id.kind == "PodDisruptionBudget" || o.id.kind == "NetworkPolicy"
}

// addPairs adds labels or annotations to the metadata of every object.
func (s *Objects) addPairs(field string, pairs map[string]string) bool {
	for _, o := range s.list {
		if !o.addPairs(field, pairs) {
			return false
		}
	}
	return true
}

func (o *object) addPairs(field string, pairs map[string]string) bool {
	for key, value := range pairs {
		if value == "" || !isOneLine(key) || !isOneLine(value) {
			return false
		}
		existing := o.node.Field("metadata").Field(field)
		o.node = withMetadata(o.node, field, withField(existing, key, yamltree.NewString(value)))
	}
	return hasUsualMetadata(o.node)
}

// GenerateConfigMap applies an entry of configMapGenerator, if the ConfigMap is new and its name gets no hash. shared
// is the kustomization's generatorOptions, and data holds the content of each key.
func (s *Objects) GenerateConfigMap(
	args types.ConfigMapArgs, shared *types.GeneratorOptions, data map[string]string,
) bool {
	options := mergeOptions(shared, args.Options)
	if !options.DisableNameSuffixHash || options.Immutable || args.Behavior != "" {
		return false
	}
	node := yamltree.NewMap()
	node.Fields["apiVersion"] = yamltree.NewString("v1")
	node.Fields["kind"] = yamltree.NewString("ConfigMap")
	node = withMetadata(node, "name", yamltree.NewString(args.Name))
	if args.Namespace != "" {
		node = withMetadata(node, "namespace", yamltree.NewString(args.Namespace))
	}
	if len(data) > 0 {
		node.Fields["data"] = yamltree.NewMap()
	}
	for key, value := range data {
		if !utf8.ValidString(value) {
			return false
		}
		node.Fields["data"].Fields[key] = yamltree.NewString(value)
	}

	generated := &object{node: node, id: idOf(node)}
	if slices.ContainsFunc(s.list, func(o *object) bool { return o.hasOrHadID(generated.id) }) {
		return false
	}
	return generated.addPairs("labels", options.Labels) &&
		generated.addPairs("annotations", options.Annotations) &&
		s.add(generated)
}

// mergeOptions returns a generator's own options on top of the shared options. Either may be nil.
func mergeOptions(shared, own *types.GeneratorOptions) *types.GeneratorOptions {
	// The library modifies the generator's options, which other builds use too.
	var copied types.GeneratorOptions
	if own != nil {
		copied = *own
		copied.Labels = maps.Clone(own.Labels)
		copied.Annotations = maps.Clone(own.Annotations)
	}
	return types.MergeGlobalOptionsIntoLocal(&copied, shared)
}
