package dispatch

import (
	"log/slog"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
)

func TestVerdictsOnDiskOutlastAProcessAndDamage(t *testing.T) {
	env := server.Env{Config: config.Default(), Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	save := func(key string, verdict *pawlv1.Verdict) {
		New(env, nil).save(t.Context(), &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{key: verdict}})
	}
	expect := func(want map[string]bool) {
		t.Helper()
		f := New(env, nil)
		f.load("charts.any")
		for key, isKnown := range want {
			if got := f.recall(key, 0) != nil; got != isKnown {
				t.Errorf("%s is known: %t", key, got)
			}
		}
	}
	save("charts.a", &pawlv1.Verdict{})
	save("charts.b", &pawlv1.Verdict{Unverified: []string{"why"}})
	save("charts.fault", &pawlv1.Verdict{Error: "the machine was busy"})
	expect(map[string]bool{"charts.a": true, "charts.b": true, "charts.fault": false})

	disk := New(env, nil).disk
	content := disk.Get("charts")
	content[len(content)-1] ^= 1
	if err := disk.Put("charts", content); err != nil {
		t.Fatal(err)
	}
	expect(map[string]bool{"charts.a": true, "charts.b": false})
	save("charts.c", &pawlv1.Verdict{})
	expect(map[string]bool{"charts.c": true})
}
