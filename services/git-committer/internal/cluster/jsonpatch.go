package cluster

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// operation is one step of a JSON patch (RFC 6902). Direct updates do not use a merge patch, because a merge patch
// would replace the whole of any list that holds an image tag.
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// pointerEscaper escapes a key for use in an operation's path.
var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// setString returns the operation that adds or replaces a string field.
func setString(path, value string) operation {
	encoded, _ := json.Marshal(value) // a string always encodes
	return operation{Op: "add", Path: path, Value: encoded}
}

// diffJSON returns a "replace" operation for each leaf that differs between two documents of the same shape.
// path is where the two documents are in the object.
func diffJSON(path string, before, after json.RawMessage) []operation {
	if bytes.Equal(before, after) {
		return nil
	}
	var operations []operation
	var oldFields, newFields map[string]json.RawMessage
	if json.Unmarshal(before, &oldFields) == nil && json.Unmarshal(after, &newFields) == nil {
		for _, key := range slices.Sorted(maps.Keys(newFields)) {
			fieldPath := path + "/" + pointerEscaper.Replace(key)
			operations = append(operations, diffJSON(fieldPath, oldFields[key], newFields[key])...)
		}
		return operations
	}
	var oldItems, newItems []json.RawMessage
	areLists := json.Unmarshal(before, &oldItems) == nil && json.Unmarshal(after, &newItems) == nil
	if areLists && len(oldItems) == len(newItems) {
		for i := range newItems {
			operations = append(operations, diffJSON(path+"/"+strconv.Itoa(i), oldItems[i], newItems[i])...)
		}
		return operations
	}
	return []operation{{Op: "replace", Path: path, Value: after}}
}
