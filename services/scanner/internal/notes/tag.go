package notes

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/source"
)

// tag is a release's tag, or a version, in its parts. "helm-chart-v1.2.3-rc.1" has the owner "helm-chart", the numbers
// 1, 2 and 3, and the suffix "-rc.1".
type tag struct {
	// owner says what is released. It is in lower case with "-" between its words, and empty for a bare version.
	owner string
	// start is the text in front of version, as it is written.
	start   string
	version string
	// numbers is empty if the tag has no dotted number. version is then the whole tag.
	numbers []uint64
	suffix  string
}

var (
	tagPattern        = regexp.MustCompile(`^((.*?[-_/@])??[vV]?)((\d+(?:\.\d+)+)(.*))$`)
	preReleasePattern = regexp.MustCompile(`(?i)^[-.]?(alpha|beta|rc|pre|preview|dev|snapshot|[abm]\d+$)([^a-z]|$)`)
	ownerSeparators   = strings.NewReplacer("_", "-", "/", "-", "@", "-")
)

func parseTag(written string) tag {
	match := tagPattern.FindStringSubmatch(written)
	if match == nil {
		return tag{version: written}
	}
	parsed := tag{owner: normalizeName(match[2]), start: match[1], version: match[3], suffix: match[5]}
	for part := range strings.SplitSeq(match[4], ".") {
		number, _ := strconv.ParseUint(part, 10, 64) // a number that is too large becomes the largest
		parsed.numbers = append(parsed.numbers, number)
	}
	return parsed
}

func normalizeName(name string) string {
	return strings.Trim(ownerSeparators.Replace(strings.ToLower(name)), "-")
}

func (t tag) isSameVersion(other tag) bool {
	return source.CanonicalVersion(t.version) == source.CanonicalVersion(other.version)
}

// isFinal reports whether the tag is a number with at most build metadata after it.
func (t tag) isFinal() bool {
	return len(t.numbers) > 0 && (t.suffix == "" || t.suffix[0] == '+')
}

// compareTo orders a final release against a version in git. Only the numbers that the version has count, so 1.25.3
// equals "1.25". A variant, as in "1.25-alpine", does not count either.
func (t tag) compareTo(bound tag) int {
	padded := make([]uint64, len(bound.numbers))
	copy(padded, t.numbers)
	order := slices.Compare(padded, bound.numbers)
	if order == 0 && preReleasePattern.MatchString(bound.suffix) {
		return 1
	}
	return order
}

// standsFor reports whether a release is the one that a version in git was built from.
func (t tag) standsFor(version tag) bool {
	return t.isSameVersion(version) || (t.isFinal() && len(version.numbers) > 0 && t.compareTo(version) == 0)
}

// newestFirst orders tags by their numbers, with a final release above the others of its number.
func newestFirst(a, b tag) int {
	rank := func(t tag) int {
		if t.isFinal() {
			return 1
		}
		return 0
	}
	return cmp.Or(slices.Compare(b.numbers, a.numbers), cmp.Compare(rank(b), rank(a)))
}

var chartWords = []string{"helm", "chart", "charts"}

// hasOnlyChartWords is true for "", "chart" and "helm-chart".
func hasOnlyChartWords(name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '-' })
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(chartWords, word) })
}

// namesChart reports whether a name is a chart's name with words such as "helm" or "chart" around it.
func namesChart(name, chart string) bool {
	before, after, hasChart := strings.Cut("-"+name+"-", "-"+chart+"-")
	return hasChart && name != chart && hasOnlyChartWords(before+"-"+after)
}

// isAboutCharts reports whether the name of a repository, or a tag's owner, says that it is for charts. An
// application's own name says nothing, even if it is "helm".
func isAboutCharts(name, subject string) bool {
	lastWord := name[strings.LastIndex(name, "-")+1:]
	isNamedSo := slices.Contains(chartWords, lastWord) || strings.HasPrefix(name, "helm-chart")
	return name != subject && (isNamedSo || namesChart(name, subject))
}
