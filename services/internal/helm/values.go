package helm

import (
	"maps"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/strvals"

	v3 "github.com/pawl-dev/pawl/services/internal/helm/v3"
)

// Values is a JSON object, as templates get it. It is an alias because Helm and Sprig test for this exact type.
type Values = map[string]any

// DeepCopy copies a value that was decoded from JSON or YAML.
func DeepCopy(value any) any {
	return v3.DeepCopy(value)
}

// ParseSetPath returns the keys of a path that is written as for --set. The index of a list counts as a key. It
// returns nil for an invalid path.
func ParseSetPath(setPath string) []string {
	// Helm's parser builds a tree with one leaf. The keys are those on the way down to the leaf.
	tree := Values{}
	if err := strvals.ParseIntoString(setPath+"=x", tree); err != nil {
		return nil
	}
	var keys []string
	var node any = tree
	for {
		switch parent := node.(type) {
		case Values:
			if len(parent) != 1 {
				return nil
			}
			key := slices.Collect(maps.Keys(parent))[0]
			keys = append(keys, key)
			node = parent[key]
		case []any:
			if len(parent) == 0 {
				return nil
			}
			last := len(parent) - 1
			keys = append(keys, strconv.Itoa(last))
			node = parent[last]
		default:
			return keys
		}
	}
}
