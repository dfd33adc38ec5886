package gotemplate

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// multiplying are the functions whose work may be the product of their arguments' sizes. A number counts as its value.
var multiplying = strings.Fields(`repeat indent nindent replace join printf until untilStep seq chunk mustChunk
	wrapWith without mustWithout round regexMatch mustRegexMatch regexFind mustRegexFind regexFindAll mustRegexFindAll
	regexSplit mustRegexSplit regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral mustRegexReplaceAllLiteral`)

// wideVerb matches a verb of printf that may pad its value to any length.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{4})`)

// chargeForCall counts the work of a call before it is made, so that the call cannot use up the memory.
func (r *runner) chargeForCall(name string, arguments []any) error {
	sizes := []float64{1, 1}
	for _, argument := range arguments {
		before := r.work
		if err := r.chargeFor(argument, 0); err != nil {
			return err
		}
		size := float64(r.work - before - stepWork)
		if value := reflect.ValueOf(argument); value.CanInt() {
			size = max(float64(value.Int()), -float64(value.Int()))
		}
		sizes = append(sizes, size)
		if text, isText := argument.(string); isText && name == "printf" && wideVerb.MatchString(text) {
			return ErrTooMuchWork
		}
	}
	slices.Sort(sizes)
	largest := sizes[len(sizes)-1]
	work := 0.0
	switch {
	case name == "uniq" || name == "mustUniq":
		work = largest * largest / stepWork
	case name == "until" || name == "untilStep" || name == "seq":
		work = largest * stepWork
	case slices.Contains(multiplying, name):
		work = largest * sizes[len(sizes)-2]
	}
	return r.charge(int(min(work, float64(r.dialect.MaxWork))))
}

// chargeFor counts the work of reading a whole value.
func (r *runner) chargeFor(value any, depth int) error {
	if depth > maxNesting {
		return ErrTooMuchWork
	}
	if content, isBytes := value.([]byte); isBytes {
		return r.charge(len(content))
	}
	switch value := reflect.ValueOf(value); value.Kind() {
	case reflect.String:
		return r.charge(value.Len())
	case reflect.Slice, reflect.Map:
		for key, item := range value.Seq2() {
			if key.Kind() == reflect.String {
				r.work += key.Len()
			}
			if err := r.chargeFor(item.Interface(), depth+1); err != nil {
				return err
			}
		}
	default:
	}
	return r.charge(0)
}
