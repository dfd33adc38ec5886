package argocd

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// separateNames renames the releases of one Application if there are several. Each becomes APPLICATION:CHART, or
// APPLICATION:RELEASE if the chart is used twice. Only if that is not enough does it get a number too.
func separateNames(releases []*release.Release) {
	if len(releases) < 2 {
		return
	}
	chartName := func(r *release.Release) string { return path.Base(r.Message.GetChart()) }
	taken := map[string]int{}
	for _, r := range releases {
		suffix := chartName(r)
		hasSameChart := func(other *release.Release) bool { return other != r && chartName(other) == suffix }
		if slices.ContainsFunc(releases, hasSameChart) {
			suffix = cmp.Or(r.ChartSpec.Text("helm", "releaseName"), r.ChartSpec.Text("releaseName"),
				r.ChartSpec.Text("name"), suffix)
		}
		taken[suffix]++
		if count := taken[suffix]; count > 1 {
			suffix += "-" + strconv.Itoa(count)
		}
		r.Message.Name += ":" + suffix
		if r.Message.GetCommonName() != "" {
			r.Message.CommonName += ":" + suffix
		}
	}
}

// setKey sets the release key and the common name. An Application's name must be unique in its hub, so it usually
// holds the name of a cluster or an environment, and Argo CD gives the same name to Helm. The key leaves that part
// out. It is stored, so the way it is made must not change.
func setKey(r *release.Release) {
	m := r.Message
	clusters := []string{m.GetCluster(), r.Object().Spec().Text("destination", "name")}
	chart := m.GetChart()
	if r.Git != nil {
		chart = withoutWords(chart, slices.Concat(clusters, environments), "")
	}
	name := withoutWords(m.GetHelmName(), slices.Concat(clusters, environments), path.Base(chart))
	if name != m.GetHelmName() {
		m.CommonName = name
	} else if m.GetHelmName() == r.Object().ID.Name {
		name = cmp.Or(fixedPartOfName(r.Object()), name)
	}
	ownName := r.Object().ID.Name
	if common := withoutWords(ownName, slices.Concat(clusters, environments), path.Base(chart)); common != ownName {
		m.CommonName = cmp.Or(m.GetCommonName(), common)
	}
	m.Lineage = text.HashID(chart, withoutWords(m.GetTargetNamespace(), clusters, path.Base(chart)), name)
}

// environments are the words with which people tell the copies of an Application apart.
var environments = []string{
	"dev", "development", "test", "testing", "qa", "uat", "sandbox", "stage", "staging", "stg", "preprod", "canary",
	"prod", "production", "prd",
}

var (
	wordPattern    = regexp.MustCompile(`[a-zA-Z0-9]+`)
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

func wordsOf(name string) []string { return wordPattern.FindAllString(strings.ToLower(name), -1) }

// withoutWords returns a name without some phrases, each of which may be several words. A phrase stays if the name
// would be left empty, or would no longer have the chart's name in it.
func withoutWords(name string, phrases []string, chart string) string {
	words := wordsOf(name)
	count := len(words)
	chartWords := wordsOf(chart)
	for _, phrase := range lists.Map(phrases, wordsOf) {
		for i := 0; len(phrase) > 0 && i+len(phrase) <= len(words); i++ {
			if !slices.Equal(words[i:i+len(phrase)], phrase) {
				continue
			}
			rest := slices.Concat(words[:i], words[i+len(phrase):])
			if len(rest) > 0 && hasPhrase(rest, chartWords) == hasPhrase(words, chartWords) {
				words = rest
				break
			}
		}
	}
	if len(words) == count {
		return name
	}
	return strings.Join(words, "-")
}

func hasPhrase(words, phrase []string) bool {
	return strings.Contains(" "+strings.Join(words, " ")+" ", " "+strings.Join(phrase, " ")+" ")
}

// fixedPartOfName returns the words that an ApplicationSet gives the name of each of its Applications, or "".
func fixedPartOfName(app *gitops.Object) string {
	if app.Generator == nil || app.Generator.ID.Kind != gitops.ApplicationSet {
		return ""
	}
	template := app.Generator.Spec().Text("template", "metadata", "name")
	words := wordsOf(templateAction.ReplaceAllString(template, "-"))
	isEnvironment := func(word string) bool { return slices.Contains(environments, word) }
	return strings.Join(slices.DeleteFunc(words, isEnvironment), "-")
}

// separateKeys gives other keys to the releases that share a key within one cluster, because history tells releases
// apart by cluster and key. The first attempt changes such a key in every cluster, so that the copies still match.
// No release keeps the shared key, or history would take a new release for the one that had that key before.
func separateKeys(releases []*release.Release) {
	type clusterKey struct{ cluster, key string }
	keyOf := func(r *release.Release) clusterKey { return clusterKey{r.Message.GetCluster(), r.Message.GetLineage()} }
	count := func() map[clusterKey]int {
		counts := map[clusterKey]int{}
		for _, r := range releases {
			counts[keyOf(r)]++
		}
		return counts
	}
	isShared := map[string]bool{}
	for key, n := range count() {
		isShared[key.key] = isShared[key.key] || n > 1
	}
	for _, r := range releases {
		if m := r.Message; isShared[m.GetLineage()] {
			name := withoutWords(m.GetHelmName(), []string{m.GetCluster()}, path.Base(m.GetChart()))
			m.Lineage = text.HashID(m.GetLineage(), m.GetChart(), m.GetTargetNamespace(), name)
		}
	}
	counts := count()
	for _, r := range releases {
		if counts[keyOf(r)] > 1 {
			r.Message.Lineage = text.HashID(r.Message.GetLineage(), r.FullName())
		}
	}
}
