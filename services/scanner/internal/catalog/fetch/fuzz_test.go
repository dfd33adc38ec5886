package fetch

import (
	"maps"
	"strings"
	"testing"
)

func FuzzAChallengeIsReadAsWritten(f *testing.F) {
	f.Add("https://auth.example/token?a=b,c", "repository:shop/api:pull,push")
	f.Add("", "a, realm=other")
	f.Fuzz(func(t *testing.T, realm, scope string) {
		if strings.ContainsAny(realm+scope, `"\`) {
			return
		}
		got := parseChallenge(`Realm="` + realm + `", service=reg,scope="` + scope + `"`)
		if !maps.Equal(got, map[string]string{"realm": realm, "service": "reg", "scope": scope}) {
			t.Errorf("got %q", got)
		}
	})
}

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
