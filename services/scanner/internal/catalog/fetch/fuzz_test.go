package fetch

import (
	"strings"
	"testing"
)

func FuzzOnlyTheNextLinkIsFollowed(f *testing.F) {
	f.Add("/v2/a/tags/list?last=b,c;d", "/v2/a/tags/list?rel=next")
	f.Fuzz(func(t *testing.T, next, other string) {
		if next == "" || strings.ContainsAny(next+other, "<>") {
			return
		}
		header := `<` + other + `>; rel="prev", <` + next + `>; rel="next", <` + other + `>; rel=last`
		if got := nextLink.FindStringSubmatch(header); got == nil || got[1] != next {
			t.Errorf("got %q", got)
		}
	})
}
