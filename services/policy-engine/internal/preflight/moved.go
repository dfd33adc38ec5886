package preflight

import (
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Moved returns a release's setup as it is once some pins have moved. moves has their new texts, by token.
func Moved(detail *pawlv1.ReleaseDetail, moves map[string]string) *pawlv1.RenderInput {
	var pairs []string
	for token, text := range detail.GetTokens() {
		if moved, isMoving := moves[token]; isMoving {
			text = moved
		}
		pairs = append(pairs, token, text)
	}
	setup := proto.CloneOf(detail.GetRenderInput())
	replacer := strings.NewReplacer(pairs...)
	for _, value := range detail.GetMoving() {
		target := &setup.Values
		if n := value.GetPostRenderer(); n > 0 {
			target = &setup.PostRenderers[n-1]
		}
		for token := range moves {
			if strings.Contains(string(value.GetJson()), token) {
				*target = withValue(*target, value.GetKeys(), replacer.Replace(string(value.GetJson())))
				break
			}
		}
	}
	return setup
}

// withValue works on JSON that the scanner has written, so nothing in it fails.
func withValue(tree []byte, at path, value string) []byte {
	var whole, part manifest.Value
	_ = json.Unmarshal(tree, &whole.Raw)
	_ = json.Unmarshal([]byte(value), &part.Raw)
	spelled, _ := json.Marshal(at.with(whole, part).Raw)
	return spelled
}
