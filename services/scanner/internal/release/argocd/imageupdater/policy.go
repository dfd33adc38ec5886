package imageupdater

import (
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func unusable(obstacle string) *pawlv1.MarkedPolicy { return &pawlv1.MarkedPolicy{Obstacle: obstacle} }

// policy returns the settings that mean the same as the entry, without a name or a location.
func (e entry) policy() *pawlv1.MarkedPolicy {
	strategy := strings.ToLower(e.strategy)
	isSemver := strategy == "" || strategy == "semver"
	// A word such as "latest" is no version, so ignoring it changes nothing for semver.
	mayMatchVersion := func(pattern string) bool { return strings.ContainsAny(pattern, "0123456789*?[") }
	switch {
	case e.owner.Uncertainty != nil || strings.Contains(e.constraint+e.allowTags+e.strategy, gitops.UnknownPrefix):
		return unusable("depends on something that git does not have")
	case strategy == "digest":
		return &pawlv1.MarkedPolicy{Policy: "digest"}
	case slices.ContainsFunc(e.ignoreTags, mayMatchVersion) || !isSemver && len(e.ignoreTags) > 0:
		return unusable("ignores some tags, which no policy can express")
	case isSemver:
		return e.semverPolicy()
	case strategy == "newest-build" || strategy == "latest":
		return e.patternPolicy(policy.Newest)
	case strategy == "alphabetical" || strategy == "name":
		return e.patternPolicy(policy.Alphabetical)
	default:
		return unusable("has an update strategy that Pawl does not know")
	}
}

func (e entry) allowsAnyTag() bool { return e.allowTags == "" || strings.EqualFold(e.allowTags, "any") }

func (e entry) semverPolicy() *pawlv1.MarkedPolicy {
	hasRange := e.constraint != "" && e.constraint != "*"
	switch {
	case hasRange && !e.allowsAnyTag():
		return unusable("has both allowed tags and a range, and a policy can have only one of them")
	case !e.allowsAnyTag():
		return e.patternPolicy(policy.Semver)
	case !hasRange:
		return &pawlv1.MarkedPolicy{Policy: policy.Major.String()}
	}
	if parsed, err := policy.ParseRange(e.constraint); err != nil || !parsed.IsExplicit() {
		return unusable("has a range that is not valid")
	}
	return &pawlv1.MarkedPolicy{Policy: e.constraint}
}

func (e entry) patternPolicy(order policy.Order) *pawlv1.MarkedPolicy {
	if e.allowsAnyTag() {
		return &pawlv1.MarkedPolicy{Policy: "regex:.*", Order: string(order)}
	}
	pattern, isPattern := strings.CutPrefix(e.allowTags, "regexp:")
	compiled, err := regexp.Compile(pattern)
	switch {
	case !isPattern || pattern == "" || err != nil:
		return unusable("has a pattern that is not valid")
	case compiled.SubexpIndex("key") >= 0:
		return unusable("has a group named key, by which Pawl would rank the tags")
	}
	return &pawlv1.MarkedPolicy{Policy: "regex:" + pattern, Order: string(order)}
}
