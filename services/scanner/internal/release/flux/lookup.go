package flux

import (
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Lookup returns a key's content, which is nil if only the key is known. A cluster masks the keys of a Secret
// that nothing there uses yet.
func (in *Input) Lookup(key string) (content *yamltree.Node, exists bool) {
	if content, exists := in.Data[key]; exists {
		return content, true
	}
	for stored := range in.Data {
		if secretkey.Same(stored, key) {
			return nil, true
		}
	}
	return nil, false
}
