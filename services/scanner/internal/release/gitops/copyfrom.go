package gitops

import (
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// copyFromKey names, as NAMESPACE/NAME, the object whose data a generated ConfigMap or Secret gets.
	copyFromKey = "fluxcd.controlplane.io/copyFrom"
	// maxCopies limits a chain of copies, which may be a cycle.
	maxCopies = 8
)

// copiedFrom returns the ConfigMap or Secret that another is a copy of.
func (c *Cluster) copiedFrom(id ID) (original ID, isCopy bool) {
	o := c.Find(id)
	if o == nil || o.Generator == nil {
		return id, false
	}
	namespace, name, isCopy := strings.Cut(o.Text("metadata", "annotations", copyFromKey), "/")
	if !isCopy {
		return id, false
	}
	return ID{Kind: id.Kind, Namespace: namespace, Name: name}, true
}

// inputOrOriginal returns what git says of a ConfigMap or a Secret. For a copy, it returns what is known of the
// original, or nil.
func (c *Cluster) inputOrOriginal(id ID, use pawlv1.KeyUse) *Input {
	original, isCopy := c.copiedFrom(id)
	if !isCopy {
		return c.inputInGit(id)
	}
	for range maxCopies {
		original, isCopy = c.copiedFrom(original)
		if isCopy {
			continue
		}
		if input := c.Input(original, use); input != nil && !input.IsAbsent {
			return input
		}
		break
	}
	return nil
}
