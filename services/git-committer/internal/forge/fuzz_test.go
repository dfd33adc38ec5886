package forge

import (
	"strings"
	"testing"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

func FuzzGitLabSeesNoQuickActionAndGivesTheBodyBack(f *testing.F) {
	for _, seed := range []string{"/merge", "a\n/close\r\n\r/merge", "\\/merge\n\\\\/a", "a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		sent := escapeQuickActions(body)
		if strings.Contains("\n"+strings.ReplaceAll(sent, "\r", ""), "\n/") {
			t.Errorf("%q has a quick action", sent)
		}
		if got := fromGitLab(&gitlab.BasicMergeRequest{Description: sent}).Body; got != body {
			t.Errorf("got %q", got)
		}
	})
}
