package outline

import (
	"regexp"
	"strconv"
	"strings"
)

const (
	// nodeSize is what each scalar counts towards maxSize, on top of its length.
	nodeSize = 64
	// maxSize is the size at which YAML inside strings is no longer read. Aliases at each level of nesting could
	// otherwise multiply a small file without limit.
	maxSize = 64 << 20
)

var (
	// plainWord matches a text without spaces, variables or other syntax that a build may interpret.
	plainWord = regexp.MustCompile(`^\w[\w.+-]*$`)
	// variableUse captures the name in ${NAME}, or in a form such as ${NAME:=default}.
	variableUse = regexp.MustCompile(`\$\{(\w+)[^}]*\}`)
)

// builder fills in the outline of one file.
type builder struct {
	outline *Outline
	// size counts the bytes of the scalars read so far, plus nodeSize for each scalar.
	size int
	// content is the file. lines is nil until it is needed.
	content []byte
	lines   []string
}

// textForm says whether the text of a version is known to reach the cluster as it is written.
type textForm int

const (
	exactText textForm = iota
	inexactText
)

// addTag adds a mention of an image's tag, and another for any digest after the tag.
func (b *builder) addTag(at position, subject Subject, text string, form textForm) {
	tag, digest, hasDigest := strings.Cut(text, "@")
	b.addVersion(at, subject, Images, tag, form)
	if hasDigest {
		b.addVersion(at.field("@"), subject, Images, digest, form)
	}
}

// addVersion adds a mention of a version, a tag or a digest.
func (b *builder) addVersion(at position, subject Subject, scope Scope, text string, form textForm) {
	value := Value(text)
	isPlain := plainWord.MatchString(text) || value.IsDigest()
	if form == inexactText || !isPlain {
		value = hashedValue(text)
		b.addOtherText(text)
	}
	for _, name := range variablesIn(text) {
		b.addLink(subject, variable(name), scope)
	}
	m := mention{subject: subject, scope: scope, pathHash: at.pathHash}
	m.isParameter = at.isParameter && at.holds == possibleParameters
	line := b.lineOf(at, value)
	if line != 0 {
		// A build shows which line a release uses. That holds only until the lines move.
		b.addParameterStructure(at, strconv.Itoa(line))
	}
	b.addMention(m, value, line)
}

// addAssignment adds a variable that is written as NAME=VALUE. Any other text is ignored.
func (b *builder) addAssignment(at position, text string) {
	if name, value, isAssignment := strings.Cut(text, "="); isAssignment {
		b.addVariable(at, name, strings.Trim(value, `"'`))
	}
}

// addVariable adds a mention of a variable's value. The value may be secret, so it is hashed unless it is clearly a
// version or a digest.
func (b *builder) addVariable(at position, name, text string) {
	subject := variable(name)
	use := structuralUse(name)
	value := Value(text)
	// Flux parses a value again after substituting it, so 1.10 would turn into a number.
	_, err := strconv.ParseFloat(text, 64)
	isNumber := err == nil
	isVersion := !isNumber && plainWord.MatchString(text) && value.Number() != ""
	if !isVersion && !value.IsDigest() {
		value = hashedValue(text)
		b.addOtherText(text)
	}
	for _, inner := range variablesIn(text) {
		b.addLink(subject, variable(inner), Both)
		b.addLink(use, structuralUse(inner), Both)
	}
	b.outline.structuralUses[subject] = use
	b.addSubject(use)
	b.addMention(mention{subject: subject, scope: Both, pathHash: at.pathHash}, value, 0)
}

// addMention adds a mention. line is 0 unless it tells the mention apart from others.
func (b *builder) addMention(m mention, value Value, line int) {
	mentions := b.outline.mentions
	if mentions[m] != "" {
		// Two mentions have the same path, as in two documents with the same name. Keep both.
		m.pathHash += uint64(len(mentions))
	}
	mentions[m] = value
	if line != 0 {
		b.outline.lines[m] = line
	}
	if !m.isParameter {
		b.addSubject(m.subject)
	}
}

// addStructure adds a text to the hashes of the file's structure.
func (b *builder) addStructure(at position, text string) {
	b.addOtherText(text)
	b.outline.imageHash = combineHash(b.outline.imageHash^at.pathHash, text)
	if at.scope == Both {
		b.outline.chartHash = combineHash(b.outline.chartHash^at.pathHash, text)
	}
	for _, name := range variablesIn(text) {
		b.addLink(at.owner, structuralUse(name), at.scope)
	}
}

// addOtherText keeps a text that is not a literal mention, if it may contain a full version or a digest.
func (b *builder) addOtherText(text string) {
	const shortestDigest = 64
	if len(text) >= shortestDigest || strings.Count(text, ".") >= 2 {
		b.outline.otherTexts = append(b.outline.otherTexts, text)
	}
}

func (b *builder) addSubject(subject Subject) {
	b.outline.subjects = append(b.outline.subjects, subject)
}

func (b *builder) addLink(from, to Subject, scope Scope) {
	b.outline.links = append(b.outline.links, Link{From: from, To: to, Scope: scope})
}

// variablesIn returns the names of the variables that a text uses.
func variablesIn(text string) []string {
	if !strings.Contains(text, "${") {
		return nil
	}
	var names []string
	for _, use := range variableUse.FindAllStringSubmatch(text, -1) {
		names = append(names, use[1])
	}
	return names
}
