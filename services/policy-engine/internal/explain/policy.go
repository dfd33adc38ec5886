package explain

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// explainedKeys has the settings that follow the chart's or image's own policy, in the order in which they are shown.
var explainedKeys = []policy.Key{
	policy.KeySkip,
	policy.KeyStep,
	policy.KeyStepPause,
	policy.KeyHold,
	policy.KeyGroup,
	policy.KeyPreflight,
	policy.KeyAccept,
	policy.KeyWindow,
	policy.KeyMemberWindow,
	policy.KeyMinAge,
	policy.KeyWaves,
	policy.KeyDelivery,
	policy.KeyFix,
	policy.KeyAutoMerge,
	policy.KeyBundlePatches,
	policy.KeyAutoRollback,
	policy.KeyIgnoreRollback,
}

// describePolicy says which settings apply to a pin, and where they are written.
func describePolicy(pin *fleet.Pin) []string {
	var sentences []string
	if !pin.IsManaged {
		sentences = append(sentences, "No policy says how it may be updated, so Pawl never writes it.")
	}
	sentences = append(sentences, describeSettings(pin)...)
	return append(sentences, describeWavesAndFreezes(pin)...)
}

// describeSettings states each setting once, with the clusters and sizes that it is for unless it is for all.
func describeSettings(pin *fleet.Pin) []string {
	var sentences []string
	clusters := map[string][]string{}
	sizes := map[string][]string{}
	for _, key := range append([]policy.Key{pin.Primary().PolicyKey}, explainedKeys...) {
		for _, m := range pin.Members {
			for _, size := range policy.Sizes {
				sentence := describeSetting(key, m.PolicyFor(size).Settings)
				if sentence != "" && clusters[sentence] == nil {
					sentences = append(sentences, sentence)
				}
				clusters[sentence] = append(clusters[sentence], m.Cluster)
				sizes[sentence] = append(sizes[sentence], size.String())
			}
		}
	}
	clusterCount := len(fleet.ClustersOf(pin.Members))
	for i, sentence := range sentences {
		if own := lists.Set(clusters[sentence]); len(own) < clusterCount {
			sentences[i] += fmt.Sprintf(" This is for %s.", text.List(own, maxListed))
		}
		if own := lists.Set(sizes[sentence]); len(own) < len(policy.Sizes) {
			sentences[i] += fmt.Sprintf(" This is for %s updates.", strings.Join(own, " and "))
		}
	}
	return sentences
}

func describeSetting(key policy.Key, settings policy.Settings) string {
	var sentence string
	switch setting := settings[key]; {
	case setting.Text == "":
		return ""
	case setting.Annotation != "":
		sentence = fmt.Sprintf("The annotation %s at %s says %s", setting.Annotation, setting.Origin, setting.Text)
	case setting.At == nil:
		sentence = "With nothing in git, --policy says " + setting.Text
	default:
		sentence = fmt.Sprintf("The rule at %s says %s: %s", setting.Origin, key, setting.Text)
	}
	if meaning := policy.Describe(key, settings); meaning != "" {
		sentence += ", so " + meaning
	}
	return sentence + "."
}

// describeWavesAndFreezes covers what is not a setting: waves, freezes, and annotations that enforce overrides.
func describeWavesAndFreezes(pin *fleet.Pin) []string {
	var sentences []string
	for _, m := range pin.Members {
		if wave := m.Wave; wave != nil {
			sentence := fmt.Sprintf("%s is in the wave %s (%s)", m.Cluster, wave.Name, problem.Where(wave.At))
			if wave.Soak > 0 {
				sentence += ", where a version soaks for " + schedule.FormatDuration(wave.Soak)
			}
			sentences = append(sentences, sentence+".")
		}
		for _, size := range policy.Sizes {
			for _, freeze := range m.PolicyFor(size).Freezes {
				sentences = append(sentences, describeFreeze(freeze))
			}
		}
		for _, overridden := range m.Overridden {
			sentences = append(sentences, problem.String(overridden)+".")
		}
	}
	return lists.Set(sentences)
}

func describeFreeze(freeze fleet.Freeze) string {
	start := fleet.FormatTimeIn(freeze.Span.Start, freeze.Zone)
	end := fleet.FormatTimeIn(freeze.Span.End, freeze.Zone)
	return fmt.Sprintf("The freeze at %s lasts from %s to %s.", problem.Where(freeze.At), start, end)
}
