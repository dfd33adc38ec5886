package flux

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/secret"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// variable is a value, and its traced copy.
type variable struct{ value, traced string }

// variables is what a Kustomization's postBuild comes to.
type variables struct {
	values map[string]variable
	// areUsed is false when Flux would not substitute at all.
	areUsed bool
	// areOpen is true if something that is not in git may set more.
	areOpen bool
	areLive bool
	// hidden says, for each variable whose value is not in git, where it is instead.
	hidden   map[string]string
	inputs   []*Object
	problems []*pawlv1.Problem
	// missing has a problem for each input that is not in git.
	missing []*pawlv1.Problem
	key     [sha256.Size]byte
}

var variableName = regexp.MustCompile(`^[_[:alpha:]][_[:alpha:][:digit:]]*$`)

// UnknownPrefix starts the text that stands for a variable whose value is not known.
const UnknownPrefix = "pawl-unknown-"

func unknownVariable(name string) variable {
	return variable{UnknownPrefix + name, UnknownPrefix + name + origin.Unknown.Marker()}
}

func (b *build) variablesOf(u *Unit, in *Cluster) *variables {
	v := &variables{values: map[string]variable{}, hidden: map[string]string{}}
	if u.Owner == nil {
		return v
	}
	postBuild := u.Owner.Spec("postBuild")
	for _, reference := range postBuild.List("substituteFrom") {
		id := ID{Kind(reference.Text("kind")), u.Owner.ID.Namespace, reference.Text("name")}
		if input := in.Input(id, pawlv1.KeyUse_KEY_USE_VARIABLE); input != nil && !input.IsAbsent {
			b.takeVariables(v, id, input)
		} else if !reference.IsTrue("optional") {
			v.areOpen = true
			v.missing = append(v.missing, problem.Warning(u.Owner.At(reference), fmt.Sprintf(
				"%s of cluster %s is not in git, so its variables are unknown; supply it with assume in pawl.yaml", id, in.Name)))
		}
	}
	for _, name := range postBuild.Get("substitute").Keys() {
		if value := postBuild.Get("substitute").Field(name); v.accepts(name, u.Owner, value) {
			v.values[name] = newVariable(value)
			delete(v.hidden, name)
		}
	}
	v.areUsed = len(v.values) > 0 || v.areOpen || postBuild.Text("substituteStrategy") == "Always"
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, v.areUsed, v.areOpen)
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		_, _ = fmt.Fprintf(hash, "%s %q %q\n", name, v.values[name].value, v.values[name].traced)
	}
	hash.Sum(v.key[:0])
	return v
}

func (b *build) takeVariables(v *variables, id ID, input *Input) {
	v.inputs = append(v.inputs, input.Object)
	v.areOpen = v.areOpen || input.IsOpen
	v.areLive = v.areLive || input.IsLive
	for name, value := range input.Data {
		delete(v.hidden, name)
		switch {
		case !v.accepts(name, input.Object, value):
		case value == nil:
			v.values[name] = unknownVariable(name)
			v.hidden[name] = fmt.Sprintf("%s is %s", id, input.Why)
		case input.IsSecret:
			v.values[name] = b.secretVariable(value)
		default:
			v.values[name] = newVariable(value)
		}
	}
}

func (v *variables) accepts(name string, holder *Object, value *yamltree.Node) bool {
	isValid := variableName.MatchString(name)
	if !isValid {
		// In a file of variables, a bad key is often the second line of a value.
		shown := strconv.Quote(name)
		if holder.ID.Kind == Secret {
			shown = "a key of " + holder.ID.String()
		}
		v.problems = append(v.problems, problem.Error(holder.At(value),
			shown+" is not a variable's name, which has only letters, digits and _; Flux fails the whole build on it"))
	}
	return isValid
}

// unsafeInJSON matches what would break the traced copy of a patch. Only its markers matter.
var unsafeInJSON = regexp.MustCompile(`["\\\x00-\x1f]`)

func newVariable(n *yamltree.Node) variable {
	value := strings.ReplaceAll(n.Text(), "\n", "")
	if value == "" {
		return variable{} // a default takes its place
	}
	traced := strings.ReplaceAll(n.Marked, "\n", "")
	if origin.TracedYAML(n) != "" || !origin.HasMarker(traced) {
		traced = value + origin.Markers(strings.TrimPrefix(n.Marked, origin.TracedYAML(n)))
	}
	return variable{value, unsafeInJSON.ReplaceAllString(traced, "?")}
}

func (b *build) secretVariable(n *yamltree.Node) variable {
	value := MaskVariable(n.Text(), b.Masker)
	return newVariable(&yamltree.Node{Kind: yamltree.String, Value: value, Marked: value + origin.Markers(n.Marked) + origin.FromSecret.Marker()})
}

// MaskVariable returns a stand-in that YAML gives the same type as the value.
func MaskVariable(value string, masker secret.Masker) string {
	value = strings.ReplaceAll(value, "\n", "")
	typed := yamltree.NewString(value)
	if !strings.HasPrefix(value, "{") && yamldoc.CheckText(value) == nil || json.Valid([]byte(value)) {
		if parsed, err := yamltree.FromYAML([]byte(value)); err == nil && value != "" && keepsType(parsed, value) {
			typed = parsed
		}
	}
	switch masked := masker.MaskWhole(typed); {
	case masker.Reveal:
		return value
	case masked.IsLeaf() && masked.Kind != yamltree.Map && masked.Kind != yamltree.List:
		return masked.Value
	default:
		return string(masked.JSON())
	}
}

// keepsType is false where a password that only looks like YAML would show as a key.
func keepsType(parsed *yamltree.Node, value string) bool {
	switch parsed.Kind {
	case yamltree.Number, yamltree.Bool:
		return true
	case yamltree.Map, yamltree.List:
		return json.Valid([]byte(value)) || parsed.Kind == yamltree.List && !strings.ContainsAny(value, ":{?")
	default:
		return false
	}
}
