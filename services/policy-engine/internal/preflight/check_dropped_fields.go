package preflight

import (
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// objectField is a field of an object, with all that is below it. Its name is written as spec.ports[0].name.
type objectField struct {
	object manifest.ID
	name   string
}

// nameInAnyItem returns the name without the indexes and names of the items on its way.
func (f objectField) nameInAnyItem() string {
	return itemNamePattern.ReplaceAllString(f.name, "[]")
}

func (f objectField) holds(fact manifest.Fact) bool {
	if fact.Object != f.object {
		return false
	}
	rest, hasPrefix := strings.CutPrefix(withoutNames(fact).Path, "."+f.nameInAnyItem())
	return hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// checkDroppedFields notes each field that the upgrade brings, and that the API server drops without an error.
func (r *run) checkDroppedFields() {
	for _, field := range r.newlyDroppedFields() {
		r.note(Invalid, fmt.Sprintf("the API server would drop %s of %s, as it knows no such field",
			field.name, field.object))
	}
}

// newlyDroppedFields returns the unknown fields that the server would drop from the candidate's objects, except those
// that the running version has in an object of the same kind.
func (r *run) newlyDroppedFields() []objectField {
	if r.kubeVersion.Minor > validate.LibraryMinor {
		return nil
	}
	deployed := r.currentObjects().ByID()
	changed := slices.DeleteFunc(slices.Clone(r.candidate.objects), func(object *manifest.Object) bool {
		sent := r.requestFor(deployed[object.ID], object)
		isRefused := sent.method == validate.ServerSideApply || sent.refusesUnknownFields ||
			(sent.method == validate.StrictReplace && deployed[object.ID] != nil)
		return isRefused || object == deployed[object.ID] || r.applicationOf(r.candidate, object) == notApplied
	})
	fields := unknownFieldsIn(changed)
	if len(fields) == 0 {
		return nil
	}
	oldFields := unknownFieldsIn(r.currentObjects())
	return slices.DeleteFunc(fields, func(field objectField) bool {
		return slices.ContainsFunc(oldFields, func(old objectField) bool {
			return old.object.Kind == field.object.Kind && old.nameInAnyItem() == field.nameInAnyItem()
		})
	})
}

func unknownFieldsIn(objects manifest.Set) []objectField {
	var fields []objectField
	for _, object := range objects {
		for _, name := range validate.UnknownFields(object.Map()) {
			fields = append(fields, objectField{object: object.ID, name: name})
		}
	}
	return fields
}

// repeatedKeys returns the keys that the candidate has twice, once the upgrade is blocked as invalid.
func (r *run) repeatedKeys() []objectField {
	isInvalid := func(f *pawlv1.Finding) bool { return f.GetBlocking() && f.GetCheck() == string(Invalid) }
	if !slices.ContainsFunc(r.verdict.GetFindings(), isInvalid) {
		return nil
	}
	var fields []objectField
	for _, fault := range r.postRenderFaults(r.candidate, r.candidate.outputWithTests) {
		if fault.Kind == manifest.RepeatedKey {
			name := strings.ReplaceAll(path(fault.Field).format(fault.Object.Value), `\.`, ".")
			fields = append(fields, objectField{object: fault.Object.ID, name: name})
		}
	}
	return fields
}

// ignoreFieldsWithoutEffect treats as noise the fields that say nothing of a value's effect. A value that reaches only
// a dropped field is lost. A value that a repeated key hides is not lost, because Flux applies neither of the two.
func (p *effectProber) ignoreFieldsWithoutEffect() {
	fields := p.run.newlyDroppedFields()
	if len(fields) > 0 {
		// A value that only moves from one dropped field to another had no effect to lose.
		fields = append(fields, unknownFieldsIn(p.run.currentObjects())...)
	}
	fields = append(fields, p.run.repeatedKeys()...)
	if len(fields) == 0 {
		return
	}
	for fact := range slices.Concat(p.before, p.after).Facts(nil) {
		if slices.ContainsFunc(fields, func(field objectField) bool { return field.holds(fact) }) {
			p.noise[fact.Field] = true
		}
	}
}
