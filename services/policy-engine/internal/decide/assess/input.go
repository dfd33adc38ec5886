package assess

import (
	"cmp"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// renderInput is how a pin's version goes into a render: as the chart, or as a value that names an image.
type renderInput interface {
	// addMove makes a check render the pin at another version. The digest is "" unless the pin writes a digest.
	addMove(check *Check, render *fleet.Render, pinText, digest string)
	// lookUp returns a check that asks only whether a member's source has a version.
	lookUp(m *fleet.Member, version *candidate.Version) Check
	// isFetchedByRender reports whether a render downloads the version, and so shows that the version exists.
	isFetchedByRender() bool
}

func inputOf(pin *fleet.Pin) renderInput {
	if pin.Spec.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE {
		return imageInput{pin}
	}
	return chartInput{pin}
}

// addMove puts a pin's move in a check. It returns false, and adds nothing, while the move waits for a digest.
func addMove(check *Check, render *fleet.Render, pin *fleet.Pin, version *candidate.Version) bool {
	digest := ""
	if pin.WritesDigest() {
		digest = version.Digest()
		if digest == "" {
			return false
		}
	}
	inputOf(pin).addMove(check, render, pin.Kind.PinText(version), digest)
	return true
}

type chartInput struct{ pin *fleet.Pin }

func (c chartInput) addMove(check *Check, render *fleet.Render, pinText, digest string) {
	if chart := render.Chart; chart.Pin == c.pin {
		check.From = RunningArchive(chart, render.Release)
		check.To = listedArchive(chart, chart.Format.Apply(pinText), digest)
	}
	for _, m := range render.Dependencies {
		if m.Pin == c.pin && m != render.Chart {
			check.moveDependency(m, pinText)
		}
	}
	if len(c.pin.Spec.GetAlsoSets()) > 0 {
		check.Moves[c.pin.Spec.GetToken()] = strings.TrimPrefix(pinText, "v")
	}
}

// moveDependency makes a check render another dependency of its umbrella chart at another version.
func (c *Check) moveDependency(m *fleet.Member, pinText string) {
	request := freshArchive(m, pinText, "")
	if m.Index != nil {
		request = cmp.Or(listedArchive(m, m.Format.Apply(pinText), ""), request)
	}
	if c.Dependencies == nil {
		c.Dependencies = map[string]*pawlv1.ArchiveRequest{}
	}
	c.Dependencies[m.DependencyKey] = request
}

func (c chartInput) lookUp(m *fleet.Member, version *candidate.Version) Check {
	return Check{To: freshArchive(m, c.pin.Kind.PinText(version), version.Digest()), IsLookUp: true}
}

func (chartInput) isFetchedByRender() bool { return true }

type imageInput struct{ pin *fleet.Pin }

func (i imageInput) addMove(check *Check, render *fleet.Render, pinText, digest string) {
	spec := i.pin.Spec
	digestSuffix := ""
	if digest != "" {
		digestSuffix = "@" + digest
	}
	if spec.GetDigest() == nil {
		check.Moves[spec.GetToken()] = pinText + digestSuffix
	} else {
		check.Moves[spec.GetToken()] = pinText
		check.Moves[spec.GetDigestToken()] = candidate.DigestText(spec, digest)
	}
	for _, span := range []*pawlv1.Span{spec.GetVersion(), spec.GetDigest()} {
		check.RaisesVersion = check.RaisesVersion || span.GetDependency().GetRaisesVersion()
	}
	for _, m := range render.Images {
		if m.Pin == i.pin {
			check.Images = append(check.Images, &pawlv1.IntendedImage{
				PinId:     spec.GetId(),
				Reference: m.Subject + ":" + m.Index.Published(m.Format.Apply(pinText)) + digestSuffix,
				Keys:      m.Image.GetKeys(),
			})
		}
	}
}

// lookUp goes by the digest if git has one, because that is what the cluster would pull.
func (imageInput) lookUp(m *fleet.Member, version *candidate.Version) Check {
	tag := m.Index.Published(m.TextFor(version))
	return Check{To: source.ImageRequestIn(m.Source, cmp.Or(version.Digest(), tag))}
}

func (imageInput) isFetchedByRender() bool { return false }
