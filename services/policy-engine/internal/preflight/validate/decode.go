package validate

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kubernetes' own strict decoder stops at the first wrong type, and its errors have no indexes. Preflight needs every
// fault with its place, so that it can set aside those that the running version shares.

// fieldsByType caches the results of fieldsOf.
var fieldsByType sync.Map

// fieldsOf returns a struct's fields by their names in JSON, including the fields of inlined structs.
func fieldsOf(structType reflect.Type) map[string]reflect.StructField {
	cached, _ := fieldsByType.Load(structType)
	if fields, isCached := cached.(map[string]reflect.StructField); isCached {
		return fields
	}
	fields := map[string]reflect.StructField{}
	for f := range structType.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name != "" {
			fields[name] = f
			continue
		}
		if !f.Anonymous || f.Type.Kind() != reflect.Struct {
			continue
		}
		for innerName, inner := range fieldsOf(f.Type) {
			inner.Index = append([]int{f.Index[0]}, inner.Index...)
			fields[innerName] = inner
		}
	}
	fieldsByType.Store(structType, fields)
	return fields
}

// decode returns a pointer to the object in its Go type. A field with a fault stays empty.
func (k *kind) decode(found *report, object Object) any {
	typed := reflect.New(k.goType)
	decodeStruct(found.root(), typed.Elem(), object)
	found.decoded = len(found.problems)
	return typed.Interface()
}

// decodeValue stores content in target. As for the server, null is the same as an absent field.
func decodeValue(at place, target reflect.Value, content any) {
	if content == nil {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	expected := store(at, target, content)
	if expected == "" {
		return
	}
	// A struct with a form of its own, such as a quantity, may be written as a number.
	takesNumbers := target.CanInt() || target.Addr().Type().Implements(reflect.TypeFor[json.Unmarshaler]())
	at.add(Problem{Reason: "must be " + expected, Value: describeContent(content), RefusesNumbers: !takesNumbers})
	at.report.unread = append(at.report.unread, at.path.String())
}

// store returns what kind of content was expected, or "" if the content fits the target.
func store(at place, target reflect.Value, content any) string {
	if unmarshaler, hasOwnForm := target.Addr().Interface().(json.Unmarshaler); hasOwnForm {
		return storeOwnForm(unmarshaler, content)
	}
	switch target.Kind() {
	case reflect.String:
		text, isString := content.(string)
		target.SetString(text)
		return unless(isString, "a string, in quotes if need be")
	case reflect.Bool:
		truth, isBool := content.(bool)
		target.SetBool(truth)
		return unless(isBool, "true or false, without quotes")
	case reflect.Int32, reflect.Int64:
		return storeInteger(at, target, content)
	case reflect.Struct:
		fields, isMap := content.(Object)
		decodeStruct(at, target, fields)
		return unless(isMap, "a map")
	case reflect.Map:
		entries, isMap := content.(Object)
		decodeMap(at, target, entries)
		return unless(isMap, "a map")
	case reflect.Slice:
		return storeList(at, target, content)
	default:
		return ""
	}
}

func unless(fits bool, expected string) string {
	if fits {
		return ""
	}
	return expected
}

func storeOwnForm(target json.Unmarshaler, content any) string {
	encoded, _ := json.Marshal(content) // It was decoded from JSON.
	fits := target.UnmarshalJSON(encoded) == nil
	switch target.(type) {
	case *resource.Quantity:
		return unless(fits, "a quantity, such as 100m or 1Gi")
	case *intstr.IntOrString:
		return unless(fits, "a whole number or a string")
	case *metav1.Time, *metav1.MicroTime:
		return unless(fits, "a time, such as 2024-01-31T12:00:00Z")
	default:
		return ""
	}
}

func storeInteger(at place, target reflect.Value, content any) string {
	var number int64
	switch content := content.(type) {
	case int64:
		number = content
	case int:
		number = int64(content)
	case float64:
		if content != math.Trunc(content) {
			return "a whole number"
		}
		number = math.MaxInt64 // A float64 cannot hold this number exactly.
		if content < math.MaxInt64 {
			number = int64(content)
		}
	default:
		return "a whole number, without quotes"
	}
	// Server-side apply cuts a number to the size of its field.
	if target.OverflowInt(number) && at.report.options.Method != ServerSideApply {
		return "a number that fits in 32 bits"
	}
	target.SetInt(number)
	return ""
}

func storeList(at place, target reflect.Value, content any) string {
	items, isList := content.([]any)
	if target.Type().Elem().Kind() == reflect.Uint8 {
		if isList && at.report.options.Method != ServerSideApply {
			return "" // Go's decoder takes a list for the bytes themselves.
		}
		text, isString := content.(string)
		decoded, err := base64.StdEncoding.DecodeString(text)
		target.SetBytes(decoded)
		return unless(isString && err == nil, "a string in base64")
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		decodeValue(at.index(i), target.Index(i), item)
	}
	return unless(isList, "a list")
}

func decodeStruct(at place, target reflect.Value, content Object) {
	method := at.report.options.Method
	fields := fieldsOf(target.Type())
	for _, name := range sortedKeys(content) {
		f, isKnown := fields[name]
		if !isKnown {
			at.report.unknown = append(at.report.unknown, at.child(name).path.String())
			if method == ServerSideApply || method == StrictReplace || at.report.options.RefusesUnknownFields {
				at.child(name).refuseUnknown(Problem{Reason: "is not a field of " + target.Type().Name()})
			}
			continue
		}
		child := at.child(name)
		decodeValue(child, target.FieldByIndex(f.Index), content[name])
		if items, isList := content[name].([]any); isList {
			checkListKeys(child, target.Type(), name, items)
		}
	}
}

func decodeMap(at place, target reflect.Value, entries Object) {
	mapType := target.Type()
	target.Set(reflect.MakeMapWithSize(mapType, len(entries)))
	for _, key := range sortedKeys(entries) {
		entry := reflect.New(mapType.Elem()).Elem()
		decodeValue(at.key(key), entry, entries[key])
		target.SetMapIndex(reflect.ValueOf(key).Convert(mapType.Key()), entry)
	}
}

func describeContent(content any) string {
	switch content := content.(type) {
	case Object:
		return "a map"
	case []any:
		return "a list"
	case string:
		return fmt.Sprintf("%q", content)
	default:
		return contentText(content)
	}
}
