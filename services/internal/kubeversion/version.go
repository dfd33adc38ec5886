// Package kubeversion knows which APIs each version of Kubernetes serves.
package kubeversion

import (
	"fmt"
	"regexp"
	"strconv"
)

// DefaultVersion is assumed for a cluster whose version is not known.
const DefaultVersion = "1.35"

// Version is a version of Kubernetes. Its major version is always 1.
type Version struct {
	Minor int
	// Full is the version as the API server reports it, such as v1.33.0.
	Full string
}

// versionPattern captures the minor version, and all that follows it.
var versionPattern = regexp.MustCompile(`^v?1\.(\d{1,3})(\.\d{1,4}([-+][0-9A-Za-z.+-]+)?)?$`)

// ParseVersion reads a version such as 1.33 or v1.33.2-eks-1.
func ParseVersion(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf(`%q is not a version of Kubernetes, such as "1.33"`, text)
	}
	minor, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
	patch := match[2]
	if patch == "" {
		patch = ".0"
	}
	return Version{Minor: minor, Full: fmt.Sprintf("v1.%d%s", minor, patch)}, nil
}
