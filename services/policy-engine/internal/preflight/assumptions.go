package preflight

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// assumptions is what Pawl makes up in the place of inputs that it cannot read. Both versions are rendered with the same.
type assumptions struct {
	values  []assumedValue
	objects []assumedObject
	// apis are those that the candidate asks for, and that only the cluster can know of.
	apis []string
}

// assumedValue is a placeholder for a value that git lacks, or another content for a stand-in.
type assumedValue struct {
	at        path
	content   manifest.Value
	isStandIn bool
}

// placeholderFor returns a text of 32 characters, which is long enough for most passwords and keys.
func placeholderFor(at path) manifest.Value {
	sum := sha256.Sum256([]byte(strings.Join(at, "\x00")))
	return manifest.Value{Raw: fmt.Sprintf("%s%x", unknownPrefix, sum)[:32]}
}

func (a assumptions) hasValue(at path) bool {
	return slices.ContainsFunc(a.values, func(value assumedValue) bool { return slices.Equal(value.at, at) })
}

func (a assumptions) withoutValue(at path) assumptions {
	a.values = slices.DeleteFunc(slices.Clone(a.values), func(old assumedValue) bool { return slices.Equal(old.at, at) })
	return a
}

func (a assumptions) withValue(value assumedValue) assumptions {
	a = a.withoutValue(value.at)
	a.values = append(a.values, value)
	return a
}

func (a assumptions) withObject(object assumedObject) assumptions {
	a.objects = append(slices.Clone(a.objects), object)
	return a
}

// isPlaceholder reports whether a value is there only because Pawl has made it up.
func (a assumptions) isPlaceholder(at path) bool {
	return slices.ContainsFunc(a.values, func(value assumedValue) bool {
		return !value.isStandIn && at.isWithin(value.at)
	})
}

// valuesFor leaves out what a side cannot get from its own unknown inputs.
func (a assumptions) valuesFor(s *side) manifest.Value {
	values := s.given
	for _, value := range a.values {
		mayHave := value.isStandIn && s.hasStandIn(value.at) || !value.isStandIn && s.mayGet(value.at)
		if mayHave && hasRoomFor(value.at, values) {
			values = value.at.with(values, value.content)
		}
	}
	return values
}

func (s *side) hasStandIn(at path) bool { return slices.Contains(s.GetStandIns(), at.spell(s.given)) }

// mayGet reports whether an unknown input may set a value that git leaves empty.
func (s *side) mayGet(at path) bool {
	isTarget := func(target string) bool { return slices.Equal(helm.SetKeys(target), at) }
	if !s.GetHasUnknownValues() && !slices.ContainsFunc(s.GetUnknownTargets(), isTarget) {
		return false
	}
	return len(at) > 0 && s.given.Get(at...).Pruned().Text() == "" && hasRoomFor(at, s.given)
}

// hasRoomFor is false if a scalar, or the end of a list, is in the way of a path.
func hasRoomFor(at path, values manifest.Value) bool {
	for i, key := range at {
		switch parent := values.Get(at[:i]...).Raw.(type) {
		case nil, manifest.Map:
		case []any:
			if index, err := strconv.Atoi(key); err != nil || index < 0 || index >= len(parent) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// doubtAssumptions keeps a comparison that rests on something made up from counting as passed.
func (r *run) doubtAssumptions() {
	var names []string
	for _, value := range r.assumed.values {
		if value.isStandIn {
			r.doubt("it fails to render with stand-ins, so other contents were put in their place")
		} else {
			names = append(names, value.at.spell(r.new.values))
		}
	}
	if len(names) > 0 {
		r.doubt("it was rendered with a placeholder for " + text.List(names, 5))
	}
	for _, o := range r.assumed.objects {
		r.doubt(fmt.Sprintf("it was rendered with a placeholder for the %s %s, which it looks up in the cluster", o.kind, o.name))
	}
	if len(r.assumed.apis) > 0 {
		r.doubt("it renders only if the cluster has what it looks for: " + text.List(r.assumed.apis, 5))
	}
}
