// Package strictyaml decodes Pawl's own files. Unlike a plain decoder it reports
// every fault with its line, and suggests the key that a slip was meant to be.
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

// At is a value with the line it was written on. Line is 0 if it was not written.
type At[T any] struct {
	Value T
	Line  int
}

func (a *At[T]) locate(line int) reflect.Value {
	a.Line = line
	return reflect.ValueOf(&a.Value).Elem()
}

type located interface{ locate(line int) reflect.Value }

// Decode fills the struct that target points to, by its yaml tags. A type with an
// UnmarshalText method takes a scalar, and a list of scalars takes a single one too. A field's
// join tag is what separates several items in its one value, and is suggested when it is given a list.
func Decode[T any](content []byte, target *T) []*yamldoc.Error {
	file, fault := yamldoc.Parse(content)
	switch {
	case fault != nil:
		return []*yamldoc.Error{fault}
	case len(file.Documents) == 0:
		return nil
	case len(file.Documents) > 1:
		return []*yamldoc.Error{{Line: file.Documents[1].Line, Message: "only one YAML document is allowed here"}}
	}
	if fault := file.Check(); fault != nil {
		return []*yamldoc.Error{fault}
	}
	var d decoder
	d.decode(file.Documents[0], reflect.ValueOf(target).Elem(), "the file")
	return d.faults
}

type decoder struct{ faults []*yamldoc.Error }

func (d *decoder) fail(node *yaml.Node, message string) {
	d.faults = append(d.faults, &yamldoc.Error{Line: node.Line, Message: message})
}

func (d *decoder) decode(node *yaml.Node, target reflect.Value, name string) {
	if wrapper, ok := reflect.TypeAssert[located](target.Addr()); ok {
		target = wrapper.locate(node.Line)
	}
	node = yamldoc.Resolve(node)
	if yamldoc.IsNull(node) {
		// An empty section is harmless. An empty filter or value would quietly mean something else.
		_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
		if kind := target.Kind(); isText || kind == reflect.String || kind == reflect.Slice && target.Type().Elem().Kind() != reflect.Struct {
			d.fail(node, name+" has no value")
		}
		return
	}
	if parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); ok && node.Kind == yaml.ScalarNode {
		if err := parser.UnmarshalText([]byte(node.Value)); err != nil {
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

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, name string) {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if key := field.Tag.Get("yaml"); key != "" {
			fields[key] = field
		}
	}
	keys := slices.Sorted(maps.Keys(fields))
	if len(keys) == 0 {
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
		switch value, separator := yamldoc.Resolve(entry.Value), field.Tag.Get("join"); {
		case !isKnown:
			d.fail(entry.Key, fmt.Sprintf("unknown key %q; %s", key, text.Suggest(key, keys)))
		case separator != "" && value.Kind == yaml.SequenceNode:
			joined := strings.Join(lists.Map(value.Content, func(item *yaml.Node) string { return item.Value }), separator)
			d.fail(entry.Key, fmt.Sprintf("%s must be a single value, not a list; write %[1]s: %q", key, joined))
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
