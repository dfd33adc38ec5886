package imagetag

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// partKind says what some numbers in a suffix mean. Where two suffixes have parts of different kinds in one place, the
// later kind ranks higher.
type partKind int

const (
	preReleasePart partKind = iota // -rc.1
	noPart                         // the end of the suffix
	counterPart                    // -r5, -k3s2, or a date
	secondVersion                  // -0.4.2, -alpine3.20
	fixPart                        // -security-01
)

// part is some numbers in a suffix that have an order.
type part struct {
	kind partKind
	// name is the word of a pre-release or of a fix.
	name    string
	numbers []uint64
}

// suffix is the parsed text after the numbers of a version.
type suffix struct {
	parts []part
	// variant is the text without pre-releases and fixes, and with a placeholder for each ordered number and hash.
	variant string
	// words is what names the variant: its words without their numbers, and a mark for each second version and hash.
	words string
	// hashes is the commit hashes, joined.
	hashes string
}

// The placeholders in a variant. A tag cannot have these characters.
const (
	numberMark    = "#"
	dateDigitMark = "@"
	hashMark      = "*"
)

// Pieces of the expressions below.
const (
	separators = "-_.+"
	endOfWord  = `(?:$|[-_.+])`
	timeOfDay  = `\d\d(?:[-.]?\d\d){1,2}Z?`
	// countingWords are the words after which a number counts builds. After any other word, as in jdk17 or pg16,
	// a single number names a variant.
	countingWords = `(?:[bpru]|ls|rev|revision|update|[a-z]*build)`
	architectures = `(?:amd|arm|aarch|ppc|mips|riscv|loong)v?\d+[a-z]*\d*|x86(?:_\d\d)?|x64|s390x|i[36]86`
)

// The forms of a word in a suffix. Group 1 is the text before the numbers, and group 2 is the numbers.
var (
	// The forms of a pre-release start with the separator.
	preReleaseWords = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^([-_.+]?(?:alpha|beta|rc|preview|pre))([-.]?\d+(?:\.\d+)*|)` + endOfWord),
		regexp.MustCompile(`^((?i:a|b|[-.]dev\.?)|[-.]M)(\d+)` + endOfWord),
	}
	architectureWord = regexp.MustCompile(`^(` + architectures + `)()` + endOfWord)
	dateWord         = regexp.MustCompile(`^([a-z]*)(T` + timeOfDay +
		`|20\d\d(?:[-.][01]\d[-.]|0[1-9]|1[0-2])[0-3]\d(?:T?` + timeOfDay + `)?)` + endOfWord)
	hashWord          = regexp.MustCompile(`^(g|git|)([0-9a-f]{7,})` + endOfWord)
	fixWord           = regexp.MustCompile(`^(security|hotfix|patch|post)([-.]?\d{1,3})` + endOfWord)
	secondVersionWord = regexp.MustCompile(`(?i)^([a-z]*|[a-z]+\d+[a-z]+)(\d+(?:\.\d+)+)`)
	numberWord        = regexp.MustCompile(`^()(\d+)` + endOfWord)
	counterWord       = regexp.MustCompile(`^(` + countingWords + `)(\d+)` + endOfWord)
	// namedCounterWord matches a number after a name that has a digit inside, as in k3s2 or jdk8u392.
	namedCounterWord = regexp.MustCompile(`^([a-z]+\d+[a-z])(\d+)` + endOfWord)
)

var (
	countingWord = regexp.MustCompile(`^` + countingWords + `$`)
	plainWord    = regexp.MustCompile(`^[[:alpha:]]+$`)
	longWord     = regexp.MustCompile(`[[:alpha:]]{2,}`)
	digit        = regexp.MustCompile(`\d`)
)

// word is a match of one of the forms of a word.
type word struct {
	label, numbersText string
	numbers            []uint64
	// rest is the text after the word.
	rest string
}

// matchWord matches a form at the start of a text. It reports false also if a number is too large.
func matchWord(form *regexp.Regexp, text string) (word, bool) {
	groups := form.FindStringSubmatch(text)
	if groups == nil {
		return word{}, false
	}
	numbers, ok := parseNumbers(groups[2])
	rest := text[len(groups[1])+len(groups[2]):]
	return word{label: groups[1], numbersText: groups[2], numbers: numbers, rest: rest}, ok
}

// suffixParser reads a suffix word by word.
type suffixParser struct {
	suffix
	// previous is the word before, if that word has only letters and names the variant.
	previous string
}

func parseSuffix(text string) suffix {
	var p suffixParser
	for text != "" {
		text = p.readWord(text)
	}
	return p.suffix
}

// readWord reads a separator, if there is one, and the word after it. It returns the rest of the text.
func (p *suffixParser) readWord(text string) string {
	previous := p.previous
	p.previous = ""
	for _, form := range preReleaseWords {
		if w, ok := matchWord(form, text); ok {
			name := strings.ToLower(strings.Trim(w.label, separators))
			p.parts = append(p.parts, part{kind: preReleasePart, name: name, numbers: w.numbers})
			return w.rest
		}
	}
	separator := ""
	if strings.Contains(separators, text[:1]) {
		separator = text[:1]
		text = text[1:]
	}
	if w, ok := matchWord(architectureWord, text); ok {
		p.addName(separator, w.label)
		return w.rest
	}
	if rest, ok := p.readDateOrHash(separator, text); ok {
		return rest
	}
	if rest, ok := p.readNumbers(previous, separator, text); ok {
		return rest
	}
	end := strings.IndexAny(text, separators)
	if end < 0 {
		end = len(text)
	}
	p.addName(separator, text[:end])
	p.previous = plainWord.FindString(text[:end])
	return text[end:]
}

func (p *suffixParser) readDateOrHash(separator, text string) (rest string, ok bool) {
	if w, isDate := matchWord(dateWord, text); isDate {
		p.addName(separator, w.label)
		p.variant += digit.ReplaceAllString(w.numbersText, dateDigitMark)
		p.parts = append(p.parts, part{kind: counterPart, numbers: w.numbers})
		return w.rest, true
	}
	// The digits in a hash may be too many for a number, so only the text is looked at.
	w, _ := matchWord(hashWord, text)
	if w.numbersText == "" {
		return "", false
	}
	p.variant += "-" + hashMark
	p.words += hashMark
	p.hashes += w.numbersText
	// A Unix time cannot be told from a hash that has no letter, so it has the shape of a hash and also an order.
	if isTimestamp(w.numbersText) {
		p.parts = append(p.parts, part{kind: counterPart, numbers: w.numbers})
	}
	return w.rest, true
}

// readNumbers reads a fix, a second version or a counter.
func (p *suffixParser) readNumbers(previous, separator, text string) (rest string, ok bool) {
	if w, isFix := matchWord(fixWord, text); isFix {
		p.parts = append(p.parts, part{kind: fixPart, name: w.label, numbers: w.numbers})
		return w.rest, true
	}
	if w, isVersion := matchWord(secondVersionWord, text); isVersion {
		p.addNumbers(secondVersion, separator, w)
		return w.rest, true
	}
	for _, form := range []*regexp.Regexp{counterWord, namedCounterWord} {
		if w, isCounter := matchWord(form, text); isCounter {
			p.addNumbers(counterPart, separator, w)
			return w.rest, true
		}
	}
	w, isNumber := matchWord(numberWord, text)
	switch {
	case !isNumber:
		return "", false
	case previous == "", separator == ".", countingWord.MatchString(previous): // -4, -gke.4, -build-4
		p.addNumbers(counterPart, separator, w)
	case counterWord.MatchString(strings.TrimLeft(w.rest, separators)): // -debian-12-r3
		p.addNumbers(secondVersion, separator, w)
	default: // -temurin-17
		return "", false
	}
	return w.rest, true
}

func (p *suffixParser) addName(separator, name string) {
	p.variant += separator + name
	p.words += strings.Join(longWord.FindAllString(name, -1), "")
}

func (p *suffixParser) addNumbers(kind partKind, separator string, w word) {
	p.parts = append(p.parts, part{kind: kind, numbers: w.numbers})
	p.variant += separator + w.label + maskNumbers(w.numbersText)
	if kind == secondVersion {
		p.words += w.label + numberMark
	}
}

// compare orders two suffixes by their parts, from left to right.
func (s suffix) compare(other suffix) int {
	for i := range max(len(s.parts), len(other.parts)) {
		a := s.partAt(i)
		b := other.partAt(i)
		order := cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), slices.Compare(a.numbers, b.numbers))
		if order != 0 {
			return order
		}
	}
	return 0
}

func (s suffix) partAt(i int) part {
	if i < len(s.parts) {
		return s.parts[i]
	}
	return part{kind: noPart}
}

func (s suffix) partsOf(kind partKind) []part {
	var found []part
	for _, p := range s.parts {
		if p.kind == kind {
			found = append(found, p)
		}
	}
	return found
}

// CompareBuilds orders the build metadata of two chart versions, such as up1.0.2 and up1.0.10, by the rule for a tag's
// suffix. Only equal texts have equal rank.
func CompareBuilds(a, b string) int {
	if a == b {
		return 0
	}
	return cmp.Or(parseSuffix(a).compare(parseSuffix(b)), compareNaturally(a, b))
}

// compareNaturally orders two texts by the numbers in them, and then by their characters.
func compareNaturally(a, b string) int {
	first, _ := parseNumbers(a) // a text with too large a number counts as having none
	second, _ := parseNumbers(b)
	return cmp.Or(slices.Compare(first, second), cmp.Compare(a, b))
}
