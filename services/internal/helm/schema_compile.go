package helm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	schemaURL = "file:///values.schema.json"
	// removedRefKeyword marks the place of a removed reference. A validator ignores a keyword that it does not know.
	removedRefKeyword = "x-pawl-unread"
)

// schema is a compiled values.schema.json.
type schema struct {
	compiled *jsonschema.Schema
	compiler *jsonschema.Compiler
	// remoteRefs has the references to other documents, which were removed before compiling.
	remoteRefs []string
	// err is why the schema could not be compiled.
	err error
}

// compileSchema compiles a schema without fetching or reading any other document.
func compileSchema(source []byte) *schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return &schema{err: err}
	}
	removeUnknownMetaschema(document)
	s := &schema{remoteRefs: removeRemoteRefs(document), compiler: jsonschema.NewCompiler()}
	if len(s.remoteRefs) > 0 {
		relaxAroundRemovedRefs(document)
	}
	s.compiler.UseLoader(jsonschema.SchemeURLLoader{}) // This loader knows no scheme, so it loads nothing.
	s.err = s.compiler.AddResource(schemaURL, document)
	if s.err == nil {
		s.compiled, s.err = s.compiler.Compile(schemaURL)
	}
	return s
}

// removeUnknownMetaschema removes a $schema that is not a standard draft, as the compiler would have to fetch it.
func removeUnknownMetaschema(document any) {
	root, _ := document.(Values)
	draft, _ := root["$schema"].(string)
	if !strings.Contains(draft, "json-schema.org/") {
		delete(root, "$schema")
	}
}

// removeRemoteRefs removes each reference to another document, and returns the addresses of those documents.
func removeRemoteRefs(document any) []string {
	localIDs := declaredIDs(document)
	var removed []string
	walkObjects(document, func(object Values) {
		for _, keyword := range []string{"$ref", "$dynamicRef"} {
			ref, _ := object[keyword].(string)
			target, _, _ := strings.Cut(ref, "#")
			isTarget := func(id string) bool { return id == target || strings.HasSuffix(id, "/"+target) }
			if target == "" || slices.ContainsFunc(localIDs, isTarget) {
				continue
			}
			delete(object, keyword)
			object[removedRefKeyword] = true
			removed = append(removed, target)
		}
	})
	return removed
}

// declaredIDs returns each $id in a schema. A reference to such an id stays within the document.
func declaredIDs(document any) []string {
	var ids []string
	walkObjects(document, func(object Values) {
		if id, isString := object["$id"].(string); isString {
			ids = append(ids, strings.TrimSuffix(id, "#"))
		}
	})
	return ids
}

// relaxAroundRemovedRefs keeps the removal of references from making a schema stricter. A subschema without its
// reference accepts anything, which would make oneOf, not, if and the unevaluated keywords refuse valid values.
func relaxAroundRemovedRefs(document any) {
	// A local reference may lead to a removed reference.
	mayLackRef := func(subschema any) bool {
		printed := fmt.Sprint(subschema)
		return strings.Contains(printed, removedRefKeyword) || strings.Contains(printed, "$ref")
	}
	walkObjects(document, func(object Values) {
		if alternatives, isList := object["oneOf"].([]any); isList && mayLackRef(alternatives) {
			delete(object, "oneOf")
			if object["anyOf"] == nil {
				object["anyOf"] = alternatives
			}
		}
		for _, keyword := range []string{"not", "if"} {
			if object[keyword] != nil && mayLackRef(object[keyword]) {
				delete(object, keyword)
			}
		}
		delete(object, "unevaluatedProperties")
		delete(object, "unevaluatedItems")
	})
}

// walkObjects visits each object in a JSON document, inner objects first.
func walkObjects(value any, visit func(Values)) {
	switch value := value.(type) {
	case Values:
		for _, field := range value {
			walkObjects(field, visit)
		}
		visit(value)
	case []any:
		for _, item := range value {
			walkObjects(item, visit)
		}
	}
}
