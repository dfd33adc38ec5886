package preflight

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// withRestoredKeys restores the keys of Secrets that either chart names, or that the values' own texts do for tpl.
// Each other key keeps its stand-in without the salt, so that no render, finding or error can show more.
func (input Input) withRestoredKeys() Input {
	if !hasMaskedKeys(input.GetCurrent()) && !hasMaskedKeys(input.GetCandidate()) {
		return input
	}
	input.PreflightCase = proto.CloneOf(input.PreflightCase)
	inValues := &secretkey.Words{}
	inValues.AddText(input.GetCurrent().GetValues())
	inValues.AddText(input.GetCandidate().GetValues())
	restorer := keyRestorer{words: []*secretkey.Words{inValues}, restored: map[string]string{}}
	for _, chart := range []*helm.Chart{input.CurrentChart, input.CandidateChart} {
		if chart != nil {
			restorer.words = append(restorer.words, chart.Words())
		}
	}
	for _, setup := range []*pawlv1.RenderInput{input.GetCurrent(), input.GetCandidate()} {
		if setup != nil {
			restorer.restoreSetup(setup)
		}
	}
	return input
}

func hasMaskedKeys(setup *pawlv1.RenderInput) bool {
	isMasked := func(text []byte) bool { return secretkey.AppearsIn(string(text)) }
	return isMasked(setup.GetValues()) || slices.ContainsFunc(setup.GetPostRenderers(), isMasked)
}

// readsKeyNames matches the template functions that can tell one name of a key from another.
var readsKeyNames = regexp.MustCompile(`(range\s+\$\w*\s*,|` +
	`\b(?:keys|index|get|hasKey|pluck|dig|pick|omit|unset|tpl|contains|hasPrefix|hasSuffix|\w*[rR]egex\w+)\b)`)

// doubtMaskedKeys keeps a render from counting as passed if the real name of a masked key might change it.
func (r *run) doubtMaskedKeys() {
	for _, s := range r.sides() {
		if !hasMaskedKeys(s.RenderInput) {
			continue
		}
		words := s.chart.Words()
		if words.Has("patternProperties") || words.Has("propertyNames") || s.chart.Search(readsKeyNames) != nil {
			r.doubt("it was rendered with masked names for keys that only a Secret has, " +
				"and the chart may test those names")
		}
	}
}

type keyRestorer struct {
	words []*secretkey.Words
	// restored has the spelling with which each key is rendered, by the short form of its stand-in.
	restored map[string]string
}

func (k keyRestorer) restoreSetup(setup *pawlv1.RenderInput) {
	setup.Values = k.restoreJSON(setup.GetValues())
	for i, renderer := range setup.GetPostRenderers() {
		setup.PostRenderers[i] = k.restoreJSON(renderer)
	}
	var pairs []string
	for short, key := range k.restored {
		pairs = append(pairs, short, path{key}.spell(manifest.Value{}))
	}
	inPaths := strings.NewReplacer(pairs...)
	for i, at := range setup.GetStandIns() {
		setup.StandIns[i] = inPaths.Replace(at)
	}
}

func (k keyRestorer) restoreKey(key string) string {
	for _, words := range k.words {
		if word := words.Restore(key); word != key {
			k.restored[secretkey.Shorten(key)] = word
			return word
		}
	}
	spelled := secretkey.ForRender(key)
	if spelled != key {
		k.restored[secretkey.Shorten(key)] = spelled
	}
	return spelled
}

// restoreJSON works on JSON that the scanner has written, so nothing in it fails.
func (k keyRestorer) restoreJSON(text []byte) []byte {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	encoded, _ := json.Marshal(k.restoreValue(decoded))
	return encoded
}

func (k keyRestorer) restoreValue(value any) any {
	switch value := value.(type) {
	case string:
		return secretkey.RestoreIn(value, k.restoreKey)
	case []any:
		for i, item := range value {
			value[i] = k.restoreValue(item)
		}
	case manifest.Map:
		restored := manifest.Map{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			word := k.restoreKey(key)
			restored[word] = combine(restored[word], k.restoreValue(value[key]))
		}
		return restored
	}
	return value
}

// combine merges the values of two stand-ins for one key, which the scanner and an agent may each have made.
func combine(first, second any) any {
	firstMap, isFirstMap := first.(manifest.Map)
	secondMap, isSecondMap := second.(manifest.Map)
	if !isFirstMap || !isSecondMap {
		return second
	}
	for key, value := range secondMap {
		firstMap[key] = combine(firstMap[key], value)
	}
	return firstMap
}
