package preflight

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// standInWord matches a stand-in or a placeholder in a name, without the words that a chart joins to it with a hyphen.
var standInWord = regexp.MustCompile(`(?i)(?:` + secretPrefix + `|` + unknownPrefix + `)\w*`)

// doubtsRename reports whether an object that seems to be renamed may keep its name in the cluster, because a name is
// made from a value that Pawl cannot read. If so, it marks the upgrade as not compared. before and after are the
// objects of the two renders.
func (r *run) doubtsRename(old manifest.ID, before, after []manifest.ID) bool {
	for _, added := range after {
		if added.Group != old.Group || added.Kind != old.Kind || slices.Contains(before, added) {
			continue
		}
		if mayBeSameName(old.Name, added.Name) && mayBeSameName(old.Namespace, added.Namespace) {
			source := r.sourceOfStandInIn(old.Name, added.Name, old.Namespace, added.Namespace)
			r.markNotCompared(fmt.Sprintf("the name of a %s depends on %s, which Pawl cannot read, and the new "+
				"version makes that name in another way; data is lost if the real name changes, "+
				"so supply the value with assume", old.Kind, source))
			return true
		}
	}
	return false
}

// mayBeSameName reports whether two rendered names may be equal once their stand-ins have the real contents.
func mayBeSameName(old, added string) bool {
	oldWords := standInWord.FindAllString(old, -1)
	addedWords := standInWord.FindAllString(added, -1)
	switch {
	case len(oldWords) == 0:
		fixedParts := lists.Map(standInWord.Split(added, -1), regexp.QuoteMeta)
		matches, _ := regexp.MatchString(`^`+strings.Join(fixedParts, `.+`)+`$`, old)
		return matches
	case slices.Equal(oldWords, addedWords):
		// The chart's own words differ. That is a rename, unless one name is the other cut short by trunc.
		return strings.HasPrefix(old, added) || strings.HasPrefix(added, old)
	default:
		return true // A function such as lower or trunc changes a stand-in, and may leave the real content as it is.
	}
}

// sourceOfStandInIn names the value whose stand-in is in one of some names.
func (r *run) sourceOfStandInIn(names ...string) string {
	for _, word := range standInWord.FindAllString(strings.ToLower(strings.Join(names, " ")), -1) {
		var source path
		for _, at := range leafPaths(r.candidate.values) {
			content := strings.ToLower(r.candidate.values.Text(at...))
			isWhole := slices.Contains(standInWord.FindAllString(content, -1), word)
			if content == word || (source == nil && isWhole) {
				source = at
			}
		}
		if source != nil {
			return "the value " + source.format(r.candidate.values)
		}
	}
	return "a Secret or a variable"
}
