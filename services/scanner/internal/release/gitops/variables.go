package gitops

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// variable is the value of a postBuild variable. traced is the same value with the markers of its origin.
type variable struct{ value, traced string }

// variables is the result of a Kustomization's spec.postBuild.
type variables struct {
	values map[string]variable
	// areSubstituted is false when Flux would not substitute at all.
	areSubstituted bool
	// areOnlyInline is true if there is no substituteFrom, so that values certainly has every variable.
	areOnlyInline bool
	// mayHaveMore is true if an input that is not in git may set more variables.
	mayHaveMore bool
	// areLive is true if any input was read from the cluster.
	areLive bool
	// whyUnreadable says, for each variable whose value is not in git, which input holds it.
	whyUnreadable map[string]string
	inputs        []*Object
	problems      []*pawlv1.Problem
	// missingInputs has a problem for each required input that is not in git.
	missingInputs []*pawlv1.Problem
	// key is equal for variables that substitute alike.
	key [sha256.Size]byte
}

var variableName = regexp.MustCompile(`^[_[:alpha:]][_[:alpha:][:digit:]]*$`)

// UnknownPrefix starts the text that stands for a variable whose value is not known. The variable's name follows.
const UnknownPrefix = "pawl-unknown-"

// ofCluster starts the end of the text that stands for a label or an annotation of one cluster.
const ofCluster = "-pawlcluster"

var unknownVariableText = regexp.MustCompile(UnknownPrefix + `(\w+)(?:` + ofCluster + `[0-9a-f]{8})?`)

var notInVariable = regexp.MustCompile(`\W`)

// UnknownMetadata returns a string that stands for a label or an annotation that only a cluster's Secret has. It
// differs between clusters, so that names which are made from it do too.
func UnknownMetadata(key, cluster string) *yamltree.Node {
	name := notInVariable.ReplaceAllString(key, "_")
	value := yamltree.NewString(UnknownPrefix + name + ofCluster + text.HashID(cluster)[:8])
	value.Marked = value.Value + origin.Unknown.Marker()
	return value
}

// HasUnknownMetadata reports whether a value stands, at least in part, for a cluster's label or annotation.
func HasUnknownMetadata(value string) bool {
	return strings.Contains(value, ofCluster) || strings.Contains(value, UnknownPrefix+"metadata_annotations_")
}

// ShowUnknownVariables writes each unknown variable in a text as ${NAME}.
func ShowUnknownVariables(text string) string {
	return unknownVariableText.ReplaceAllString(text, "$${$1}")
}

// FirstUnknownVariable returns the name of the first unknown variable in a text, or "".
func FirstUnknownVariable(text string) string {
	if found := unknownVariableText.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

func unknownVariable(name string) variable {
	return variable{value: UnknownPrefix + name, traced: UnknownPrefix + name + origin.Unknown.Marker()}
}

// variablesFor reads a unit's variables: first those of substituteFrom, in order, and then the inline ones.
func (b *fleetBuilder) variablesFor(u *Unit) *variables {
	v := &variables{values: map[string]variable{}, whyUnreadable: map[string]string{}}
	kustomization := u.Kustomization
	if kustomization == nil {
		return v
	}
	postBuild := kustomization.Spec("postBuild")
	for _, reference := range postBuild.List("substituteFrom") {
		id := ID{Kind(reference.Text("kind")), kustomization.ID.Namespace, reference.Text("name")}
		input := u.home.Input(id, pawlv1.KeyUse_KEY_USE_VARIABLE)
		if input != nil && !input.IsAbsent {
			v.addInput(id, input, b.Masker)
		} else if !reference.IsTrue("optional") {
			v.mayHaveMore = true
			message := fmt.Sprintf("%s of cluster %s is not in git, so its variables are unknown; "+
				"supply it with assume in pawl.yaml", id, u.home.Name)
			v.missingInputs = append(v.missingInputs, problem.Warning(kustomization.At(reference), message))
		}
	}
	v.areOnlyInline = len(postBuild.List("substituteFrom")) == 0
	inline := postBuild.Get("substitute")
	for _, name := range inline.Keys() {
		value := inline.Field(name)
		if v.checkName(name, kustomization, value) {
			v.values[name] = newVariable(value)
			delete(v.whyUnreadable, name)
		}
	}
	v.areSubstituted = len(v.values) > 0 || v.mayHaveMore || postBuild.Text("substituteStrategy") == "Always"
	v.key = v.hash()
	return v
}

func (v *variables) hash() [sha256.Size]byte {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, v.areSubstituted, v.mayHaveMore)
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		_, _ = fmt.Fprintf(hash, "%s %q %q\n", name, v.values[name].value, v.values[name].traced)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func (v *variables) addInput(id ID, input *Input, masker secret.Masker) {
	v.inputs = append(v.inputs, input.Object)
	v.mayHaveMore = v.mayHaveMore || input.MayHaveMoreKeys
	v.areLive = v.areLive || input.IsLive
	for name, value := range input.Data {
		delete(v.whyUnreadable, name)
		if !v.checkName(name, input.Object, value) {
			continue
		}
		switch {
		case value == nil:
			v.values[name] = unknownVariable(name)
			v.whyUnreadable[name] = fmt.Sprintf("%s is %s", id, input.WhyUnknown)
		case input.IsSecret:
			v.values[name] = newSecretVariable(value, masker)
		default:
			v.values[name] = newVariable(value)
		}
	}
}

// checkName reports whether a variable's name is valid, and records a problem if it is not.
func (v *variables) checkName(name string, definedIn *Object, value *yamltree.Node) bool {
	if variableName.MatchString(name) {
		return true
	}
	subject := strconv.Quote(name)
	// A Secret's key is not quoted: in a file of variables, a bad key is often the second line of a value.
	if definedIn.ID.Kind == Secret {
		subject = "a key of " + definedIn.ID.String()
	}
	const reason = " is not a variable's name, which has only letters, digits and _; Flux fails the whole build on it"
	v.problems = append(v.problems, problem.Error(definedIn.At(value), subject+reason))
	return false
}

// unsafeInJSON matches the characters that would break the traced copy of a patch. They can be replaced, because
// only the markers of a traced copy matter.
var unsafeInJSON = regexp.MustCompile(`["\\\x00-\x1f]`)

func newVariable(n *yamltree.Node) variable {
	value := strings.ReplaceAll(n.Text(), "\n", "")
	if value == "" {
		return variable{} // without markers, so that a default can take its place
	}
	traced := strings.ReplaceAll(n.Marked, "\n", "")
	if origin.TracedYAML(n) != "" || !origin.HasMarker(traced) {
		traced = value + origin.Markers(strings.TrimPrefix(n.Marked, origin.TracedYAML(n)))
	}
	return variable{value: value, traced: unsafeInJSON.ReplaceAllString(traced, "?")}
}

func newSecretVariable(n *yamltree.Node, masker secret.Masker) variable {
	standIn := yamltree.NewString(MaskVariable(n.Text(), masker))
	standIn.Marked = standIn.Value + origin.Markers(n.Marked) + origin.FromSecret.Marker()
	return newVariable(standIn)
}

// MaskVariable returns a stand-in for a variable's value. YAML gives the stand-in the same type as the value.
func MaskVariable(value string, masker secret.Masker) string {
	value = strings.ReplaceAll(value, "\n", "")
	if masker.Reveal {
		return value
	}
	masked := masker.MaskWhole(parseVariable(value))
	if masked.Kind == yamltree.Map || masked.Kind == yamltree.List {
		return string(masked.JSON())
	}
	return masked.Value
}

// parseVariable returns a value with the type that YAML gives it, or else as a string.
func parseVariable(value string) *yamltree.Node {
	isSafeYAML := !strings.HasPrefix(value, "{") && yamldoc.CheckText(value) == nil
	if isSafeYAML || json.Valid([]byte(value)) {
		parsed, err := yamltree.FromYAML([]byte(value))
		if err == nil && value != "" && mayKeepType(parsed, value) {
			return parsed
		}
	}
	return yamltree.NewString(value)
}

// mayKeepType is false where a password that only looks like YAML would show up as a key.
func mayKeepType(parsed *yamltree.Node, value string) bool {
	switch parsed.Kind {
	case yamltree.Number, yamltree.Bool:
		return true
	case yamltree.Map:
		return json.Valid([]byte(value))
	case yamltree.List:
		return json.Valid([]byte(value)) || !strings.ContainsAny(value, ":{?")
	default:
		return false
	}
}
