package cluster

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// operation is one step of a JSON patch. A merge patch would not do: it rewrites the whole of a list that holds a tag.
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func setText(path, value string) operation {
	encoded, _ := json.Marshal(value) // a string always encodes
	return operation{"add", path, encoded}
}

// differences replaces each leaf that differs between two documents of one shape.
func differences(path string, before, after json.RawMessage) (operations []operation) {
	var was, now map[string]json.RawMessage
	var wasItems, nowItems []json.RawMessage
	switch {
	case bytes.Equal(before, after):
	case json.Unmarshal(before, &was) == nil && json.Unmarshal(after, &now) == nil:
		for _, key := range slices.Sorted(maps.Keys(now)) {
			operations = append(operations, differences(path+"/"+pointerEscapes.Replace(key), was[key], now[key])...)
		}
	case json.Unmarshal(before, &wasItems) == nil && json.Unmarshal(after, &nowItems) == nil && len(wasItems) == len(nowItems):
		for i := range nowItems {
			operations = append(operations, differences(path+"/"+strconv.Itoa(i), wasItems[i], nowItems[i])...)
		}
	default:
		operations = []operation{{"replace", path, after}}
	}
	return operations
}
