// Package values works out what a release is given, in the order of Flux's controllers.
package values

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// Options is what the operator of Pawl has chosen.
type Options struct {
	Masker              secret.Masker
	AllowCrossNamespace bool
}

// ChartFile returns a file of a release's chart, as text. fs.ErrNotExist means that the
// chart surely lacks it, and any other error that this is not known.
type ChartFile func(path string) (*yamltree.Node, error)

// Effective is a release's values, without its chart's defaults.
type Effective struct {
	Values *yamltree.Node
	// Unknown has the inputs that git does not hold in the clear.
	Unknown []*pawlv1.Problem
	// Notable has those among them that are whole inputs, and that the cluster must have.
	Notable []*pawlv1.Problem
	// UnknownTargets has the targetPath of each unknown input that the cluster must have.
	UnknownTargets []string
	// HasUnknownValues is true if some other unknown input may set any value.
	HasUnknownValues bool
	// Broken has the faults on which the controller would give up.
	Broken []*pawlv1.Problem
	// Inputs were read, and Names were looked for.
	Inputs []*flux.Object
	Names  []string
	// AreLive is true if some were read from the cluster.
	AreLive bool
}

type reading struct {
	Options
	Effective
	cache          *Cache
	release        *flux.Object
	chartFile      ChartFile
	result, inline tree
	// secretLayers are the files of values that came from Secrets, and publicLayers all else that has keys.
	secretLayers, publicLayers []*yamltree.Node
	// knownKeys are restored in a Secret that comes with its keys masked.
	knownKeys *secretkey.Words
}

// readAll reads a release's inputs, from the weakest to the strongest.
func (c *Cache) readAll(release *flux.Object, chartFile ChartFile, options Options, known *secretkey.Words) *reading {
	inline := release.Spec("values")
	r := &reading{
		Options: options, cache: c, release: release, chartFile: chartFile, result: tree{}, inline: thawMap(inline),
		publicLayers: []*yamltree.Node{inline}, knownKeys: known,
	}
	if inline != nil && inline.Kind != yamltree.Map {
		r.Broken = append(r.Broken, problem.Error(release.At(inline), "spec.values must be a map"))
	}
	for _, ref := range referencesOf(release) {
		r.read(ref)
	}
	return r
}

// Of merges a release's values. The keys that only a Secret has are masked.
func (c *Cache) Of(release *flux.Object, chartFile ChartFile, options Options) Effective {
	r := c.readAll(release, chartFile, options, &secretkey.Words{})
	if r.needsRestoredKeys() {
		r = c.readAll(release, chartFile, options, publicKeys(slices.Concat(r.publicLayers, r.secretLayers)...))
	}
	r.Values = r.maskKeys(freeze(merge(r.result, r.inline)))
	r.noteUnknownLeaves()
	if preserve := release.Spec("upgrade", "preserveValues"); preserve.IsTrue() {
		r.HasUnknownValues = true
		r.Unknown = append(r.Unknown, problem.Warning(release.At(preserve), "preserveValues also keeps the last release's values, which git does not hold"))
	}
	return r.Effective
}

func (r *reading) mention(ref reference, why string) {
	if ref.targetPath != "" && !ref.isOptional {
		r.UnknownTargets = append(r.UnknownTargets, ref.targetPath)
	} else {
		r.HasUnknownValues = true
	}
	r.Unknown = append(r.Unknown, problem.Warning(r.release.At(ref.node), fmt.Sprintf("%s %s", ref, why)))
}

func (r *reading) unknown(ref reference, why string) {
	r.mention(ref, why)
	r.Notable = append(r.Notable, r.Unknown[len(r.Unknown)-1])
}

func (r *reading) fail(at *yamltree.Node, message string) {
	r.Broken = append(r.Broken, problem.Error(r.release.At(at), message))
}

func (r *reading) read(ref reference) {
	if ref.targetPath != "" && !flux.IsUnknown(ref.node) {
		if err := checkTargetPath(ref.targetPath); err != nil {
			r.fail(ref.node.Get("targetPath"), fmt.Sprintf("targetPath %q is invalid: %v", text.Cut(ref.targetPath, 80), err))
			return
		}
	}
	switch {
	case ref.isExternal:
		r.unknown(ref, "is never fetched, so its values are unknown; keep them in a ConfigMap and use configMapKeyRef")
	case flux.IsUnknown(ref.node):
		r.HasUnknownValues = true
		r.Unknown = append(r.Unknown, problem.Warning(r.release.At(ref.node), "a Secret or an unknown variable says where these values are"))
	case ref.chartFile != "":
		r.readChartFile(ref)
	case ref.id.Kind != flux.ConfigMap && ref.id.Kind != flux.Secret || ref.id.Name == "":
		r.fail(ref.node, "an entry of valuesFrom must name a ConfigMap or a Secret")
	case cmp.Or(ref.id.Namespace, "default") != cmp.Or(r.release.ID.Namespace, "default") && !r.AllowCrossNamespace:
		r.unknown(ref, "is in another namespace, so it is not read; the operator of Pawl can allow that with --allow-cross-namespace")
	default:
		r.readInput(ref)
	}
}

func (r *reading) readChartFile(ref reference) {
	switch content, err := r.chartFile(ref.chartFile); {
	case err == nil:
		r.mergeText(ref, content, false)
	case !errors.Is(err, fs.ErrNotExist):
		r.mention(ref, "is unknown: "+err.Error())
	case !ref.isOptional:
		r.fail(ref.node, fmt.Sprintf("%s cannot be read: %v", ref, err))
	}
}

const assumeHint = "; supply it with assume in pawl.yaml"

func (r *reading) readInput(ref reference) {
	r.Names = append(r.Names, ref.id.Name)
	input := r.release.Unit.Cluster.Input(ref.id, ref.use())
	if input == nil && ref.isOptional {
		r.mention(ref, "is not in git; it is optional, so the cluster may lack it too")
		return
	} else if input == nil {
		r.unknown(ref, "is unknown, as it is not in git"+r.generatedHint(ref.id))
		return
	}
	r.AreLive = r.AreLive || input.IsLive
	if input.IsAbsent {
		if !ref.isOptional {
			r.fail(ref.node, fmt.Sprintf("%s is neither in git nor in the cluster", ref.id))
		}
		return
	}
	r.Inputs = append(r.Inputs, input.Object)
	if doubt := input.Object.Doubt; doubt != nil && doubt != r.release.Doubt {
		r.mention(ref, "may differ: "+problem.String(doubt))
	}
	switch content, exists := input.Lookup(ref.key); {
	case content == nil && (exists || input.IsOpen):
		r.unknown(ref, fmt.Sprintf("is unknown, as it is %s (%s)%s", input.Why, problem.Where(input.Object.At()), assumeHint))
	case content == nil && !ref.isOptional:
		r.fail(ref.node, fmt.Sprintf("%s has no key %s", ref.id, ref.key))
	case content == nil:
	case ref.targetPath == "":
		r.mergeText(ref, content, input.IsSecret)
	default:
		if err := r.setPath(ref, content, input.IsSecret); err != nil {
			r.fail(ref.node.Get("targetPath"), fmt.Sprintf("%s cannot be put at targetPath %s: %v", ref, ref.targetPath, err))
		}
	}
}

// generatedHint knows the commonest reason: a generator has put a hash behind the name.
func (r *reading) generatedHint(id flux.ID) string {
	const hashLength = 10
	for _, o := range r.release.Unit.Cluster.Objects {
		if hash, found := strings.CutPrefix(o.ID.Name, id.Name+"-"); found && len(hash) == hashLength && o.ID.Kind == id.Kind && o.Field("kind").Marked == "" {
			return fmt.Sprintf(", but %s is: kustomize renames it in valuesFrom only with a nameReference in configurations", o.ID.Name)
		}
	}
	return assumeHint
}

func (r *reading) mergeText(ref reference, content *yamltree.Node, isSecret bool) {
	values, fault := r.cache.Parse(content)
	if fault != nil {
		if !ref.forgivesSyntax {
			at := cmp.Or(r.release.Unit.View.LineIn(content, fault.Line), r.release.At(ref.node))
			r.Broken = append(r.Broken, problem.Error(at, fmt.Sprintf("in %s: %s", ref, fault.Message)))
		}
		return
	}
	if isSecret {
		values = r.Masker.Mask(values).MapKeys(r.knownKeys.Restore)
		r.secretLayers = append(r.secretLayers, values)
	} else {
		r.publicLayers = append(r.publicLayers, values)
	}
	r.result = merge(r.result, thawMap(values))
}

// noteUnknownLeaves names the single values that git does not hold.
func (r *reading) noteUnknownLeaves() {
	for path, leaf := range r.Values.Leaves() {
		var why string
		switch {
		case flux.IsEncrypted(leaf.Value):
			why = "is encrypted with SOPS"
		case strings.Contains(leaf.Value, flux.UnknownPrefix) || origin.Unknown.On(leaf):
			why = "has a variable whose value git does not hold in the clear" + assumeHint
		case origin.Doubtful.On(leaf):
			r.HasUnknownValues = true
			why = "has a variable's default, which an input that is not in git may override" + assumeHint
		default:
			continue
		}
		r.Unknown = append(r.Unknown, problem.Warning(r.release.At(leaf), fmt.Sprintf("the value of %s %s", path, why)))
	}
}
