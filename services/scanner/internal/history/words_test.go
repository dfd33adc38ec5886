package history

import (
	"slices"
	"testing"
)

func TestCompareFindsKeysAndTellsABumpFromMore(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		keys          []string
		isStructural  bool
	}{
		"a version":              {"port: 80\nversion: 1.4.2\n", "port: 80\nversion: \"v1.4.9\"\n", []string{"1.4.2", "1.4.9"}, false},
		"a variable's default":   {"tag: ${TAG:=2.0-rc.1}\n", "tag: ${TAG:=2.1}\n", []string{"2.0", "2.1"}, false},
		"a digest":               {"ref: app@abc1234\n", "ref: app@abc1235\n", []string{"abc1234", "abc1235"}, false},
		"a version and a name":   {"shop: 1.0\n", "cart: 1.1\n", []string{"1.0", "1.1"}, true},
		"no dotted number":       {"tag: v7\n", "tag: v8.x\n", []string{"7", "8.x"}, true},
		"versions change places": {"a: 1.0\nb: 2.0\n", "a: 2.0\nb: 1.0\n", []string{"1.0", "2.0"}, true},
		"lines change places":    {"- a1\n- b2\n", "- b2\n- a1\n", nil, true},
		"a new file":             {"", "a: 1.0\nb: 1.0\n", []string{"1.0"}, true},
	} {
		if keys, isStructural := compare([]byte(c.before), []byte(c.after)); !slices.Equal(keys, c.keys) || isStructural != c.isStructural {
			t.Errorf("%s: got %q and %t, want %q and %t", name, keys, isStructural, c.keys, c.isStructural)
		}
	}
}
