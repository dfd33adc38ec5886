package decide

import (
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// applyPolicy returns each candidate with what the policies of the pin and of its peers have against it.
func applyPolicy(in pinInput, candidates []*candidate.Version) ([]option, Dependencies) {
	var options []option
	var depends Dependencies
	// Most candidates are out of range, and only the newest of those is worth a reason.
	hasReason := false
	for _, version := range candidates {
		if hasReason && isOutOfRange(in.pin, version) {
			continue
		}
		o := newOption(in, version)
		for _, entry := range o.byPin {
			depends.ReadsPullRequests = depends.ReadsPullRequests || entry.readsPullRequests
		}
		cause := o.objection().cause
		hasReason = hasReason || (cause >= outOfRange && cause <= skipped)
		options = append(options, o)
	}
	return options, depends
}

// isOutOfRange is a quick test of the primary member's policy. It may miss a version that another member does not
// allow.
func isOutOfRange(pin *fleet.Pin, version *candidate.Version) bool {
	primary := pin.Primary()
	if !primary.IsManaged {
		return false
	}
	setting := primary.Setting(pin.Kind.SizeOf(version), primary.PolicyKey)
	return setting.Text == "" || !pin.Kind.Admits(setting, primary.Version, primary.TextFor(version), version)
}

// checkPolicy returns what one pin's policy, or a declined pull request, has against one of the pin's candidates.
func checkPolicy(pin *fleet.Pin, filter routeFilter, version *candidate.Version) pinObjection {
	entry := pinObjection{pin: pin, version: version, objection: objectToWriting(pin, version)}
	for _, m := range pin.Members {
		entry.objection = moreBasic(entry.objection, objectForMember(m, version))
	}
	for _, image := range pin.ImagesAtVersion {
		entry.objection = moreBasic(entry.objection, objectForImageAtVersion(pin, image, version))
	}
	mayGoByPullRequest := filter.takesSmallerSteps || pin.RouteOf(version) != fleet.ByCommit
	if entry.objection.isNone() && mayGoByPullRequest {
		entry.readsPullRequests = true
		entry.objection = objectToDeclined(pin, version, filter.route)
	}
	if !entry.objection.isNone() {
		return entry
	}
	if why := pin.Step.WhyTooFar(version); why != "" {
		entry.objection = objection{cause: laterStep, reason: why}
	}
	return entry
}

// objectToWriting objects to a version that the pin's field cannot hold.
func objectToWriting(pin *fleet.Pin, version *candidate.Version) objection {
	format := pin.Primary().Format
	switch name := pin.Kind.PinText(version); {
	case format.Apply(name) != version.Text:
		return notForAll.because("%s cannot be written: %s", version.Text, format.DescribeAffixes())
	case strings.HasPrefix(name, "_"):
		return notForAll.because(
			"%s cannot be written: Pawl writes only versions that start with a letter or a digit", name)
	case pin.Spec.GetField() == pawlv1.PinField_PIN_FIELD_MIXED && strings.Contains(name, "+"):
		return notForAll.because(
			"%s cannot be written: the pin is also used as a tag, and a tag cannot contain +", name)
	case pin.Spec.GetUnquotable() && !yamldoc.StaysString(name):
		return undeliverable.because("%s cannot be written: it would become a number, and quotes would not help here; "+
			"write it by hand where it can be quoted", name)
	}
	return objection{}
}

func objectForMember(m *fleet.Member, version *candidate.Version) objection {
	if o := objectToRange(m, version); !o.isNone() {
		return o
	}
	kind := m.Pin.Kind
	name := kind.PinText(version)
	memberText := m.Format.Apply(name)
	settings := m.PolicyFor(kind.SizeOf(version)).Settings
	if m.Index.Find(memberText) == nil {
		return notForAll.because("%s is not published for %s, which this pin also feeds", name, m.Subject)
	}
	if skip := settings[policy.KeySkip]; skip.Skip.Has(memberText, version.Number) {
		return skipped.because("%s is skipped (%s)", name, skip.Origin)
	}
	if hold := settings[policy.KeyHold]; hold.Text != "" {
		return onHold.because("%s is held: %s", name, fleet.DescribeHold(hold))
	}
	if why := whyUndeliverable(m, settings[policy.KeyDelivery]); why != "" {
		return undeliverable.because("%s is allowed, but %s", name, why)
	}
	return objection{}
}

// objectToRange objects to a version that a member's range or pattern does not admit.
func objectToRange(m *fleet.Member, version *candidate.Version) objection {
	kind := m.Pin.Kind
	name := kind.PinText(version)
	setting := m.Setting(kind.SizeOf(version), m.PolicyKey)
	switch {
	case !m.IsManaged && m.Follows:
		return objection{}
	case !m.IsManaged:
		return notForAll.because("%s is not taken: this pin also feeds %s, which has no policy", name, m)
	case setting.Text == "":
		return outOfRange.because("no policy covers a step as large as %s", name)
	case kind.Admits(setting, m.Version, m.Format.Apply(name), version):
		return objection{}
	case version.Number != nil && version.Number.Prerelease() != "":
		return preRelease.because("%s is a pre-release that policy %s does not ask for", name, setting.Text)
	case len(m.Pin.Members) > 1 && strings.Contains(m.Pin.DescribePolicy(policy.Sizes...), " and "):
		return outOfRange.because("%s is outside policy %s of %s", name, setting.Text, m)
	}
	return outOfRange.because("%s is outside policy %s", name, setting.Text)
}

// whyUndeliverable completes "it is allowed, but ...", or returns "".
func whyUndeliverable(m *fleet.Member, delivery policy.Setting) string {
	asksForPatch := delivery.Text == policy.DeliveryCluster
	switch {
	case asksForPatch && !m.Pin.IsDirect():
		return fmt.Sprintf("delivery: cluster (%s) is for releases that are not in git, and the next sync "+
			"would revert a patch to this one, which is at %s", delivery.Origin, m.Pin.Where())
	case !asksForPatch && m.Pin.IsDirect():
		return fmt.Sprintf("%s is not in git, and lacks delivery: cluster for this update", m)
	}
	return ""
}

// objectForImageAtVersion is the objection of an image whose tag is the chart's version.
func objectForImageAtVersion(pin *fleet.Pin, image *fleet.Member, version *candidate.Version) objection {
	if image.Index == nil {
		return objection{}
	}
	name := pin.Kind.PinText(version)
	next := strings.Replace(image.Version, strings.TrimPrefix(pin.Current(), "v"), strings.TrimPrefix(name, "v"), 1)
	setting := image.Setting(pin.Kind.SizeOf(version), policy.KeyImages)
	switch {
	case image.Index.Find(next) == nil:
		return notForAll.because("%s is not published for the image %s, whose tag is this version too",
			name, image.Subject)
	case setting.Text == "" || !setting.Image.Admits(image.Version, next):
		return notForAll.because("%s is outside the policy of the image %s, whose tag is this version too",
			name, image.Subject)
	}
	return objection{}
}
