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
		keyNamespace: m.Namespace, keyRelease: m.Release, keyChart: m.Chart, keyImage: m.Image, keyPath: m.Path,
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
			found := miss{line: guard.Lines[key], fix: c.likelyFix(key, pattern, written[key])}
			found.cause = fmt.Sprintf("%s %q in this %s matches nothing", key, pattern, guard.Noun)
			found.isMistake = found.fix != ""
			if !found.isMistake {
				found.fix = "check it against pawl list"
			}
			misses = append(misses, found)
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
	// Nobody lists a name twice, so what the list has already is not what was meant.
	candidates := unmatchedBy(siblings, c.namesFor(key))
	if key == keyPath {
		return c.likelyPath(pattern, candidates)
	}
	if likely := nearMiss(string(pattern), candidates); likely != "" {
		return didYouMean(likely)
	}
	if fix := c.otherName(key, pattern); fix != "" {
		return fix
	}
	// What stands before the name, or an image's tag behind it, may be wrong.
	last, _, _ := strings.Cut(path.Base(string(pattern)), ":")
	for _, candidate := range slices.Backward(candidates) {
		isAsLong := strings.Contains(candidate, "/") == strings.Contains(string(pattern), "/")
		if path.Base(candidate) == last && (isAsLong || key != keyRelease) {
			return didYouMean(candidate)
		}
	}
	for _, word := range strings.Fields(string(pattern)) {
		if slices.Contains(c.namesFor(key), word) {
			return "write several names as a list"
		}
	}
	return cmp.Or(c.otherKey(key, pattern), c.joinedName(key, pattern))
}

// otherKey recognises a name that belongs under another key of a match.
func (c *checker) otherKey(key string, pattern policy.Glob) string {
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

// joinedName recognises a release's namespace and name that are joined otherwise than as NAMESPACE/NAME.
func (c *checker) joinedName(key string, pattern policy.Glob) string {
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

// otherName recognises a real name that the key is not compared with.
func (c *checker) otherName(key string, pattern policy.Glob) string {
	for _, release := range c.Inventory.GetReleases() {
		name := release.GetName()
		switch {
		case key == keyNamespace && pattern.Matches(release.GetTargetNamespace()):
			return fmt.Sprintf("that is the targetNamespace of %s, and a match goes by the HelmRelease's own namespace; %s",
				name, didYouMean(release.GetNamespace()))
		case key == keyRelease && pattern.Matches(release.GetTargetNamespace()+"/"+name):
			return didYouMean(release.GetNamespace() + "/" + name)
		case key == keyRelease && pattern.Matches(release.GetHelmName()):
			return "that is the name in Helm, and a match goes by the HelmRelease's name; " + didYouMean(name)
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
