package starter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// stage is a wave, and the words that put a cluster in it.
type stage struct {
	name  string
	words []string
}

// stages is in the order in which a version is rolled out.
var stages = []stage{
	{"dev", []string{"dev", "develop", "development", "sandbox", "sbox", "sbx", "lab", "local", "preview"}},
	{"test", []string{"test", "testing", "tst", "qa", "int", "integration", "sit", "perf", "perftest", "ci"}},
	{"staging", []string{"staging", "stage", "stg", "uat", "aat", "acc", "acceptance", "preprod", "nonprod"}},
	{"canary", []string{"canary"}},
	{"playground", []string{"playground", "demo"}},
	{"prod", []string{"prod", "production", "prd", "live"}},
}

// lastWave has the clusters whose name says nothing, and those that are added later.
const lastWave = "other"

var (
	word            = regexp.MustCompile(`[a-z]+`)
	notProduction   = regexp.MustCompile(`\b(pre|non)[^a-z]*(production|prod|prd)`)
	wordInMixedCase = regexp.MustCompile(`([a-z])([A-Z])`)
)

// waveOf returns the wave that a cluster's name suggests. If the name suggests several, the latest is the safest. The
// exception is a canary, which is usually a canary of production.
func waveOf(cluster string) string {
	name := strings.ToLower(wordInMixedCase.ReplaceAllString(cluster, "$1-$2"))
	name = notProduction.ReplaceAllString(strings.ReplaceAll(name, "_", "-"), "preprod")
	words := word.FindAllString(name, -1)
	if slices.Contains(words, "canary") {
		return "canary"
	}
	for _, s := range slices.Backward(stages) {
		if slices.ContainsFunc(words, func(w string) bool { return slices.Contains(s.words, w) }) {
			return s.name
		}
	}
	return lastWave
}

// proposeWaves returns the waves that have a cluster, from first to last.
func proposeWaves(inventory *pawlv1.Inventory) []*pawlv1.DraftWave {
	all := slices.Concat(inventory.GetClusters(), inventory.GetOmitted().GetClusters())
	clusters := map[string][]string{}
	for _, name := range lists.Set(lists.Map(all, (*pawlv1.Cluster).GetName)) {
		clusters[waveOf(name)] = append(clusters[waveOf(name)], name)
	}
	var waves []*pawlv1.DraftWave
	for _, name := range append(lists.Map(stages, func(s stage) string { return s.name }), lastWave) {
		if len(clusters[name]) > 0 {
			waves = append(waves, &pawlv1.DraftWave{Name: name, Clusters: clusters[name]})
		}
	}
	return waves
}
