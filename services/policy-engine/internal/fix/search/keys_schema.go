package search

import (
	"encoding/json"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A schema may refer to itself, or embed all of Kubernetes' types, so only its top is read.
const (
	maxSchemaDepth = 12
	maxSchemaParts = 20_000
)

var schemaShapes = map[string]shape{
	"boolean": switchShape, "integer": numberShape, "number": numberShape, "string": textShape,
	"array": listShape, "object": mapShape,
}

// schemaReader finds the values that a values.schema.json describes.
type schemaReader struct {
	root      manifest.Value
	onValue   func(at path, valueShape shape)
	partsLeft int
}

func readSchema(source []byte, onValue func(path, shape)) {
	r := schemaReader{onValue: onValue, partsLeft: maxSchemaParts}
	if json.Unmarshal(source, &r.root.Raw) == nil {
		r.read(r.root, nil, 0)
	}
}

func (r *schemaReader) read(part manifest.Value, at path, depth int) {
	if part.Map() == nil || depth > maxSchemaDepth || r.partsLeft == 0 {
		return
	}
	r.partsLeft--
	if len(at) > 0 {
		r.onValue(at, schemaShapes[part.Text("type")])
	}
	if pointer, isLocal := strings.CutPrefix(part.Text("$ref"), "#/"); isLocal {
		r.read(r.root.Get(strings.Split(pointer, "/")...), at, depth+1)
	}
	for _, key := range part.Get("properties").Keys() {
		r.read(part.Get("properties", key), at.Join(valueedit.Key(key)), depth+1)
	}
	r.read(part.Get("additionalProperties"), at.Join(anyItem), depth+1)
	r.read(part.Get("items"), at.Join(anyItem), depth+1)
	for _, combination := range []string{"allOf", "anyOf", "oneOf"} {
		for _, alternative := range part.Items(combination) {
			r.read(alternative, at, depth+1)
		}
	}
}
