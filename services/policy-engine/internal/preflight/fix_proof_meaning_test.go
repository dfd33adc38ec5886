package preflight_test

import (
	"strings"
	"testing"
)

func TestProofOfUnits(t *testing.T) {
	// moved takes each key with its default, and moves the number 45.
	moved := func(oldDefault, newDefault string, want ...string) upgrade {
		oldKey, _, _ := strings.Cut(oldDefault, ":")
		newKey, _, _ := strings.Cut(newDefault, ":")
		return upgrade{
			current:   argsChart(`"--limit={{ .Values.` + oldKey + ` }}"`).withDefaults(oldDefault),
			candidate: argsChart(`"--limit={{ .Values.` + newKey + ` }}"`).withDefaults(newDefault),
			values:    oldKey + ": 45", newValues: newKey + ": 45", want: want,
		}
	}
	testProofs(t, map[string]upgrade{
		"both names have a unit":  moved("waitSeconds: 1", "waitMs: 5", "waitMs seems to have another unit than wait"),
		"sizes":                   moved("size_gb: 1", "sizeMiB: 5", "sizeMiB seems to have another unit than size_gb"),
		"only the defaults tell":  moved("wait: 30", "delay: 30000", "delay seems to have another unit than wait"),
		"one unit, spelled twice": moved("waitSecs: 1", "WAIT_SECONDS: 60"),
		"a name gains its unit":   moved("wait: 30", "waitSeconds: 30"),
		"a default is raised":     moved("wait: 30", "delay: 60"),
	})
}

func TestProofOfComponents(t *testing.T) {
	// beside returns a chart with a web server, and a second workload of the same image whose memory is set by a key.
	beside := func(name, args, key string) chart {
		second := serverChart(name, "args: ["+args+`], resources: {limits: {memory: "{{ .Values.`+key+` }}"}}`)
		return argsChart("serve").with("templates/second.yaml", second["templates/main.yaml"]).
			withDefaults(key + ": 1Gi")
	}
	movedTo := func(name, args string, want ...string) upgrade {
		return upgrade{
			current: beside("worker", "work", "a"), candidate: beside(name, args, "b"),
			values: "a: 3Gi", newValues: "b: 3Gi", want: want,
		}
	}
	testProofs(t, map[string]upgrade{
		"another component": movedTo("cron", "schedule", "Deployment worker, which depends on a, is gone"),
		"a new name":        movedTo("jobs", "work"),
		"a longer name":     movedTo("worker-main", "work, --all"),
	})
}
