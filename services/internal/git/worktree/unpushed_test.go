package worktree

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

func TestChangesOnlyVersions(t *testing.T) {
	const noNewline = "\n\\ No newline at end of file"
	const header = "diff --git a/shop.yaml b/shop.yaml\nindex 1..2 100644\n" +
		"--- a/shop.yaml\n+++ b/shop.yaml\n@@ -9 +9 @@\n"
	const update = header + "-version: 1.4.1\n+version: 1.4.10"
	pins := []commitmsg.Pin{{From: "1.4.1", To: "1.4.10"}, {From: "v1.9", To: "v1.10"}}
	for name, test := range map[string]struct {
		patch string
		want  bool
	}{
		"a version":        {update, true},
		"added quotes":     {header + "-tag: 1.9\n+tag: \"1.10\"", true},
		"an added digest":  {header + "-image: a:v1.9\n+image: a:v1.10@sha256:" + strings.Repeat("a", 64), true},
		"no final newline": {header + "-v: 1.4.1" + noNewline + "\n+v: 1.4.10" + noNewline, true},
		"another version":  {header + "-version: 1.4.1\n+version: 1.4.11", false},
		"an added line":    {update + "\n+replicas: 2", false},
		"a changed value":  {update + "\n@@ -20 +20 @@\n-replicas: 1\n+replicas: 2", false},
		"a removed marker": {update + "\n@@ -20 +19,0 @@\n----", false},
		"an empty file":    {update + "\ndiff --git a/x b/x\nnew file mode 100644\nindex 0..e", false},
		"another mode":     {update + "\ndiff --git a/x b/x\nold mode 100644\nnew mode 100755", false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := changesOnlyVersions(test.patch, pins); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}
