package preflight

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/objectref"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxNamingValues bounds the values that are probed to find which of them makes one reference.
const maxNamingValues = 32

// referable is what references can name before and after the upgrade.
type referable struct{ before, after objectref.Index }

// gone returns what the upgrade removes of a target: the whole object, or only the part. It returns false if the
// candidate has the target, or if the current version lacks it too.
func (t referable) gone(target objectref.Target) (objectref.Target, bool) {
	if !t.before.Has(target) || t.after.Has(target) || containsStandIn(target.String()) {
		return target, false
	}
	if !t.after.Has(target.Whole()) {
		return target.Whole(), true
	}
	return target, true
}

// checkReferences blocks an upgrade that removes an object, a port or a key that git or the values name.
//
// A reference that only the chart makes does not count. A chart may well refer to an object that it has stopped
// rendering, because a job or a controller now creates that object.
func (r *run) checkReferences() {
	available := r.findTargets()
	r.watchRemovedNames(available)
	for _, reference := range r.input.Case.GetReferences() {
		r.checkGitReference(reference, available)
	}
	for _, object := range r.candidate.objects {
		for _, reference := range objectref.Find(object.Value, r.candidate.input.GetNamespace()) {
			if gone, isGone := available.gone(reference.Target); isGone {
				r.reportRenderedReference(object, reference, gone)
			}
		}
	}
}

func (r *run) findTargets() referable {
	available := referable{before: objectref.Index{}, after: indexTargets(r.candidate, r.candidate.objects)}
	candidates := r.candidate.objects.ByID()
	for id, object := range r.currentObjects().ByID() {
		objectref.Add(available.before, object.Value, r.current.input.GetNamespace())
		if candidates[id] == nil && r.fateOf(object) == kept {
			objectref.Add(available.after, object.Value, r.current.input.GetNamespace())
		}
	}
	return available
}

func indexTargets(s *side, objects manifest.Set) objectref.Index {
	index := objectref.Index{}
	for _, object := range objects {
		objectref.Add(index, object.Value, s.input.GetNamespace())
	}
	return index
}

// watchRemovedNames lets the change be refused if a file that mentions a removed name arrives before the push.
func (r *run) watchRemovedNames(available referable) {
	for _, name := range available.before.NamesMissingFrom(available.after) {
		r.verdict.WatchedNames = append(r.verdict.WatchedNames, secretkey.FromRender(name))
	}
}

func (r *run) checkGitReference(reference *pawlv1.Reference, available referable) {
	gone, isGone := available.gone(objectref.Target{
		Kind:      reference.GetKind(),
		Namespace: r.candidate.input.GetNamespace(),
		Name:      reference.GetName(),
		Labels:    reference.GetLabels(),
		Part:      reference.GetPart(),
	})
	if !isGone {
		return
	}
	message := describeGoneTarget(reference.GetField(), reference.GetReferrer()+" in git", gone.String())
	r.addFinding(&pawlv1.Finding{
		Check:    string(Reference),
		Blocking: true,
		Message:  sanitize(message),
		Referrer: reference.GetReferrer(),
	})
}

func describeGoneTarget(field, referrer, target string) string {
	return fmt.Sprintf("%s of %s names %s, which the new version no longer has; "+
		"change the reference together with the version", field, referrer, target)
}

// reportRenderedReference blocks if a value or a post-renderer has put a broken reference in the candidate's render.
func (r *run) reportRenderedReference(object *manifest.Object, reference objectref.Reference, gone objectref.Target) {
	message := describeGoneTarget(reference.Field, object.ID.String(), gone.String())
	count := r.countReferences(r.candidate.chartOutput, reference.Target)
	if count == 0 {
		r.block(Reference, nil, "after "+r.deployer.words().postRenderers+", "+message)
		return
	}
	for _, change := range r.changesOfName(wordsFor(gone)) {
		objects, err := r.probe(r.candidate, change.applyTo(r.candidate.values))
		if errors.Is(err, errNoProbes) {
			r.markUnverified(message)
			return
		}
		if err == nil && r.countReferences(objects, reference.Target) < count && !r.definesTarget(change, gone) {
			r.block(Reference, change.at, message)
			return
		}
	}
}

// countReferences returns how many fields of some objects refer to a target.
func (r *run) countReferences(objects manifest.Set, target objectref.Target) int {
	count := 0
	for _, object := range objects {
		for _, reference := range objectref.Find(object.Value, r.candidate.input.GetNamespace()) {
			if reference.String() == target.String() {
				count++
			}
		}
	}
	return count
}

// definesTarget reports whether a value gives the target its name in the current chart, as fullnameOverride does. Such
// a value changes the reference too, and yet the reference is the chart's own.
func (r *run) definesTarget(change valueChange, target objectref.Target) bool {
	if r.current.values.Text(change.at...) != r.candidate.values.Text(change.at...) {
		return false
	}
	objects, err := r.probe(r.current, change.applyTo(r.current.values))
	return err == nil && !indexTargets(r.current, objects).Has(target)
}

// wordsFor returns the words by which a value could name a target.
func wordsFor(target objectref.Target) []string {
	switch {
	case target.Part != "":
		return []string{target.Part}
	case target.Name != "":
		return []string{target.Name}
	}
	var values []string
	for _, label := range target.Labels {
		_, value, _ := strings.Cut(label, "=")
		values = append(values, value)
	}
	return values
}

// valueChange gives one value another content.
type valueChange struct {
	at      path
	content manifest.Value
}

func (c valueChange) applyTo(values manifest.Value) manifest.Value {
	return c.at.setIn(values, c.content)
}

// changesOfName returns, for each value that may hold one of some names, a change after which the value does not hold
// it. The values that have a name literally come first, and then those that are templates.
func (r *run) changesOfName(names []string) []valueChange {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	// A name must stand alone, so that "http" is not found in "http-metrics" or in a URL.
	pattern := regexp.MustCompile(`(^|[\s"'\[{,])(` + strings.Join(quoted, "|") + `)($|[\s"'\]},])`)
	var literal, templated []valueChange
	for _, at := range leafPaths(r.candidate.values) {
		value := r.candidate.values.Get(at...)
		number, isNumber := value.Raw.(float64)
		switch written := value.Text(); {
		case r.isMadeUp(at):
		case isNumber && pattern.MatchString(written):
			literal = append(literal, valueChange{at: at, content: manifest.Value{Raw: number + 1}})
		case pattern.MatchString(written):
			renamed := pattern.ReplaceAllString(written, "${1}${2}0${3}")
			literal = append(literal, valueChange{at: at, content: manifest.Value{Raw: renamed}})
		case strings.Contains(written, "{{"):
			templated = append(templated, valueChange{at: at, content: manifest.Value{Raw: ""}})
		}
	}
	changes := slices.Concat(literal, templated)
	return changes[:min(len(changes), maxNamingValues)]
}
