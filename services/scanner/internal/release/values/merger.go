package values

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const assumeHint = "; supply it with assume in pawl.yaml"

// merger merges the inputs of one release.
type merger struct {
	cache     *Cache
	options   Options
	release   *gitops.Object
	chartFile ChartFileFunc
	// knownKeys are restored in a Secret that comes with its keys masked.
	knownKeys *secretkey.Words

	// merged has the inputs that have been read so far, and inline has spec.values.
	merged, inline tree
	// layers are the files of values in merged, from weakest to strongest.
	layers []*yamltree.Node
	// secretLayers are the layers that came from Secrets. publicLayers are everything else that supplies keys.
	secretLayers, publicLayers []*yamltree.Node
	result                     Effective
}

// mergeInputs reads a release's inputs, from the weakest to the strongest.
func (c *Cache) mergeInputs(
	release *gitops.Object, chartFile ChartFileFunc, options Options, knownKeys *secretkey.Words,
) *merger {
	inline := release.Spec("values")
	m := &merger{
		cache:        c,
		options:      options,
		release:      release,
		chartFile:    chartFile,
		knownKeys:    knownKeys,
		merged:       tree{},
		inline:       toTree(inline),
		publicLayers: []*yamltree.Node{inline},
	}
	if inline != nil && inline.Kind != yamltree.Map {
		m.fail(inline, "spec.values must be a map")
	}
	for _, ref := range referencesOf(release) {
		m.read(ref)
	}
	return m
}

// warn records that some values are unknown, and returns the warning.
func (m *merger) warn(at *yamltree.Node, message string) *pawlv1.Problem {
	warning := problem.Warning(m.release.At(at), message)
	m.result.Unknown = append(m.result.Unknown, warning)
	return warning
}

// fail records a problem on which Flux's controller would give up.
func (m *merger) fail(at *yamltree.Node, message string) {
	m.result.Errors = append(m.result.Errors, problem.Error(m.release.At(at), message))
}

// markUncertain records that the values from a reference may differ from those that were read.
func (m *merger) markUncertain(ref reference, why string) *pawlv1.Problem {
	if ref.targetPath != "" && !ref.isOptional {
		m.result.UnknownTargets = append(m.result.UnknownTargets, ref.targetPath)
	} else {
		m.result.HasUnknownValues = true
	}
	return m.warn(ref.node, fmt.Sprintf("%s %s", ref, why))
}

// markUnknownInput is markUncertain for a whole input that the cluster must have.
func (m *merger) markUnknownInput(ref reference, why string) {
	warning := m.markUncertain(ref, why)
	m.result.UnknownInputs = append(m.result.UnknownInputs, warning)
}

func (m *merger) read(ref reference) {
	if ref.targetPath != "" && !gitops.IsUnknown(ref.node) {
		if err := checkTargetPath(ref.targetPath); err != nil {
			message := fmt.Sprintf("targetPath %q is invalid: %v", text.Cut(ref.targetPath, 80), err)
			m.fail(ref.node.Get("targetPath"), message)
			return
		}
	}
	hasInputKind := ref.id.Kind == gitops.ConfigMap || ref.id.Kind == gitops.Secret
	isCrossNamespace := cmp.Or(ref.id.Namespace, "default") != m.release.NamespaceOrDefault()
	switch {
	case ref.isExternal:
		m.markUnknownInput(ref,
			"is never fetched, so its values are unknown; keep them in a ConfigMap and use configMapKeyRef")
	case gitops.IsUnknown(ref.node):
		m.result.HasUnknownValues = true
		m.warn(ref.node, "the location of these values comes from a Secret or an unknown variable")
	case ref.chartFile != "":
		m.readChartFile(ref)
	case !hasInputKind || ref.id.Name == "":
		m.fail(ref.node, "an entry of valuesFrom must name a ConfigMap or a Secret")
	case isCrossNamespace && !m.options.AllowCrossNamespace:
		m.markUnknownInput(ref, "is in another namespace, so it is not read; "+
			"the operator of Pawl can allow that with --allow-cross-namespace")
	default:
		m.readInput(ref)
	}
}

func (m *merger) readChartFile(ref reference) {
	content, err := m.chartFile(ref.chartFile)
	switch {
	case err == nil:
		m.addPublicLayer(m.parse(ref, content))
	case !errors.Is(err, fs.ErrNotExist):
		m.markUncertain(ref, "is unknown: "+err.Error())
	case !ref.isOptional:
		m.fail(ref.node, fmt.Sprintf("%s cannot be read: %v", ref, err))
	}
}

func (m *merger) readInput(ref reference) {
	m.result.InputNames = append(m.result.InputNames, ref.id.Name)
	input := m.release.Unit.Cluster.Input(ref.id, ref.use())
	if input == nil {
		if ref.isOptional {
			m.markUncertain(ref, "is not in git; it is optional, so the cluster may lack it too")
		} else {
			m.markUnknownInput(ref, "is unknown, as it is not in git"+m.missingInputHint(ref.id))
		}
		return
	}
	m.result.AreLive = m.result.AreLive || input.IsLive
	if input.IsAbsent {
		if !ref.isOptional {
			m.fail(ref.node, fmt.Sprintf("%s is neither in git nor in the cluster", ref.id))
		}
		return
	}
	m.result.Inputs = append(m.result.Inputs, input.Object)
	if uncertainty := input.Object.Uncertainty; uncertainty != nil && uncertainty != m.release.Uncertainty {
		m.markUncertain(ref, "may differ: "+problem.String(uncertainty))
	}
	m.readKey(ref, input)
}

func (m *merger) readKey(ref reference, input *gitops.Input) {
	content, exists := input.Lookup(ref.key)
	if content == nil {
		if exists || input.MayHaveMoreKeys {
			where := problem.Where(input.Object.At())
			m.markUnknownInput(ref, fmt.Sprintf("is unknown, as it is %s (%s)%s", input.WhyUnknown, where, assumeHint))
		} else if !ref.isOptional {
			m.fail(ref.node, fmt.Sprintf("%s has no key %s", ref.id, ref.key))
		}
		return
	}
	switch {
	case ref.targetPath != "":
		if err := m.setTargetPath(ref, content, input.IsSecret); err != nil {
			message := fmt.Sprintf("%s cannot be put at targetPath %s: %v", ref, ref.targetPath, err)
			m.fail(ref.node.Get("targetPath"), message)
		}
	case input.IsSecret:
		m.addSecretLayer(m.parse(ref, content))
	default:
		m.addPublicLayer(m.parse(ref, content))
	}
}

// missingInputHint says what to do about an input that is not in git. It recognises the commonest cause: a kustomize
// generator has appended a hash to the name.
func (m *merger) missingInputHint(id gitops.ID) string {
	const hashLength = 10
	for _, o := range m.release.Unit.Cluster.Objects {
		hash, hasPrefix := strings.CutPrefix(o.ID.Name, id.Name+"-")
		hasHashedName := hasPrefix && len(hash) == hashLength
		// The kind of a generated object is written in no file, so it has no marker.
		if hasHashedName && o.ID.Kind == id.Kind && o.Field("kind").Marked == "" {
			return fmt.Sprintf(", but %s is: kustomize renames it in valuesFrom only with a nameReference in "+
				"configurations", o.ID.Name)
		}
	}
	return assumeHint
}

// parse parses a file of values. For an invalid file it records the error and returns nil.
func (m *merger) parse(ref reference, content *yamltree.Node) *yamltree.Node {
	layer, err := m.cache.Parse(content)
	if err != nil && !ref.skipsInvalidYAML {
		at := cmp.Or(m.release.Unit.View.LineIn(content, err.Line), m.release.At(ref.node))
		m.result.Errors = append(m.result.Errors, problem.Error(at, fmt.Sprintf("in %s: %s", ref, err.Message)))
	}
	return layer
}

func (m *merger) addPublicLayer(layer *yamltree.Node) {
	if layer == nil {
		return
	}
	m.publicLayers = append(m.publicLayers, layer)
	m.addLayer(layer)
}

func (m *merger) addSecretLayer(layer *yamltree.Node) {
	if layer == nil {
		return
	}
	masked := m.options.Masker.Mask(layer).MapKeys(m.knownKeys.Restore)
	m.secretLayers = append(m.secretLayers, masked)
	m.addLayer(masked)
}

func (m *merger) addLayer(layer *yamltree.Node) {
	m.layers = append(m.layers, layer)
	m.merged = mergeTrees(m.merged, toTree(layer))
}

// reportUnknownLeaves warns of each single value that git does not hold in clear text.
func (m *merger) reportUnknownLeaves() {
	for at, leaf := range m.result.Values.Leaves() {
		var why string
		switch {
		case gitops.IsEncrypted(leaf.Value):
			why = "is encrypted with SOPS"
		case gitops.HasUnknownMetadata(leaf.Value):
			why = "needs a label or an annotation that the cluster's Secret, or its entry in pawl.yaml, does not have"
		case strings.Contains(leaf.Value, gitops.UnknownPrefix) || origin.Unknown.IsSetOn(leaf):
			if m.release.Unit.FailsOnUnsetVariable() {
				continue // The build has reported the variable.
			}
			why = "has a variable whose value git does not hold in the clear" + assumeHint
		case origin.MayBeOverridden.IsSetOn(leaf):
			m.result.HasUnknownValues = true
			why = "has a variable's default, which an input that is not in git may override" + assumeHint
		default:
			continue
		}
		m.warn(leaf, fmt.Sprintf("the value of %s %s", at, why))
	}
}
