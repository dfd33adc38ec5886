package repopath

import "testing"

func TestSplitUndoesJoin(t *testing.T) {
	for _, c := range []struct{ member, path, joined string }{
		{"", "apps/web.yaml", "apps/web.yaml"},
		{"", "repo:/web.yaml", "repo:/web.yaml"},
		{"infra", "apps/web.yaml", "repo:infra/apps/web.yaml"},
		{"infra", ".", "repo:infra"},
		{"infra@release/1%2F", "web.yaml", "repo:infra@release%2F1%252F/web.yaml"},
	} {
		if got := Join(c.member, c.path); got != c.joined {
			t.Errorf("Join(%q, %q) = %q, want %q", c.member, c.path, got, c.joined)
		}
		if member, path := Split(c.joined); member != c.member || path != c.path {
			t.Errorf("Split(%q) = %q, %q", c.joined, member, path)
		}
	}
}
