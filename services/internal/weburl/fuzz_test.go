package weburl_test

import (
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Pawl's parser selects credentials and checks the allowed hosts, but go-git's parser decides which host is dialled.
// The two must agree.
func FuzzAGitURLHasTheHostThatGoGitDials(f *testing.F) {
	for _, seed := range []string{
		"git@git.example:platform/fleet.git",
		"git.example:fleet",
		"ssh://git@git.example:2222/a",
		"https://u:p@git.example/a",
		"ssh://[::1]/a",
		"git.example#@other.example:a",
		"git.example?@other.example:a",
		"a@b@git.example:a",
		"git.example:a@other.example:b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		got, err := weburl.Parse(address)
		if err != nil || got.Host == "" {
			return
		}
		want, err := transport.NewEndpoint(address)
		if err != nil || want.Protocol == "file" {
			return
		}
		if strings.Trim(want.Host, "[]") != strings.Trim(got.Hostname(), "[]") {
			t.Errorf("got %q, want %q", got.Hostname(), want.Host)
		}
	})
}
