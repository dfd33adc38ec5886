package validate

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
)

// This file has the rules that many fields share. A rule that takes a pointer accepts nil, which is an absent field.

const maxPort = 65535

// format is a form of text, such as a kind of name.
type format struct {
	// faults returns nothing for a valid text.
	faults func(string) []string
	reason string
}

func formatOf(isValid func(string) bool, reason string) format {
	faults := func(text string) []string {
		if isValid(text) {
			return nil
		}
		return []string{reason}
	}
	return format{faults: faults, reason: reason}
}

var (
	dnsLabel = format{validation.IsDNS1123Label,
		"must be at most 63 lower-case letters, digits and '-', with a letter or digit at each end"}
	letterLabel = format{validation.IsDNS1035Label,
		"must be at most 63 lower-case letters, digits and '-', start with a letter, and not end with '-'"}
	dnsName = format{validation.IsDNS1123Subdomain,
		"must be a DNS name of at most 253 lower-case letters, digits, '-' and '.'"}
	wildcardName = format{validation.IsWildcardDNS1123Subdomain, "must be '*.' and a DNS name"}
	pathSegment  = format{content.IsPathSegmentName, "must not be '.' or '..', or contain '/' or '%'"}
	labelKey     = format{content.IsLabelKey,
		"must be at most 63 letters, digits, '-', '_' and '.', after an optional DNS name and '/'"}
	labelValue = format{content.IsLabelValue,
		"must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"}
	portName = format{validation.IsValidPortName,
		"must be a port's name: at most 15 lower-case letters, digits and '-', with at least one letter"}
	dataKey    = format{validation.IsConfigMapKey, "must be a key of at most 253 letters, digits, '-', '_' and '.'"}
	headerName = format{validation.IsHTTPHeaderName, "must be the name of an HTTP header"}

	ipAddress    = formatOf(isIPAddress, "must be an IP address")
	addressRange = formatOf(isAddressRange, "must be a range of addresses, such as 10.0.0.0/8")
	driverName   = formatOf(isDriverName, "must be a DNS name of at most 63 characters")
	noBacksteps  = formatOf(hasNoBacksteps, "must not contain '..'")
	relativePath = formatOf(isRelativePath, "must be a relative path without '..'")
)

func isIPAddress(text string) bool {
	return netutils.ParseIPSloppy(text) != nil
}

func isAddressRange(text string) bool {
	_, _, err := netutils.ParseCIDRSloppy(text)
	return err == nil
}

func isDriverName(text string) bool {
	return len(text) <= 63 && dnsName.fits(strings.ToLower(text))
}

func hasNoBacksteps(text string) bool {
	return !slices.Contains(strings.Split(text, "/"), "..")
}

func isRelativePath(text string) bool {
	return !path.IsAbs(text) && hasNoBacksteps(text)
}

func (f format) fits(text string) bool {
	return len(f.faults(text)) == 0
}

// check applies the format to any text, even an empty text.
func (f format) check(at place, text string) {
	if !f.fits(text) {
		at.refuseValue(text, f.reason)
	}
}

func (f format) required(at place, text string) {
	if at.require(text != "") {
		f.check(at, text)
	}
}

func (f format) optional(at place, text string) {
	if text != "" {
		f.check(at, text)
	}
}

func (f format) ifSet(at place, text *string) {
	if text != nil {
		f.check(at, *text)
	}
}

func (f format) each(at place, texts []string) {
	for i, text := range texts {
		f.check(at.index(i), text)
	}
}

// oneOf checks an enum, and reports whether its value is allowed. An allowed "" is left out of the message.
func oneOf[T ~string](at place, value *T, allowed ...string) bool {
	if value == nil || slices.Contains(allowed, string(*value)) {
		return true
	}
	reason := "must be one of " + strings.Trim(strings.Join(allowed, ", "), ", ")
	if *value == "" {
		at.refuse(reason)
	} else {
		at.refuseUnknown(Problem{Reason: reason, Value: string(*value)})
	}
	return false
}

func eachOneOf[T ~string](at place, values []T, allowed ...string) {
	for i := range values {
		oneOf(at.index(i), &values[i], allowed...)
	}
}

func atLeast[T int32 | int64](at place, value *T, least T) {
	if value != nil && *value < least {
		at.refuseValue(*value, fmt.Sprintf("must be at least %d", least))
	}
}

func between[T int32 | int64](at place, value *T, least, most T) {
	if value != nil && (*value < least || *value > most) {
		at.refuseValue(*value, fmt.Sprintf("must be from %d to %d", least, most))
	}
}

func checkPortNumber(at place, port int32) {
	if at.require(port != 0) {
		between(at, &port, 1, maxPort)
	}
}

func checkPortOrName(at place, port intstr.IntOrString) {
	if port.Type == intstr.String {
		portName.check(at, port.StrVal)
		return
	}
	checkPortNumber(at, port.IntVal)
}

func checkProtocol[T ~string](at place, protocol *T) {
	oneOf(at, protocol, "TCP", "UDP", "SCTP")
}

// checkCountOrPercent checks a number of pods that may be given as a percentage.
func checkCountOrPercent(at place, amount *intstr.IntOrString) {
	if amount == nil {
		return
	}
	if amount.Type == intstr.Int {
		atLeast(at, &amount.IntVal, 0)
	} else if len(validation.IsValidPercent(amount.StrVal)) > 0 {
		at.refuseValue(amount.StrVal, "must be a number or a percentage")
	}
}

// checkShare is checkCountOrPercent for an amount that cannot be more than all pods.
func checkShare(at place, amount *intstr.IntOrString) {
	checkCountOrPercent(at, amount)
	if amount != nil && amount.Type == intstr.String && amountOf(amount) > 100 {
		at.refuseValue(amount.StrVal, "must not be over 100%")
	}
}

// amountOf returns a count, or the number in a percentage. It returns -1 if the amount is absent or not valid.
func amountOf(amount *intstr.IntOrString) int {
	number, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, false)
	if err != nil {
		return -1
	}
	return number
}

// seen has the values that a list has had so far.
type seen map[string]bool

// unique reports a value that the list has had before. An empty value never counts as repeated.
func (s seen) unique(at place, value string) {
	if s[value] && value != "" {
		at.refuseValue(value, "must be unique")
	}
	s[value] = true
}

// setFields returns the sorted names of a struct's pointer fields that are not nil. union points to the struct.
func setFields(union any) []string {
	value := reflect.ValueOf(union).Elem()
	var names []string
	for name, f := range fieldsOf(value.Type()) {
		member := value.FieldByIndex(f.Index)
		if member.Kind() == reflect.Pointer && !member.IsNil() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// exactlyOne checks a struct whose pointer fields are alternatives. what names an alternative, such as "handler".
func exactlyOne(at place, union any, what string) {
	names := setFields(union)
	switch {
	case len(names) == 0:
		// The object may use an alternative that the libraries do not have yet.
		at.refuseUnknown(Problem{Reason: "must have a " + what})
	case len(names) > 1:
		at.refuseValue(strings.Join(names, " and "), "must have only one "+what)
	}
}

// sortedKeys keeps the order of problems the same from run to run.
func sortedKeys[K ~string, V any](entries map[K]V) []K {
	return slices.Sorted(maps.Keys(entries))
}

// valueOf returns the zero value for nil.
func valueOf[T any](pointer *T) T {
	if pointer == nil {
		var zero T
		return zero
	}
	return *pointer
}

// fill gives an empty field its default.
func fill[T comparable](target *T, value T) {
	var zero T
	if *target == zero {
		*target = value
	}
}

// fillPointer gives an absent field its default.
func fillPointer[T any](target **T, value T) {
	if *target == nil {
		*target = &value
	}
}
