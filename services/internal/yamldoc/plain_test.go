package yamldoc_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

func TestIsPlain(t *testing.T) {
	for text, want := range map[string]bool{
		"a: [1, -0.5, 0644, true, null, 1.4.2, 100m, '1.10']": true,
		"---\r\na: &b c\r\nd: *b\r\n--- # next\r\ne: f":       true,
		`tag: v1 # {"$imagepolicy": "web:shop:tag"}`:          true,
		`list: [] # {"x-kubernetes-patch-strategy": "merge"}`: false,
		"a: 1.10":              false,
		"a: 1_000":             false,
		"a: True":              false,
		"a: 2020-01-01":        false,
		"a:":                   false,
		"a: !!str 1":           false,
		"1: a":                 false,
		"a: {<<: {b: c}}":      false,
		"a: {b\n  c: d}":       false,
		"--- {a: b}":           false,
		"a: b\n...\n---\nc: d": false,
	} {
		file, err := yamldoc.Parse([]byte(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := file.IsPlain(); got != want {
			t.Errorf("IsPlain(%q) = %t", text, got)
		}
	}
}
