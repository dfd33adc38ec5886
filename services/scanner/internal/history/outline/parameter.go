package outline

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A parameter is a scalar that a template may send to any field of an Application: an element of a generator, a label
// of a cluster, or a value of a chart that makes Applications. A parameter that looks like a version is a mention, and
// any other is structure. One file often has the same version for several clusters, so such a mention also has a line.
//
// A file without a kind holds parameters only if some other file says so. Its outline therefore serves both cases, and
// package history chooses between Change.AsParameters and Change.AsValues.

// content is what the scalars at a position are to templates.
type content int

const (
	noParameters content = iota
	inlineParameters
	// possibleParameters is the content of a file that may be either plain values or parameters.
	possibleParameters
)

// ParameterFiles says that some files hold parameters.
type ParameterFiles struct {
	// Pattern matches the ends of the files' paths. It may have wildcards and templates.
	Pattern string
	// Chart is a pattern for a folder. If it is set, the files hold parameters only if the chart in that folder makes
	// Applications.
	Chart string
}

var (
	// versionWord matches a word with a dotted number in it.
	versionWord = regexp.MustCompile(`\w[\w.+-]*\d\.\d[\w.+-]*|\d\.\d[\w.+-]*`)
	// tagAtLineEnd captures the value in a line that sets a tag.
	tagAtLineEnd = regexp.MustCompile(`(?i)tag["']?\s*[:=]\s*["']?(\w[\w.+-]*)["']?\s*$`)
	// plainVersion matches a version that is safe to store, because it cannot be a password or a token.
	plainVersion = regexp.MustCompile(`^v?\d+(\.\d+)+([-+][\w.+-]*)?$`)
	// argoTemplate matches a chart's template that makes something that decides what Argo CD deploys.
	argoTemplate = regexp.MustCompile(`kind["']?:\s*["']?Application(Set)?\b|` + regexp.QuoteMeta(secretTypeLabel))
)

func (b *builder) addParameterFiles(files ParameterFiles) {
	b.outline.parameterFiles = append(b.outline.parameterFiles, files)
}

// isVersionParameter reports whether a parameter may be a version or a range.
func isVersionParameter(at position, text string) bool {
	if at.holds == noParameters || isTemplate(text) || at.key == "apiVersion" {
		return false
	}
	isNamed := versionKey.MatchString(at.key) || at.key == "targetRevision"
	return plainVersion.MatchString(text) || (isNamed && dottedNumber.MatchString(text))
}

// addVersionParameter adds a mention of a parameter. The mention concerns one chart if a sibling names that chart.
func (b *builder) addVersionParameter(node *yaml.Node, siblings mapping, at position) {
	form := formOf(node)
	if !plainVersion.MatchString(node.Value) {
		form = inexactText
	}
	at.isParameter = true
	chart := cmp.Or(siblings.text("chart"), siblings.text("chartName"))
	isChartKey := slices.Contains([]string{"version", "chartVersion", "targetRevision"}, at.key)
	if isChartKey && plainWord.MatchString(chart) {
		b.addVersion(at, Chart(chart), Charts, node.Value, form)
	} else {
		b.addVersion(at, at.owner, Both, node.Value, form)
	}
}

// lineOf returns the line that tells a mention apart from others of the same value, or 0.
func (b *builder) lineOf(at position, value Value) int {
	if at.holds == noParameters || at.isEmbedded || at.line == 0 || !value.IsLiteral() || value.IsDigest() {
		return 0
	}
	if b.lines == nil {
		b.lines = strings.Split(string(b.content), "\n")
	}
	// A scalar may start on an earlier line than its text, as after an anchor.
	if at.line > len(b.lines) || !strings.Contains(b.lines[at.line-1], string(value)) {
		return 0
	}
	return at.line
}

// addParameterStructure adds a text that is structure only if its position really holds parameters.
func (b *builder) addParameterStructure(at position, text string) {
	if at.holds == possibleParameters {
		b.outline.hasParameters = true
		b.outline.parameterHash = combineHash(b.outline.parameterHash^at.pathHash, text)
		b.addOtherText(text)
		return
	}
	at.scope = Both
	b.addStructure(at, text)
}

// readTemplateText reads text that is YAML only after its templates have run. The words that look like versions are
// mentions, and the text around them is structure.
func (b *builder) readTemplateText(text string, at position) {
	for i, line := range strings.Split(text, "\n") {
		inLine := at.item(i)
		inLine.line = i + 1
		words := versionWord.FindAllStringIndex(line, -1)
		if tag := tagAtLineEnd.FindStringSubmatchIndex(line); len(words) == 0 && tag != nil {
			words = [][]int{tag[2:]}
		}
		end := 0
		for n, span := range words {
			word := line[span[0]:span[1]]
			isTag := tagAtLineEnd.MatchString(line) && span[1] == words[len(words)-1][1]
			if !isTag && !plainVersion.MatchString(word) {
				continue
			}
			form := exactText
			if _, err := strconv.ParseFloat(word, 64); err == nil {
				form = inexactText
			}
			b.addStructure(inLine, line[end:span[0]])
			b.addVersion(inLine.item(n), at.owner, at.scope, word, form)
			end = span[1]
		}
		b.addStructure(inLine, line[end:])
	}
}

// chartFolderOf returns the folder of the chart that a file would be a template of.
func chartFolderOf(name string) (folder string, isInTemplates bool) {
	folder, _, isInTemplates = strings.Cut("/"+name, "/templates/")
	return path.Clean("." + folder), isInTemplates
}

// readChartTemplate reads a template of a chart in git. It reports whether that gives the file's whole outline.
func (b *builder) readChartTemplate(name string, top position) bool {
	folder, isInTemplates := chartFolderOf(name)
	if !isInTemplates {
		return false
	}
	text := string(b.content)
	makesApplications := argoTemplate.MatchString(text)
	if makesApplications {
		b.outline.applicationCharts = []string{folder}
		b.addParameterFiles(ParameterFiles{Pattern: folder})
		if parent, _, isSubchart := strings.Cut(folder, "/charts/"); isSubchart {
			b.addParameterFiles(ParameterFiles{Pattern: parent + "/values*"})
		}
	}
	switch {
	case !isTemplate(text):
		return false
	case makesApplications:
		top.holds = inlineParameters
		b.addSubject(Anything)
		b.readTemplateText(text, top)
		return true
	}
	// A helper may decide what the chart's other templates make.
	top.holds = possibleParameters
	b.addParameterStructure(top, text)
	return path.Ext(name) == ".tpl"
}

// AsParameters returns the change as it is if its file holds parameters.
func (c Change) AsParameters() Change {
	if c.HasParameters && (c.Scope != 0 || c.ChangesParameters) {
		c.Scope = Both
		c.Subjects = []Subject{Anything}
	}
	return c
}

// AsValues returns the change as it is if no template reads its file. A version that is not an image's tag is then
// part of the structure of some values.
func (c Change) AsValues() Change {
	if !c.HasParameters {
		return c
	}
	var edits []Edit
	for _, edit := range c.Edits {
		if edit.IsParameter {
			c.Scope |= Images
			continue
		}
		edit.Line = 0
		edits = append(edits, edit)
	}
	c.Edits = edits
	return c
}
