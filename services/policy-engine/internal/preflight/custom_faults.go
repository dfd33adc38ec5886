package preflight

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxFaultsPerObject bounds the findings about one CRD or custom object.
const maxFaultsPerObject = 3

var (
	listIndexPattern = regexp.MustCompile(`\[\d+\]`)
	// wrongTypePattern captures the type that was found. For a wrong format, the quotes hold the content instead.
	wrongTypePattern = regexp.MustCompile(
		`^(must be of type (?:string|integer|number|boolean|object|array|,)+): ` +
			`"(string|integer|number|boolean|object|array)"$`)
	// bracketsToDots gives a field one spelling, as validators write a map's key both as ".key" and as "[key]".
	bracketsToDots = strings.NewReplacer("[", ".", "]", "")
)

// includesFault reports whether a list has a fault of the same type in the same field, in any item of a list.
func includesFault(faults field.ErrorList, fault *field.Error) bool {
	name := listIndexPattern.ReplaceAllString(fault.Field, "")
	return slices.ContainsFunc(faults, func(other *field.Error) bool {
		return other.Type == fault.Type && listIndexPattern.ReplaceAllString(other.Field, "") == name &&
			ruleOf(other) == ruleOf(fault)
	})
}

// withoutFaults removes from a list the faults that another list includes.
func withoutFaults(faults, shared field.ErrorList) field.ErrorList {
	return slices.DeleteFunc(faults, func(fault *field.Error) bool { return includesFault(shared, fault) })
}

// ruleOf tells apart the checks that one field can fail. It leaves out the field's name, which may have an index.
func ruleOf(fault *field.Error) string {
	if fault.Type != field.ErrorTypeInvalid {
		return ""
	}
	return strings.ReplaceAll(fault.Detail, fault.Field, "")
}

// describeFieldError names the field and what is wrong with it. It adds the value only for an enumeration.
func describeFieldError(fault *field.Error) string {
	detail := strings.TrimPrefix(fault.Detail, fault.Field+" in body ")
	wrongType := wrongTypePattern.FindStringSubmatch(detail)
	switch {
	case wrongType != nil:
		detail = wrongType[1] + ", but found " + withArticle(wrongType[2])
	case fault.Type == field.ErrorTypeNotSupported:
		detail = fmt.Sprintf("%q is not supported; %s", fmt.Sprint(fault.BadValue), detail)
	case detail == "":
		detail = strings.ToLower(fault.Type.String())
	}
	if isAboutWholeObject(fault) {
		return detail
	}
	return fault.Field + ": " + detail
}

func withArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeiou") {
		return "an " + noun
	}
	return "a " + noun
}

func isAboutWholeObject(fault *field.Error) bool {
	return fault.Field == "" || fault.Field == (*field.Path)(nil).String()
}

// mayComeFrom reports whether a fault may be due to the content of any of some fields.
func mayComeFrom(fault *field.Error, fields []string) bool {
	if fault.Type == field.ErrorTypeForbidden {
		return false // The field must not be there, whatever it holds.
	}
	prefix := bracketsToDots.Replace(fault.Field) + "."
	return slices.ContainsFunc(fields, func(name string) bool {
		return isAboutWholeObject(fault) || strings.HasPrefix(bracketsToDots.Replace(name)+".", prefix)
	})
}

// madeUpFields returns the fields of a candidate's object that hold a stand-in or a placeholder.
func (r *run) madeUpFields(object *manifest.Object) []string {
	var contents []string
	for _, value := range r.assumed.values {
		contents = append(contents, value.content.Text())
	}
	for _, name := range r.candidate.input.GetStandIns() {
		contents = append(contents, r.candidate.values.Get(helm.ParseSetPath(name)...).Text())
	}
	return fieldsWith(nil, object.Value, func(content string) bool {
		return containsStandIn(content) || (content != "" && slices.Contains(contents, content))
	})
}

// fieldsWith returns the names of the scalars within a value whose text satisfies match.
func fieldsWith(at *field.Path, value manifest.Value, match func(string) bool) []string {
	if value.Map() == nil && !value.IsList() && match(value.Text()) {
		return []string{at.String()}
	}
	var names []string
	for _, key := range value.Keys() {
		names = append(names, fieldsWith(at.Child(key), value.Get(key), match)...)
	}
	for i, item := range value.Items() {
		names = append(names, fieldsWith(at.Index(i), item, match)...)
	}
	return names
}

// findFaultCause returns the value that gives one of the candidate's objects a fault, or nil.
func (r *run) findFaultCause(id manifest.ID, hasFault func(*manifest.Object) bool) path {
	isFixed := func(objects manifest.Set, err error) bool {
		return err == nil && !slices.ContainsFunc(objects, func(object *manifest.Object) bool {
			return object.ID == id && hasFault(object)
		})
	}
	// Probes have neither the crds folder nor the post-renderers, so they say nothing of a fault that those bring.
	if isFixed(r.candidate.chartOutput, nil) {
		return nil
	}
	return r.findCause(r.candidate, isFixed)
}
