// Package imagetag reads images' tags: which are versions, of what shape, and in what order.
package imagetag

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var (
	valid = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	// attachment matches what cosign and the referrers API store beside an image.
	attachment = regexp.MustCompile(`^sha(256|512)-[0-9a-f]{32,}|\.(sig|att|sbom)$`)

	date    = regexp.MustCompile(`^(v?)(\d{4}-\d\d-\d\d)($|[-_.].*)`)
	leading = regexp.MustCompile(`^(v?)(\d+(?:\.\d+)*)(.*)$`)
	dotted  = regexp.MustCompile(`^(.*?[-_]v?|\D*)(\d+(?:\.\d+)+)(.*)$`)
	counted = regexp.MustCompile(`^(\D+)(\d+)(.*)$`)

	preRelease = regexp.MustCompile(`(?i)^(?:[-._]?(alpha|beta|rc|preview|pre)[-.]?(\d*)|(a|b|[-.]dev\.?)(\d+))($|[-_.].*)`)
	revision   = regexp.MustCompile(`^[-_](\d+)\b|[-_](?:r|ls|rev|build\.?)(\d+)\b`)
	hexWord    = regexp.MustCompile(`(^|[-_.]g?)[0-9a-f]{7,}\b`)
	digits     = regexp.MustCompile(`\d+`)
)

// IsValid reports whether a registry would take text as a tag.
func IsValid(text string) bool { return valid.MatchString(text) }

// IsAttachment reports whether a tag names a signature or the like, rather than an image.
func IsAttachment(text string) bool { return attachment.MatchString(text) }

// Version is a tag that is one, such as v1.2.3, 5.3.0-rc.1-alpine, ubuntu-24.04 or 2027-01-09.
type Version struct {
	prefix  string
	numbers []uint64
	isDate  bool
	// Number has its first three numbers, and any pre-release.
	Number *semver.Version
	// revisions count rebuilds, as in -r4.
	revisions []uint64
	// variant is the rest, with revisions and commit hashes blanked.
	variant string
}

// Parse returns nil for a tag that is no version.
func Parse(text string) *Version {
	v := &Version{isDate: date.MatchString(text)}
	var found []string
	for _, form := range []*regexp.Regexp{date, leading, dotted, counted} {
		found = form.FindStringSubmatch(text)
		if found != nil {
			break
		}
	}
	if found == nil || IsAttachment(text) {
		return nil
	}
	for _, part := range digits.FindAllString(found[2], -1) {
		number, err := strconv.ParseUint(part, 10, 63)
		if err != nil {
			return nil
		}
		v.numbers = append(v.numbers, number)
	}
	if len(v.numbers) == 1 && isInHash(text, len(found[1])) {
		return nil
	}
	pre := ""
	rest := found[3]
	if named := preRelease.FindStringSubmatch(rest); named != nil {
		count, _ := strconv.ParseUint(named[2]+named[4], 10, 63)
		pre = strings.ToLower(named[1]+strings.Trim(named[3], "-.")) + "." + strconv.FormatUint(count, 10)
		rest = named[5]
	}
	padded := append(slices.Clone(v.numbers), 0, 0)
	v.prefix = found[1]
	v.Number = semver.New(padded[0], padded[1], padded[2], pre, "")
	v.readVariant(rest)
	return v
}

// isInHash reports whether an offset is in a word that only a commit hash would spell.
func isInHash(text string, offset int) bool {
	return slices.ContainsFunc(hexWord.FindAllStringIndex(text, -1), func(word []int) bool {
		return word[0] <= offset && offset < word[1] && strings.ContainsAny(text[word[0]:word[1]], "abcdef")
	})
}

func (v *Version) readVariant(rest string) {
	// A long run of digits may be a hash or a time. As a time it also orders rebuilds.
	rest = hexWord.ReplaceAllStringFunc(rest, func(word string) string {
		if number, err := strconv.ParseUint(word[1:], 10, 63); err == nil && isTime(word[1:]) {
			v.revisions = append(v.revisions, number)
		}
		return "-HASH"
	})
	v.variant = revision.ReplaceAllStringFunc(rest, func(word string) string {
		number, _ := strconv.ParseUint(digits.FindString(word), 10, 63)
		v.revisions = append(v.revisions, number)
		return digits.ReplaceAllString(word, "N")
	})
}

var timeDigits = regexp.MustCompile(`^20\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$|^[12]\d{9}$`)

func isTime(word string) bool { return timeDigits.MatchString(word) }

// Parts counts its numbers: 3 for 1.2.3-rc.1.
func (v *Version) Parts() int { return len(v.numbers) }

// Major is its first number.
func (v *Version) Major() uint64 { return v.numbers[0] }

// IsPreRelease reports whether it is an alpha, a beta or a release candidate.
func (v *Version) IsPreRelease() bool { return v.Number.Prerelease() != "" }

// Compare orders two versions. Numbers that one lacks count as 0.
func (v *Version) Compare(other *Version) int {
	beyondThree := func(v *Version) []uint64 { return v.numbers[min(3, len(v.numbers)):] }
	release := func(v *Version) []uint64 { return []uint64{v.Number.Major(), v.Number.Minor(), v.Number.Patch()} }
	return cmp.Or(slices.Compare(release(v), release(other)), slices.Compare(beyondThree(v), beyondThree(other)),
		v.Number.Compare(other.Number), slices.Compare(v.revisions, other.revisions))
}

// SameVariant reports whether two versions have the same text around their numbers.
func (v *Version) SameVariant(other *Version) bool {
	return v.prefix == other.prefix && v.isDate == other.isDate && v.variant == other.variant
}

// SimilarVariant is SameVariant, but takes -alpine3.18 for -alpine3.19.
func (v *Version) SimilarVariant(other *Version) bool {
	return v.prefix == other.prefix && v.isDate == other.isDate && digits.ReplaceAllString(v.variant, "N") == digits.ReplaceAllString(other.variant, "N")
}

// IsBelow reports whether it is a lower version of the same line, whatever the variants. A lone
// number that may be a commit hash is of no line.
func (v *Version) IsBelow(other *Version) bool {
	mayBeHash := func(v *Version) bool {
		return v.Parts() == 1 && v.Major() >= 1e5 && !isTime(strconv.FormatUint(v.Major(), 10))
	}
	return strings.TrimSuffix(v.prefix, "v") == strings.TrimSuffix(other.prefix, "v") && !mayBeHash(v) && !mayBeHash(other) && v.Compare(other) < 0
}

// HasDate reports whether one of its later numbers is a date, as in 1.2.20270109.
func (v *Version) HasDate() bool {
	return slices.ContainsFunc(v.numbers[1:], func(n uint64) bool { return isTime(strconv.FormatUint(n, 10)) })
}

var varying = regexp.MustCompile(`[[:alnum:]]*\d[[:alnum:]]*|\b[a-f]{7,}\b`)

// Outline returns any tag with its numbers and hashes blanked.
func Outline(text string) string { return varying.ReplaceAllString(text, "#") }
