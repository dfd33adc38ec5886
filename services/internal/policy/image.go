package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// Order is how the tags that match a pattern are ranked.
type Order string

// The values of KeyImageOrder. Newest ranks by build time, and the others by the text of the tag.
const (
	Newest       Order = "newest"
	Numerical    Order = "numerical"
	Alphabetical Order = "alphabetical"
	Semver       Order = "semver"
)

// rangeOrder is the order under a policy that is not a pattern. Tags are then ranked as versions.
const rangeOrder Order = ""

// Image is the policy of an image. It is a range, a pattern for tags, or "digest".
type Image struct {
	// Range is set if the policy is neither a pattern nor "digest".
	Range Range
	// FollowsDigest is true for the policy "digest", under which the tag stays and its digest is updated.
	FollowsDigest bool

	// text is the policy as it was written.
	text string
	// pattern is the compiled glob or regular expression, or nil.
	pattern *regexp.Regexp
}

// everyTag is the policy that matches every tag except latest.
const everyTag = "glob:*"

// sortKeyGroup is the name of the regular expression group that selects the part of a tag to rank.
const sortKeyGroup = "key"

// imagePolicyWords are the policies that are a single word.
var imagePolicyWords = []string{"patch", "minor", "major", "digest", "off"}

// ParseImage parses an image policy.
func ParseImage(s string) (Image, error) {
	image := Image{text: strings.TrimSpace(s)}
	prefix, rest, _ := strings.Cut(image.text, ":")
	var err error
	switch {
	case image.text == "digest":
		image.FollowsDigest = true
	case prefix == "glob":
		image.pattern, err = compileGlob(rest)
	case prefix == "regex" || prefix == "regexp":
		image.pattern, err = compileRegex(rest)
	default:
		image.Range, err = ParseRange(image.text)
		if err != nil {
			err = fmt.Errorf("%q is not a valid policy; %s", image.text, hintForImagePolicy(image.text))
		}
	}
	return image, err
}

// hasPatternPrefix reports whether a value starts like a glob or a regular expression policy.
func hasPatternPrefix(value string) bool {
	return strings.HasPrefix(value, "glob:") || strings.HasPrefix(value, "regex")
}

func hintForImagePolicy(invalid string) string {
	prefix, rest, hasPrefix := strings.Cut(invalid, ":")
	closestPrefix := text.Closest(prefix, []string{"glob", "regex", "semver"})
	if hasPrefix && closestPrefix != "" && closestPrefix != prefix {
		return fmt.Sprintf("did you mean %q?", closestPrefix+":"+rest)
	}
	if closest := text.Closest(invalid, imagePolicyWords); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if strings.Contains(invalid, "*") && !hasPrefix {
		return fmt.Sprintf("did you mean %q?", "glob:"+invalid)
	}
	return `use a range such as "~1.4", patch, minor, major, glob:PATTERN, regex:PATTERN or digest`
}

var (
	// validTagGlob allows the characters of a tag, the wildcards * and ?, and character classes.
	validTagGlob = regexp.MustCompile(`^([\w.*?-]|\[[!^]?[\w.-]+\])+$`)
	globToRegex  = strings.NewReplacer(".", `\.`, "*", ".*", "?", ".", "[!", "[^")
)

func compileGlob(glob string) (*regexp.Regexp, error) {
	if !validTagGlob.MatchString(glob) {
		return nil, fmt.Errorf("%q is not a valid glob for tags; a glob may use *, ? and [a-z], "+
			"so use regex:PATTERN for anything more", glob)
	}
	return compileRegex("^" + globToRegex.Replace(glob) + "$")
}

func compileRegex(expression string) (*regexp.Regexp, error) {
	if expression == "" {
		return nil, errors.New(`"regex:" must be followed by a regular expression`)
	}
	pattern, err := regexp.Compile(expression)
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("%q is not a valid regular expression: %s", expression, syntaxErr.Code)
	}
	return pattern, err
}

// IsPattern reports whether the policy is a glob or a regular expression.
func (p Image) IsPattern() bool { return p.pattern != nil }

// HasKey reports whether the policy is a regular expression with a group named key.
func (p Image) HasKey() bool {
	return p.pattern != nil && slices.Contains(p.pattern.SubexpNames(), sortKeyGroup)
}

// Matches reports whether a tag matches the policy, which must be a pattern. The tag latest matches only glob:latest.
func (p Image) Matches(tag string) bool {
	if tag == "latest" {
		return p.text == "glob:latest"
	}
	return p.pattern.MatchString(tag)
}

// sortKey returns the part of a tag that is ranked: the group named key, or the whole tag if there is no such group.
func (p Image) sortKey(tag string) string {
	if !p.HasKey() {
		return tag
	}
	if groups := p.pattern.FindStringSubmatch(tag); groups != nil {
		return groups[p.pattern.SubexpIndex(sortKeyGroup)]
	}
	return ""
}

// OrderOf returns how tags are ranked under the settings. It returns "" unless the image policy is a pattern.
func OrderOf(settings Settings) Order {
	if !settings[KeyImages].Image.IsPattern() {
		return rangeOrder
	}
	return cmp.Or(Order(settings[KeyImageOrder].Text), Newest)
}

// Admits reports whether the policy allows candidate to replace current. It does not check the rank or the variant of
// the candidate. Only an explicit range lets the count of numbers change, as from 1.7 to 1.7.19.
func (p Image) Admits(current, candidate string) bool {
	switch {
	case p.FollowsDigest:
		return current == candidate
	case p.IsPattern():
		return p.Matches(candidate)
	}
	from := imagetag.Parse(current)
	to := imagetag.Parse(candidate)
	if from == nil || to == nil {
		return false
	}
	if to.Parts() != from.Parts() && !p.Range.IsExplicit() {
		return false
	}
	second := SizeOfSecondSteps(from, to)
	return p.Range.Allows(from.Number, to.Number) && (second == Patch || second <= p.Range.largestStep(from.Number))
}

// SizeOfSecondSteps returns the size of the largest step that a second version makes between two tags, as 0.4.2 does
// in 16.4-0.4.2. It returns Patch if the tags have no second version.
func SizeOfSecondSteps(from, to *imagetag.Version) Size {
	size := Patch
	for _, step := range from.SecondSteps(to) {
		size = max(size, SizeOf(step.From, step.To))
	}
	return size
}
