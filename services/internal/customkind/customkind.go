// Package customkind names the kinds that CustomResourceDefinitions add to a cluster, and packs those definitions for
// the bus.
package customkind

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

const (
	// DefinitionKind is the kind of a CRD, and DefinitionAPI is the only API of CRDs whose schemas Pawl reads.
	DefinitionKind = "CustomResourceDefinition"
	DefinitionAPI  = "apiextensions.k8s.io/v1"

	// maxUnpackedBytes is more than the API server accepts in a request.
	maxUnpackedBytes = 4 << 20
)

// Name returns a kind with its API group, as in "Certificate.cert-manager.io". api is a group or an apiVersion.
func Name(api, kind string) string {
	group, _, _ := strings.Cut(api, "/")
	return kind + "." + group
}

// Essence returns the parts of a CRD that decide which objects it accepts: its name and its spec, without the
// descriptions that make up most of a schema. It does not change the CRD.
func Essence(definition map[string]any) map[string]any {
	metadata, _ := definition["metadata"].(map[string]any)
	return map[string]any{
		"apiVersion": definition["apiVersion"],
		"kind":       DefinitionKind,
		"metadata":   map[string]any{"name": metadata["name"]},
		"spec":       withoutDescriptions(definition["spec"]),
	}
}

// withoutDescriptions copies a part of a CRD, and leaves out the keyword description.
func withoutDescriptions(part any) any {
	switch part := part.(type) {
	case []any:
		items := make([]any, len(part))
		for i, item := range part {
			items[i] = withoutDescriptions(item)
		}
		return items
	case map[string]any:
		kept := make(map[string]any, len(part))
		for keyword, value := range part {
			switch keyword {
			case "description":
			case "default", "enum", "example":
				kept[keyword] = value // These hold an object's data, in which description is an ordinary key.
			case "properties":
				kept[keyword] = propertiesWithoutDescriptions(value)
			default:
				kept[keyword] = withoutDescriptions(value)
			}
		}
		return kept
	default:
		return part
	}
}

// propertiesWithoutDescriptions keeps every property, even one that has the name of a keyword.
func propertiesWithoutDescriptions(value any) any {
	properties, isMap := value.(map[string]any)
	if !isMap {
		return value
	}
	kept := make(map[string]any, len(properties))
	for name, schema := range properties {
		kept[name] = withoutDescriptions(schema)
	}
	return kept
}

// Pack returns the essence of a CRD as gzipped JSON. It returns nil for a CRD of another API than DefinitionAPI.
func Pack(definition map[string]any) []byte {
	if definition["apiVersion"] != DefinitionAPI {
		return nil
	}
	encoded, err := json.Marshal(Essence(definition))
	if err != nil {
		return nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(encoded) // A buffer takes every write.
	_ = writer.Close()
	return packed.Bytes()
}

// Unpack reverses Pack.
func Unpack(packed []byte) (map[string]any, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("unpacking a CRD: %w", err)
	}
	var definition map[string]any
	if err := json.NewDecoder(io.LimitReader(reader, maxUnpackedBytes)).Decode(&definition); err != nil {
		return nil, fmt.Errorf("unpacking a CRD: %w", err)
	}
	return definition, nil
}
