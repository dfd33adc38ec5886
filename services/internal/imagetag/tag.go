// Package imagetag parses image tags. It says which tags are versions, what shape they have, and how they are ordered.
package imagetag

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var (
	validTag = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	// attachment matches the tags that cosign and the referrers API store beside an image.
	attachment = regexp.MustCompile(`^sha(256|512)-[0-9a-f]{32,}|\.(sig|att|sbom)$`)
)

// The forms of a version. Each has three groups: the prefix, the numbers and the suffix.
var (
	dateForm          = regexp.MustCompile(`^(v?)(\d{4}-\d\d-\d\d)($|[-_.].*)`)    // 2027-01-09
	leadingNumberForm = regexp.MustCompile(`^(v?)(\d+(?:\.\d+)*)(.*)$`)            // v1.2.3-alpine
	dottedForm        = regexp.MustCompile(`^(.*?[-_]v?|\D*)(\d+(?:\.\d+)+)(.*)$`) // ubuntu-24.04
	counterForm       = regexp.MustCompile(`^(\D+)(\d+)(.*)$`)                     // main-17

	// versionForms lists the forms in the order in which they are tried.
	versionForms = []*regexp.Regexp{dateForm, leadingNumberForm, dottedForm, counterForm}
)

var (
	// preRelease matches a suffix that starts with a pre-release. Groups 1 and 2 are the name and the number of a form
	// such as -rc.1. Groups 3 and 4 are those of a form such as b1, which must have a number. Group 5 is the rest.
	preRelease = regexp.MustCompile(
		`(?i)^(?:[-._]?(alpha|beta|rc|preview|pre)[-.]?(\d*)|(a|b|[-.]dev\.?)(\d+))($|[-_.].*)`)
	// revision matches the number of a rebuild, such as -4, -r4 or -build.4.
	revision = regexp.MustCompile(`^[-_](\d+)\b|[-_](?:r|ls|rev|build\.?)(\d+)\b`)
	// hexWord matches a word that may be a commit hash, with the separator before it.
	hexWord = regexp.MustCompile(`(^|[-_.]g?)[0-9a-f]{7,}\b`)
	// timestamp matches YYYYMMDD with an optional time of day, or a Unix time in seconds.
	timestamp = regexp.MustCompile(`^20\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$|^[12]\d{9}$`)
	// numberOrHash matches the words of a tag that change from build to build.
	numberOrHash = regexp.MustCompile(`[[:alnum:]]*\d[[:alnum:]]*|\b[a-f]{7,}\b`)
	digits       = regexp.MustCompile(`\d+`)
)

// IsValid reports whether a registry would accept a tag.
func IsValid(tag string) bool { return validTag.MatchString(tag) }

// IsAttachment reports whether a tag names a signature, an attestation or an SBOM, rather than an image.
func IsAttachment(tag string) bool { return attachment.MatchString(tag) }

// Outline returns a tag with each number and hash replaced by #. The tag need not be a version.
func Outline(tag string) string { return numberOrHash.ReplaceAllString(tag, "#") }

// Parse parses a tag as a version. It returns nil if the tag is not a version.
func Parse(tag string) *Version {
	prefix, numbersText, suffix, ok := splitAtNumbers(tag)
	if !ok || IsAttachment(tag) {
		return nil
	}
	numbers, ok := parseNumbers(numbersText)
	if !ok {
		return nil
	}
	if len(numbers) == 1 && isInsideHash(tag, len(prefix)) {
		return nil
	}
	preReleaseName, suffix := cutPreRelease(suffix)
	variant, revisions := parseVariant(suffix)
	var firstThree [3]uint64
	copy(firstThree[:], numbers)
	return &Version{
		Number:    semver.New(firstThree[0], firstThree[1], firstThree[2], preReleaseName, ""),
		prefix:    prefix,
		numbers:   numbers,
		isDate:    dateForm.MatchString(tag),
		revisions: revisions,
		variant:   variant,
	}
}

// splitAtNumbers splits a tag by the first form of version that it matches.
func splitAtNumbers(tag string) (prefix, numbers, suffix string, ok bool) {
	for _, form := range versionForms {
		if groups := form.FindStringSubmatch(tag); groups != nil {
			return groups[1], groups[2], groups[3], true
		}
	}
	return "", "", "", false
}

// parseNumbers returns the numbers in text. It reports false if a number is too large.
func parseNumbers(text string) ([]uint64, bool) {
	var numbers []uint64
	for _, part := range digits.FindAllString(text, -1) {
		number, err := strconv.ParseUint(part, 10, 63)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, number)
	}
	return numbers, true
}

// isInsideHash reports whether an offset in a tag lies in a commit hash: a long hexadecimal word with a letter in it.
func isInsideHash(tag string, offset int) bool {
	return slices.ContainsFunc(hexWord.FindAllStringIndex(tag, -1), func(bounds []int) bool {
		start := bounds[0]
		end := bounds[1]
		return start <= offset && offset < end && strings.ContainsAny(tag[start:end], "abcdef")
	})
}

// cutPreRelease removes a pre-release from the start of a suffix, and returns it in a form such as "rc.1".
// The pre-release is "" if the suffix has none.
func cutPreRelease(suffix string) (name, rest string) {
	groups := preRelease.FindStringSubmatch(suffix)
	if groups == nil {
		return "", suffix
	}
	// Only one of the expression's two alternatives has matched, so the groups of the other are empty.
	word := strings.ToLower(groups[1] + strings.Trim(groups[3], "-."))
	number, _ := strconv.ParseUint(groups[2]+groups[4], 10, 63)
	return word + "." + strconv.FormatUint(number, 10), groups[5]
}

// parseVariant replaces the hashes and the revision numbers in a suffix with placeholders, and returns the revisions.
func parseVariant(suffix string) (variant string, revisions []uint64) {
	withoutHashes := hexWord.ReplaceAllStringFunc(suffix, func(word string) string {
		// A long run of digits may be a timestamp rather than a hash. A timestamp orders rebuilds, like a revision.
		afterSeparator := word[1:]
		if number, err := strconv.ParseUint(afterSeparator, 10, 63); err == nil && isTimestamp(afterSeparator) {
			revisions = append(revisions, number)
		}
		return "-HASH"
	})
	variant = revision.ReplaceAllStringFunc(withoutHashes, func(word string) string {
		number, _ := strconv.ParseUint(digits.FindString(word), 10, 63)
		revisions = append(revisions, number)
		return maskNumbers(word)
	})
	return variant, revisions
}

func maskNumbers(text string) string { return digits.ReplaceAllString(text, "N") }

func isTimestamp(word string) bool { return timestamp.MatchString(word) }
