// Package imagepolicy translates an ImagePolicy of Flux's image automation into Pawl's settings.
package imagepolicy

import (
	"regexp"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Kind is the kind of an ImagePolicy.
const Kind gitops.Kind = "ImagePolicy.image.toolkit.fluxcd.io"

// everyVersion is the range that leaves the choice of tags to a filter alone.
const everyVersion = ">=0.0.0-0"

func unusable(obstacle string) *pawlv1.MarkedPolicy {
	return &pawlv1.MarkedPolicy{Obstacle: obstacle}
}

// ForChart returns the policy that an ImagePolicy gives to a chart's version, without a name or a location.
func ForChart(o *gitops.Object) *pawlv1.MarkedPolicy {
	marked := ForImage(o)
	if _, err := policy.ParseRange(marked.GetPolicy()); marked.GetObstacle() == "" && err != nil {
		return unusable("selects by a pattern, and a chart's policy must be a range")
	}
	return marked
}

// ForImage returns the policy that an ImagePolicy gives to an image's tag, without a name or a location.
func ForImage(o *gitops.Object) *pawlv1.MarkedPolicy {
	spec := o.Spec()
	pattern := spec.Text("filterTags", "pattern")
	extract := spec.Text("filterTags", "extract")
	versions := strings.TrimSpace(spec.Text("policy", "semver", "range"))
	switch {
	case spec.IsTrue("suspend"):
		return unusable("is suspended")
	case o.Uncertainty != nil || gitops.IsUnknown(spec.Get("filterTags", "pattern")):
		return unusable("depends on something that git does not have")
	case spec.Text("digestReflectionPolicy") == "Always" && oneTag.MatchString(pattern):
		return &pawlv1.MarkedPolicy{Policy: "digest"}
	case versions != "" && pattern == "":
		return forRange(versions)
	case versions == everyVersion:
		return forPattern(pattern, extract, policy.Semver)
	case versions != "":
		return unusable("has both filterTags and a range, and a policy can have only one of them")
	}
	for _, order := range []policy.Order{policy.Numerical, policy.Alphabetical} {
		if spec.Get("policy", string(order)) == nil {
			continue
		}
		if direction := spec.Text("policy", string(order), "order"); direction != "" && direction != "asc" {
			return unusable("takes the lowest tag, and Pawl takes only higher tags")
		}
		return forPattern(pattern, extract, order)
	}
	return unusable("has no semver, numerical or alphabetical policy")
}

// oneTag matches a filter that admits a single tag, such as ^latest$.
var oneTag = regexp.MustCompile(`^\^([\w-]|\\\.)+\$$`)

func forRange(versions string) *pawlv1.MarkedPolicy {
	if parsed, err := policy.ParseRange(versions); err != nil || !parsed.IsExplicit() {
		return unusable("has a range that is not valid")
	}
	return &pawlv1.MarkedPolicy{Policy: versions}
}

func forPattern(pattern, extract string, order policy.Order) *pawlv1.MarkedPolicy {
	if pattern == "" {
		return &pawlv1.MarkedPolicy{Policy: "regex:.*", Order: string(order)}
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return unusable("has a pattern that is not valid")
	}
	if extract == "" && compiled.SubexpIndex("key") >= 0 {
		return unusable("has a group named key that it does not extract")
	}
	if extract != "" {
		pattern = nameGroupKey(compiled, extractedGroup(compiled, extract))
	}
	if pattern == "" {
		return unusable("extracts something other than one group of its pattern")
	}
	return &pawlv1.MarkedPolicy{Policy: "regex:" + pattern, Order: string(order)}
}

var groupReference = regexp.MustCompile(`^\$(?:(\w+)|\{(\w+)\})$`)

// extractedGroup returns the number of the one group that extract consists of, or -1.
func extractedGroup(pattern *regexp.Regexp, extract string) int {
	groups := groupReference.FindStringSubmatch(extract)
	if groups == nil {
		return -1
	}
	name := groups[1] + groups[2]
	if number, err := strconv.Atoi(name); err == nil {
		return number
	}
	return pattern.SubexpIndex(name)
}

var groupStart = regexp.MustCompile(`\((\?P?<\w+>)?`)

// nameGroupKey returns the pattern with one group named key, as Pawl ranks by that group. It returns "" if it cannot.
func nameGroupKey(pattern *regexp.Regexp, group int) string {
	if group < 1 {
		return ""
	}
	if pattern.SubexpIndex("key") == group {
		return pattern.String()
	}
	// A bracket may be escaped or in a class, so the compiler is asked which bracket starts the group.
	written := pattern.String()
	for _, at := range groupStart.FindAllStringIndex(written, -1) {
		renamed := written[:at[0]] + "(?P<key>" + written[at[1]:]
		compiled, err := regexp.Compile(renamed)
		if err == nil && compiled.NumSubexp() == pattern.NumSubexp() && compiled.SubexpIndex("key") == group {
			return renamed
		}
	}
	return ""
}
