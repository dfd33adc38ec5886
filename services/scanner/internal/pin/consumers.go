package pin

import (
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// Releases returns the releases that take their chart's version from the pin.
func (p *Pin) Releases() []*release.Release { return p.releases }

// Images returns the images that take their tag from the pin. A chart's pin may have some too.
func (p *Pin) Images() []*images.Use { return slices.Concat(p.images, p.imagesAtChartVersion) }

// Site returns the scalar that has the pin's version, or nil if git has none.
func (p *Pin) Site() *origin.Site { return p.version.site }

// HoldsRange reports whether a chart's pin has no exact version.
func (p *Pin) HoldsRange() bool { return !p.isImage() && p.mayFloat() }
