// Package manual finds the upgrade instructions that a new version of a chart adds to its own documentation.
//
// The documentation is a stranger's text. This package only returns pieces of it, which the caller must shorten and
// escape before it shows them.
package manual

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

// Edition is the documentation of one version of a chart.
type Edition struct {
	Version string
	Files   helm.Files
}

// Instructions says where one file has new instructions.
type Instructions struct {
	File string
	// Places has the heading of each section with new instructions. Text that is under no heading is its own place.
	Places []string
}

var (
	// upgradeTopicPattern matches the name of a file, or a heading, that is about upgrading.
	upgradeTopicPattern = regexp.MustCompile(`(?i)upgrad|migrat|breaking`)
	changelogPattern    = regexp.MustCompile(`(?i)^(change|history|release)`)
	// warningPattern matches a line that asks for something to be done. "Upgrade" alone does not, as a changelog
	// uses that word for each new dependency.
	warningPattern = regexp.MustCompile(`(?i)(^|[^\w-])breaking|action (is )?(required|needed)|migration|` +
		`(must|to) migrate|upgrade (note|guide|instruction)|upgrading from|(before|after|when) (you )?upgrad`)
	noWarningPattern = regexp.MustCompile(`(?i)\b(no|non|not an?|without)[ -]breaking`)
	actionPattern    = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	versionPattern   = regexp.MustCompile(`\d+\.\d+\.\d+`)
)

// NewInstructions returns the upgrade instructions that candidate has and current lacks, in the order of the files'
// names. It returns nothing for a step back to an older version.
func NewInstructions(current, candidate Edition) []Instructions {
	if isOlder(candidate.Version, current.Version) {
		return nil
	}
	var found []Instructions
	for _, file := range slices.Sorted(maps.Keys(candidate.Files)) {
		isInstruction := instructionTestFor(file, current.Version)
		if isInstruction == nil || bytes.Equal(current.Files[file], candidate.Files[file]) {
			continue
		}
		var places []string
		for _, line := range newLines(file, current, candidate) {
			if isInstruction(line) && !slices.Contains(places, line.place()) {
				places = append(places, line.place())
			}
		}
		if len(places) > 0 {
			found = append(found, Instructions{File: file, Places: places})
		}
	}
	return found
}

// instructionTestFor returns the test for whether a line of a file is an upgrade instruction. It returns nil for a
// file that holds no such instructions.
func instructionTestFor(file, currentVersion string) func(line) bool {
	name := path.Base(file)
	switch {
	case file == helm.NotesFile:
		return func(l line) bool { return isWarning(l.text) }
	case upgradeTopicPattern.MatchString(name):
		return func(line) bool { return true }
	case changelogPattern.MatchString(name):
		return func(l line) bool {
			hasWarning := isWarning(l.text) || slices.ContainsFunc(l.headings, isWarning) || isAboutUpgrading(l)
			return hasWarning && !isInPastEntry(l, currentVersion)
		}
	case strings.HasPrefix(strings.ToLower(name), "readme"):
		return isAboutUpgrading
	default:
		return nil
	}
}

func isWarning(text string) bool {
	return warningPattern.MatchString(text) && !noWarningPattern.MatchString(text)
}

func isAboutUpgrading(l line) bool {
	return slices.ContainsFunc(l.headings, func(heading string) bool {
		return upgradeTopicPattern.MatchString(heading) && !noWarningPattern.MatchString(heading)
	})
}

// isInPastEntry reports whether a line of a changelog is about a version that the release has reached already.
func isInPastEntry(l line, currentVersion string) bool {
	entry := versionPattern.FindString(strings.Join(l.headings, " "))
	return entry != "" && !isOlder(currentVersion, entry)
}

// isOlder is false unless both texts are versions.
func isOlder(version, other string) bool {
	parsed, err := semver.NewVersion(version)
	parsedOther, otherErr := semver.NewVersion(other)
	return err == nil && otherErr == nil && parsed.LessThan(parsedOther)
}

// newLines returns the lines that the candidate adds to a file. A line in which only the chart's version has moved, as
// in an example of a command, is not new.
func newLines(file string, current, candidate Edition) []line {
	known := map[string]bool{}
	for _, l := range current.lines(file) {
		known[l.text] = true
	}
	return slices.DeleteFunc(candidate.lines(file), func(l line) bool {
		withOldVersion := strings.ReplaceAll(l.text, candidate.Version, current.Version)
		return known[l.text] || !l.isHeading && known[withOldVersion]
	})
}

func (e Edition) lines(file string) []line {
	content := string(e.Files[file])
	if file == helm.NotesFile {
		return plainLines(actionPattern.ReplaceAllString(content, ""))
	}
	return markdownLines(content, !upgradeTopicPattern.MatchString(path.Base(file)))
}
