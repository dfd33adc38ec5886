package helm

import "github.com/Masterminds/semver/v3"

// IsOlderThan reports whether the chart has a lower version than another chart.
func (c *Chart) IsOlderThan(other *Chart) bool {
	version, err := semver.NewVersion(c.loaded.Metadata.Version)
	otherVersion, otherErr := semver.NewVersion(other.loaded.Metadata.Version)
	return err == nil && otherErr == nil && version.LessThan(otherVersion)
}
