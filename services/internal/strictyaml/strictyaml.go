// Package strictyaml decodes Pawl's own YAML files into structs. Unlike a plain decoder it refuses unknown keys,
// suggests the key that was probably meant, and reports every error with its line.
package strictyaml

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// At is a value together with the line on which it was written. Line is 0 if the file does not have the value.
type At[T any] struct {
	Value T
	Line  int
}

// lineRecorder is implemented by every *At, whatever its type parameter.
type lineRecorder interface {
	// recordLine stores the line, and returns the field into which the value must be decoded.
	recordLine(line int) reflect.Value
}

func (a *At[T]) recordLine(line int) reflect.Value {
	a.Line = line
	return reflect.ValueOf(&a.Value).Elem()
}

// Decode fills the struct that target points to, using its yaml tags.
//
// A type with an UnmarshalText method is decoded from a scalar. Where a list is expected, a single scalar counts as a
// list of one item. A field may have a join tag, which holds the separator for several items in the field's one
// string. If the user writes a list for such a field, the error suggests the joined string.
func Decode[T any](content []byte, target *T) []*yamldoc.Error {
	file, err := yamldoc.Parse(content)
	switch {
	case err != nil:
		return []*yamldoc.Error{err}
	case len(file.Documents) == 0:
		return nil
	case len(file.Documents) > 1:
		return []*yamldoc.Error{{Line: file.Documents[1].Line, Message: "only one YAML document is allowed here"}}
	}
	if err := file.Check(); err != nil {
		return []*yamldoc.Error{err}
	}
	var d decoder
	d.decode(file.Documents[0], reflect.ValueOf(target).Elem(), "the file")
	return d.errs
}

// decoder collects errors, and goes on decoding after each error.
type decoder struct{ errs []*yamldoc.Error }

func (d *decoder) fail(node *yaml.Node, message string) {
	d.errs = append(d.errs, &yamldoc.Error{Line: node.Line, Message: message})
}

// decode stores node in target. name is what error messages call the value.
func (d *decoder) decode(node *yaml.Node, target reflect.Value, name string) {
	if recorder, ok := reflect.TypeAssert[lineRecorder](target.Addr()); ok {
		target = recorder.recordLine(node.Line)
	}
	node = yamldoc.Resolve(node)
	unmarshaler, isText := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	if yamldoc.IsNull(node) {
		// An empty section is harmless, but an empty value or filter would silently change what the file means.
		if isText || target.Kind() == reflect.String || isListOfScalars(target.Type()) {
			d.fail(node, name+" has no value")
		}
		return
	}
	if isText && node.Kind == yaml.ScalarNode {
		if err := unmarshaler.UnmarshalText([]byte(node.Value)); err != nil {
			d.fail(node, name+": "+err.Error())
		}
		return
	}
	switch target.Kind() {
	case reflect.Struct:
		d.decodeStruct(node, target, name)
	case reflect.Map:
		d.decodeMap(node, target, name)
	case reflect.Slice:
		d.decodeList(node, target, name)
	default:
		d.decodeScalar(node, target, name)
	}
}

func isListOfScalars(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Struct
}

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, name string) {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if key := field.Tag.Get("yaml"); key != "" {
			fields[key] = field
		}
	}
	keys := slices.Sorted(maps.Keys(fields))
	if len(keys) == 0 {
		// A struct without tags can only be decoded by its UnmarshalText method.
		d.fail(node, name+" must be a single value")
		return
	}
	if node.Kind != yaml.MappingNode {
		d.fail(node, name+" must be a mapping, with keys among "+strings.Join(keys, ", "))
		return
	}
	for _, entry := range yamldoc.Entries(node) {
		key := entry.Key.Value
		field, isKnown := fields[key]
		value := yamldoc.Resolve(entry.Value)
		separator := field.Tag.Get("join")
		switch {
		case !isKnown:
			d.fail(entry.Key, fmt.Sprintf("unknown key %q; %s", key, text.Suggest(key, keys)))
		case separator != "" && value.Kind == yaml.SequenceNode:
			items := lists.Map(value.Content, func(item *yaml.Node) string { return item.Value })
			joined := strings.Join(items, separator)
			d.fail(entry.Key, fmt.Sprintf("%s must be a single value, not a list; write %s: %q", key, key, joined))
		default:
			d.decode(entry.Value, target.FieldByIndex(field.Index), key)
		}
	}
}

func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, name string) {
	if node.Kind != yaml.MappingNode {
		d.fail(node, name+" must be a mapping")
		return
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, entry := range yamldoc.Entries(node) {
		value := reflect.New(target.Type().Elem()).Elem()
		d.decode(entry.Value, value, name+"."+entry.Key.Value)
		target.SetMapIndex(reflect.ValueOf(entry.Key.Value), value)
	}
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, name string) {
	items := node.Content
	if node.Kind == yaml.ScalarNode {
		items = []*yaml.Node{node}
	} else if node.Kind != yaml.SequenceNode {
		d.fail(node, name+" must be a list")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, target.Index(i), name)
	}
}

func (d *decoder) decodeScalar(node *yaml.Node, target reflect.Value, name string) {
	if node.Kind != yaml.ScalarNode {
		d.fail(node, name+" must be a single value")
		return
	}
	switch target.Kind() {
	case reflect.Bool:
		value, ok := yamldoc.Bool(node.Value)
		if !ok {
			d.fail(node, fmt.Sprintf("%s must be true or false, not %q", name, node.Value))
		}
		target.SetBool(value)
	case reflect.Int:
		value, err := strconv.ParseUint(node.Value, 10, 31)
		if err != nil {
			d.fail(node, fmt.Sprintf("%s must be a whole number, not %q", name, node.Value))
		}
		target.SetInt(int64(value))
	default:
		target.SetString(node.Value)
	}
}
