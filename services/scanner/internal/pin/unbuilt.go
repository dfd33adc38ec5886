package pin

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// CheckUnbuiltFiles marks as unsafe the pins that may also feed a release in a file that could not be built.
func (f Finder) CheckUnbuiltFiles(pins []*Pin) {
	f.checkGaps(pins)
	for _, loss := range f.Fleet.Losses() {
		unbuilt := unbuiltFile{file: loss.File, words: loss.File.Words()}
		for _, p := range pins {
			if unbuilt.mayUse(p) {
				p.markUnsafe("it may also feed a release that cannot be seen, because of the problem at " +
					problem.Where(loss.Cause.GetLocation()))
			}
		}
	}
}

// unbuiltFile is a file of which only the words are known.
type unbuiltFile struct {
	file *origin.File
	// words are sorted.
	words []string
}

// mayHaveWord is true of every word if the file cannot be read at all.
func (f unbuiltFile) mayHaveWord(word string) bool {
	if _, found := slices.BinarySearch(f.words, word); found {
		return true
	}
	return word != "" && f.file.IsUnreadable()
}

// mayUse reports whether the file has the pin, or may refer to the object or the variable that has it.
func (f unbuiltFile) mayUse(p *Pin) bool {
	if p.Message.GetLocation().GetFile() == f.file.Path {
		return true
	}
	mayReferTo := func(r *release.Release) bool {
		return r.VersionObject != r.Object() && f.mayHaveWord(r.VersionObject.ID.Name)
	}
	if f.mayHaveWord("chartRef") && slices.ContainsFunc(p.releases, mayReferTo) {
		return true
	}
	variable := p.variableName()
	if !f.mayHaveWord(variable) {
		return false
	}
	return f.file.IsUnreadable() || bytes.Contains(f.file.Content, []byte("${"+variable))
}

// variableName returns the name of the variable whose value the pin is, or "".
func (p *Pin) variableName() string {
	if !p.version.isSubstituted || p.version.site == nil {
		return ""
	}
	kind := p.version.site.DocumentKind()
	if strings.HasPrefix(kind, string(gitops.ResourceSet)) || kind == string(gitops.ApplicationSet) {
		return "" // The value is an input of a template.
	}
	return p.version.site.Key()
}
