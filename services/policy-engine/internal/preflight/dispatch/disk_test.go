package dispatch

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestVerdictsOnDiskOutlastAProcessAndDamage(t *testing.T) {
	// Each use makes a new cache, as a new process would.
	dir := t.TempDir()
	save := func(key string, verdict *pawlv1.Verdict) {
		t.Helper()
		verdicts := &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{key: verdict}}
		if err := newVerdictCache(dir).save(verdicts); err != nil {
			t.Fatal(err)
		}
	}
	expectCached := func(want map[string]bool) {
		t.Helper()
		verdicts := newVerdictCache(dir)
		verdicts.loadFile(fileForKey("charts.any"))
		for key, isCached := range want {
			if got := verdicts.get(key, 0) != nil; got != isCached {
				t.Errorf("%s is cached: %t, want %t", key, got, isCached)
			}
		}
	}
	save("charts.a", &pawlv1.Verdict{})
	save("charts.b", &pawlv1.Verdict{Unverified: []string{"why"}})
	save("charts.error", &pawlv1.Verdict{Error: "the machine was busy"})
	expectCached(map[string]bool{"charts.a": true, "charts.b": true, "charts.error": false})

	disk := newVerdictCache(dir).disk
	content := disk.Get("charts")
	content[len(content)-1] ^= 1
	if err := disk.Put("charts", content); err != nil {
		t.Fatal(err)
	}
	expectCached(map[string]bool{"charts.a": true, "charts.b": false})
	save("charts.c", &pawlv1.Verdict{})
	expectCached(map[string]bool{"charts.c": true})
}
