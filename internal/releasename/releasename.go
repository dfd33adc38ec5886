// Package releasename says which releases a name means that a person gives to a command.
package releasename

import (
	"path"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Named is a release, or a reference to one.
type Named interface {
	GetNamespace() string
	GetName() string
	GetCommonName() string
}

// Means reports whether NAME or NAMESPACE/NAME means a release.
func Means(written string, release Named) bool {
	return MeansAny(written, release.GetNamespace(), release.GetName(), release.GetCommonName())
}

// MeansAny reports whether NAME or NAMESPACE/NAME means any of some names in a namespace. The name OBJECT also means
// each OBJECT:PART.
func MeansAny(written, namespace string, names ...string) bool {
	written = strings.TrimPrefix(written, namespace+"/")
	for _, name := range names {
		if rest, hasPrefix := strings.CutPrefix(name, written); hasPrefix && written != "" {
			if rest == "" || rest[0] == ':' {
				return true
			}
		}
	}
	return false
}

// Describes reports whether a text is a release's name in Helm, or the name of its chart.
func Describes(written string, release *pawlv1.Release) bool {
	return written != "" && (written == release.GetHelmName() || written == path.Base(release.GetChart()))
}
