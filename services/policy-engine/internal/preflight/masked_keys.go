package preflight

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// withRestoredKeys returns the case with the real names of those masked keys that are no secret: the keys that either
// chart names, and the keys that a template in the values names for tpl. Each other key keeps its stand-in, without
// the salt, so that no render, finding or error can reveal the key. Either chart may be nil.
func withRestoredKeys(masked *pawlv1.PreflightCase, current, candidate *helm.Chart) *pawlv1.PreflightCase {
	if !hasMaskedKeys(masked.GetCurrent()) && !hasMaskedKeys(masked.GetCandidate()) {
		return masked
	}
	wordsInValues := &secretkey.Words{}
	wordsInValues.AddText(masked.GetCurrent().GetValues())
	wordsInValues.AddText(masked.GetCandidate().GetValues())
	restorer := keyRestorer{publicWords: []*secretkey.Words{wordsInValues}, renderedKeys: map[string]string{}}
	for _, chart := range []*helm.Chart{current, candidate} {
		if chart != nil {
			restorer.publicWords = append(restorer.publicWords, chart.Words())
		}
	}

	restored := proto.CloneOf(masked)
	for _, input := range []*pawlv1.RenderInput{restored.GetCurrent(), restored.GetCandidate()} {
		if input != nil {
			restorer.restoreInput(input)
		}
	}
	return restored
}

func hasMaskedKeys(input *pawlv1.RenderInput) bool {
	isMasked := func(document []byte) bool { return secretkey.AppearsIn(string(document)) }
	return isMasked(input.GetValues()) || slices.ContainsFunc(input.GetPostRenderers(), isMasked)
}

// keyRestorer replaces the stand-ins for keys in a render input by the names that templates will see.
type keyRestorer struct {
	publicWords []*secretkey.Words
	// renderedKeys has the name under which each key is rendered, by the short form of the key's stand-in.
	renderedKeys map[string]string
}

func (k keyRestorer) restoreInput(input *pawlv1.RenderInput) {
	input.Values = k.restoreJSON(input.GetValues())
	for i, renderer := range input.GetPostRenderers() {
		input.PostRenderers[i] = k.restoreJSON(renderer)
	}
	// The paths of the stand-in values have the short forms of the keys.
	var replacements []string
	for short, key := range k.renderedKeys {
		replacements = append(replacements, short, path{key}.format(manifest.Value{}))
	}
	replacer := strings.NewReplacer(replacements...)
	for i, at := range input.GetStandIns() {
		input.StandIns[i] = replacer.Replace(at)
	}
}

func (k keyRestorer) restoreKey(key string) string {
	for _, words := range k.publicWords {
		if word := words.Restore(key); word != key {
			k.renderedKeys[secretkey.Shorten(key)] = word
			return word
		}
	}
	rendered := secretkey.ForRender(key)
	if rendered != key {
		k.renderedKeys[secretkey.Shorten(key)] = rendered
	}
	return rendered
}

// restoreJSON takes JSON that the scanner has written, so decoding and encoding cannot fail.
func (k keyRestorer) restoreJSON(document []byte) []byte {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	encoded, _ := json.Marshal(k.restoreValue(decoded))
	return encoded
}

func (k keyRestorer) restoreValue(value any) any {
	switch value := value.(type) {
	case string:
		return secretkey.RestoreIn(value, k.restoreKey)
	case manifest.List:
		for i, item := range value {
			value[i] = k.restoreValue(item)
		}
	case manifest.Map:
		restored := manifest.Map{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name := k.restoreKey(key)
			restored[name] = mergeValues(restored[name], k.restoreValue(value[key]))
		}
		return restored
	}
	return value
}

// mergeValues merges the values of two stand-ins for one key. The scanner and an agent may each have made a stand-in.
func mergeValues(first, second any) any {
	firstMap, isFirstMap := first.(manifest.Map)
	secondMap, isSecondMap := second.(manifest.Map)
	if !isFirstMap || !isSecondMap {
		return second
	}
	for key, value := range secondMap {
		firstMap[key] = mergeValues(firstMap[key], value)
	}
	return firstMap
}
