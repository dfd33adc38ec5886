package preflight

import (
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Moved returns a release's render input as it will be once some pins have moved. moves has the pins' new texts, by
// token.
func Moved(detail *pawlv1.ReleaseDetail, moves map[string]string) *pawlv1.RenderInput {
	var replacements []string
	for token, pinText := range detail.GetTokens() {
		if moved, isMoving := moves[token]; isMoving {
			pinText = moved
		}
		replacements = append(replacements, token, pinText)
	}
	replacer := strings.NewReplacer(replacements...)

	input := proto.CloneOf(detail.GetRenderInput())
	for _, value := range detail.GetMoving() {
		document := &input.Values
		if number := value.GetPostRenderer(); number > 0 {
			document = &input.PostRenderers[number-1]
		}
		withTokens := string(value.GetJson())
		if containsAnyToken(withTokens, moves) {
			*document = setInJSON(*document, value.GetKeys(), replacer.Replace(withTokens))
		}
	}
	return input
}

func containsAnyToken(value string, moves map[string]string) bool {
	for token := range moves {
		if strings.Contains(value, token) {
			return true
		}
	}
	return false
}

// setInJSON sets one value of a document. The scanner has written both as JSON, so decoding and encoding cannot fail.
func setInJSON(document []byte, at path, value string) []byte {
	var root, content manifest.Value
	_ = json.Unmarshal(document, &root.Raw)
	_ = json.Unmarshal([]byte(value), &content.Raw)
	encoded, _ := json.Marshal(at.setIn(root, content).Raw)
	return encoded
}
