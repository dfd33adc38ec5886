package candidate

import (
	"github.com/Masterminds/semver/v3"
)

// Stepper has what the setting step must know of a pin's versions.
type Stepper interface {
	// SeriesNumber returns the number that places a version in a minor and a major, or nil if it has no such number.
	SeriesNumber(version *Version) *semver.Version
	// PublishedIn returns the versions of an index that may show that a later minor or major exists, in any order.
	// The index is that of any member of the pin, and may be nil. The caller must not change the list.
	PublishedIn(index *Index) []*Version
}

func (c *chart) SeriesNumber(version *Version) *semver.Version { return version.Number }

func (c *chart) PublishedIn(index *Index) []*Version {
	if index == nil || c.current == nil {
		return nil
	}
	return index.newerThan(c.current)
}

func (i *image) SeriesNumber(version *Version) *semver.Version {
	return i.setting.Image.SeriesNumber(version.Text)
}

// PublishedIn includes the tags that do not outrank the current tag. In the order of their builds, a later series may
// be older than the current tag.
func (i *image) PublishedIn(index *Index) []*Version {
	if index == nil || i.tags == nil {
		return nil
	}
	return index.rankTags(*i.setting, i.order, i.primary.GetTag()).candidates(index)
}
