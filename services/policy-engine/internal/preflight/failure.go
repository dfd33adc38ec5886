package preflight

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Failures are judged by difference. One that the current version shares, or that rests
// on something made up, is not the upgrade's fault.

func (r *run) checkKubeVersion() {
	wanted, fits := r.new.chart.KubeVersion(r.version.Full)
	if fits {
		return
	}
	message := fmt.Sprintf("the chart needs Kubernetes %s, and %s", wanted, r.describeCluster())
	if r.old != nil {
		if _, fitted := r.old.chart.KubeVersion(r.version.Full); !fitted {
			r.doubt(message + "; the current version does not fit that either")
			return
		}
	}
	r.block(KubeVersion, nil, message)
}

func (r *run) checkAPIs() {
	for _, o := range r.new.final {
		apiVersion := o.Text("apiVersion")
		why := r.version.Lacks(apiVersion, o.ID.Kind)
		if why == "" {
			continue
		}
		message := fmt.Sprintf("%s uses %s, which %s, and %s", o.ID, apiVersion, why, r.describeCluster())
		if slices.ContainsFunc(r.before(), func(was *manifest.Object) bool {
			return was.ID.Kind == o.ID.Kind && was.Text("apiVersion") == apiVersion
		}) {
			r.doubt(message + "; the current version uses it too")
		} else {
			r.block(RemovedAPI, r.enabling(r.new, o.ID), message)
		}
	}
}

func (r *run) violations(s *side) (violations []helm.Violation, unread []string) {
	if s == nil || s.GetSkipSchema() || s.unusable != nil {
		return nil, nil
	}
	r.Starting(s.stage)
	prepared, err := s.chart.With(s.values.Map())
	if err != nil {
		return nil, nil // the render has failed likewise
	}
	return prepared.Validate()
}

func (r *run) checkSchema() {
	violations, unread := r.violations(r.new)
	if len(unread) > 0 {
		r.note(RemoteSchema, "the parts of the schema that are in other documents were not fetched or applied: "+text.List(lists.Set(unread), 3))
	}
	if len(violations) == 0 {
		return
	}
	shared, _ := r.violations(r.old)
	for _, v := range violations {
		at := path(v.Path)
		where := "the value of " + at.spell(r.new.values)
		switch {
		case slices.ContainsFunc(shared, func(was helm.Violation) bool { return slices.Equal(was.Path, v.Path) && was.Message == v.Message }):
			r.doubt(fmt.Sprintf("%s fails the current version's schema too: %s", where, v.Message))
		case secretkey.AppearsIn(v.RefusedKey):
			r.doubt("the key " + v.RefusedKey + " is masked, so the schema's rule for its name cannot be checked")
		case r.isStandIn(at) && (v.OnContent || r.hasUnknownType(at) && !strings.Contains(v.Message, "no such key")):
			r.doubt(where + " is a stand-in, so the schema cannot be checked there")
		default:
			r.block(Schema, at, v.Message)
		}
	}
}

// unknownPrefix starts a stand-in whose type is not known either.
const unknownPrefix = "pawl-unknown-"

func (r *run) isStandIn(at path) bool {
	return r.new.hasStandIn(at) || r.assumed.isPlaceholder(at)
}

func (r *run) hasUnknownType(at path) bool {
	return strings.Contains(r.new.values.Text(at...), unknownPrefix) || r.assumed.isPlaceholder(at)
}

var position = regexp.MustCompile(`\(?[\w./-]+:\d+(:\d+)?\)?|line \d+|executing "[^"]*"`)

// sameFailure passes over where in the templates it arose.
func sameFailure(a, b error) bool {
	return a != nil && b != nil && position.ReplaceAllString(a.Error(), "") == position.ReplaceAllString(b.Error(), "")
}

func (r *run) checkRender() {
	switch failure := r.new.err; {
	case failure == nil && r.old != nil && r.old.err != nil && r.mendsBrokenValues():
		r.doubt("the chart does not render with the earlier values: " + cause(r.old.err))
	case failure == nil && r.old != nil && r.old.err != nil:
		r.notCompared(r.describeCurrentFailure())
	case failure == nil:
	case r.old != nil && sameFailure(r.old.err, failure):
		r.notCompared("the current version fails to render in the same way: " + cause(failure))
	case r.new.rendered != nil || r.new.unusable != nil:
		r.block(Render, nil, cause(failure))
	case secretkey.AppearsIn(failure.Error()):
		r.notCompared("it fails to render with a masked key, and might not with the real name: " + cause(failure))
	case r.restsOnStandIn():
		r.notCompared("it fails to render with stand-ins, and might not with the real values: " + cause(failure))
	default:
		r.blockRender(failure)
	}
}

func (r *run) blockRender(failure error) {
	at := r.culprit()
	message := cause(failure)
	if r.new.GetHasUnknownValues() && (at == nil || r.new.given.Text(at...) == "") {
		message += "; if an unknown input has what is missing, supply that input with assume in pawl.yaml"
	}
	r.block(Render, at, message)
}

// mendsBrokenValues is true for a person's change to values with which the cluster cannot have rendered the chart.
func (r *run) mendsBrokenValues() bool {
	return r.old.hasOnlyKnownValues() && r.CurrentChart == r.CandidateChart && len(r.GetImages()) == 0
}

var includeChain = regexp.MustCompile(`(?s)^.*error calling (include|tpl): `)

// cause leaves out the chain of includes that led there.
func cause(failure error) string { return includeChain.ReplaceAllString(failure.Error(), "") }

// guesses are contents that a chart may ask of a text, each with one for a number.
var guesses = []struct {
	text   string
	number float64
}{
	{"1.0.0", 1}, {strings.Repeat("a", 32), 8080}, {"https://a.example/a", 50000}, {"{}", 3}, {"[]", 30000}, {"1", 443}, {"a@a.example", 100},
	{strings.Repeat("YWFh", 10) + "YWE=", 10}, {strings.Repeat("YWFh", 5) + "YQ==", 1000}, {strings.Repeat("a", 16), 2}, {strings.Repeat("a", 64), 60},
}

// restsOnStandIn puts other contents of the same type in their place: the chart's defaults, then guesses.
// If that makes any difference, the real ones may too.
func (r *run) restsOnStandIn() bool {
	standIns := slices.DeleteFunc(path{}.leaves(r.new.values), func(at path) bool { return !r.isStandIn(at) })
	if len(standIns) == 0 {
		return false
	}
	if strings.Contains(r.new.err.Error(), "pawl-secret-") || strings.Contains(r.new.err.Error(), unknownPrefix) {
		return true
	}
	differs := func(content func(at path) manifest.Value) bool {
		values := r.new.values
		for _, at := range standIns {
			values = at.with(values, content(at))
		}
		_, err := r.probe(r.new, values)
		return err == nil || !errors.Is(err, errNoProbes) && !sameFailure(err, r.new.err) && samePlace(err, r.new.err)
	}
	return slices.ContainsFunc(otherContents(r.new), differs)
}

// otherContents returns ways to replace a side's stand-ins with contents of the same type.
func otherContents(s *side) []func(at path) manifest.Value {
	defaults := manifest.Value{Raw: s.chart.Defaults()}
	contents := []func(at path) manifest.Value{func(at path) manifest.Value {
		given := s.values.Get(at...)
		other := defaults.Get(at...)
		fits := reflect.TypeOf(given.Raw) == reflect.TypeOf(other.Raw) || strings.HasPrefix(given.Text(), unknownPrefix)
		if other.Text() != "" && fits {
			return other
		}
		return given
	}}
	for _, guess := range guesses {
		contents = append(contents, func(at path) manifest.Value {
			if _, isText := s.values.Get(at...).Raw.(string); isText {
				return manifest.Value{Raw: guess.text}
			}
			return manifest.Value{Raw: guess.number}
		})
	}
	return contents
}

// samePlace tells a failure that has changed from one that a guess has caused elsewhere.
func samePlace(a, b error) bool {
	return position.FindString(cause(a)) == position.FindString(cause(b))
}

// narrow returns the deepest value without which a render satisfies mends, or nil.
func (r *run) narrow(s *side, mends func(manifest.Set, error) bool) path {
	mendsWithout := func(child path) bool {
		set, err := r.probe(s, child.without(s.values))
		// A template may need the map to be there, whatever is in it.
		if err != nil && s.values.Get(child...).Map() != nil && !mends(set, err) {
			set, err = r.probe(s, child.with(s.values, manifest.Value{Raw: manifest.Map{}}))
		}
		return !errors.Is(err, errNoProbes) && mends(set, err)
	}
	for at := path(nil); ; {
		// A switch that turns it all off mends anything, so it comes last.
		var children, switches []path
		for _, child := range at.children(s.values) {
			if _, isBool := s.values.Get(child...).Raw.(bool); isBool {
				switches = append(switches, child)
			} else {
				children = append(children, child)
			}
		}
		children = append(children, switches...)
		i := slices.IndexFunc(children, mendsWithout)
		if i < 0 {
			return at
		}
		at = children[i]
	}
}

var namedValue = regexp.MustCompile(`<[^>]*\.Values\.([\w.]+)`)

// culprit returns the value that the candidate fails on. One that is not set is known only if the message names it.
func (r *run) culprit() path {
	if at := r.narrow(r.new, func(_ manifest.Set, err error) bool { return err == nil }); at != nil {
		return at
	}
	if named := namedValue.FindStringSubmatch(cause(r.new.err)); named != nil {
		return strings.Split(named[1], ".")
	}
	return r.narrow(r.new, func(_ manifest.Set, err error) bool { return !sameFailure(err, r.new.err) })
}

// enabling returns the value that has a chart render an object, if one does.
func (r *run) enabling(s *side, id manifest.ID) path {
	return r.narrow(s, func(set manifest.Set, err error) bool {
		return err == nil && !slices.ContainsFunc(set, func(o *manifest.Object) bool { return o.ID == id })
	})
}
