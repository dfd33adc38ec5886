package secret

import (
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// MaskKey returns the stand-in for a key.
func (m Masker) MaskKey(key string) string {
	if m.Reveal {
		return key
	}
	// No value can have this text, so no value's stand-in gives the salt away.
	const saltLabel = "\xffsalt of keys"
	return secretkey.StandIn(key, [secretkey.SaltSize]byte(m.hash(saltLabel)))
}

// MaskWhole swaps both the keys and the values of a node for stand-ins.
func (m Masker) MaskWhole(n *yamltree.Node) *yamltree.Node { return m.Mask(n).MapKeys(m.MaskKey) }
