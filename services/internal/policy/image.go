package policy

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// Order is how the tags that fit a pattern are ranked.
type Order string

// The orders.
const (
	Newest       Order = "newest"
	Numerical    Order = "numerical"
	Alphabetical Order = "alphabetical"
	Semver       Order = "semver"
)

// Image is an image's policy: a range, a pattern, or following a fixed tag's digest.
type Image struct {
	// Range counts if there is no pattern, and FollowsDigest is false.
	Range         Range
	FollowsDigest bool

	text    string
	pattern *regexp.Regexp
}

// everyTag is what Flux v1's automated means by itself.
const everyTag = "glob:*"

var policyWords = []string{"patch", "minor", "major", "digest", "off"}

// ParseImage reads an image policy.
func ParseImage(s string) (Image, error) {
	p := Image{text: strings.TrimSpace(s)}
	var err error
	switch kind, rest, _ := strings.Cut(p.text, ":"); {
	case p.text == "digest":
		p.FollowsDigest = true
	case kind == "glob":
		p.pattern, err = compileGlob(rest)
	case kind == "regex" || kind == "regexp":
		p.pattern, err = compileRegex(rest)
	default:
		p.Range, err = ParseRange(p.text)
		if err != nil {
			err = fmt.Errorf("%q is not a valid policy; %s", p.text, hintFor(p.text))
		}
	}
	return p, err
}

func hintFor(written string) string {
	kind, rest, hasKind := strings.Cut(written, ":")
	if closest := text.Closest(kind, []string{"glob", "regex", "semver"}); hasKind && closest != "" && closest != kind {
		return fmt.Sprintf("did you mean %q?", closest+":"+rest)
	}
	if closest := text.Closest(written, policyWords); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if strings.Contains(written, "*") && !hasKind {
		return fmt.Sprintf("did you mean %q?", "glob:"+written)
	}
	return `use a range such as "~1.4", patch, minor, major, glob:PATTERN, regex:PATTERN or digest`
}

var globText = regexp.MustCompile(`^([\w.*?-]|\[[!^]?[\w.-]+\])+$`)

func compileGlob(glob string) (*regexp.Regexp, error) {
	if !globText.MatchString(glob) {
		return nil, fmt.Errorf("%q is not a glob that a tag could fit; it takes *, ? and [a-z], and anything more takes regex:PATTERN", glob)
	}
	return compileRegex("^" + strings.NewReplacer(".", `\.`, "*", ".*", "?", ".", "[!", "[^").Replace(glob) + "$")
}

func compileRegex(expression string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(expression)
	if fault, isSyntax := errors.AsType[*syntax.Error](err); isSyntax {
		return nil, fmt.Errorf("%q is not a valid regular expression: %s", expression, fault.Code)
	}
	if err == nil && expression == "" {
		err = errors.New("regex: has no pattern behind it")
	}
	return pattern, err
}

// IsPattern reports whether the policy is a glob or a regular expression.
func (p Image) IsPattern() bool { return p.pattern != nil }

// HasKey reports whether its pattern has a group named key.
func (p Image) HasKey() bool {
	return p.pattern != nil && slices.Contains(p.pattern.SubexpNames(), "key")
}

// Fits reports whether a tag fits its pattern. As in Flux v1, latest fits only itself.
func (p Image) Fits(name string) bool {
	return p.pattern.MatchString(name) && (name != "latest" || p.text == "glob:latest")
}

// keyOf returns the part of a tag that is ordered.
func (p Image) keyOf(name string) string {
	if !p.HasKey() {
		return name
	}
	if found := p.pattern.FindStringSubmatch(name); found != nil {
		return found[p.pattern.SubexpIndex("key")]
	}
	return ""
}

// OrderOf returns how tags are ranked under some settings. It is "" unless the policy is a pattern.
func OrderOf(settings Settings) Order {
	switch order := Order(settings[KeyImageOrder].Text); {
	case !settings[KeyImages].Image.IsPattern():
		return ""
	case order == "":
		return Newest
	default:
		return order
	}
}

// Admits reports whether the policy lets one tag follow another, rank and shape apart. Only
// a range that the user has written makes a short tag an exact one.
func (p Image) Admits(current, candidate string) bool {
	switch {
	case p.FollowsDigest:
		return current == candidate
	case p.IsPattern():
		return p.Fits(candidate)
	}
	from := imagetag.Parse(current)
	to := imagetag.Parse(candidate)
	return from != nil && to != nil && (to.Parts() == from.Parts() || p.Range.IsWritten()) && p.Range.Allows(from.Number, to.Number)
}
