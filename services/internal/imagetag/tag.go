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
	dateForm          = regexp.MustCompile(`^(\D*)(\d{4}-\d\d-\d\d)($|[-_.T].*)`)  // RELEASE.2027-01-09
	leadingNumberForm = regexp.MustCompile(`^(v?)(\d+(?:\.\d+)*)(.*)$`)            // v1.2.3-alpine
	dottedForm        = regexp.MustCompile(`^(.*?[-_]v?|\D*)(\d+(?:\.\d+)+)(.*)$`) // ubuntu-24.04
	counterForm       = regexp.MustCompile(`^(\D+)(\d+)(.*)$`)                     // main-17

	// versionForms lists the forms in the order in which they are tried.
	versionForms = []*regexp.Regexp{dateForm, leadingNumberForm, dottedForm, counterForm}
)

var (
	architecture = regexp.MustCompile(`(?:^|[-_.])(?:` + architectures + `)`)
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
	form, prefix, numbersText, suffixText := splitAtNumbers(tag)
	if form == nil || IsAttachment(tag) {
		return nil
	}
	numbers, ok := parseNumbers(numbersText)
	if !ok {
		return nil
	}
	if len(numbers) == 1 && isInsideHash(tag, len(prefix)) {
		return nil
	}
	rest := parseSuffix(suffixText)
	return &Version{
		Number:  toSemver(numbers, preReleaseOf(rest)),
		prefix:  prefix,
		numbers: numbers,
		isDate:  form == dateForm,
		suffix:  rest,
	}
}

// splitAtNumbers splits a tag by the first form of version that it matches. The form is nil if there is none.
func splitAtNumbers(tag string) (form *regexp.Regexp, prefix, numbers, suffix string) {
	searched := tag
	if !leadingNumberForm.MatchString(tag) {
		// The digits in a name such as arm64 are not the version.
		searched = architecture.ReplaceAllStringFunc(tag, func(name string) string {
			return digit.ReplaceAllString(name, "x")
		})
	}
	for _, form := range versionForms {
		if bounds := form.FindStringSubmatchIndex(searched); bounds != nil {
			start := bounds[4]
			end := bounds[5]
			return form, tag[:start], tag[start:end], tag[end:]
		}
	}
	return nil, "", "", ""
}

// toSemver returns a version of the first three numbers. A missing number counts as 0.
func toSemver(numbers []uint64, preRelease string) *semver.Version {
	var firstThree [3]uint64
	copy(firstThree[:], numbers)
	return semver.New(firstThree[0], firstThree[1], firstThree[2], preRelease, "")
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

// preReleaseOf returns the pre-release in a suffix in a form such as "rc.1", or "" if the suffix has none.
func preReleaseOf(s suffix) string {
	found := s.partsOf(preReleasePart)
	if len(found) == 0 {
		return ""
	}
	text := found[0].name
	if len(found[0].numbers) == 0 {
		return text + ".0"
	}
	for _, number := range found[0].numbers {
		text += "." + strconv.FormatUint(number, 10)
	}
	return text
}

func maskNumbers(text string) string { return digits.ReplaceAllString(text, numberMark) }

func isTimestamp(word string) bool { return timestamp.MatchString(word) }
