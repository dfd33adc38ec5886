package guards

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

// The keys of a match that take names.
const (
	keyNamespace = "namespace"
	keyRelease   = "release"
	keyChart     = "chart"
	keyImage     = "image"
	keyPath      = "path"
)

var nameKeys = []string{keyNamespace, keyRelease, keyChart, keyImage, keyPath}

// nameMisses checks each namespace, release, chart, image and path that a match lists.
func (c *checker) nameMisses(guard policy.Guard) []miss {
	m := guard.Match
	written := map[string][]policy.Glob{
		keyNamespace: m.Namespace,
		keyRelease:   m.Release,
		keyChart:     m.Chart,
		keyImage:     m.Image,
		keyPath:      m.Path,
	}
	var misses []miss
	for _, key := range nameKeys {
		for _, pattern := range written[key] {
			fits := pattern.Matches
			if key == keyPath {
				fits = pattern.MatchesPath
			}
			if c.isOmitted(pattern) || slices.ContainsFunc(c.namesFor(key), fits) {
				continue
			}
			fix := c.likelyFix(key, pattern, written[key])
			misses = append(misses, miss{
				line:      guard.Lines[key],
				cause:     fmt.Sprintf("%s %q in this %s matches nothing", key, pattern, guard.Noun),
				fix:       cmp.Or(fix, "check it against pawl list"),
				isMistake: fix != "",
			})
		}
	}
	return misses
}

// namesFor returns everything that a key of a match is compared with, sorted.
func (c *checker) namesFor(key string) []string {
	if names, isKnown := c.names[key]; isKnown {
		return names
	}
	names := map[string]bool{}
	for _, subject := range c.Subjects {
		for _, name := range namesOf(subject, key) {
			names[name] = true
		}
	}
	delete(names, "")
	c.names[key] = slices.Sorted(maps.Keys(names))
	return c.names[key]
}

// namesOf returns a subject's names for a key of a match. For the key path, those are its files and their folders.
func namesOf(s policy.Subject, key string) []string {
	switch key {
	case keyNamespace:
		return []string{s.Namespace}
	case keyRelease:
		return []string{s.Release, s.Namespace + "/" + s.Release}
	case keyChart:
		return []string{s.Chart}
	case keyImage:
		return s.Image
	}
	var paths []string
	for _, file := range s.Files {
		for ; file != path.Dir(file); file = path.Dir(file) {
			paths = append(paths, file)
		}
	}
	return paths
}

// likelyFix says what a pattern that matches nothing was probably meant to be, or returns "".
func (c *checker) likelyFix(key string, pattern policy.Glob, siblings []policy.Glob) string {
	// Nobody lists a name twice, so a name that a sibling pattern matches is not the name that was meant.
	candidates := unmatchedBy(siblings, c.namesFor(key))
	if key == keyPath {
		return c.likelyPath(pattern, candidates)
	}
	if likely := nearMiss(string(pattern), candidates); likely != "" {
		return didYouMean(likely)
	}
	if fix := c.suggestOtherName(key, pattern); fix != "" {
		return fix
	}
	if likely := withSameBaseName(key, pattern, candidates); likely != "" {
		return didYouMean(likely)
	}
	for _, word := range strings.Fields(string(pattern)) {
		if slices.Contains(c.namesFor(key), word) {
			return "write several names as a list"
		}
	}
	return cmp.Or(c.suggestOtherKey(key, pattern), c.suggestJoinedName(key, pattern))
}

// withSameBaseName returns a candidate whose last segment is the pattern's, or "". Such a pattern has the wrong
// namespace or registry before the name, or an image's tag after the name.
func withSameBaseName(key string, pattern policy.Glob, candidates []string) string {
	baseName, _, _ := strings.Cut(path.Base(string(pattern)), ":")
	for _, candidate := range slices.Backward(candidates) {
		// Each release is a candidate both as NAME and as NAMESPACE/NAME. Suggest the form that the pattern has.
		hasSameForm := strings.Contains(candidate, "/") == strings.Contains(string(pattern), "/")
		if key == keyRelease && !hasSameForm {
			continue
		}
		if path.Base(candidate) == baseName {
			return candidate
		}
	}
	return ""
}

// suggestOtherKey returns a fix for a name that belongs under another key of a match.
func (c *checker) suggestOtherKey(key string, pattern policy.Glob) string {
	if slices.ContainsFunc(c.clusterNames(), pattern.Matches) {
		return "that is a cluster; " + didYouMean("cluster: "+string(pattern))
	}
	for _, other := range []string{keyNamespace, keyRelease, keyChart, keyImage} {
		if other != key && slices.ContainsFunc(c.namesFor(other), pattern.Matches) {
			return "that name belongs under another key; " + didYouMean(other+": "+string(pattern))
		}
	}
	return ""
}

// suggestJoinedName returns a fix for a release's namespace and name that are not joined as NAMESPACE/NAME.
func (c *checker) suggestJoinedName(key string, pattern policy.Glob) string {
	if key != keyRelease {
		return ""
	}
	written := strings.ToLower(string(pattern))
	for _, s := range c.Subjects {
		for _, separator := range []string{"-", "_", ".", ":", "/"} {
			if written == s.Namespace+separator+s.Release || written == s.Release+separator+s.Namespace {
				return didYouMean(s.Namespace + "/" + s.Release)
			}
		}
	}
	return ""
}

// suggestOtherName returns a fix for a pattern that matches another name of a release, such as its name in Helm.
func (c *checker) suggestOtherName(key string, pattern policy.Glob) string {
	for _, release := range c.Inventory.GetReleases() {
		name := release.GetName()
		switch {
		case key == keyNamespace && pattern.Matches(release.GetTargetNamespace()):
			return fmt.Sprintf("that is the namespace that %s is installed in, "+
				"and a match goes by its own metadata.namespace; %s", name, didYouMean(release.GetNamespace()))
		case key == keyRelease && pattern.Matches(release.GetTargetNamespace()+"/"+name):
			return didYouMean(release.GetNamespace() + "/" + name)
		case key == keyRelease && pattern.Matches(release.GetHelmName()):
			return "that is the name in Helm, and a match goes by metadata.name; " + didYouMean(name)
		case key == keyRelease && pattern.Matches(release.GetChart()):
			return "that is a chart; " + didYouMean(name)
		case key == keyChart && pattern.Matches(name):
			return "that is a release; " + didYouMean(release.GetChart())
		}
	}
	return ""
}

// unmatchedBy returns the names that none of the patterns fit.
func unmatchedBy(patterns []policy.Glob, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern policy.Glob) bool { return pattern.Matches(name) })
	})
}

func didYouMean(name string) string { return fmt.Sprintf("did you mean %q?", name) }
