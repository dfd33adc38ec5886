package renovate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/bmatcuk/doublestar/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// answer says whether a rule applies. Answers combine with min for "and", and with max for "or".
type answer int

const (
	no answer = iota
	maybe
	yes
)

func answerOf(isTrue bool) answer {
	if isTrue {
		return yes
	}
	return no
}

func (a answer) not() answer { return yes - a }

// rule is a package rule, or the scope that an inner object gives to the rules inside it.
type rule struct {
	at *pawlv1.Location
	// layers has the presets that the rule extends, and then the rule itself.
	layers []*node
	// unreadPreset is a preset that the rule extends and that could not be read. It may select packages.
	unreadPreset *node
	// parent is the rule or the scope that this rule is inside, or nil.
	parent  *rule
	manager string
	// block is the key of a scope that is not a manager's, such as "major" or "force".
	block string

	hasMatched bool
}

// enclosingBlock returns the key of the nearest block that the rule is inside, or "".
func (r *rule) enclosingBlock() string {
	if r == nil {
		return ""
	}
	return cmp.Or(r.block, r.parent.enclosingBlock())
}

func (r *rule) hasSettings() bool {
	return slices.ContainsFunc(r.layers, func(layer *node) bool {
		isSet := func(key string) bool { return layer.get(key) != nil }
		return slices.ContainsFunc(settingKeys, isSet) || slices.ContainsFunc(updateTypes, isSet)
	})
}

// singlesOut reports whether the rule has settings, and selects by something other than the kind of an update.
func (r *rule) singlesOut() bool {
	byKind := []string{"matchUpdateTypes", "matchDatasources", "matchManagers", "matchCategories"}
	isParticular := func(key string) bool { return isMatcher(key) && !slices.Contains(byKind, key) }
	return r.hasSettings() && slices.ContainsFunc(r.layers, func(layer *node) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(layer.fields)), isParticular)
	})
}

// namesPackages reports whether the rule selects some packages by name, rather than all packages of a kind.
func (r *rule) namesPackages() bool {
	isName := func(pattern string) bool { return strings.Trim(pattern, "*./") != "" && pattern[0] != '!' }
	return slices.ContainsFunc(r.layers, func(layer *node) bool {
		return slices.ContainsFunc(namePatterns(layer, "Package"), isName) ||
			slices.ContainsFunc(namePatterns(layer, "Dep"), isName)
	})
}

// matches says whether the rule applies to an update. For maybe it also returns the key that Pawl cannot evaluate.
func (r *rule) matches(d Dependency, updateType string) (result answer, doubt string) {
	if r == nil {
		return yes, ""
	}
	result, doubt = r.parent.matches(d, updateType)
	add := func(key string, found answer) {
		result = min(result, found)
		if found == maybe {
			doubt = key
		}
	}
	if r.manager != "" {
		add(r.manager, matchesAll([]string{r.manager}, d.Managers))
	}
	if slices.Contains(updateTypes, r.block) {
		add(r.block, answerOf(r.block == updateType))
	}
	if r.unreadPreset != nil {
		add("the preset "+r.unreadPreset.text, maybe)
	}
	for _, layer := range r.layers {
		add("matchPackageNames", matchesPackage(namePatterns(layer, "Package"), d))
		add("matchDepNames", matchesList(namePatterns(layer, "Dep"), d.DepName))
		for _, key := range slices.Sorted(maps.Keys(layer.fields)) {
			if isMatcher(key) && !nameMatcher.MatchString(key) {
				add(key, matchesKey(key, layer.get(key).texts(), d, updateType))
			}
		}
	}
	return result, doubt
}

// nameMatcher matches the keys that select by name, including those of older versions of Renovate.
var nameMatcher = regexp.MustCompile(
	`^((match|exclude)(Package|Dep)(Names|Patterns|Prefixes)|package(Name|Pattern)s?)$`)

// formerMatchers has today's name for each key of older versions of Renovate.
var formerMatchers = map[string]string{
	"datasources": "matchDatasources", "managers": "matchManagers", "updateTypes": "matchUpdateTypes",
	"depTypeList": "matchDepTypes", "paths": "matchPaths", "matchFiles": "matchFileNames",
	"languages": "matchCategories", "matchLanguages": "matchCategories", "baseBranchList": "matchBaseBranches",
	"sourceUrlPrefixes": "matchSourceUrls",
}

func isMatcher(key string) bool {
	return strings.HasPrefix(key, "match") || strings.HasPrefix(key, "exclude") ||
		nameMatcher.MatchString(key) || formerMatchers[key] != ""
}

// namePatterns returns a rule's patterns for the "Package" name or the "Dep" name, in today's form.
func namePatterns(layer *node, noun string) []string {
	var patterns []string
	add := func(key, before, after string) {
		for _, written := range layer.get(key).texts() {
			if written == "*" && after == "/" {
				written = ".*"
			}
			patterns = append(patterns, before+written+after)
		}
	}
	for verb, sign := range map[string]string{"match": "", "exclude": "!"} {
		add(verb+noun+"Names", sign, "")
		add(verb+noun+"Patterns", sign+"/", "/")
		for _, prefix := range layer.get(verb + noun + "Prefixes").texts() {
			patterns = append(patterns, sign+"/^"+regexp.QuoteMeta(prefix)+"/")
		}
	}
	if noun == "Package" {
		add("packageName", "", "")
		add("packageNames", "", "")
		add("packagePattern", "/", "/")
		add("packagePatterns", "/", "/")
	}
	return patterns
}

// matchesPackage also tries the dependency's own name, which older versions of Renovate fall back to.
func matchesPackage(patterns []string, d Dependency) answer {
	found := matchesList(patterns, d.PackageName)
	wanted := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return strings.HasPrefix(p, "!") })
	if len(wanted) > 0 && matchesList(wanted, d.PackageName) == no {
		return min(maybe, matchesList(patterns, d.DepName))
	}
	return found
}

func matchesKey(key string, patterns []string, d Dependency, updateType string) answer {
	if today := formerMatchers[key]; today != "" {
		key = today
	}
	switch key {
	case "matchUpdateTypes":
		return min(answerOf(updateType != ""), matchesList(patterns, updateType))
	case "matchDatasources":
		return matchesAll(patterns, d.Datasources)
	case "matchManagers":
		if slices.Contains(patterns, "regex") {
			patterns = append(patterns, customManager)
		}
		return matchesAll(patterns, d.Managers)
	case "matchCategories":
		return matchesCategories(patterns, d.Managers)
	case "matchFileNames":
		return matchesList(patterns, d.File)
	case "matchPaths":
		return answerOf(containsPath(patterns, d.File))
	case "matchCurrentValue":
		return matchesList(patterns, d.Version)
	case "matchCurrentVersion":
		return matchesVersion(strings.Join(patterns, ""), d.Version)
	case "matchDepTypes":
		if d.Type != "" {
			return matchesList(patterns, d.Type)
		}
		// Of the managers for a fleet, only kustomize gives its dependencies a type.
		isTyped := slices.Contains(d.Managers, "kustomize")
		return min(maybe, answerOf(isTyped), matchesList(patterns, "Kustomization"))
	}
	return maybe
}

// matchesAll is matchesList for a value of which only the possibilities are known.
func matchesAll(patterns, possibilities []string) answer {
	return agreed(possibilities, func(value string) answer { return matchesList(patterns, value) })
}

// agreed returns the answer that all possibilities give, or else maybe.
func agreed(possibilities []string, ask func(string) answer) answer {
	lowest := yes
	highest := no
	for _, value := range possibilities {
		found := ask(value)
		lowest = min(lowest, found)
		highest = max(highest, found)
	}
	if lowest != highest {
		return maybe
	}
	return lowest
}

var categories = map[string][]string{
	"flux": {"cd", "kubernetes"}, "helm-values": {"helm", "kubernetes"},
	"argocd": {"cd", "kubernetes"}, "helmv3": {"helm", "kubernetes"}, "helm-requirements": {"helm", "kubernetes"},
	"kubernetes": {"kubernetes"}, "kustomize": {"kubernetes"}, customManager: {"custom"},
}

func matchesCategories(patterns, possibleManagers []string) answer {
	return agreed(possibleManagers, func(manager string) answer {
		found := no
		for _, category := range categories[manager] {
			found = max(found, matchesList(patterns, category))
		}
		return found
	})
}

// matchesList requires a match of one pattern without a "!", if there is such a pattern, and of all those with one.
func matchesList(patterns []string, value string) answer {
	wanted := no
	allowed := yes
	hasWanted := false
	for _, pattern := range patterns {
		if negated, isNegated := strings.CutPrefix(pattern, "!"); isNegated {
			allowed = min(allowed, matchesPattern(negated, value).not())
			continue
		}
		hasWanted = true
		wanted = max(wanted, matchesPattern(pattern, value))
	}
	if !hasWanted {
		return allowed
	}
	return min(wanted, allowed)
}

var regexPattern = regexp.MustCompile(`^/(.*)/(i?)$`)

// matchesPattern matches a /regular expression/, or a glob. A glob ignores case.
func matchesPattern(pattern, value string) answer {
	if groups := regexPattern.FindStringSubmatch(pattern); groups != nil {
		matched, err := regexp.MatchString("(?"+groups[2]+":"+groups[1]+")", value)
		if err != nil {
			return maybe
		}
		return answerOf(matched)
	}
	if pattern == "*" {
		return yes
	}
	matched, err := doublestar.Match(strings.ToLower(pattern), strings.ToLower(value))
	if err != nil || strings.Contains(pattern, "(") { // brackets make an extended glob
		return maybe
	}
	return answerOf(matched)
}

func matchesVersion(wanted, current string) answer {
	if regexPattern.MatchString(strings.TrimPrefix(wanted, "!")) {
		return matchesList([]string{wanted}, current)
	}
	versions, err := semver.NewConstraint(wanted)
	tag := imagetag.Parse(current)
	switch {
	case current == "":
		return no
	case err != nil || tag == nil:
		return maybe
	}
	return answerOf(versions.Check(tag.Number))
}

// containsPath matches as ignorePaths does: by a glob, or by any part of the path.
func containsPath(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return strings.Contains(file, pattern) || matchesPattern(pattern, file) != no
	})
}
