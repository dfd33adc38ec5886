package candidate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

const nothingNewer = "nothing newer is published"

// chart is the Kind of a pin that holds a chart's version.
type chart struct{ field }

// NewChart returns the Kind of a chart's pin. The index is nil while the chart's versions are not known.
func NewChart(pin *pawlv1.Pin, format VersionFormat, index *Index) Kind {
	c := &chart{field{pin: pin, format: format, index: index}}
	version, err := policy.ParseVersion(format.Wrap(c.currentText()))
	if err == nil && c.isExact(version.Original()) {
		c.current = version
	}
	return c
}

// isExact reads a version as Flux does. To Flux 1.2 is a range, unless it is a tag or an index.yaml lists it so.
func (c *chart) isExact(version string) bool {
	if countParts(version) == fullParts || c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
		return true
	}
	isRange := c.pin.GetField() == pawlv1.PinField_PIN_FIELD_RANGE
	return !isRange && c.index.Find(version) != nil && !c.index.IsRegistry
}

func (c *chart) currentParts() int {
	if c.current == nil {
		return fullParts
	}
	return countParts(c.current.Original())
}

func (c *chart) MayBeExact() bool {
	_, err := policy.ParseVersion(c.currentText())
	return err == nil && (c.current != nil || c.pin.GetField() != pawlv1.PinField_PIN_FIELD_RANGE)
}

func (c *chart) WhyFloating() string {
	written := c.currentText()
	switch {
	case c.current != nil, c.pin.GetField() == pawlv1.PinField_PIN_FIELD_UNSPECIFIED:
		return ""
	case written == "":
		return "no version is set, so the newest is deployed; pawl adopt writes an exact version for Pawl to move"
	case c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG:
		return fmt.Sprintf("the tag %q is not a version; write an exact version for Pawl to move", written)
	case c.pin.GetField() == pawlv1.PinField_PIN_FIELD_RANGE:
		return fmt.Sprintf("ref.semver holds the range %q, which Flux follows by itself; "+
			"pawl adopt turns it into a ref.tag that Pawl can move", written)
	}
	return fmt.Sprintf("%q is not an exact version, so the cluster chooses by itself; "+
		"pawl adopt writes one, and puts the range in pawl.dev/chart", written)
}

func (c *chart) IsListed(index *Index, _ string) bool {
	_, isFound := slices.BinarySearchFunc(index.versions, c.current, func(listed *Version, wanted *semver.Version) int {
		return wanted.Compare(listed.Number)
	})
	return isFound
}

func (c *chart) Latest() string {
	if c.index == nil {
		return ""
	}
	if latest := c.index.latest(c.currentParts()); latest != nil {
		return c.PinText(latest)
	}
	return ""
}

func (c *chart) Newer() []*Version {
	if c.index == nil || c.current == nil {
		return nil
	}
	return c.index.newerThan(c.current)
}

func (c *chart) Prerequisites() ([]*pawlv1.DigestRequest, *Obstacle) { return nil, nil }

// WhyNothingNewer names a version that looks newer and is no candidate, if there is one.
func (c *chart) WhyNothingNewer() string {
	if c.index == nil || c.current == nil {
		return nothingNewer
	}
	for _, version := range c.index.versions {
		order := version.Number.Compare(c.current)
		if order < 0 {
			break
		}
		if order > 0 && !c.index.canReplace(version, c.currentParts()) {
			return fmt.Sprintf("no newer version has as many numbers as %s; skipped %s, "+
				"which may be an alias or a build", c.currentText(), version.Text)
		}
		if order == 0 && imagetag.CompareBuilds(version.Number.Metadata(), c.current.Metadata()) > 0 {
			return fmt.Sprintf("no higher version is published; skipped %s, which is another build of this version",
				version.Text)
		}
	}
	return nothingNewer
}

func (c *chart) PassedOver(*Version) []string { return nil }

func (c *chart) Excluded() map[string][]string { return nil }

func (c *chart) LookUpDigest(source *pawlv1.Source, version *Version) DigestLookup {
	return lookUpDigest(source, version)
}

// Admits remembers what a written range says of a version, because the pins of all clusters ask the same.
func (c *chart) Admits(setting policy.Setting, _, _ string, version *Version) bool {
	if !setting.Range.IsExplicit() {
		return setting.Range.Allows(c.current, version.Number)
	}
	isAllowed, isKnown := version.inRange[setting.Text]
	if !isKnown {
		if version.inRange == nil {
			version.inRange = map[string]bool{}
		}
		isAllowed = setting.Range.Allows(c.current, version.Number)
		version.inRange[setting.Text] = isAllowed
	}
	return isAllowed
}

func (c *chart) Range(setting policy.Setting) policy.Range { return setting.Range }

func (c *chart) RankingMethod(policy.Settings) string { return rankedInRange }

func (c *chart) IsSame(a, b *Version) bool { return a.Number.Equal(b.Number) }

func (c *chart) SharedVersion() string {
	if c.current == nil {
		return ""
	}
	version, _, _ := strings.Cut(c.current.String(), "+")
	return version
}

func (c *chart) ReadsValues() bool { return true }

func (c *chart) ReleaseNotes(verdict *pawlv1.Verdict) *pawlv1.ReleaseNotes { return verdict.GetNotes() }

func (c *chart) Noun() string { return "version" }

func (c *chart) IsSingleVersion(version *pawlv1.Pinned) bool {
	_, err := policy.ParseVersion(version.GetVersion())
	return err == nil && countParts(version.GetVersion()) == c.currentParts()
}

func (c *chart) AnnotationKey(key policy.Key) string { return policy.Meaning{Key: key}.FormatKey() }

func (c *chart) AdviseOnPolicy(policy.Settings, bool) string {
	return "no policy; add the annotation pawl.dev/chart, or a rule in pawl.yaml"
}

func (c *chart) Key() OrderKey {
	return OrderKey{
		index:      c.index,
		parts:      c.currentParts(),
		isTagField: c.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG,
	}
}

func (c *chart) ID(version *pawlv1.Pinned) ID {
	if number, err := policy.ParseVersion(version.GetVersion()); err == nil {
		return ID(number.String())
	}
	return ID(version.GetVersion())
}

// MatchesReport ignores build metadata, which Flux rewrites.
func (c *chart) MatchesReport(version, reported *pawlv1.Pinned) bool {
	return IsSameVersion(version.GetVersion(), reported.GetVersion())
}

func (c *chart) Outranks(a, b *pawlv1.Pinned) bool { return Comparison(BySemver).IsAbove(a, b) }

func (c *chart) IsHigher(a, b *pawlv1.Pinned) bool { return c.Outranks(a, b) }

func (c *chart) IsRanked(version *pawlv1.Pinned) bool {
	written := version.GetVersion()
	if _, err := policy.ParseVersion(written); err != nil {
		return false
	}
	return c.isExact(written) || countParts(written) == c.currentParts()
}

func (c *chart) IsTotal() bool { return true }

func (c *chart) Comparisons() []Comparison { return []Comparison{BySemver} }

func (c *chart) RangeBelow(written, from *pawlv1.Pinned) *pawlv1.Pinned {
	admitted, err := semver.NewConstraint(cmp.Or(written.GetVersion(), "*"))
	if err != nil || c.index == nil {
		return nil
	}
	number, err := policy.ParseVersion(from.GetVersion())
	if err != nil || admitted.Check(number) {
		return nil
	}
	// A range leaves out pre-releases, so the stable version tells which way the range points.
	if admitted.Check(semver.New(number.Major(), number.Minor(), number.Patch(), "", "")) {
		return nil
	}
	versions := c.index.versions
	highest := slices.IndexFunc(versions, func(version *Version) bool { return admitted.Check(version.Number) })
	if highest < 0 || !versions[highest].Number.LessThan(number) {
		return nil
	}
	return &pawlv1.Pinned{Version: versions[highest].Text}
}

func (c *chart) ByNumber() Comparison { return nil }

func (c *chart) ByBuildTime(*pawlv1.Pinned, time.Time, *pawlv1.Pinned) Comparison { return nil }
